"""The AXI-Lite registers."""

from collections.abc import Mapping
from typing import Any

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ecojet.overlay.protocol import REGISTER_SPAN, REGISTERS

ADDRESS = range(REGISTER_SPAN)

AxiLite = wiring.Signature(
    {
        **{"awaddr": Out(ADDRESS), "awvalid": Out(1), "awready": In(1)},
        **{"wdata": Out(32), "wstrb": Out(4), "wvalid": Out(1), "wready": In(1)},
        **{"bresp": In(2), "bvalid": In(1), "bready": Out(1)},
        **{"araddr": Out(ADDRESS), "arvalid": Out(1), "arready": In(1)},
        **{"rdata": In(32), "rresp": In(2), "rvalid": In(1), "rready": Out(1)},
    }
)


class Registers(wiring.Component):
    """Every access is answered OKAY, and unused addresses read 0: an error response would crash the reader."""

    bus: In(AxiLite)
    o_reset: Out(1)

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = values
        super().__init__()

    def elaborate(self, platform: object) -> Module:
        m, bus, takes = Module(), self.bus, Signal()
        m.d.sync += takes.eq(bus.awvalid & bus.wvalid & ~takes & ~bus.bvalid)
        m.d.comb += [bus.awready.eq(takes), bus.wready.eq(takes)]
        m.d.sync += bus.bvalid.eq(takes | (bus.bvalid & ~bus.bready))
        is_control = bus.awaddr[2:] == REGISTERS["control"].offset >> 2
        m.d.sync += self.o_reset.eq(takes & is_control & bus.wstrb[0] & bus.wdata[0])

        m.d.comb += bus.arready.eq(~bus.rvalid)
        m.d.sync += bus.rvalid.eq((bus.arvalid & bus.arready) | (bus.rvalid & ~bus.rready))
        with m.If(bus.arvalid & bus.arready):
            m.d.sync += bus.rdata.eq(0)
            with m.Switch(bus.araddr[2:]):
                for name, register in REGISTERS.items():
                    with m.Case(register.offset >> 2):
                        m.d.sync += bus.rdata.eq(self._values[name])
        return m
