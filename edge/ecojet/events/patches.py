"""From a voxel grid to the ViT's tokens. Training and the device share it."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ecojet.events import Size
from ecojet.events.cells import FIELD, Cells
from ecojet.model.checks import require, require_int

CHANNELS, PATCH = 9, 16
COLUMNS, ROWS = FIELD.width // PATCH, FIELD.height // PATCH
PATCHES, PATCH_VALUES = COLUMNS * ROWS, PATCH * PATCH * CHANNELS
LEVELS_A_SIGMA = 24
"""Tokens are int8, so they reach 5.3 standard deviations."""

PREPROCESSING = {
    "channels": CHANNELS,
    "frame": list(FIELD),
    "resize": "whole bins, then bilinear",
    "patch": PATCH,
    "normalise": "non-zero entries",
    "levels_a_sigma": LEVELS_A_SIGMA,
}
"""A model file states these, as they decide which patches are active."""

Grid = NDArray[np.float32]


@dataclass(frozen=True)
class Pruning:
    threshold: float = 0.0
    """A patch is kept if more than this share of its entries are not zero."""
    min_tokens: int = 1
    """So many of the most active are kept regardless, unless they are empty."""
    max_tokens: int = PATCHES
    whole_frame: bool = False
    """The paper's baseline: all 180 patches, even the padding."""

    def __post_init__(self) -> None:
        threshold = self.threshold
        is_number = isinstance(threshold, (int, float, np.floating)) and not isinstance(threshold, bool)
        require(is_number and 0 <= threshold <= 1, f"the threshold must be from 0 to 1, not {threshold!r:.40}")
        require_int("the least tokens", self.min_tokens, 1, PATCHES)
        require_int("the most tokens", self.max_tokens, 1, PATCHES)

    def steered(self, threshold: float | None, max_tokens: int | None) -> "Pruning":
        """None leaves that one as it is."""
        if threshold is None and max_tokens is None:
            return self
        threshold = self.threshold if threshold is None else threshold
        return Pruning(threshold, self.min_tokens, self.max_tokens if max_tokens is None else max_tokens)

    def count(self, ratios: NDArray[np.float64]) -> int:
        """How many patches are kept: never none."""
        if self.whole_frame:
            return PATCHES
        least = min(self.min_tokens, int(np.count_nonzero(ratios)))
        return min(max(int(np.count_nonzero(ratios > self.threshold)), least, 1), self.max_tokens)


class Tokens(NamedTuple):
    patches: NDArray[np.int8]
    """A row for each: 16 x 16 x 9 values."""
    positions: NDArray[np.int32]
    """Row by row in the 12 x 15 patches of the padded frame."""


class Patches:
    """The patches that hold any of a picture. It lies as near the frame's middle as whole patches allow."""

    def __init__(self, picture: Grid) -> None:
        height, width, _ = picture.shape
        rows, columns = -(-height // PATCH), -(-width // PATCH)
        if height % PATCH or width % PATCH:
            padded = np.zeros((rows * PATCH, columns * PATCH, CHANNELS), np.float32)
            padded[:height, :width] = picture
            picture = padded
        self._tiles = picture.reshape(rows, PATCH, columns, PATCH * CHANNELS)
        self.origin = (COLUMNS - columns) // 2, (ROWS - rows) // 2
        """The picture's first column and row among the frame's patches."""
        active = (self._tiles != 0).view(np.uint8).sum(axis=1, dtype=np.uint8).sum(axis=2, dtype=np.int32).ravel()
        self.ratios = active / PATCH_VALUES
        values, count = picture.ravel(), max(int(active.sum()), 1)
        mean = float(np.add.reduce(values, dtype=np.float64)) / count
        variance = float(np.einsum("i,i", values, values, dtype=np.float64)) / count - mean * mean
        # Entries that are all alike have no spread to divide by, and would vanish with their mean.
        mean, sigma = (mean, variance**0.5) if variance > 1e-6 * mean * mean else (0, abs(mean) or 1)
        self._mean, self._gain = np.float32(mean), np.float32(LEVELS_A_SIGMA / sigma)

    def pruned(self, pruning: Pruning) -> Tokens:
        """The most active patches, in order."""
        tokens = self._tokens(np.sort(np.argsort(-self.ratios, kind="stable")[: pruning.count(self.ratios)]))
        if not pruning.whole_frame:
            return tokens
        patches = np.zeros((PATCHES, PATCH_VALUES), np.int8)
        patches[tokens.positions] = tokens.patches
        return Tokens(patches, np.arange(PATCHES, dtype=np.int32))

    def _tokens(self, kept: NDArray[np.intp]) -> Tokens:
        """The entries that are not zero are normalised by the mean and variance of all such in the picture."""
        row, column = np.divmod(kept, self._tiles.shape[2])
        values = self._tiles[row, :, column].reshape(len(kept), PATCH_VALUES)
        active = values != 0
        values -= self._mean
        values *= self._gain
        patches = np.rint(values.clip(-127, 127, out=values), out=values).astype(np.int8)
        patches *= active
        return Tokens(patches, ((row + self.origin[1]) * COLUMNS + column + self.origin[0]).astype(np.int32))


def fitted(size: Size) -> Size:
    """As large as fits the frame, with the aspect kept."""
    scale = min(FIELD.width / size.width, FIELD.height / size.height)
    return Size(max(round(size.width * scale), 1), max(round(size.height * scale), 1))


def picture_of(cells: Cells) -> Grid:
    """The voxel grid after a bilinear resize."""
    grid, size = cells.voxel_grid(CHANNELS), fitted(cells.size)
    # Whole rows move fastest, so the columns are done where there are fewer rows.
    if size.height < cells.size.height:
        return _stretched(_stretched(grid, 0, size.height), 1, size.width)
    return _stretched(_stretched(grid, 1, size.width), 0, size.height)


def _stretched(grid: Grid, axis: int, length: int) -> Grid:
    if grid.shape[axis] == length:
        return grid
    before, after, before_share, after_share = _neighbours(grid.shape[axis], length, axis)
    result, rest = grid.take(before, axis), grid.take(after, axis)
    result *= before_share
    rest *= after_share
    result += rest
    return result


@lru_cache(256)
def _neighbours(old: int, new: int, axis: int) -> tuple[NDArray[np.intp], NDArray[np.intp], Grid, Grid]:
    """Pixels' centres are aligned, as in OpenCV and torch."""
    place = np.clip((np.arange(new) + 0.5) * old / new - 0.5, 0, old - 1)
    before = place.astype(np.intp)
    share = (place - before).astype(np.float32)
    share = share[:, None].repeat(CHANNELS, 1) if axis else share[:, None, None]
    return before, np.minimum(before + 1, old - 1), 1 - share, share
