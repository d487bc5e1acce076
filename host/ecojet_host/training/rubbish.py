"""Frames with no part in them, and the extra bounds that it takes to find them unfamiliar.

Ranges that are wide enough for every photo can let rubbish through: a bare belt looks much like smooth steel.
So training draws such frames, and adds tripwires where they catch the most for the fewest real photos.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecojet.backends.reference import excess
from ecojet.frames import Frame
from ecojet.model.checks import INT16_MAX, INT16_MIN
from ecojet.model.envelope import BOUND, Envelope
from ecojet.model.geometry import Geometry
from ecojet_host.training.augment import Drift, working_copy
from ecojet_host.training.photos import Indices, PhotoSet
from ecojet_host.training.pool_reader import Values

FRAMES_A_KIND = 48
BELT_NOISE = 4
MOST_TRIPWIRES = 12
PHOTOS_RISKED = 0.01
CLEARANCE = 0.04  # between a tripwire and the rubbish that it was set by, as a share of the value
NEAR = 0.2  # a photo this near a tripwire counts in part, since new photos reach further than old ones


def rubbish_frames(photos: PhotoSet, chosen: Indices, geometry: Geometry, seed: int) -> list[Frame]:
    """Working frames: an empty belt, a covered lens, a blinded camera and noise."""
    rng, frames = np.random.default_rng(seed), []
    for photo in rng.choice(chosen, FRAMES_A_KIND).tolist():
        working = working_copy(photos, geometry, photo, 0, Drift(), 0)
        belt = np.median(np.concatenate([working[0], working[-1], working[:, 0], working[:, -1]]), axis=0)
        for level, sigma in (
            (belt, rng.uniform(0, BELT_NOISE)),
            (rng.uniform(0, 25), rng.uniform(0, BELT_NOISE)),
            (rng.uniform(245, 255), rng.uniform(0, BELT_NOISE)),
            (127.5, rng.choice([74, rng.uniform(30, 74)])),  # 74 is that of evenly spread bytes
        ):
            noisy = level + rng.normal(0, sigma / geometry.binning, working.shape)
            frames.append(noisy.clip(0, 255).round().astype(np.uint8))
    return frames


def with_tripwires(envelope: Envelope, real: Values, rubbish: Values) -> Envelope:
    """Each added bound makes a frame unfamiliar by itself. Columns are the envelope's taps, numbered from 0."""
    missed = rubbish[excess(envelope, rubbish).sum(axis=1) <= envelope.limit].astype(float)
    # With the values negated too, a lower bound serves for both sides.
    missed, sides = np.hstack([missed, -missed]), np.hstack([real, -real]).astype(float)
    lowest = np.sort(sides, axis=0)[: len(real) // 20 + 1]
    levels = np.ceil(missed + CLEARANCE * np.abs(missed)) + 1
    risks = np.array([_risked(lowest, level) / len(real) for level in levels]).reshape(levels.shape)

    wires: list[tuple[Any, ...]] = []
    budget = PHOTOS_RISKED
    while len(missed) and len(wires) < MOST_TRIPWIRES:
        caught = np.array([(missed < level - 1).sum(axis=0) for level in levels])
        worth = np.where(risks <= budget, caught / (risks + PHOTOS_RISKED / MOST_TRIPWIRES), 0)
        if not worth.any():
            break
        frame, side = np.unravel_index(worth.argmax(), worth.shape)
        level, budget = levels[frame, side], budget - risks[frame, side]
        low, high = (level, INT16_MAX) if side < real.shape[1] else (INT16_MIN, -level)
        wires.append((side % real.shape[1], *np.clip([low, high], INT16_MIN, INT16_MAX), 0, envelope.limit + 1))
        left = missed[:, side] >= level - 1
        missed, levels, risks = missed[left], levels[left], risks[left]
    return Envelope(np.concatenate([envelope.bounds, np.array(wires, BOUND)]), envelope.limit)


def _risked(values: NDArray[np.float64], level: NDArray[np.float64]) -> NDArray[np.float64]:
    nearness = 1 - (values - level) / (NEAR * np.abs(values) + 1)
    return (nearness.clip(0, 1) ** 3).sum(axis=0)
