"""The two envelopes' sums, a bound a clock."""

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ecojet.model.forest import MAX_SCORE
from ecojet.overlay.design import POOL_BANKS, Design
from ecojet_overlays.gateware.logic import delayed, registered, strobe, wire_up
from ecojet_overlays.gateware.memories import Playlist, Tables, TapMemory, tap_write


class Envelopes(wiring.Component):
    def __init__(self, design: Design, tables: Tables) -> None:
        self._design, self._tables = design, tables
        super().__init__(
            {
                "i_writes": In(tap_write(design)).array(POOL_BANKS),
                "i_half": In(1),
                "i_start": In(1),
                "o_done": Out(1),
                "o_familiarity": Out(range(MAX_SCORE + 1)),
                "o_anomaly": Out(range(MAX_SCORE + 1)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.bounds = playlist = Playlist(self._tables, "bounds")
        m.submodules.taps = taps = TapMemory(self._design, POOL_BANKS)
        bounds, running = playlist.o_rows, Signal()
        valid, bound = bounds.valid & running, bounds.payload
        wire_up(m, taps.i_writes, self.i_writes)
        m.d.comb += [taps.i_half.eq(self.i_half), taps.i_read.eq(valid), taps.i_address.eq(bound.tap)]
        m.d.comb += bounds.ready.eq(running)
        with m.If(valid & bound.last):
            m.d.sync += running.eq(0)

        bound = delayed(m, bound, TapMemory.LATENCY)
        below, above = registered(m, bound.low - taps.o_value), registered(m, taps.o_value - bound.high)
        outside = registered(m, Mux(below >= 0, below, Mux(above >= 0, above, 0)), shape=16)
        shifted = registered(m, outside >> delayed(m, bound.shift, 2))
        cap = delayed(m, bound.cap, 3)
        excess = registered(m, Mux(shifted < cap, shifted, cap))

        with m.If(strobe(m, valid, TapMemory.LATENCY + 4)):
            with m.If(delayed(m, bound.anomaly, 4)):
                m.d.sync += self.o_anomaly.eq(self.o_anomaly + excess)
            with m.Else():
                m.d.sync += self.o_familiarity.eq(self.o_familiarity + excess)
            m.d.sync += self.o_done.eq(delayed(m, bound.last, 4))
        with m.If(self.i_start):
            m.d.sync += [running.eq(1), self.o_done.eq(0), self.o_familiarity.eq(0), self.o_anomaly.eq(0)]
        return m
