"""The .bin files of N-MNIST and N-Caltech101: x, y, then a bit of polarity and 23 of microseconds."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ecojet.errors import FrameError
from ecojet.events import Events
from ecojet.events.formats import PIECE_EVENTS

RECORD = np.dtype({"names": ["x", "y", "word"], "formats": ["u1", "u1", ">u4"], "offsets": [0, 1, 1]})
OVERFLOW_ROW, OVERFLOW_US = 240, 2**13  # a record in this row is no event: it moves the later ones on


def read_bin(path: Path) -> Iterator[Events]:
    if path.stat().st_size % RECORD.itemsize:
        raise FrameError("is cut short, or is not in N-MNIST's format of 5 bytes an event")
    overflows = 0
    with open(path, "rb") as file:
        while len(records := np.frombuffer(file.read(PIECE_EVENTS * RECORD.itemsize), RECORD)):
            word, x, y = records["word"].astype(np.int64), records["x"].astype("u2"), records["y"].astype("u2")
            marks = y == OVERFLOW_ROW
            so_far = overflows + np.cumsum(marks, dtype=np.int64)
            events = Events((word & (2**23 - 1)) + so_far * OVERFLOW_US, x, y, word & 2**23 != 0)
            yield events[~marks] if so_far[-1] > overflows else events
            overflows = int(so_far[-1])
