"""The network: a pool from each bank meets every unit's weight in one clock, and then the units vote in turn.

Once they have, it can rebuild a pool a clock for the anomaly envelope.
"""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ecojet.model.network import KNEE_BITS, MAX_ACTIVATION, MAX_WEIGHT, OCTAVE_BITS, REBUILD_SHIFT, VOTE_SHIFT
from ecojet.overlay.design import POOL_BANKS, Design
from ecojet_overlays.gateware.logic import count, delayed, registered, select, select_in_stages, strobe
from ecojet_overlays.gateware.memories import Tables, TapMemory, tap_write

LEVEL_CLOCKS, SUM_CLOCKS, SELECT_CLOCKS, ACTIVATION_CLOCKS = 5, 2, 3, 4
WEIGHING_LATENCY = TapMemory.LATENCY + LEVEL_CLOCKS + SUM_CLOCKS
VOTING_LATENCY = SELECT_CLOCKS + ACTIVATION_CLOCKS + SUM_CLOCKS
LEVEL = signed(OCTAVE_BITS + 5)
ROW_CLOCKS = 2


def rebuilding_latency(design: Design) -> int:
    """The row of weights, its bank, the products, and a tree of sums; but no sooner than the pool's own level."""
    sums = (design.capacity.rebuilding_units - 1).bit_length()
    return max(ROW_CLOCKS + 2 + sums, TapMemory.LATENCY + LEVEL_CLOCKS)


def rebuilding(design: Design) -> Any:
    """As the network has it. `value` follows `tap` by `rebuilding_latency`, and means nothing until `done`."""
    tap, peak = (
        range(POOL_BANKS * design.bank_span),
        design.capacity.units * MAX_ACTIVATION * MAX_WEIGHT >> REBUILD_SHIFT,
    )
    return wiring.Signature({"asks": In(1), "tap": In(tap), "done": Out(1), "value": Out(range(-peak - 1, peak + 1))})


class Network(wiring.Component):
    """`o_score` follows `i_label` by a clock."""

    def __init__(self, design: Design, tables: Tables, settings: Any) -> None:
        self._design, self._tables, self._settings = design, tables, settings
        super().__init__(
            {
                "i_writes": In(tap_write(design)).array(POOL_BANKS),
                "i_half": In(1),
                "i_start": In(1),
                "i_label": In(range(design.capacity.classes)),
                "rebuilding": Out(rebuilding(design)),
                "o_done": Out(1),
                "o_score": Out(signed(32 - VOTE_SHIFT)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, capacity, clears = Module(), self._design.capacity, self.i_start
        weighs, place, weighed = _sweep(m, self.i_start, self._settings.last_place)
        sums, weights = zip(*(self._weigh(m, bank, weighs, place) for bank in range(POOL_BANKS)), strict=True)

        votes, unit, voted = _sweep(m, strobe(m, weighed, WEIGHING_LATENCY), self._settings.last_unit)
        total = registered(
            m, sum(select_in_stages(m, of_bank, unit, SELECT_CLOCKS) for of_bank in sums), shape=signed(32)
        )
        row = self._tables.in_memory(m, "units").read(delayed(m, unit, SELECT_CLOCKS))
        biased = registered(m, total + row.bias, shape=signed(32))
        shifted = registered(m, biased >> registered(m, row.shift))
        clipped = Mux(shifted[-1], 0, Mux(shifted[MAX_ACTIVATION.bit_length() :].any(), MAX_ACTIVATION, shifted))
        active = registered(m, clipped, shape=range(MAX_ACTIVATION + 1))

        wait = SELECT_CLOCKS + ACTIVATION_CLOCKS
        row = registered(m, self._tables.in_memory(m, "unit_votes").read(delayed(m, unit, wait - 2)))
        ballot = [row[f"vote_{label}"] for label in range(capacity.classes)]
        scores = _summed_products(m, active, ballot, strobe(m, votes, wait), clears)
        m.d.comb += self.o_score.eq(registered(m, select(scores, self.i_label) >> VOTE_SHIFT))
        with m.If(self.i_start | strobe(m, voted, VOTING_LATENCY)):
            m.d.sync += self.o_done.eq(~self.i_start)
        if capacity.rebuilding_units:
            is_active, number = strobe(m, votes, wait), delayed(m, unit, wait)
            held = [registered(m, active, is_active & (number == each)) for each in range(capacity.rebuilding_units)]
            self._rebuild(m, held, weights)
        return m

    def _rebuild(self, m: Module, activations: list[Any], weights: Sequence[list[Any]]) -> None:
        port, span_bits = self.rebuilding, (self._design.bank_span - 1).bit_length()
        asks, bank = strobe(m, port.asks, ROW_CLOCKS), delayed(m, port.tap[span_bits:], ROW_CLOCKS)
        row = [registered(m, select(of_unit, bank), asks) for of_unit in zip(*weights, strict=True)]
        asks = strobe(m, asks)
        terms, clocks = [registered(m, a * w, asks) for a, w in zip(activations, row, strict=False)], ROW_CLOCKS + 2
        while len(terms) > 1:
            asks, clocks = strobe(m, asks), clocks + 1
            terms = [registered(m, reduce(add, terms[first : first + 2]), asks) for first in range(0, len(terms), 2)]
        value = strobe(m, terms[0] >> REBUILD_SHIFT, rebuilding_latency(self._design) - clocks)
        m.d.comb += [port.value.eq(value), port.done.eq(self.o_done)]

    def _weigh(self, m: Module, bank: int, weighs: Any, place: Any) -> tuple[list[Any], list[Any]]:
        """Each unit's sum over the pools of one bank, and its weight for the pool that was last asked for."""
        m.submodules[f"taps_{bank}"] = taps = TapMemory(self._design, 1)
        m.d.comb += [taps.i_writes[0].eq(self.i_writes[bank]), taps.i_half.eq(self.i_half)]
        m.d.comb += [taps.i_read.eq(weighs), taps.i_address.eq(place)]
        wait = TapMemory.LATENCY + LEVEL_CLOCKS
        fetches = strobe(m, weighs, wait - ROW_CLOCKS)
        wanted = Mux(fetches, delayed(m, place, wait - ROW_CLOCKS), self.rebuilding.tap[: len(place)])
        reads = fetches | self.rebuilding.asks
        row = registered(m, self._tables.in_memory(m, f"unit_weights_{bank}").read(wanted, reads), strobe(m, reads))
        weights = [row[f"weight_{unit}"] for unit in range(self._design.capacity.units)]
        counts = strobe(m, fetches, ROW_CLOCKS) & row.taken
        return _summed_products(m, level_of(m, taps.o_value), weights, counts, self.i_start), weights


def _sweep(m: Module, starts: Any, last: Any) -> tuple[Any, Any, Any]:
    """Counts from 0 to `last`: whether it is counting, the count, and whether this is the last."""
    running, counter = Signal(), Signal.like(last)
    ends = running & (counter == last)
    m.d.sync += running.eq(starts | (running & ~ends))
    with m.If(running):
        count(m, counter, ends)
    return running, counter, ends


def level_of(m: Module, value: Any) -> Any:
    """The place of the leading one, then the bits after it."""
    magnitude = registered(m, abs(value), shape=15)
    raised = registered(m, magnitude + (1 << KNEE_BITS))
    octave = Signal(range(len(raised) - KNEE_BITS), reset_less=True)
    m.d.sync += octave.eq(0)
    for above in range(1, len(raised) - KNEE_BITS):
        with m.If(raised[KNEE_BITS + above]):
            m.d.sync += octave.eq(above)
    fraction = (registered(m, raised).shift_left(OCTAVE_BITS - KNEE_BITS) >> octave)[:OCTAVE_BITS]
    level = registered(m, Cat(fraction, octave))
    return registered(m, Mux(delayed(m, value[-1], LEVEL_CLOCKS - 1), -level, level), shape=LEVEL)


def _summed_products(m: Module, value: Any, factors: list[Any], valid: Any, clears: Any) -> list[Any]:
    """In the form that a DSP slice holds whole: a product's register, and a sum with an enable and a reset."""
    sums = [Signal(signed(32), reset_less=True, name="sum") for _ in factors]
    products = [registered(m, value * factor, valid) for factor in factors]
    adds = strobe(m, valid)
    with m.If(clears):
        m.d.sync += [total.eq(0) for total in sums]
    with m.Elif(adds):
        m.d.sync += [total.eq(total + product) for total, product in zip(sums, products, strict=True)]
    return sums
