"""Pools of many augmented frames, by the very Halide stage that the device's kernel is built from."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import product
from typing import Any

import halide as hl
import numpy as np
from numpy.typing import NDArray

from ecojet.backends.kernel_abi import cell_numbers, level_starts
from ecojet.frames import Frame
from ecojet.model.checks import Table
from ecojet.model.geometry import Box, FrameFormat, Geometry
from ecojet.model.jet import Jet, Plane, shift_to_fit
from ecojet.model.taps import POOL_KINDS, TAP, pooled_jet_limit, tap_areas, unshifted_tap_peaks
from ecojet.parallel import thread_map
from ecojet_host.kernels.planes import build_planes
from ecojet_host.kernels.pools import build_pools
from ecojet_host.opencv import opencv_on_one_thread
from ecojet_host.progress import progress
from ecojet_host.training.augment import Copies, Drift, working_copy
from ecojet_host.training.photos import PhotoSet

# delta_x, delta_y, sigma_x, sigma_y. At each size: a blur, both gradients and the cross derivative.
# All are 16-bit throughout, and those of one size share most of their work.
SHAPES = (
    (0, 0, 0, 0),
    *(
        (dx, dy, size - dx, size - dy)
        for size, dx, dy in product((1, 2, 3, 4), (0, 1), (0, 1))
        if (size, dx, dy) != (4, 0, 0)
    ),
)
ROWS_A_TASK = 32

Values = NDArray[np.int16]
"""A row for each frame and a column for each tap."""


def candidate_jets(geometry: Geometry) -> tuple[Jet, ...]:
    limit = pooled_jet_limit(geometry)
    return tuple(Jet.fitted(plane, *shape, limit) for plane in range(geometry.frame.channels) for shape in SHAPES)


def pool_taps(geometry: Geometry, jets: Sequence[Jet], first_level: int = 0) -> Table:
    """Every pool from that level up, each with the shift that makes it int16."""
    cells = [
        (level, x, y)
        for level in range(min(first_level, geometry.levels - 1), geometry.levels)
        for y, x in np.ndindex(geometry.grid(level)[::-1])
    ]
    taps = np.array([(jet, kind, *cell, 0) for jet in range(len(jets)) for kind in POOL_KINDS for cell in cells], TAP)
    taps = taps[tap_areas(geometry, jets, taps) > 0]
    taps["shift"] = [shift_to_fit(peak) for peak in unshifted_tap_peaks(geometry, jets, taps).tolist()]
    return taps


class PoolReader:
    """Reads the given pools of candidate jets from working frames."""

    def __init__(self, geometry: Geometry, jets: Sequence[Jet], taps: Table) -> None:
        self.geometry, self.jets, self.taps = geometry, tuple(jets), taps
        shapes = candidate_jets(geometry)[: len(SHAPES)]
        self._pool_plane = _compiled(geometry, shapes)
        self._shape = (len(Plane), level_starts(geometry)[-1], len(POOL_KINDS), len(shapes))
        plane, shape = np.array([(jet.plane, shapes.index(replace(jet, plane=0))) for jet in jets])[taps["jet"]].T
        self._planes = sorted(set(plane.tolist()))
        self._sources = np.ravel_multi_index((plane, cell_numbers(geometry, taps), taps["kind"], shape), self._shape)
        self._shifts = np.ascontiguousarray(taps["shift"])

    def read(self, frames: Sequence[Frame]) -> Values:
        pools = np.empty((len(frames), *self._shape), np.int32)
        for frame, of_frame in zip(frames, pools, strict=True):
            for plane in self._planes:
                self._pool_plane(frame.reshape(len(frame), -1), plane, of_frame[plane])
        return (pools.reshape(len(frames), -1).take(self._sources, axis=1) >> self._shifts).astype(np.int16)

    def read_copies(self, photos: PhotoSet, copies: Copies, drift: Drift, seed: int) -> Values:
        values = np.empty((len(copies.photo), len(self.taps)), np.int16)

        def fill(start: int) -> None:
            rows = slice(start, start + ROWS_A_TASK)
            pairs = zip(copies.photo[rows].tolist(), copies.number[rows].tolist(), strict=True)
            # Made first and pooled after, so that one thread's OpenCV overlaps the other's Halide, which holds the GIL.
            values[rows] = self.read([working_copy(photos, self.geometry, *pair, drift, seed) for pair in pairs])

        starts = range(0, len(values), ROWS_A_TASK)
        with opencv_on_one_thread():
            for _ in progress(thread_map(fill, starts), "augmenting", len(starts)):
                pass
        return values


@lru_cache(maxsize=16)
def _compiled(geometry: Geometry, jets: tuple[Jet, ...]) -> Callable[[Any, int, Any], None]:
    """All planes have the same candidates, so the plane is an argument and a third as much is compiled."""
    frame, plane, target = hl.ImageParam(hl.UInt(8), 2, "frame"), hl.Param(hl.Int(32), "plane"), hl.get_host_target()
    working = FrameFormat(geometry.width, geometry.height, geometry.frame.channels)
    unbinned = replace(geometry, frame=working, crop=Box(0, 0, working.width, working.height), binning=1)
    planes = build_planes(frame, unbinned, working.channels, target)
    pools = build_pools(lambda x, y, _: planes[x, y, hl.clamp(plane, 0, working.channels - 1)], geometry, jets, target)
    jet, kind, cell = hl.vars("jet kind cell")
    copied = hl.Func("copied")
    copied[jet, kind, cell] = pools[jet, kind, cell]
    copied.bound(jet, 0, len(jets)).bound(kind, 0, len(POOL_KINDS)).bound(cell, 0, level_starts(geometry)[-1])
    return copied.vectorize(jet).compile_to_callable([frame, plane], target)
