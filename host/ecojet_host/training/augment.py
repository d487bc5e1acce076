"""Copies of photos as a drifting line would show them. They are made before the bins are shifted down."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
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
NOISE_STEPS = 4
LEAST_BLUR = 0.25  # less changes no pixel
FAR_SHIFT, LONGEST_SMEAR = 0.17, 0.04


@dataclass(frozen=True)
class Drift:
    """The most of each; a copy takes a random amount. Blur and noise are in the photo's own pixels and levels."""

    gain: float = 0.2
    shift: float = 0.04
    blur: float = 1.0
    noise: float = 5.0
    harsh: float = 0
    """The share of copies that are shifted far, and again the share that are smeared by motion."""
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
    gain, blur, noise, smear, smeared, *pose = rng.uniform(-1, 1, 13).tolist()
    moved = _posed(sums, drift, *pose)
    # Half the copies stay sharp and half stay clean, as most frames on a line do.
    if (blur := blur * drift.blur / stored) > LEAST_BLUR:
        moved = cv2.GaussianBlur(moved, (5, 5), blur)
    if abs(smeared) < drift.harsh:
        lengths = [int(abs(smear) * LONGEST_SMEAR * side) | 1 for side in moved.shape[1::-1]]
        moved = cv2.blur(moved, (lengths[0], 1) if smear > 0 else (1, lengths[1]))
    halvings = further.bit_length() - 1
    # OpenCV rounds, each halving by 1/8 too much, where binning shifts down.
    floor = (1 / geometry.binning**2 - 1) / 2 - halvings / 8
    lit = cv2.addWeighted(moved, (1 + gain * drift.gain) / stored**2, moved, 0, floor, dtype=cv2.CV_8U)
    if noise > 0 and drift.noise:
        lit = noisy(math.ceil(noise * NOISE_STEPS) / NOISE_STEPS * drift.noise / stored, lit, rng)
    for _ in range(halvings):
        height, width = (side // 2 for side in lit.shape[:2])
        lit = cv2.resize(lit[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
    return lit  # type: ignore[return-value]


def _posed(pixels: NDArray[Any], drift: Drift, *chances: float) -> NDArray[Any]:
    """Mirrored, turned and shifted, by chances from -1 to 1."""
    across, down, right, below, far, edge, turned, turn = chances
    for name, chance, axis in zip(SYMMETRIES, (across, down), (1, 0), strict=True):
        if chance > 0 and name in drift.symmetries:
            pixels = cv2.flip(pixels, axis)
    height, width = pixels.shape[:2]
    shift = FAR_SHIFT if abs(far) < drift.harsh else drift.shift
    # By whole pixels, since interpolating would blur every copy.
    right, below = round(right * shift * width), round(below * shift * height)
    # Nothing shows what lies beyond the photo, so the model must not learn one way of making it up.
    border = cv2.BORDER_REFLECT if edge > 0 else cv2.BORDER_REPLICATE
    if abs(turned) >= drift.rotate:
        return shifted(pixels, right, below, border)
    return rotated(pixels, 180 * turn, right, below, border)


def shifted(pixels: NDArray[Any], right: int, below: int, border: int) -> NDArray[Any]:
    padded = cv2.copyMakeBorder(pixels, max(below, 0), max(-below, 0), max(right, 0), max(-right, 0), border)
    return padded[max(-below, 0) :][: len(pixels), max(-right, 0) :][:, : pixels.shape[1]]


def rotated(pixels: NDArray[Any], degrees: float, right: int, below: int, border: int) -> NDArray[Any]:
    height, width = pixels.shape[:2]
    matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), degrees, 1)
    matrix[:, 2] += (right, below)
    return cv2.warpAffine(pixels, matrix, (width, height), borderMode=border)


def noisy(sigma: float, pixels: NDArray[Any], rng: np.random.Generator) -> NDArray[Any]:
    start = rng.integers(NOISE_SAMPLES // 2)
    up, down = (np.resize(each[start : start + pixels.size], pixels.shape) for each in _noise(sigma))
    return cv2.subtract(cv2.add(pixels, up), down)


@lru_cache(maxsize=2 * NOISE_STEPS)
def _noise(sigma: float) -> NDArray[np.uint8]:
    """What to add and what to take away. Drawing fresh noise for each copy would take longer than all the rest."""
    grain = np.rint(sigma * np.random.default_rng(0).standard_normal(NOISE_SAMPLES, np.float32))
    return np.maximum([grain, -grain], 0).astype(np.uint8)
