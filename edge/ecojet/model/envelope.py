"""An envelope: how far some pools lie outside the ranges seen in training."""

from dataclasses import dataclass

import numpy as np

from ecojet.model.checks import INT16_MAX, INT16_MIN, Table, columns, require, require_int, require_within
from ecojet.model.forest import MAX_SCORE

MAX_BOUNDS = 65_536

BOUND = columns("tap", "low", "high", "shift", "cap")


@dataclass(frozen=True, eq=False)
class Envelope:
    """A frame is inside while the sum of its shifted, capped excesses is at most `limit`."""

    bounds: Table
    limit: int

    def __post_init__(self) -> None:
        bounds = self.bounds
        require(bounds.dtype == BOUND and 1 <= len(bounds) <= MAX_BOUNDS, f"an envelope has 1 to {MAX_BOUNDS:,} bounds")
        require_within("an envelope's low bound", bounds["low"], INT16_MIN, INT16_MAX)
        require_within("an envelope's high bound", bounds["high"], INT16_MIN, INT16_MAX)
        require((bounds["low"] <= bounds["high"]).all(), "an envelope's low bound is above its high bound")
        require_within("an envelope's shift", bounds["shift"], 0, 15)
        require_within("an envelope's cap", bounds["cap"], 0, INT16_MAX)
        require(bounds["cap"].sum(dtype=np.int64) <= MAX_SCORE, "an envelope's sum could overflow")
        require_int("an envelope's limit", self.limit, 0, MAX_SCORE)
