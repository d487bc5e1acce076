"""Choosing the frame size, the crop, and the working frames that the stock overlay can hold."""

import logging
import math
from collections import Counter

from ecojet.errors import DatasetError
from ecojet.model.capacity import STOCK
from ecojet.model.geometry import BINNINGS, CELL_ALIGNMENT, CROP_ALIGNMENT, MAX_SIDE, Box, FrameFormat, Geometry

log = logging.getLogger(__name__)

MAX_WORKING_HEIGHT = 512
MIN_SIDE = 8
MIN_COARSE_SIDE = 40
CELLS_A_SIDE = 8


def frame_size(sizes: Counter[tuple[int, int]], cropped: bool) -> tuple[int, int]:
    """The size of most photos, or else a middling one; shrunk if no binning would fit it."""
    (width, height), count = max(sorted(sizes.items()), key=lambda item: item[1])
    if 2 * count < sizes.total():
        width, height = (sorted(side)[sizes.total() // 2] for side in zip(*sizes.elements(), strict=True))
    largest = (STOCK.working_width * BINNINGS[-1], MAX_WORKING_HEIGHT * BINNINGS[-1])
    limits = (MAX_SIDE, MAX_SIDE) if cropped else largest
    scale = min(1.0, limits[0] / width, limits[1] / height)
    return max(1, round(width * scale)), max(1, round(height * scale))


def finest_geometry(frame: FrameFormat, crop: Box | None) -> Geometry:
    box = _aligned(crop, frame) if crop else Box(0, 0, frame.width, frame.height)
    what = f"the {'crop' if crop else 'frame'}, {box.width}x{box.height},"
    for binning in BINNINGS:
        if box.width // binning <= STOCK.working_width and box.height // binning <= MAX_WORKING_HEIGHT:
            if min(box.width, box.height) // binning < MIN_SIDE:
                raise DatasetError(f"{what} is too small or too narrow: each side needs {MIN_SIDE * binning} pixels")
            return with_cells(frame, box, binning)
    raise DatasetError(
        f"{what} is past the limit of {STOCK.working_width * BINNINGS[-1]}x{MAX_WORKING_HEIGHT * BINNINGS[-1]}"
    )


def candidate_geometries(finest: Geometry, binning: int | None) -> list[Geometry]:
    """From fine to coarse; or only the one that the user asked for."""
    shorter_side = min(finest.crop.width, finest.crop.height)
    possible = [each for each in BINNINGS if finest.binning <= each <= shorter_side // MIN_SIDE]
    if binning is None:
        chosen = [each for each in possible[:3] if each == finest.binning or shorter_side // each >= MIN_COARSE_SIDE]
    elif binning in possible:
        chosen = [binning]
    else:
        raise DatasetError(f"these photos can be binned by {', '.join(map(str, possible))}, not by {binning}")
    return [with_cells(finest.frame, finest.crop, each) for each in chosen]


def with_cells(frame: FrameFormat, crop: Box, binning: int) -> Geometry:
    cell_width = math.ceil(crop.width // binning / CELLS_A_SIDE / CELL_ALIGNMENT) * CELL_ALIGNMENT
    return Geometry(frame, crop, binning, cell_width, math.ceil(crop.height // binning / CELLS_A_SIDE))


def _aligned(crop: Box, frame: FrameFormat) -> Box:
    """Grown outwards, so that nothing that the user chose is lost."""
    x, y, width, height = crop
    if min(x, y) < 0 or min(width, height) < 1 or x + width > frame.width or y + height > frame.height:
        raise DatasetError(f"the crop {x},{y},{width},{height} is not inside the {frame.width}x{frame.height} frame")
    left, top = x - x % CROP_ALIGNMENT, y - y % CROP_ALIGNMENT
    right = min(x + width + -(x + width) % CROP_ALIGNMENT, frame.width)
    bottom = min(y + height + -(y + height) % CROP_ALIGNMENT, frame.height)
    box = Box(left, top, right - left, bottom - top)
    if box != crop:
        log.info("the crop is widened to %d,%d,%d,%d, as it must lie on multiples of %d", *box, CROP_ALIGNMENT)
    return box
