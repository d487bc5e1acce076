"""A network of one hidden layer over the pools. It weighs hundreds at once, where a tree reads five.

In a model of good parts only, its units do not vote. They rebuild each pool, through the same weights, from what the
whole frame shows of the light and the pose. A flaw is what they cannot rebuild.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ecojet.model.checks import Table, columns, require, require_within

KNEE_BITS, OCTAVE_BITS = 6, 8
"""A pool's level is linear up to the knee, and from there gains 2**OCTAVE_BITS each time that it doubles."""

# Levels have 12 bits, so with these limits neither layer's sum can overflow int32.
MAX_INPUTS, MAX_UNITS = 3072, 256
MAX_WEIGHT, MAX_BIAS, MAX_SHIFT = 127, 2**30 - 1, 15
MAX_ACTIVATION, MAX_VOTE = 4095, 2047
VOTE_SHIFT, REBUILD_SHIFT = 6, 8
MAX_ADDED_SCORE = (MAX_UNITS * MAX_ACTIVATION * MAX_VOTE >> VOTE_SHIFT) + 1

UNIT = columns("bias", "shift")


@dataclass(frozen=True, eq=False)
class Network:
    units: Table
    weights: NDArray[np.int32]
    """A row for each unit, and a column for each of the model's pool taps, in their order."""
    votes: NDArray[np.int32]
    """A row for each unit, and a column for each class."""

    def __post_init__(self) -> None:
        count = len(self.units)
        require(self.units.dtype == UNIT and 1 <= count <= MAX_UNITS, f"a network has 1 to {MAX_UNITS} units")
        require(
            all(each.dtype == np.int32 and each.shape[:-1] == (count,) for each in (self.weights, self.votes)),
            "each unit needs a row of weights and a row of votes",
        )
        require(self.weights.shape[1] <= MAX_INPUTS, f"a network reads at most {MAX_INPUTS:,} pools")
        require_within("a unit's weight", self.weights, -MAX_WEIGHT, MAX_WEIGHT)
        require_within("a unit's bias", self.units["bias"], -MAX_BIAS, MAX_BIAS)
        require_within("a unit's shift", self.units["shift"], 0, MAX_SHIFT)
        require_within("a unit's vote", self.votes, -MAX_VOTE, MAX_VOTE)
