"""One simulated accelerator, as the driver's `Port`."""

import ctypes
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecojet.errors import BackendError
from ecojet.overlay.design import Design
from ecojet.overlay.driver import Bytes
from ecojet_overlays.sim.compiler import simulator_library

CHANCE_SCALE = 2**16
CLOCKS_A_CALL = 100_000  # a fraction of a second, so that Ctrl-C is prompt
PATIENCE = 100
"""How many times its own clocks a transfer may take."""


class _Streams(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("beats", "words", "beat_clocks", "word_clocks")),
        *((name, ctypes.c_uint64) for name in ("beat_count", "beats_sent", "word_capacity", "words_received")),
        *((name, ctypes.c_uint64) for name in ("ends_packet", "receiving", "source_stall", "sink_stall")),
        *((name, ctypes.c_uint64) for name in ("random", "clock")),
    )


class Machine:
    """With `timed`, `beat_clocks` and `word_clocks` say when each part of the last transfer crossed its port."""

    def __init__(self, design: Design, *, timed: bool = False) -> None:
        self.streams, self._timed = _Streams(), timed
        self._library = library = simulator_library(design)
        library.create.restype, library.read_register.restype = ctypes.c_void_p, ctypes.c_uint32
        self._handle = ctypes.c_void_p(library.create(ctypes.byref(self.streams)))
        weakref.finalize(self, library.destroy, self._handle).atexit = False
        self.power_up()

    def stall(self, source: float, sink: float, seed: int = 0) -> None:
        """The chance in each clock that a stream's other end holds back."""
        streams = self.streams
        streams.source_stall, streams.sink_stall = int(source * CHANCE_SCALE), int(sink * CHANCE_SCALE)
        streams.random = seed

    def power_up(self) -> None:
        self.abort()
        self._library.reset(self._handle)

    def read(self, offset: int) -> int:
        return self._library.read_register(self._handle, offset)

    def write(self, offset: int, value: int) -> None:
        self._library.write_register(self._handle, offset, ctypes.c_uint32(value))

    def allocate(self, size: int) -> Bytes:
        return np.zeros(size, np.uint8)

    def start(self, packet: Bytes, answer: Bytes | None) -> None:
        self.streams.words_received = 0
        if answer is not None:
            self.receive(answer)
        self.send(packet)

    def send(self, packet: Bytes, *, ends_packet: bool = True) -> None:
        streams, self._beats = self.streams, packet.view(np.uint64)
        streams.beats, streams.beat_count, streams.beats_sent = self._beats.ctypes.data, len(self._beats), 0
        self.beat_clocks, streams.beat_clocks = self._timestamps(self._beats)
        streams.ends_packet = ends_packet

    def receive(self, answer: Bytes) -> None:
        streams, self._words = self.streams, answer.view(np.uint32)
        streams.words, streams.word_capacity, streams.words_received = self._words.ctypes.data, len(self._words), 0
        self.word_clocks, streams.word_clocks = self._timestamps(self._words)
        streams.receiving = True

    @property
    def busy(self) -> bool:
        return bool(self.streams.beats_sent < self.streams.beat_count or self.streams.receiving)

    def run(self, clocks: int) -> None:
        """Stops early once both streams are done."""
        while clocks > 0 and self.busy:
            self._library.run(self._handle, ctypes.c_uint64(min(clocks, CLOCKS_A_CALL)))
            clocks -= CLOCKS_A_CALL

    def finish(self, clocks: int) -> int:
        self.run(PATIENCE * clocks)
        if self.busy:
            raise BackendError(f"the simulated transfer did not end within {PATIENCE * clocks:,} clocks")
        return 4 * self.streams.words_received

    def abort(self) -> None:
        self.streams.beat_count = self.streams.beats_sent = self.streams.receiving = 0

    def _timestamps(self, items: NDArray[Any]) -> tuple[NDArray[np.int64], int | None]:
        clocks = np.zeros(len(items) * self._timed, np.int64)
        return clocks, clocks.ctypes.data if self._timed else None
