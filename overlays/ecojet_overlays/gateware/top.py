"""The core behind AXI ports, under the flat names from which Vivado infers its interfaces."""

from dataclasses import asdict

from amaranth import Cat, ClockDomain, Module, ResetInserter
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ecojet.overlay.design import Design
from ecojet.overlay.protocol import MAGIC, REVISION, Status
from ecojet.overlay.tables import BEAT_BITS
from ecojet_overlays.gateware.core import Core
from ecojet_overlays.gateware.registers import AxiLite, Registers

HEARTBEAT_BIT = 26  # 1.5 changes a second at 100 MHz


class Top(wiring.Component):
    def __init__(self, design: Design, identity: int) -> None:
        self._design, self._identity = design, identity
        super().__init__(
            {
                "aclk": In(1),
                "aresetn": In(1),
                "s_axis_tdata": In(BEAT_BITS),
                "s_axis_tlast": In(1),
                "s_axis_tvalid": In(1),
                "s_axis_tready": Out(1),
                "m_axis_tdata": Out(32),
                "m_axis_tkeep": Out(4),
                "m_axis_tlast": Out(1),
                "m_axis_tvalid": Out(1),
                "m_axis_tready": In(1),
                **{f"s_axil_{name}": member.flip() for name, member in AxiLite.members.items()},
                "leds": Out(4),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.domains.sync = sync = ClockDomain(local=True)
        m.d.comb += [sync.clk.eq(self.aclk), sync.rst.eq(~self.aresetn)]

        core = Core(self._design)
        flags = {Status.LOADED: core.o_loaded, Status.BUSY: core.o_busy, Status.REFUSED: core.o_refused}
        status = Cat(flags[flag] for flag in Status)
        values = {"magic": MAGIC, "revision": REVISION, "identity": self._identity, "control": 0, "status": status}
        values |= {"model": core.o_checksum, "frames": core.o_frames, "clocks": core.o_clocks}
        values |= {"lanes": self._design.lanes, **asdict(self._design.capacity)}
        m.submodules.registers = registers = Registers(values)
        m.submodules.core = ResetInserter(registers.o_reset)(core)

        for name, member in AxiLite.members.items():
            port, inner = getattr(self, f"s_axil_{name}"), getattr(registers.bus, name)
            m.d.comb += port.eq(inner) if member.flow == In else inner.eq(port)
        beats, words = core.i_beats, core.o_words
        m.d.comb += [
            beats.payload.data.eq(self.s_axis_tdata),
            beats.payload.last.eq(self.s_axis_tlast),
            beats.valid.eq(self.s_axis_tvalid),
            self.s_axis_tready.eq(beats.ready),
            self.m_axis_tdata.eq(words.payload.data),
            self.m_axis_tlast.eq(words.payload.last),
            self.m_axis_tkeep.eq(-1),
            self.m_axis_tvalid.eq(words.valid),
            words.ready.eq(self.m_axis_tready),
            self.leds.eq(Cat(core.o_clocks[HEARTBEAT_BIT], status)),
        ]
        return m
