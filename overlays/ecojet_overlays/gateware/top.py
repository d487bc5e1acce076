"""The core behind AXI ports, under the names and attributes from which Vivado infers its interfaces."""

from dataclasses import asdict
from typing import Any

from amaranth import Cat, ClockDomain, Elaboratable, Module, ResetInserter, Signal
from amaranth.lib.wiring import In

from ecojet.overlay.design import Design
from ecojet.overlay.protocol import MAGIC, REVISION, Status
from ecojet_overlays.gateware.core import Core
from ecojet_overlays.gateware.registers import AxiLite, Registers

HEARTBEAT_BIT = 26  # 1.5 changes a second at 100 MHz

CLOCK_ATTRIBUTES = {
    "X_INTERFACE_INFO": "xilinx.com:signal:clock:1.0 aclk CLK",
    "X_INTERFACE_PARAMETER": "ASSOCIATED_BUSIF s_axis:m_axis:s_axil, ASSOCIATED_RESET aresetn",
}
RESET_ATTRIBUTES = {
    "X_INTERFACE_INFO": "xilinx.com:signal:reset:1.0 aresetn RST",
    "X_INTERFACE_PARAMETER": "POLARITY ACTIVE_LOW",
}


class Top(Elaboratable):
    def __init__(self, design: Design, identity: int) -> None:
        self._design, self._identity = design, identity
        self.ports: dict[str, Any] = {}
        self._add("aclk", attrs=CLOCK_ATTRIBUTES)
        self._add("aresetn", attrs=RESET_ATTRIBUTES)
        for prefix, bits in (("s_axis", 64), ("m_axis", 32)):
            for name, width in (("tdata", bits), ("tlast", 1), ("tvalid", 1), ("tready", 1)):
                self._add(f"{prefix}_{name}", width)
        self._add("m_axis_tkeep", 4)
        for name, member in AxiLite.members.items():
            self._add(f"s_axil_{name}", member.shape)
        self._add("leds", 4)

    def _add(self, name: str, shape: Any = 1, attrs: dict[str, str] | None = None) -> None:
        self.ports[name] = Signal(shape, name=name, attrs=attrs)

    def elaborate(self, platform: object) -> Module:
        m, ports = Module(), self.ports
        m.domains.sync = sync = ClockDomain(local=True)
        m.d.comb += [sync.clk.eq(ports["aclk"]), sync.rst.eq(~ports["aresetn"])]

        core = Core(self._design)
        flags = {Status.LOADED: core.o_loaded, Status.BUSY: core.o_busy, Status.REFUSED: core.o_refused}
        status = Cat(flags[flag] for flag in Status)
        values = {"magic": MAGIC, "revision": REVISION, "identity": self._identity, "control": 0, "status": status}
        values |= {"model": core.o_checksum, "frames": core.o_frames, "clocks": core.o_clocks}
        values |= {"lanes": self._design.lanes, **asdict(self._design.capacity)}
        m.submodules.registers = registers = Registers(values)
        m.submodules.core = ResetInserter(registers.o_reset)(core)

        for name, member in AxiLite.members.items():
            port, inner = ports[f"s_axil_{name}"], getattr(registers.bus, name)
            m.d.comb += port.eq(inner) if member.flow == In else inner.eq(port)
        beats, words = core.i_beats, core.o_words
        m.d.comb += [
            beats.payload.data.eq(ports["s_axis_tdata"]),
            beats.payload.last.eq(ports["s_axis_tlast"]),
            beats.valid.eq(ports["s_axis_tvalid"]),
            ports["s_axis_tready"].eq(beats.ready),
            ports["m_axis_tdata"].eq(words.payload.data),
            ports["m_axis_tlast"].eq(words.payload.last),
            ports["m_axis_tkeep"].eq(-1),
            ports["m_axis_tvalid"].eq(words.valid),
            words.ready.eq(ports["m_axis_tready"]),
            ports["leds"].eq(Cat(core.o_clocks[HEARTBEAT_BIT], status)),
        ]
        return m
