"""The two envelopes' sums, a bound a clock."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ecojet.model.forest import MAX_SCORE
from ecojet.overlay.design import POOL_BANKS, Design
from ecojet_overlays.gateware.logic import delayed, registered, strobe, wire_up
from ecojet_overlays.gateware.memories import Playlist, Tables, TapMemory, tap_write
from ecojet_overlays.gateware.network import LEVEL_CLOCKS, level_of, rebuilding, rebuilding_latency

EXCESS_CLOCKS = 4


def value_latency(design: Design) -> int:
    return rebuilding_latency(design) + 1 if design.capacity.rebuilding_units else TapMemory.LATENCY


class Envelopes(wiring.Component):
    def __init__(self, design: Design, tables: Tables) -> None:
        self._design, self._tables = design, tables
        super().__init__(
            {
                "i_writes": In(tap_write(design)).array(POOL_BANKS),
                "i_half": In(1),
                "i_start": In(1),
                "rebuilding": In(rebuilding(design)),
                "o_done": Out(1),
                "o_familiarity": Out(range(MAX_SCORE + 1)),
                "o_anomaly": Out(range(MAX_SCORE + 1)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.bounds = playlist = Playlist(self._tables, "bounds")
        m.submodules.taps = taps = TapMemory(self._design, POOL_BANKS)
        bounds, running, wait = playlist.o_rows, Signal(), value_latency(self._design)
        bound = bounds.payload
        ready = running & (self.rebuilding.done | ~bound.rebuilt)
        valid = bounds.valid & ready
        wire_up(m, taps.i_writes, self.i_writes)
        m.d.comb += [taps.i_half.eq(self.i_half), taps.i_read.eq(valid), taps.i_address.eq(bound.tap)]
        m.d.comb += bounds.ready.eq(ready)
        with m.If(valid & bound.last):
            m.d.sync += running.eq(0)

        value = self._pool_or_residual(m, taps.o_value, bound, valid) if wait > TapMemory.LATENCY else taps.o_value
        bound = delayed(m, bound, wait)
        below, above = registered(m, bound.low - value), registered(m, value - bound.high)
        outside = registered(m, Mux(below >= 0, below, Mux(above >= 0, above, 0)), shape=len(value))
        shifted = registered(m, outside >> delayed(m, bound.shift, 2))
        cap = delayed(m, bound.cap, 3)
        excess = registered(m, Mux(shifted < cap, shifted, cap))

        is_anomaly, is_last = (delayed(m, flag, EXCESS_CLOCKS) for flag in (bound.anomaly, bound.last))
        with m.If(strobe(m, valid, wait + EXCESS_CLOCKS)):
            with m.If(is_anomaly):
                m.d.sync += self.o_anomaly.eq(self.o_anomaly + excess)
            with m.Else():
                m.d.sync += self.o_familiarity.eq(self.o_familiarity + excess)
            m.d.sync += self.o_done.eq(is_last)
        with m.If(self.i_start):
            m.d.sync += [running.eq(1), self.o_done.eq(0), self.o_familiarity.eq(0), self.o_anomaly.eq(0)]
        return m

    def _pool_or_residual(self, m: Module, pool: Any, bound: Any, valid: Any) -> Any:
        port, wait = self.rebuilding, rebuilding_latency(self._design)
        m.d.comb += [port.asks.eq(valid & bound.rebuilt), port.tap.eq(bound.tap)]
        level = strobe(m, level_of(m, pool), wait - TapMemory.LATENCY - LEVEL_CLOCKS)
        pool = delayed(m, pool, wait - TapMemory.LATENCY)
        return registered(m, Mux(delayed(m, bound.rebuilt, wait), level - port.value, pool))
