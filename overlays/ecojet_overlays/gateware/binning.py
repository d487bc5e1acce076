"""From beats of bytes to the working frame, eight pixels at a time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ecojet.overlay.design import Design, divided_up
from ecojet.overlay.tables import BEAT_BITS, BEAT_BYTES
from ecojet_overlays.gateware.intake import burst
from ecojet_overlays.gateware.logic import count, plus_if, registered, select, strobe
from ecojet_overlays.gateware.memories import Ram

OCTET, QUAD = 8, 4


def octet(design: Design) -> Any:
    return data.ArrayLayout(data.ArrayLayout(8, design.capacity.channels), OCTET)


class Run(NamedTuple):
    """Some neighbouring pixels of a row, each a list of its channels."""

    valid: Any
    ends_row: Any
    pixels: Sequence[Sequence[Any]]


def _next(m: Module, valid: Any, ends_row: Any, pixels: Sequence[Sequence[Any]]) -> Run:
    held = [[registered(m, value, valid) for value in pixel] for pixel in pixels]
    return Run(strobe(m, valid), registered(m, ends_row), held)


def _gathered(m: Module, run: Run, width: int, size: Any) -> Run:
    """Runs of `size` pixels, repeated to fill `width`, are put side by side until that is full or the row ends."""
    place = Signal(range(width))
    full = (place + size >= width) | run.ends_row
    with m.If(run.valid):
        m.d.sync += place.eq(Mux(full, 0, place + size))
    pixels = [run.pixels[index % len(run.pixels)] for index in range(width)]
    held = [
        [registered(m, value, run.valid & (place <= index)) for value in pixel] for index, pixel in enumerate(pixels)
    ]
    return Run(strobe(m, run.valid & full), registered(m, run.ends_row), held)


def _chosen(runs: Sequence[Run], index: Any) -> Run:
    valid, ends_row, pixels = zip(*runs, strict=True)
    chosen = [[select(values, index) for values in zip(*pixel, strict=True)] for pixel in zip(*pixels, strict=True)]
    return Run(select(valid, index), select(ends_row, index), chosen)


class Binner(wiring.Component):
    """Takes a beat every clock, whatever the binning. A grey frame comes out in the first channel."""

    LATENCY = 12
    """At most."""

    def __init__(self, design: Design, settings: Any) -> None:
        self._design, self._settings = design, settings
        super().__init__({"i_cropped": In(burst(BEAT_BITS)), "o_valid": Out(1), "o_octet": Out(octet(design))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        run = self._unpacked(m)
        if self._design.capacity.binning > 1:
            binned = _gathered(m, self._summed_down(m, self._summed_across(m, run)), OCTET, QUAD)
            run = _chosen([run, binned], registered(m, self._settings.log_binning.any()))
        run = _next(m, *run)
        m.d.comb += [self.o_valid.eq(run.valid), self.o_octet.eq(Cat(*run.pixels))]
        return m

    def _unpacked(self, m: Module) -> Run:
        cropped, colour, channels = self.i_cropped, self._settings.colour, self._design.capacity.channels
        beats = _gathered(m, Run(cropped.valid, cropped.ends_row, [[cropped.data]]), channels, Mux(colour, 1, channels))
        samples = data.ArrayLayout(8, channels * BEAT_BYTES)(Cat(*beats.pixels))
        pixels = [[samples[channels * index + channel] for channel in range(channels)] for index in range(OCTET)]
        if channels == 1:
            return beats._replace(pixels=pixels)
        for index, pixel in enumerate(pixels):
            pixel[0] = Mux(colour, pixel[0], samples[index])
        return _next(m, beats.valid, beats.ends_row, pixels)

    def _summed_across(self, m: Module, run: Run) -> Run:
        """Each stage halves the pixels of the one before; the binning picks a stage."""
        options = []
        for _ in range(self._design.capacity.binning.bit_length() - 1):
            if len(run.pixels) == 1:
                run = _gathered(m, run, 2, 1)
            pairs = zip(run.pixels[::2], run.pixels[1::2], strict=True)
            run = _next(m, run.valid, run.ends_row, [[a + b for a, b in zip(*pair, strict=True)] for pair in pairs])
            options.append(run._replace(pixels=[run.pixels[index % len(run.pixels)] for index in range(QUAD)]))
        stage = self._stage(m)
        size = registered(m, select([Const(max(QUAD >> each, 1)) for each in range(len(options))], stage))
        return _gathered(m, _chosen(options, stage), QUAD, size)

    def _summed_down(self, m: Module, run: Run) -> Run:
        capacity, log_binning = self._design.capacity, self._settings.log_binning
        most_halvings, quads = capacity.binning.bit_length() - 1, divided_up(capacity.working_width, QUAD)
        quad, row, opens = Signal(range(quads)), Signal(range(capacity.binning)), Signal(init=1)
        closes = row == registered(m, (1 << log_binning) - 1, shape=row.shape())
        with m.If(run.valid):
            count(m, quad, run.ends_row)
            with m.If(run.ends_row):
                count(m, row, closes)
                m.d.sync += opens.eq(closes)

        layout = data.ArrayLayout(data.ArrayLayout(8 + 2 * most_halvings, capacity.channels), QUAD)
        line, sums = Ram(m, layout, quads, clocked_read=False), Signal(layout)
        for pixel, above, summed in zip(run.pixels, line.read(quad), sums, strict=True):
            m.d.comb += [total.eq(plus_if(a, ~opens, b)) for a, b, total in zip(pixel, above, summed, strict=True)]
        line.write(quad, sums, run.valid)

        run, stage = _next(m, run.valid & closes, run.ends_row, [list(pixel) for pixel in sums]), self._stage(m)
        shifts = range(2, 2 * most_halvings + 1, 2)
        means = [
            [select([total[shift : shift + 8] for shift in shifts], stage) for total in each] for each in run.pixels
        ]
        return run._replace(pixels=means)

    def _stage(self, m: Module) -> Any:
        return registered(
            m, self._settings.log_binning - 1, shape=range(self._design.capacity.binning.bit_length() - 1)
        )
