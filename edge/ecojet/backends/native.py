"""The `native` back end: a kernel that Halide compiled for this model, called without the GIL."""

import ctypes
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ecojet.backends import kernel_abi as abi
from ecojet.backends.kernel_cache import load_kernel
from ecojet.frames import Frame
from ecojet.model.jet_model import JetModel
from ecojet.parallel import thread_map, usable_cores

# Starting threads costs about 0.2 ms, so less work than this stays on the caller's.
THREADS_PAY_FROM_S = 0.001
MAX_ROW_STRIDE = 2**31 - 1

_address_of = ctypes.addressof
_first_byte: Callable[..., ctypes.c_char] = ctypes.c_char.from_buffer

_Located = ctypes.c_size_t * 2
"""A frame as the kernel takes it: its first pixel's address, and the bytes from one row to the next."""


class _Table(ctypes.Structure):
    _fields_ = (("rows", ctypes.c_void_p), *((name, ctypes.c_int32) for name in ("columns", "count", "bits")))


class _Program(ctypes.Structure):
    _fields_ = (
        ("tables", _Table * len(abi.TABLES)),
        ("settings", ctypes.c_int32 * len(abi.SETTINGS)),
        ("outputs", ctypes.c_int32),
    )


class NativeBackend:
    name = "native"

    def __init__(self, model: JetModel, library: ctypes.CDLL | None = None) -> None:
        spec = abi.KernelSpec.of(model)
        self._function = getattr(library or load_kernel(spec), abi.ENTRY_POINT)
        self._function.restype = None

        program = _Program(outputs=len(model.decision.labels) + 1)
        program.arrays = abi.tables(model, spec)  # it points into them, so it keeps them alive
        for index, name in enumerate(abi.TABLES):
            table = program.arrays[name]
            program.tables[index] = _Table(table.ctypes.data, len(table.dtype), len(table), 8 * table.dtype[0].itemsize)
        program.settings[:] = [abi.settings(model)[name] for name in abi.SETTINGS]
        self._program = ctypes.byref(program)
        self._row_type = ctypes.c_int32 * program.outputs

        frame = model.geometry.frame
        self._dense_strides = (frame.width, 1) if frame.channels == 1 else (3 * frame.width, 3, 1)
        self._max_row_stride = MAX_ROW_STRIDE // frame.height  # the kernel's offsets are int32

    def run(self, frame: Frame) -> list[int]:
        frame, address, row_stride = self._locate(frame)
        row = self._row_type()
        self._function(self._program, _Located(address, row_stride), 1, row)
        return row[:]

    def run_many(self, frames: Sequence[Frame]) -> list[list[int]]:
        if len(frames) < 2:
            return [self.run(frame) for frame in frames]
        batch = self.batch(frames)
        started = time.perf_counter()
        batch.run(slice(0, 1))
        if (time.perf_counter() - started) * (len(frames) - 1) < THREADS_PAY_FROM_S or usable_cores() == 1:
            batch.run(slice(1, None))
        else:
            size = -(-(len(frames) - 1) // usable_cores())
            list(thread_map(batch.run, [slice(start, start + size) for start in range(1, len(frames), size)]))
        return batch.rows.tolist()

    def batch(self, frames: Sequence[Frame]) -> "Batch":
        if isinstance(frames, np.ndarray) and frames.strides[1:] == self._dense_strides:
            addresses = frames.ctypes.data + frames.strides[0] * np.arange(len(frames), dtype=np.int64)
            located = np.stack([addresses, np.full_like(addresses, frames.strides[1])], axis=1)
        else:
            frames, *places = zip(*map(self._locate, frames), strict=True)
            located = np.stack(places, axis=1)
        rows = np.empty((len(frames), len(self._row_type())), np.int32)
        return Batch(partial(self._function, self._program), frames, located.astype(np.uintp, order="C"), rows)

    def _locate(self, frame: Frame) -> tuple[Frame, int, int]:
        """The array that the kernel will read, its address and its row stride."""
        if frame.flags.carray:  # the usual case, at a third of the cost of `frame.ctypes`
            return frame, _address_of(_first_byte(frame)), self._dense_strides[0]
        # Rows may lie anywhere, even bottom up; only views that skip or reorder pixels are copied.
        if frame.strides[1:] != self._dense_strides[1:] or abs(frame.strides[0]) > self._max_row_stride:
            frame = np.ascontiguousarray(frame)
        return frame, frame.ctypes.data, frame.strides[0]


@dataclass(frozen=True)
class Batch:
    """Frames made ready, so that any stretch of them is one call of the kernel."""

    kernel: Callable[..., None]
    frames: Sequence[Frame]
    """Kept, since `located` points into them."""
    located: NDArray[np.uintp]
    rows: NDArray[np.int32]

    def run(self, part: slice = slice(None)) -> None:
        self.kernel(self.located[part].ctypes, len(self.rows[part]), self.rows[part].ctypes)
