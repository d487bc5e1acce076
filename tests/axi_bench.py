"""Runs inside Icarus: cocotbext-axi's bus models on the exported Verilog, in which unwritten memory reads as X."""

import logging
import random
from dataclasses import asdict

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge
from cocotbext.axi import AxiLiteBus, AxiLiteMaster, AxiResp, AxiStreamBus, AxiStreamSink, AxiStreamSource

from ecojet.backends.reference import NumpyBackend
from ecojet.model.geometry import Box, FrameFormat, Geometry
from ecojet.model.jet import Jet
from ecojet.overlay.design import Design
from ecojet.overlay.packing import header
from ecojet.overlay.program import Program
from ecojet.overlay.protocol import MAGIC, REGISTERS, RESULT_HEAD, Fault, Packet, Status
from random_models import random_model

IDENTITY = 0x1234_ABCD
GEOMETRIES = (
    Geometry(FrameFormat(13, 7, 1), Box(0, 0, 13, 7), 1, 4, 2),
    Geometry(FrameFormat(29, 20, 3), Box(8, 8, 19, 11), 2, 4, 3),
)
JETS = (Jet(0, 1, 0, 1, 1), Jet(0, 0, 1, 2, 0, 1))
DESIGN = Design()


def pauses(seed):
    chooser = random.Random(seed)
    while True:
        yield from [chooser.random() < 0.4] * chooser.randint(1, 5)


async def connected(dut):
    logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.WARNING)
    dut.aresetn.value = 0
    Clock(dut.aclk, 10, "ns").start(start_high=False)
    clocking = (dut.aclk, dut.aresetn, False)
    source = AxiStreamSource(AxiStreamBus.from_prefix(dut, "s_axis"), *clocking)
    sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis"), *clocking)
    lite = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axil"), *clocking)
    writes, reads = lite.write_if, lite.read_if
    channels = (source, sink, writes.aw_channel, writes.w_channel, writes.b_channel, reads.ar_channel, reads.r_channel)
    for seed, channel in enumerate(channels):
        channel.set_pause_generator(pauses(seed))
    await ClockCycles(dut.aclk, 3)
    dut.aresetn.value = 1
    for prefix, payload in (("m_axis_t", ("data", "last")), ("s_axil_r", ("data",)), ("s_axil_b", ())):
        cocotb.start_soon(held_until_taken(dut, prefix, payload))
    return source, sink, lite


async def held_until_taken(dut, prefix, payload):
    waiting = None
    while True:
        await RisingEdge(dut.aclk)
        now = [str(getattr(dut, prefix + name).value) for name in ("valid", *payload)]
        assert waiting in (None, now), f"{prefix} changed before it was taken"
        waiting = now if now[0] == "1" and not getattr(dut, prefix + "ready").value else None


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def registers(dut):
    _, _, lite = await connected(dut)
    expected = {"magic": MAGIC, "identity": IDENTITY, "status": 0, "lanes": DESIGN.lanes, **asdict(DESIGN.capacity)}
    writes = [cocotb.start_soon(lite.write(REGISTERS[name].offset, b"\xff" * 4)) for name in expected]
    assert {(await write).resp for write in writes} == {AxiResp.OKAY}
    reads = {name: cocotb.start_soon(lite.read_dword(REGISTERS[name].offset)) for name in expected}
    assert {name: await read for name, read in reads.items()} == expected
    unused = await lite.read(0xFFC, 4)
    assert (unused.data, unused.resp) == (bytes(4), AxiResp.OKAY)


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def models_and_frames(dut):
    source, sink, lite = await connected(dut)
    for seed, geometry in enumerate(GEOMETRIES):
        model, frames = random_model(
            np.random.default_rng(seed + 3), geometry, True, seed == 0, jets=JETS, depth=5, units=9 * seed
        )
        program = Program(model, DESIGN)
        packet = np.zeros(8 + 3 * program.frame_bytes, np.uint8)
        program.write_frames(packet, header(Packet.FRAMES, 3, 40), frames[:3])
        for each in (program.packet, packet[:24], packet):
            await source.send(each.tobytes())
        short, whole = [np.frombuffer((await sink.recv()).tdata, "<i4") for _ in range(2)]
        assert short[RESULT_HEAD.index("faults")] == Fault.SHORT
        assert whole.reshape(3, -1)[:, 0].tolist() == [40, 41, 42]
        assert whole.reshape(3, -1)[:, len(RESULT_HEAD) :].tolist() == NumpyBackend(model).run_many(frames[:3])
    await ClockCycles(dut.aclk, 3)
    assert await lite.read_dword(REGISTERS["status"].offset) == Status.LOADED
    await lite.write_dword(REGISTERS["control"].offset, 1)
    assert await lite.read_dword(REGISTERS["status"].offset) == 0
