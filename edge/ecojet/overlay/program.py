"""A model made ready for one design: its packet, and the shape of its frames and results on the streams."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ecojet.errors import BackendError
from ecojet.frames import Frame
from ecojet.model.jet_model import JetModel
from ecojet.overlay.contents import beats_a_row, model_tables
from ecojet.overlay.design import Design
from ecojet.overlay.packing import checksum, model_packet
from ecojet.overlay.protocol import RESULT_HEAD
from ecojet.overlay.tables import BEAT_BYTES

# Two such buffers are half of the contiguous memory that a PYNQ image has.
MAX_FRAME_BYTES = 32 * 2**20


def frame_bytes(model: JetModel) -> int:
    frame = model.geometry.frame
    return frame.height * beats_a_row(frame) * BEAT_BYTES


def shortfalls(model: JetModel, design: Design) -> dict[str, str]:
    found = design.capacity.shortfalls(model)
    if frame_bytes(model) > MAX_FRAME_BYTES:
        found["frame_bytes"] = f"frame bytes: {frame_bytes(model)}, where it takes {MAX_FRAME_BYTES}"
    return found


class Program:
    def __init__(self, model: JetModel, design: Design) -> None:
        if excess := shortfalls(model, design):
            raise BackendError(f"the model is too large for the overlay ({'; '.join(excess.values())})")
        geometry, classes = model.geometry, len(model.decision.labels)
        self.design = design
        self.packet = model_packet(design, model_tables(model, design))
        self.checksum = checksum(self.packet[1:])
        self.frame_bytes = frame_bytes(model)
        self.result_bytes = 4 * (len(RESULT_HEAD) + classes + 1)
        self.most_clocks = self.frame_bytes + len(self.packet) + model.forest.n_groups * classes
        """A loose bound for one frame: a clock for each byte, each row of a table and each count of a class."""

        frame = geometry.frame
        self._shape = frame.shape
        self._strides = (self.frame_bytes, self.frame_bytes // frame.height, frame.channels, 1)[: 1 + len(frame.shape)]

    def write_frames(self, packet: NDArray[np.uint8], header: int, frames: Sequence[Frame]) -> None:
        """What pads a row is left as it is; the accelerator ignores it."""
        memory = packet.data
        memory[:BEAT_BYTES] = header.to_bytes(BEAT_BYTES, "little")
        places = np.ndarray((len(frames), *self._shape), np.uint8, memory, BEAT_BYTES, self._strides)
        if isinstance(frames, np.ndarray):
            places[:] = frames
        else:
            for index, frame in enumerate(frames):
                places[index] = frame
