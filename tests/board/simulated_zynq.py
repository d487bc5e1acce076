"""A pynq device with the simulated gateware behind a model of the AXI DMA's registers."""

from pathlib import Path

import numpy as np
import pynq
from pynq.buffer import PynqBuffer
from pynq.metadata.runtime_metadata_parser import RuntimeMetadataParser
from pynq.pl_server.embedded_device import parse_bit_header
from pynqmetadata.frontends import Metadata

from ecojet.overlay.protocol import REGISTERS
from ecojet_overlays.sim.machine import Machine

DMA, CORE, SPAN, DDR = 0x4040_0000, 0x43C0_0000, 0x1_0000, 0x1000_0000
IO_PLL = 0xF800_0108
SEND, RECEIVE = 0x00, 0x30
CONTROL, STATUS, ADDRESS, LENGTH = 0x00, 0x04, 0x18, 0x28
HALTED, IDLE, SLAVE_ERROR = 1, 2, 0x20


class SimulatedZynq(pynq.Device):
    """A transfer moves only when its status is read, and the processor's view of a buffer is apart from the DMA's,
    so touching a buffer that is in flight, or missing a flush, gives wrong scores."""

    arch, capabilities = "armv7l", {"REGISTER_RW": True}

    def __init__(self, design):
        super().__init__("simulated")
        self.machine = Machine(design)
        self._plain = {IO_PLL: 20 << 12}
        self.start_afresh()

    def start_afresh(self):
        self.flashes, self.sent, self.staged_in_flight = 0, [], 0
        self.faults = []
        """For each coming transfer of the send channel: None, or what goes wrong."""
        self.overrides = {}
        """Registers of the core that read otherwise."""
        self.broken = self.out_of_memory = False
        self._buffers = {}
        self._reset_dma()

    def get_bitfile_metadata(self, name):
        return RuntimeMetadataParser(Metadata(input=str(Path(name).with_suffix(".hwh"))))

    def download(self, bitstream, parser):
        name = parse_bit_header(Path(bitstream.bitfile_name).read_bytes())["design"]
        self._identity = int(name.split("_")[1], 16)  # all else of the gateware is the same for every identity
        self.flashes += 1
        self.machine.power_up()
        self._reset_dma()
        self.post_download(bitstream, parser)

    def allocate(self, shape, dtype, cacheable=False):
        if self.out_of_memory:
            raise RuntimeError("Allocate failed: -12")
        address, view = DDR + len(self._buffers) * 2**23, np.full(shape, 0xA5, dtype)
        self._buffers[address] = (view, view.copy())
        return PynqBuffer(shape, dtype, buffer=view, device=self, device_address=address, bo=address, coherent=False)

    def flush(self, address, offset, _, size):
        view, ddr = self._buffers[address]
        ddr[offset : offset + size] = view[offset : offset + size]

    def invalidate(self, address, offset, _, size):
        view, ddr = self._buffers[address]
        view[offset : offset + size] = ddr[offset : offset + size]

    def read_registers(self, address, length):
        if address - CORE in range(SPAN):
            overrides = {"identity": self._identity} | self.overrides
            by_offset = {REGISTERS[name].offset: value for name, value in overrides.items()}
            value = by_offset.get(address - CORE, self.machine.read(address - CORE))
        elif address - DMA in range(SPAN):
            if address - DMA in (SEND + STATUS, RECEIVE + STATUS):
                self._move()
            value = self._dma.get(address - DMA, 0)
        else:
            value = self._plain.get(address, 0)
        return value.to_bytes(length, "little")

    def write_registers(self, address, data):
        value = int.from_bytes(data, "little")
        if address - CORE in range(SPAN):
            self.machine.write(address - CORE, value)
        elif address - DMA in range(SPAN):
            self._write_dma(address - DMA, value)
        else:
            self._plain[address] = value

    def _reset_dma(self):
        self._dma, self._pending = {SEND + STATUS: HALTED, RECEIVE + STATUS: HALTED}, None
        self.machine.abort()

    def _write_dma(self, offset, value):
        channel = RECEIVE if offset >= RECEIVE else SEND
        self._dma[offset] = value
        if offset == channel + CONTROL and value & 4:
            self._reset_dma()
        elif offset == channel + CONTROL:
            self._dma[channel + STATUS] = 0 if value & 1 else HALTED
        elif offset == channel + LENGTH:
            self._dma[channel + STATUS] = 0
            view, ddr = self._buffers[self._dma[channel + ADDRESS]]
            if channel == RECEIVE:
                self.machine.receive(ddr[:value])
            else:
                self.sent.append(value)
                self._pending = view[:value], ddr[:value], self.faults.pop(0) if self.faults else None

    def _move(self):
        if not self._pending:
            return
        (view, packet, fault), self._pending = self._pending, None
        assert np.array_equal(view, packet), "a buffer was changed while in flight"
        self.staged_in_flight += any(not np.array_equal(*pair) for pair in self._buffers.values())
        if self.broken or fault == "hang":
            return
        if fault == "error":
            self._dma[SEND + STATUS] = SLAVE_ERROR | HALTED
            return
        if fault == "interrupt":
            raise KeyboardInterrupt
        receiving = self.machine.streams.receiving
        if fault == "lost answer":
            self.machine.receive(np.zeros(self._dma[RECEIVE + LENGTH], np.uint8))
        beats = {"short": packet[:-16], "long": np.concatenate([packet, packet[-16:]])}.get(fault, packet.copy())
        beats[-9] ^= fault == "flipped bit"
        self.machine.send(beats)
        self.machine.run(50 * len(beats) + 10_000)
        self._dma[SEND + STATUS] = IDLE
        if receiving and not self.machine.streams.receiving:
            self._dma[RECEIVE + STATUS], self._dma[RECEIVE + LENGTH] = IDLE, 4 * self.machine.streams.words_received
