"""From trees as trainers grow them to the integer model, keeping only the taps and jets that are read."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ecojet.model.checks import Table
from ecojet.model.envelope import Envelope
from ecojet.model.forest import LEAF, NODE, Forest
from ecojet.model.geometry import Geometry
from ecojet.model.jet import Jet
from ecojet.model.jet_model import JetModel
from ecojet.model.network import Network
from ecojet.model.verdict import Decision


class Leaf(NamedTuple):
    label: int
    value: int


class Branch(NamedTuple):
    tap: int
    threshold: int
    left: "Tree"
    right: "Tree"

    @classmethod
    def at_most(cls, tap: int, limit: float, left: "Tree", right: "Tree") -> "Branch":
        """Tree libraries go left on `value <= limit`. For integers, that is less than the next one up."""
        return cls(tap, math.floor(limit) + 1, left, right)


Tree = Leaf | Branch


def flatten(trees: Sequence[Tree], n_classes: int, group_weights: Sequence[int] = ()) -> Forest:
    """Roots come first; the rest of each tree lies together, for the cache's sake."""
    rows = [(LEAF, 0, 0, 0)] * len(trees)
    for root, tree in enumerate(trees):
        waiting = deque([(root, tree)])
        while waiting:
            index, node = waiting.popleft()
            if isinstance(node, Leaf):
                rows[index] = (LEAF, node.value, 0, node.label)
            else:
                rows[index] = (node.tap, node.threshold, len(rows), 0)
                waiting += [(len(rows), node.left), (len(rows) + 1, node.right)]
                rows += [(LEAF, 0, 0, 0)] * 2
    return Forest(len(trees), np.array(rows, NODE), (0,) * n_classes, tuple(group_weights))


def assemble(
    geometry: Geometry,
    jets: Sequence[Jet],
    taps: Table,
    forest: Forest,
    familiarity: Envelope,
    decision: Decision,
    anomaly: Envelope | None = None,
    network: Network | None = None,
) -> JetModel:
    """`jets` and `taps` may hold entries that nothing reads and, unless a network reads them all, repeats."""
    nodes = forest.nodes.copy()
    branches = nodes["tap"] != LEAF
    envelopes = [replace(each, bounds=each.bounds.copy()) for each in (familiarity, anomaly) if each]
    weighed = np.arange(len(taps) if network else 0)
    read = taps[np.concatenate([nodes["tap"][branches], *(each.bounds["tap"] for each in envelopes), weighed])]

    kept_jets = sorted({jets[index] for index in set(read["jet"].tolist())})
    read["jet"] = np.array([kept_jets.index(jet) if jet in kept_jets else -1 for jet in jets])[read["jet"]]
    kept_taps, numbers = np.unique(read, return_inverse=True)
    nodes["tap"][branches], numbers = np.split(numbers, [branches.sum()])
    for envelope in envelopes:
        envelope.bounds["tap"], numbers = np.split(numbers, [len(envelope.bounds)])
    familiarity, anomaly = envelopes[0], envelopes[1] if anomaly else None
    if network:
        network = replace(network, weights=network.weights.take(np.argsort(numbers), axis=1))
    forest = replace(forest, nodes=nodes)
    return JetModel(geometry, tuple(kept_jets), kept_taps, forest, familiarity, decision, anomaly, network=network)
