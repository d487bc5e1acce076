"""The trees and how their leaves become scores."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ecojet.model.checks import INT16_MAX, INT16_MIN, Table, columns, require, require_int, require_within

MAX_TREES = 32_768
MAX_NODES = 8_000_000
MAX_DEPTH = 32
MAX_SCORE = 2**30 - 1  # so that the difference of two scores fits int32 as well
LEAF = -1

NODE = columns("tap", "value", "left", "label")
"""A branch goes to node `left` if its tap is less than `value`, else to `left + 1`.
A leaf has the tap LEAF, and votes `value` for `label`."""


@dataclass(frozen=True, eq=False)
class Forest:
    """Tree t starts at node t.

    With no `group_weights`, each tree adds its leaf to the scores. Otherwise consecutive trees form
    equal groups, and the class with the most in a group gets that group's weight.
    """

    n_trees: int
    nodes: Table
    bias: tuple[int, ...]
    group_weights: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        nodes = self.nodes
        require(nodes.dtype == NODE and len(nodes) <= MAX_NODES, f"a model has at most {MAX_NODES:,} nodes")
        require_int("the number of trees", self.n_trees, 0, min(MAX_TREES, len(nodes)))
        require_within("a threshold or leaf", nodes["value"], INT16_MIN, INT16_MAX)
        require_within("a leaf's class", nodes["label"], 0, len(self.bias) - 1)
        branches = np.flatnonzero(nodes["tap"] != LEAF)
        lefts = nodes["left"][branches]
        require_within("a branch's child", lefts, self.n_trees, len(nodes) - 2)
        parents = np.bincount(np.concatenate([lefts, lefts + 1]), minlength=len(nodes))
        require((parents[self.n_trees :] == 1).all() and (lefts > branches).all(), "the nodes do not form trees")
        require(self.depth <= MAX_DEPTH, f"a tree is deeper than {MAX_DEPTH}")
        self._check_votes()

    def _check_votes(self) -> None:
        for value in (*self.bias, *self.group_weights):
            require_int("a bias or group weight", value, -MAX_SCORE, MAX_SCORE)
        if self.group_weights:
            require(self.n_trees and self.n_trees % len(self.group_weights) == 0, "the groups must be of one size")
        require(self.peak_score <= MAX_SCORE, "the scores could overflow")

    @property
    def peak_score(self) -> int:
        if self.group_weights:
            votes = sum(map(abs, self.group_weights))
        else:
            leaves = self.nodes["value"][self.nodes["tap"] == LEAF]
            votes = self.n_trees * int(np.abs(leaves).max(initial=0))
        return max(map(abs, self.bias), default=0) + votes

    @property
    def n_groups(self) -> int:
        """Trees that vote directly count as one group."""
        return len(self.group_weights) or 1

    @cached_property
    def depth(self) -> int:
        """The most branches on any path."""
        level = self.nodes[: self.n_trees]
        for depth in range(MAX_DEPTH + 1):
            lefts = level["left"][level["tap"] != LEAF]
            if not lefts.size:
                return depth
            level = self.nodes[np.concatenate([lefts, lefts + 1])]
        return MAX_DEPTH + 1
