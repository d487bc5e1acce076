"""Taps: the int16 values that trees and envelopes read from jets."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from ecojet.model.checks import INT16_MAX, INT32_MAX, Table, columns, require, require_within
from ecojet.model.geometry import MAX_WORKING_SIDE, Geometry
from ecojet.model.jet import Jet

MAX_TAPS = 4_000_000

TAP = columns("jet", "kind", "level", "x", "y", "shift")
"""x and y count pixels of the working frame for a point, and cells of `level` for a pool."""


class TapKind(IntEnum):
    SUM = 0
    MAX = 1
    MIN = 2
    POINT = 3


POOL_KINDS = (TapKind.SUM, TapKind.MAX, TapKind.MIN)


def is_point(taps: Table) -> NDArray[np.bool_]:
    return taps["kind"] == int(TapKind.POINT)


def tap_regions(geometry: Geometry, jets: Sequence[Jet], taps: Table) -> NDArray[np.int64]:
    """Left, top, right and bottom of the outputs that each tap covers; the last two are exclusive."""
    level = taps["level"].astype(np.int64)
    width = np.where(is_point(taps), 1, geometry.cell_width << level)
    height = np.where(is_point(taps), 1, geometry.cell_height << level)
    reach = np.array([(jet.reach_x, jet.reach_y) for jet in jets])[taps["jet"]]
    return np.stack(
        [
            np.maximum(taps["x"] * width, reach[:, 0]),
            np.maximum(taps["y"] * height, reach[:, 1]),
            np.minimum((taps["x"] + 1) * width, geometry.width),
            np.minimum((taps["y"] + 1) * height, geometry.height),
        ]
    )


def tap_areas(geometry: Geometry, jets: Sequence[Jet], taps: Table) -> NDArray[np.int64]:
    left, top, right, bottom = tap_regions(geometry, jets, taps)
    return np.maximum(right - left, 0) * np.maximum(bottom - top, 0)


def unshifted_tap_peaks(geometry: Geometry, jets: Sequence[Jet], taps: Table) -> NDArray[np.int64]:
    peaks = np.array([jet.peak for jet in jets], np.int64)[taps["jet"]]
    return np.where(taps["kind"] == int(TapKind.SUM), peaks * tap_areas(geometry, jets, taps), peaks)


def pooled_jet_limit(geometry: Geometry) -> int:
    """The peak that a pooled jet may have, so that its sum over the whole frame fits int32."""
    return min(INT16_MAX, INT32_MAX // (geometry.width * geometry.height))


def check_taps(geometry: Geometry, jets: Sequence[Jet], taps: Table) -> None:
    require(taps.dtype == TAP and 1 <= len(taps) <= MAX_TAPS, f"a model has 1 to {MAX_TAPS:,} taps")
    require_within("a tap's jet", taps["jet"], 0, len(jets) - 1)
    require_within("a tap's kind", taps["kind"], 0, len(TapKind) - 1)
    require_within("a tap's level", taps["level"], 0, geometry.levels - 1)
    require_within("a tap's x", taps["x"], 0, MAX_WORKING_SIDE)
    require_within("a tap's y", taps["y"], 0, MAX_WORKING_SIDE)
    require_within("a tap's shift", taps["shift"], 0, 31)
    require(not taps["shift"][taps["kind"] != int(TapKind.SUM)].any(), "only a sum is shifted")
    require(not taps["level"][is_point(taps)].any(), "only a pool has a level")
    require(tap_areas(geometry, jets, taps).all(), "a tap lies where its jet has no output")
    for index in sorted(set(taps["jet"][~is_point(taps)].tolist())):  # np.unique would import numpy.ma, in 15 ms
        jet = jets[index]
        require(jet.peak <= pooled_jet_limit(geometry), f"the sum of the jet {jet} could overflow 32 bits")
    peaks = unshifted_tap_peaks(geometry, jets, taps) >> taps["shift"]
    require(peaks.max() <= INT16_MAX, "a pool could overflow 16 bits; it needs a larger shift")
