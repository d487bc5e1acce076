"""What the device and the kernel compiler agree on: a kernel's key, its C function and its tables."""

import hashlib
import json
from dataclasses import asdict, dataclass
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from ecojet.model.checks import INT16_MIN, Table, columns
from ecojet.model.forest import LEAF
from ecojet.model.geometry import Geometry
from ecojet.model.jet import Jet, weights
from ecojet.model.jet_model import JetModel
from ecojet.model.network import UNIT, Network
from ecojet.model.taps import is_point

ENTRY_POINT = "ecojet_classify_v2"
"""`glue.c` in the host package defines it."""

REVISION = 3
"""Raise it with any change to the compiler's output, so that cached kernels are made again."""

SETTINGS = ("depth", "group_size", "grouped")

TABLES = {
    "pools": columns("jet", "kind", "cell", "shift"),
    "points": columns("plane", "x", "y", "x_weights", "y_weights", "shift"),
    "weights": columns("weight"),
    "nodes": columns("tap", "threshold", "left", "vote"),
    "groups": columns("weight"),
    "starts": columns("score"),
    "bounds": columns("tap", "low", "high", "shift", "cap", "output"),
    "units": UNIT,
    "unit_weights": np.dtype([("weight", "<i2")]),
    "unit_votes": columns("vote"),
}
"""Taps are numbered pools first. A node's vote is a leaf's value << 16 | its class.
Unit weights are unit by unit, each padded to whole blocks. Unit votes are class by class."""

WEIGHTS_A_BLOCK = 64


@dataclass(frozen=True)
class PointWalk:
    """A window that holds the inputs of any point tap, and how many steps the trees take."""

    width: int
    height: int
    depth: int


@dataclass(frozen=True)
class KernelSpec:
    """All that is compiled in. Taps, trees and envelopes are tables, so retraining often needs no new kernel."""

    geometry: Geometry
    planes: int
    pooled_jets: tuple[Jet, ...]
    points: PointWalk | None
    has_network: bool
    rebuilds: bool

    @classmethod
    def of(cls, model: JetModel) -> "KernelSpec":
        pointed = [model.jets[index] for index in set(model.taps["jet"][is_point(model.taps)].tolist())]
        points = None
        if pointed:
            vector = 8 if max(jet.reach_x for jet in pointed) < 8 else 16
            height = max(jet.reach_y for jet in pointed) + 1
            points = PointWalk(min(vector, model.geometry.width), height, model.forest.depth)
        planes = max(jet.plane for jet in model.jets) + 1
        pooled = tuple(model.jets[index] for index in model.pooled_jets)
        return cls(model.geometry, planes, pooled, points, model.network is not None, model.rebuilds)

    @property
    def key(self) -> str:
        return hashlib.sha256(json.dumps([ENTRY_POINT, REVISION, asdict(self)]).encode()).hexdigest()[:32]


def level_starts(geometry: Geometry) -> list[int]:
    """Where each level's cells begin, and last their total. Every level is stored as a full square."""
    return [0, *accumulate(level_side(geometry, level) ** 2 for level in range(geometry.levels))]


def level_side(geometry: Geometry, level: int) -> int:
    return 1 << (geometry.levels - 1 - level)


def cell_numbers(geometry: Geometry, pools: Table) -> NDArray[np.int64]:
    sides = np.array([level_side(geometry, level) for level in range(geometry.levels)])
    return np.array(level_starts(geometry))[pools["level"]] + pools["y"] * sides[pools["level"]] + pools["x"]


def settings(model: JetModel) -> dict[str, int]:
    forest = model.forest
    return {
        "depth": forest.depth,
        "group_size": forest.n_trees // forest.n_groups,
        "grouped": int(bool(forest.group_weights)),
    }


def tables(model: JetModel, spec: KernelSpec) -> dict[str, Table]:
    forest, pointed = model.forest, is_point(model.taps)
    pools, points = model.taps[~pointed], model.taps[pointed]
    number = np.where(pointed, len(pools) + np.cumsum(pointed), np.cumsum(~pointed)) - 1

    nodes, leaf = forest.nodes, forest.nodes["tap"] == LEAF
    n_classes = len(forest.bias)
    envelopes = [(model.familiarity, n_classes)] + ([(model.anomaly, 1)] if model.anomaly else [])
    bounds = np.concatenate([envelope.bounds for envelope, _ in envelopes])
    return {
        "pools": _table(
            "pools",
            jet=np.searchsorted(model.pooled_jets, pools["jet"]),
            kind=pools["kind"],
            cell=cell_numbers(model.geometry, pools),
            shift=pools["shift"],
        ),
        **_point_tables(model, points, spec.points or PointWalk(0, 0, 0)),
        # A leaf always steps right, onto itself, so every tree takes the same number of steps.
        "nodes": _table(
            "nodes",
            tap=np.where(leaf, 0, number[nodes["tap"]]),
            threshold=np.where(leaf, INT16_MIN, nodes["value"]),
            left=np.where(leaf, np.arange(len(nodes)) - 1, nodes["left"]),
            vote=nodes["value"] << 16 | nodes["label"],
        ),
        "groups": _table("groups", weight=forest.group_weights or [0]),
        "starts": _table("starts", score=[model.anomaly.limit, 0, 0] if model.anomaly else [*forest.bias, 0]),
        "bounds": _table(
            "bounds",
            tap=number[bounds["tap"]],
            **{name: bounds[name] for name in ("low", "high", "shift", "cap")},
            output=np.concatenate([np.full(len(envelope.bounds), output) for envelope, output in envelopes]),
        ),
        **_network_tables(model.network),
    }


def _network_tables(network: Network | None) -> dict[str, Table]:
    if not network:
        return {name: np.zeros(0, TABLES[name]) for name in ("units", "unit_weights", "unit_votes")}
    padded = np.pad(network.weights, [(0, 0), (0, -network.weights.shape[1] % WEIGHTS_A_BLOCK)])
    return {
        "units": np.ascontiguousarray(network.units),
        "unit_weights": _table("unit_weights", weight=padded.ravel()),
        "unit_votes": _table("unit_votes", vote=network.votes.T.ravel()),
    }


def _point_tables(model: JetModel, points: Table, window: PointWalk) -> dict[str, Table]:
    """A window ends at its tap unless the frame's edge pushes it on; zero weights cover the rest."""
    zeros = [0] * max(window.width, window.height)
    flat, ends = list(zeros), []
    for jet in model.jets:
        for axis in (weights(jet.delta_x, jet.sigma_x), weights(jet.delta_y, jet.sigma_y)):
            ends.append(len(flat) + len(axis) - 1)
            flat += [*axis, *zeros]
    last_x, last_y = np.array(ends).reshape(-1, 2)[points["jet"]].T
    x, y = np.maximum(points["x"] - window.width + 1, 0), np.maximum(points["y"] - window.height + 1, 0)
    plane, shift = np.array([(jet.plane, jet.shift) for jet in model.jets])[points["jet"]].T
    return {
        "points": _table(
            "points",
            plane=plane,
            x=x,
            y=y,
            x_weights=last_x - (points["x"] - x),
            y_weights=last_y - (points["y"] - y),
            shift=shift,
        ),
        "weights": _table("weights", weight=flat),
    }


def _table(name: str, **values: object) -> Table:
    row = TABLES[name]
    return np.stack([np.asarray(values[column], row[0]) for column in row.names or ()], axis=1).view(row).reshape(-1)
