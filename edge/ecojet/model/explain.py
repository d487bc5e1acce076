"""Where in a frame a model found its reasons."""

from collections import Counter
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecojet.backends import reference
from ecojet.frames import Frame
from ecojet.model.forest import LEAF, Forest
from ecojet.model.geometry import Box
from ecojet.model.jet_model import JetModel
from ecojet.model.taps import is_point, tap_regions


def deciding_regions(model: JetModel, frame: Frame, winner: int, loser: int, count: int) -> list[Box]:
    """The cells with which the trees did most to put one class ahead of another, strongest first, in frame pixels.

    For a model of good parts only, they are the cells furthest outside its envelope.
    """
    geometry, taps = model.geometry, model.taps
    values = reference.read_taps(geometry, model.jets, taps, frame)
    pushes: NDArray[Any]
    if model.anomaly:
        excess = reference.excess(model.anomaly, reference.watched(model, values))
        pushes = np.bincount(model.anomaly.bounds["tap"], excess, len(taps))
    else:
        pushes = _pushes(model.forest, values, winner, loser)

    # A pool is shown as its whole cell, so that different jets' pools there add up; a point, as its inputs.
    _, _, right, bottom = tap_regions(geometry, model.jets, taps)
    reach = np.array([(jet.reach_x, jet.reach_y) for jet in model.jets])[taps["jet"]]
    left = np.where(is_point(taps), taps["x"] - reach[:, 0], taps["x"] * (geometry.cell_width << taps["level"]))
    top = np.where(is_point(taps), taps["y"] - reach[:, 1], taps["y"] * (geometry.cell_height << taps["level"]))
    boxes = np.stack([left, top, right - left, bottom - top], axis=1) * geometry.binning
    boxes[:, :2] += geometry.crop[:2]
    totals: Counter[Box] = Counter()
    for tap in np.flatnonzero(pushes):
        totals[Box(*boxes[tap].tolist())] += pushes[tap]
    return [box for box, push in totals.most_common(count) if push > 0]


def _pushes(forest: Forest, values: NDArray[np.int64], winner: int, loser: int) -> NDArray[np.float64]:
    """Each branch credits its tap with how far its choice moved the tree's outlook: the mean of its two sides."""
    nodes = forest.nodes
    outlook = nodes["value"] * ((nodes["label"] == winner).astype(float) - (nodes["label"] == loser))
    branches = np.flatnonzero(nodes["tap"] != LEAF)
    for _ in range(forest.depth):
        outlook[branches] = (outlook[nodes["left"][branches]] + outlook[nodes["left"][branches] + 1]) / 2
    weights = np.repeat(forest.group_weights or 1, forest.n_trees // forest.n_groups)
    pushes = np.zeros(len(values))
    for before, after in pairwise(reference.paths(forest, values)):
        np.add.at(pushes, nodes["tap"][before], weights * (outlook[after] - outlook[before]))
    return pushes
