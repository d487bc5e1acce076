"""Copies of photos as a drifting line would show them. They are made before the bins are shifted down."""

import math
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
LEAST_BLUR = 0.25  # less changes no pixel


@dataclass(frozen=True)
class Drift:
    """The most of each; a copy takes a random amount. Blur and noise are in the photo's own pixels and levels."""

    gain: float = 0.2
    shift: float = 0.04
    blur: float = 1.0
    noise: float = 5.0
    rotate: float = 0
    """The share of copies that are turned to any angle."""
    symmetries: tuple[str, ...] = ()

    @property
    def poses(self) -> str:
        mirrored = ["mirrored " + " and ".join(self.symmetries)] if self.symmetries else []
        return ", ".join(["any angle"] * bool(self.rotate) + mirrored) or "as photographed"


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
    further = geometry.binning // stored
    if not number:
        return (block_sums(sums, further) >> geometry.bin_shift).astype(np.uint8)

    rng = np.random.default_rng([seed, photo, number])
    gain, blur, noise, *pose = rng.uniform(-1, 1, 9).tolist()
    moved = _posed(sums, drift, *pose)
    # Half the copies stay sharp and half stay clean, as most frames on a line do.
    blur, noise = blur * drift.blur / stored, max(noise, 0) * drift.noise / stored
    if blur > LEAST_BLUR:
        moved = cv2.GaussianBlur(moved.astype(np.float32), (5, 5), blur)
    start = rng.integers(NOISE_SAMPLES - sums.size)
    grain = _unit_noise()[start : start + sums.size].reshape(sums.shape)
    halvings = further.bit_length() - 1
    # OpenCV rounds, each halving by 1/8 too much, where binning shifts down.
    floor = (1 / geometry.binning**2 - 1) / 2 - halvings / 8
    scale = (1 + gain * drift.gain) / stored**2
    lit = cv2.addWeighted(moved.astype(np.float32, copy=False), scale, grain, noise, floor, dtype=cv2.CV_8U)
    for _ in range(halvings):
        height, width = (side // 2 for side in lit.shape[:2])
        lit = cv2.resize(lit[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
    return lit  # type: ignore[return-value]


def relit(frame: Frame, gain: float) -> Frame:
    return cv2.convertScaleAbs(frame, alpha=gain)  # type: ignore[return-value]


def _posed(
    pixels: NDArray[Any],
    drift: Drift,
    across: float,
    down: float,
    right: float,
    below: float,
    turned: float,
    turn: float,
) -> NDArray[Any]:
    """Mirrored, turned and shifted, by chances from -1 to 1."""
    for name, chance, axis in zip(SYMMETRIES, (across, down), (1, 0), strict=True):
        if chance > 0 and name in drift.symmetries:
            pixels = cv2.flip(pixels, axis)
    height, width = pixels.shape[:2]
    # By whole pixels, since interpolating would blur every copy.
    right, below = round(right * drift.shift * width), round(below * drift.shift * height)
    rotate = abs(turned) < drift.rotate
    half_diagonal = math.ceil(math.hypot(width, height) / 2)
    pad_x = abs(right) + (half_diagonal - width // 2 if rotate else 0)
    pad_y = abs(below) + (half_diagonal - height // 2 if rotate else 0)
    padded = cv2.copyMakeBorder(pixels, pad_y, pad_y, pad_x, pad_x, cv2.BORDER_REFLECT)
    if not rotate:
        return padded[pad_y - below :][:height, pad_x - right :][:, :width]
    matrix = cv2.getRotationMatrix2D((pad_x + (width - 1) / 2, pad_y + (height - 1) / 2), 180 * turn, 1)
    matrix[:, 2] += (right - pad_x, below - pad_y)
    return cv2.warpAffine(padded, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)


@cache
def _unit_noise() -> NDArray[np.float32]:
    """Drawing fresh noise for each copy would take longer than all the rest."""
    return np.random.default_rng(0).standard_normal(NOISE_SAMPLES, np.float32)
