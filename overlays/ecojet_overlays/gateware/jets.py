"""A slot: one jet, as a chain of stages that each subtract, add or are bypassed."""

from itertools import product
from typing import Any

from amaranth import Cat, Module, Mux, Shape, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ecojet.model.capacity import Capacity
from ecojet.model.jet import MAX_ORDER, PLANE_PEAK, gain
from ecojet.overlay.design import Design
from ecojet_overlays.gateware.logic import plus_if, registered, select
from ecojet_overlays.gateware.memories import Ram, Tables
from ecojet_overlays.gateware.raster import plane_shape, tick


def slot_latency(design: Design) -> int:
    """The plane's choice, the stages both ways, and the shift."""
    return 2 + 2 * (design.capacity.delta + design.capacity.sigma)


def stage_gains(capacity: Capacity) -> list[int]:
    """The most that any jet has gained along one axis after each stage. Differences go first, as they gain least."""
    reached = [(delta + 1, 0) for delta in range(capacity.delta)]
    reached += [(capacity.delta, sigma + 1) for sigma in range(capacity.sigma)]
    return [max(gain(*each) for each in product(range(delta + 1), range(sigma + 1))) for delta, sigma in reached]


class Slot(wiring.Component):
    """`i_ticks[n]` is the tick of n clocks ago. Outputs that reach over the frame's edge are never read."""

    def __init__(self, design: Design, tables: Tables, number: int) -> None:
        self._design, self._tables, self._number = design, tables, number
        super().__init__(
            {
                "i_ticks": In(tick(design)).array(slot_latency(design)),
                "i_planes": In(plane_shape(design)).array(design.lanes, design.capacity.channels),
                "o_jet": Out(tables.row("jets")),
                "o_values": Out(signed(16)).array(design.lanes),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, design, ticks = Module(), self._design, iter(self.i_ticks)
        jet = self._tables.in_registers(m, "jets", self._number)
        m.d.comb += self.o_jet.eq(jet)
        gains = stage_gains(design.capacity)

        shows = next(ticks).shows
        values = [registered(m, select(planes, jet.plane), shows) for planes in self.i_planes]
        for stage, reached in enumerate(gains):
            now = next(ticks)
            line = Ram(m, data.ArrayLayout(values[0].shape(), design.lanes), design.columns, clocked_read=False)
            line.write(now.column, Cat(*values), now.commits)
            values = self._step(m, stage, jet.steps_y, now, values, list(line.read(now.column)), reached)
        for stage, reached in enumerate(gains):
            now = next(ticks)
            to_the_left = [registered(m, values[-1], now.commits), *values[:-1]]
            values = self._step(m, stage, jet.steps_x, now, values, to_the_left, gains[-1] * reached)

        shows = next(ticks).shows
        for output, value in zip(self.o_values, values, strict=True):
            shifted = select([value.shift_right(shift) for shift in range(design.capacity.shift + 1)], jet.shift)
            m.d.comb += output.eq(registered(m, shifted, shows, signed(16)))
        return m

    def _step(
        self, m: Module, stage: int, steps: Any, now: Any, values: list[Any], earlier: list[Any], reached: int
    ) -> list[Any]:
        peak = PLANE_PEAK * min(reached, 1 << MAX_ORDER)
        shape = Shape.cast(range(-peak, peak + 1))
        pairs, used = zip(values, earlier, strict=True), steps[stage]
        if stage < self._design.capacity.delta:
            return [registered(m, value - Mux(used, other, 0), now.shows, shape) for value, other in pairs]
        return [registered(m, plus_if(value, used, other), now.shows, shape) for value, other in pairs]
