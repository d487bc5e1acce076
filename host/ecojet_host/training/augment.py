"""Copies of photos as a drifting line would show them. They are made before the bins are shifted down."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ecojet.backends.reference import block_sums
from ecojet.frames import Frame
from ecojet.model.geometry import Geometry
from ecojet_host.training.photos import Indices, PhotoSet

SYMMETRIES = ("left-right", "top-bottom")
NOISE_SAMPLES = 2**21


@dataclass(frozen=True)
class Drift:
    """The most of each; a copy takes a random amount. Blur and noise are in the photo's own pixels and levels."""

    gain: float = 0.2
    shift: float = 0.04
    blur: float = 1.0
    noise: float = 5.0
    rotate: bool = False
    symmetries: tuple[str, ...] = ()

    @property
    def poses(self) -> str:
        mirrored = ["mirrored " + " and ".join(self.symmetries)] if self.symmetries else []
        return ", ".join(["any angle"] * self.rotate + mirrored) or "as photographed"


class Copies(NamedTuple):
    """Which photo each training row shows. Copy 0 is the photo itself."""

    photo: Indices
    number: Indices

    @classmethod
    def of(cls, photos: Indices, counts: int | Sequence[int] | Indices) -> "Copies":
        each = np.broadcast_to(counts, len(photos))
        return cls(np.repeat(photos, each), np.arange(each.sum()) - np.repeat(np.cumsum(each) - each, each))

    @classmethod
    def balanced(cls, photos: Indices, labels: Indices, rows: int, most: int) -> "Copies":
        """About as many rows for each class, so that a rare defect is seen in many more poses."""
        sizes = np.bincount(labels[photos])
        return cls.of(photos, np.clip(rows // np.count_nonzero(sizes) // sizes[labels[photos]], 2, most))


def working_copy(photos: PhotoSet, geometry: Geometry, photo: int, number: int, drift: Drift, seed: int) -> Frame:
    """A working frame. It depends only on its arguments, so threads may make copies in any order."""
    sums, stored = photos.sums[photo], photos.geometry.binning
    if number:
        sums = _drifted(sums, stored, drift, np.random.default_rng([seed, photo, number]))
    if geometry.binning > stored:
        sums = block_sums(sums, geometry.binning // stored)
    return (sums >> geometry.bin_shift).astype(np.uint8) if geometry.binning > 1 else sums


def _drifted(sums: NDArray[Any], binning: int, drift: Drift, rng: np.random.Generator) -> NDArray[Any]:
    gain, shift_x, shift_y = rng.uniform(-1, 1, 3) * (drift.gain, drift.shift, drift.shift)
    # Half the copies stay sharp and half stay clean, as most frames on a line do.
    blur, noise = rng.uniform(-1, 1, 2).clip(0) * (drift.blur / binning, drift.noise * binning)
    noise_start = rng.integers(NOISE_SAMPLES - sums.size)
    across, down = (rng.random() < 0.5 and name in drift.symmetries for name in SYMMETRIES)

    moved = cv2.flip(sums, -1 if across and down else int(across)) if across or down else sums
    height, width = moved.shape[:2]
    if drift.rotate:
        turn = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), rng.uniform(0, 360), 1)
        turn[:, 2] += (shift_x * width, shift_y * height)
        moved = cv2.warpAffine(moved, turn, (width, height), flags=cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    else:  # by whole pixels, since interpolating would blur every copy
        right, below = round(shift_x * width), round(shift_y * height)
        pad_x, pad_y = abs(right), abs(below)
        padded = cv2.copyMakeBorder(moved, pad_y, pad_y, pad_x, pad_x, cv2.BORDER_REFLECT)
        moved = padded[pad_y - below :][:height, pad_x - right :][:, :width]
    if blur > 0.25:  # less than this changes no pixel
        moved = cv2.GaussianBlur(moved, (5, 5), blur)
    grain = _unit_noise()[noise_start : noise_start + sums.size].reshape(sums.shape)
    depth = cv2.CV_8U if binning == 1 else cv2.CV_16U
    lit = cv2.addWeighted(moved.astype(np.float32), 1 + gain, grain, noise, 0, dtype=depth)
    return lit if binning == 1 else np.minimum(lit, 255 * binning**2)


@cache
def _unit_noise() -> NDArray[np.float32]:
    """Drawing fresh noise for each copy would take longer than all the rest."""
    return np.random.default_rng(0).standard_normal(NOISE_SAMPLES, np.float32)
