"""Samplers: each takes one point tap a clock, from any lane of any slot."""

from amaranth import Module, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ecojet.overlay.design import Design
from ecojet_overlays.gateware.jets import slot_latency
from ecojet_overlays.gateware.logic import delayed, select_in_stages, strobe
from ecojet_overlays.gateware.memories import Tables, deal, tap_write

SELECT_CLOCKS = 3


class Samplers(wiring.Component):
    """The stop arrives with the planes, and waits here while they pass through the slots."""

    def __init__(self, design: Design, tables: Tables) -> None:
        self._design = design
        super().__init__(
            {
                "i_stops": In(1),
                "i_stop": In(tables.row("stops")),
                "i_values": In(signed(16)).array(design.capacity.jets * design.lanes),
                "o_writes": Out(tap_write(design)).array(design.samplers),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, wait = Module(), slot_latency(self._design)
        stops = strobe(m, self.i_stops, wait + SELECT_CLOCKS)
        ends_frame = stops & delayed(m, self.i_stop.last, wait + SELECT_CLOCKS)
        for number, write in enumerate(self.o_writes):
            source = delayed(m, self.i_stop[f"source_{number}"], wait)
            takes = stops & delayed(m, self.i_stop[f"takes_{number}"], wait + SELECT_CLOCKS)
            deal(m, write, select_in_stages(m, self.i_values, source, SELECT_CLOCKS), takes, ends_frame)
        return m
