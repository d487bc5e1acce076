"""The one driver of the accelerator, on the board and in simulation."""

import os
import threading
from collections.abc import Sequence
from dataclasses import fields
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ecojet.errors import BackendError
from ecojet.frames import Frame
from ecojet.model.capacity import Capacity
from ecojet.model.jet_model import JetModel
from ecojet.overlay.design import Design
from ecojet.overlay.packing import header
from ecojet.overlay.program import Program
from ecojet.overlay.protocol import HEADER, MAGIC, REGISTERS, RESULT_HEAD, REVISION, Fault, Packet, Status
from ecojet.overlay.tables import BEAT_BYTES

Bytes = NDArray[np.uint8]

# At 800 MB/s this lasts 1.3 ms, which hides Python's work between two transfers.
TRANSFER_BYTES = 2**20
SERIALS = HEADER["tag"].stop
STATUS_READS = 1000


class Port(Protocol):
    """The accelerator's registers, and a DMA engine on its streams."""

    def power_up(self) -> None:
        """Brings the accelerator and the DMA to their first state. Earlier buffers are not used again."""

    def read(self, offset: int) -> int: ...

    def write(self, offset: int, value: int) -> None: ...

    def allocate(self, size: int) -> Bytes: ...

    def start(self, packet: Bytes, answer: Bytes | None) -> None:
        """Both are the first bytes of what `allocate` gave."""

    def finish(self, clocks: int) -> int:
        """The bytes of the answer. Raises BackendError if the DMA fails, or takes far longer than these clocks."""

    def abort(self) -> None:
        """Keeps the DMA from touching the buffers again."""


class _Buffers(NamedTuple):
    packet: Bytes
    answer: Bytes


class _Transfer(NamedTuple):
    buffers: _Buffers
    serial: int
    frames: int


class Accelerator:
    """Threads and models may share it: it swaps to the model that a call needs. After a failure it starts afresh."""

    def __init__(self, port: Port) -> None:
        self._port, self._lock, self._process = port, threading.Lock(), os.getpid()
        self._serial = self._frames_a_transfer = 0
        self.design = self._connect()

    def _connect(self) -> Design:
        self._ready = False
        self._port.power_up()
        self._loaded: Program | None = None
        self._buffers: list[_Buffers] = []
        if self._read("magic") != MAGIC:
            raise BackendError("what is in the FPGA does not answer as ecojet's accelerator")
        if (revision := self._read("revision")) != REVISION:
            raise BackendError(
                f"the overlay is of revision {revision}, and this ecojet needs {REVISION}; build it again"
            )
        self._port.write(REGISTERS["control"].offset, 1)
        capacity = Capacity(**{field.name: self._read(field.name) for field in fields(Capacity)})
        design = Design(capacity, self._read("lanes"))
        self._ready = True
        return design

    def run(self, program: Program, frames: Sequence[Frame]) -> list[list[int]]:
        if os.getpid() != self._process:
            raise BackendError("the accelerator belongs to the process that this one was forked from")
        with self._lock:
            if not self._ready:
                self.design = self._connect()
            if program.design is not self.design and program.design != self.design:
                raise BackendError("the overlay has been replaced by one of another size; load the model again")
            try:
                if self._loaded is not program:
                    self._load(program)
                return self._classify(program, frames)
            except BaseException:  # Ctrl-C too: a transfer may be left half done
                self._ready = False
                self._port.abort()
                raise

    def _load(self, program: Program) -> None:
        self._loaded, packet = None, program.packet.view(np.uint8)
        self._frames_a_transfer = count = max(1, TRANSFER_BYTES // max(program.frame_bytes, program.result_bytes))
        packet_bytes = max(BEAT_BYTES + count * program.frame_bytes, len(packet), BEAT_BYTES + TRANSFER_BYTES)
        if not self._buffers or len(self._buffers[0].packet) < packet_bytes:
            self._buffers = []  # contiguous memory is scarce, so the old ones go first
            allocate = self._port.allocate
            self._buffers = [_Buffers(allocate(packet_bytes), allocate(TRANSFER_BYTES)) for _ in range(2)]
        staged = self._buffers[0].packet[: len(packet)]
        staged[:] = packet
        self._port.start(staged, None)
        self._port.finish(len(program.packet))
        statuses = (self._read("status") for _ in range(STATUS_READS))
        if Status.LOADED not in statuses or self._read("model") != program.checksum:
            raise BackendError("the model did not arrive whole in the accelerator")
        self._loaded = program

    def _classify(self, program: Program, frames: Sequence[Frame]) -> list[list[int]]:
        """One buffer is filled, and then read, while the other's transfer is under way."""
        rows: list[list[int]] = []
        under_way = None
        for turn, first in enumerate(range(0, len(frames), self._frames_a_transfer)):
            staged = self._stage(program, frames[first : first + self._frames_a_transfer], self._buffers[turn % 2])
            if under_way:
                self._finish(program, under_way)
            packet, answer = staged.buffers
            self._port.start(
                packet[: BEAT_BYTES + staged.frames * program.frame_bytes],
                answer[: staged.frames * program.result_bytes],
            )
            if under_way:
                rows += _results(program, under_way)
            under_way = staged
        if under_way:
            self._finish(program, under_way)
            rows += _results(program, under_way)
        return rows

    def _stage(self, program: Program, frames: Sequence[Frame], buffers: _Buffers) -> _Transfer:
        transfer = _Transfer(buffers, self._serial, len(frames))
        self._serial = (self._serial + len(frames)) % SERIALS
        program.write_frames(buffers.packet, header(Packet.FRAMES, transfer.frames, transfer.serial), frames)
        return transfer

    def _finish(self, program: Program, transfer: _Transfer) -> None:
        received = self._port.finish(transfer.frames * program.most_clocks)
        expected = transfer.frames * program.result_bytes
        if received != expected:
            raise BackendError(f"the accelerator answered with {received} bytes, not {expected}")

    def _read(self, name: str) -> int:
        return self._port.read(REGISTERS[name].offset)


def _results(program: Program, transfer: _Transfer) -> list[list[int]]:
    """No score is believed unless it comes with its own frame's serial number and this model's checksum."""
    words = np.ndarray((transfer.frames, program.result_bytes // 4), "<i4", transfer.buffers.answer.data)
    for expected, (serial, model, faults) in enumerate(words[:, : len(RESULT_HEAD)].tolist(), transfer.serial):
        if (serial - expected) % SERIALS or (model - program.checksum) % SERIALS:
            raise BackendError("the accelerator answered for another frame or another model")
        if faults:
            raise BackendError(f"a frame arrived {'short' if faults & Fault.SHORT else 'long'} in the accelerator")
    return words[:, len(RESULT_HEAD) :].tolist()


class OverlayBackend:
    name = "fpga"

    def __init__(self, accelerator: Accelerator, model: JetModel) -> None:
        self._accelerator = accelerator
        self._program = Program(model, accelerator.design)

    def run(self, frame: Frame) -> list[int]:
        return self._accelerator.run(self._program, [frame])[0]

    def run_many(self, frames: Sequence[Frame]) -> list[list[int]]:
        return self._accelerator.run(self._program, frames)
