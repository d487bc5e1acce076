"""Clips of events as the report shows them."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from ecojet.event_classifier import EventModel
from ecojet.events.cells import Cells
from ecojet.events.folders import Clip, labelled_clips
from ecojet.events.patches import COLUMNS, PATCH, Patches, Pruning, fitted, picture_of
from ecojet.frames import Frame
from ecojet.frames.folders import LabelledFiles
from ecojet.model.geometry import Box


def clips_at(model: EventModel, files: LabelledFiles, wanted: Sequence[int]) -> Iterator[tuple[int, Clip]]:
    """Read again, and numbered as the evaluation numbered them."""
    chosen, lengths_us = set(wanted), model.format.lengths_us
    clips = (clip for each in zip(files.paths, files.labels, strict=True) for clip in labelled_clips(*each, lengths_us))
    for index, clip in zip(range(max(chosen, default=-1) + 1), clips, strict=False):
        if index in chosen:
            yield index, clip._replace(name=clip.name.removeprefix(f"{files.folder}/"))


def kept_patches(cells: Cells, gain: int, pruning: Pruning) -> tuple[Frame, list[Box]]:
    """The counts at the size that the ViT sees, and the patches that it keeps there."""
    patches = Patches(picture_of(cells))
    rows, columns = np.divmod(patches.pruned(pruning).positions, COLUMNS)
    corners = zip((columns - patches.origin[0]).tolist(), (rows - patches.origin[1]).tolist(), strict=True)
    picture = Image.fromarray(cells.count_image(gain)).resize(fitted(cells.size))
    return np.asarray(picture), [Box(PATCH * column, PATCH * row, PATCH, PATCH) for column, row in corners]
