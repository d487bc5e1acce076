"""Reference frames, and a model's answers to them. A bundle holds the host's, which the board must repeat."""

import hashlib
import random
from collections.abc import Iterator, Sequence

import numpy as np

from ecojet.backends.self_test import patchwork
from ecojet.classifier import Model
from ecojet.errors import FrameError
from ecojet.events import Events
from ecojet.events.cells import FIELD, Cells
from ecojet.events.patches import Patches, picture_of
from ecojet.frames import Pixels
from ecojet.model.event_format import EventFormat
from ecojet.model.file import Definition
from ecojet.model.jet_model import JetModel

ANSWERS, PHOTOS_FILE = "answers.json", "photos.npz"
SIDES = (1, 2, 3, 5, 8, 13, 21)
EVENT_COUNTS = (300, 3000, 30_000)


def answers(definition: Definition, backend: str, photos: Sequence[Pixels]) -> tuple[list[object], str]:
    """With the back end that gave them. For a ViT, they end at its tokens: the runtimes do not round alike."""
    windows = list(_windows(definition.events)) if definition.events else []
    found: list[object] = [list(cells.traits()) for cells in windows]
    if not isinstance(definition, JetModel):
        tokens = (Patches(picture_of(cells)).pruned(definition.pruning) for cells in windows)
        return found + [hashlib.sha256(b"".join(map(bytes, each))).hexdigest() for each in tokens], backend  # type: ignore[arg-type]
    model, frames = Model(definition, backend), [patchwork(definition.geometry, side) for side in SIDES]
    frames.append(frames[-1][1:, 2:])  # one that has to be scaled
    gain = definition.events.count_gain if definition.events else 1
    for frame in (*frames, *photos, *(cells.count_image(gain) for cells in windows)):
        try:
            verdict = model.classify(frame)
            found.append([*verdict.scores, verdict.familiar, verdict.passes])
        except FrameError:
            found.append(None)
    return found, model.backend


def _windows(format: EventFormat) -> Iterator[Cells]:
    width, height = format.sensor or FIELD
    for count in EVENT_COUNTS:
        t, x, y, on = np.frombuffer(random.Random(count).randbytes(8 * count), "<u2").reshape(4, count)
        yield format.cells(Events(t.astype(np.int64), x % np.uint16(width), y % np.uint16(height), on % 2 == 1))
