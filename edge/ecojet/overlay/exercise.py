"""The self-test of a freshly flashed overlay: made-up models that fill its slots and tables."""

from dataclasses import replace
from itertools import product

import numpy as np

from ecojet.backends.reference import Integers, NumpyBackend, levels, read_taps
from ecojet.backends.self_test import patchwork
from ecojet.errors import BackendError
from ecojet.model.capacity import Capacity
from ecojet.model.checks import INT16_MAX, INT16_MIN, Table
from ecojet.model.envelope import BOUND, Envelope
from ecojet.model.forest import LEAF, NODE, Forest
from ecojet.model.geometry import CELL_ALIGNMENT, Box, FrameFormat, Geometry
from ecojet.model.jet import MAX_ORDER, MAX_REACH, Jet, shift_to_fit
from ecojet.model.jet_model import JetModel
from ecojet.model.network import MAX_ACTIVATION, MAX_SHIFT, MAX_VOTE, MAX_WEIGHT, UNIT, Network
from ecojet.model.taps import POOL_KINDS, TAP, TapKind, pooled_jet_limit, tap_areas, unshifted_tap_peaks
from ecojet.model.verdict import Decision
from ecojet.overlay.design import divided_up
from ecojet.overlay.driver import Accelerator, OverlayBackend

HEIGHT = 32  # of the working frame: past any jet's reach, and few enough pixels that no sum needs a further shift
PATCH_SIDES = (1, 2, 5, 11)


def exercise(accelerator: Accelerator) -> int:
    """The number of frames that gave the reference's scores."""
    capacity = accelerator.design.capacity
    cases = sorted({(1, 1), (capacity.channels, capacity.binning)})
    models = [made_up_model(capacity, channels, binning, seed) for seed, (channels, binning) in enumerate(cases)]
    if capacity.rebuilding_units:
        models.append(_rebuilding(made_up_model(replace(capacity, units=capacity.rebuilding_units), 1, 1, len(cases))))
    for model in models:
        frames = [patchwork(model.geometry, side) for side in PATCH_SIDES]
        if OverlayBackend(accelerator, model).run_many(frames) != NumpyBackend(model).run_many(frames):
            raise BackendError("the overlay failed its self-test: its scores are not the reference's")
    return len(models) * len(PATCH_SIDES)


def made_up_model(capacity: Capacity, channels: int, binning: int, seed: int) -> JetModel:
    rng, width, cells = np.random.default_rng(seed), capacity.working_width, capacity.cells_a_side
    frame = FrameFormat(width * binning, HEIGHT * binning, channels)
    cell_width = divided_up(width, cells * CELL_ALIGNMENT) * CELL_ALIGNMENT
    geometry = Geometry(frame, Box(0, 0, frame.width, frame.height), binning, cell_width, HEIGHT // cells)
    jets = [_jet(rng, capacity, geometry) for _ in range(capacity.jets)]
    taps = _taps(rng, capacity, geometry, jets)
    values = read_taps(geometry, jets, taps, patchwork(geometry, PATCH_SIDES[1]))

    # Complete trees, in which node n has the children 2n + trees and the next.
    nodes = np.zeros(capacity.trees * ((2 << capacity.depth) - 1), NODE)
    branches, leaves = np.split(nodes, [len(nodes) - (capacity.trees << capacity.depth)])
    branches["tap"], leaves["tap"] = rng.integers(len(taps), size=len(branches)), LEAF
    branches["value"], branches["left"] = values[branches["tap"]], 2 * np.arange(len(branches)) + capacity.trees
    leaves["value"] = rng.integers(INT16_MIN // 2, INT16_MAX // 2, len(leaves))
    leaves["label"] = rng.integers(capacity.classes, size=len(leaves))

    bounds = np.zeros(capacity.bounds, BOUND)
    bounds["tap"] = np.resize(np.flatnonzero(taps["kind"] != TapKind.POINT), len(bounds))
    bounds["low"] = bounds["high"] = values[bounds["tap"]]
    bounds["cap"] = INT16_MAX // 2
    forest, labels = Forest(capacity.trees, nodes, (0,) * capacity.classes), tuple(map(str, range(capacity.classes)))
    pools = values[taps["kind"] != TapKind.POINT]
    network = made_up_network(rng, pools, capacity.units, capacity.classes) if capacity.units else None
    return JetModel(geometry, tuple(jets), taps, forest, Envelope(bounds, 0), Decision(labels), network=network)


def _rebuilding(model: JetModel) -> JetModel:
    """As a model of good parts only, with all bounds but one in its anomaly envelope."""
    familiarity, anomaly = (Envelope(each, 0) for each in np.split(model.familiarity.bounds, [1]))
    network = model.network and replace(model.network, votes=np.zeros((len(model.network.units), 2), np.int32))
    forest, decision = Forest(0, np.empty(0, NODE), (0, 0)), Decision(("good", "bad"), ("good",))
    return replace(model, forest=forest, familiarity=familiarity, anomaly=anomaly, decision=decision, network=network)


def made_up_network(rng: np.random.Generator, pools: Integers, units: int, classes: int) -> Network:
    """Near a frame with these pools, each unit is in the middle of its range."""
    weights = rng.integers(-MAX_WEIGHT, MAX_WEIGHT + 1, (units, len(pools)), np.int32)
    table = np.zeros(units, UNIT)
    table["shift"] = rng.integers(MAX_SHIFT + 1, size=units)
    table["bias"] = (MAX_ACTIVATION // 2 << table["shift"]) - weights @ levels(pools)
    return Network(table, weights, rng.integers(-MAX_VOTE, MAX_VOTE + 1, (units, classes), np.int32))


def _jet(rng: np.random.Generator, capacity: Capacity, geometry: Geometry) -> Jet:
    most_steps = min(MAX_REACH, MAX_ORDER // 2, geometry.width - 1)
    while True:
        delta_x, delta_y, sigma_x, sigma_y = rng.integers([capacity.delta + 1] * 2 + [capacity.sigma + 1] * 2).tolist()
        if max(delta_x + sigma_x, delta_y + sigma_y) <= most_steps:
            plane = int(rng.integers(geometry.frame.channels))
            jet = Jet.fitted(plane, delta_x, delta_y, sigma_x, sigma_y, pooled_jet_limit(geometry))
            if jet.shift <= capacity.shift:
                return jet


def _taps(rng: np.random.Generator, capacity: Capacity, geometry: Geometry, jets: list[Jet]) -> Table:
    """Each jet has a tap first, then the rest lie anywhere."""
    pooled = range(capacity.pooled_jets)
    whole = [(index, TapKind.SUM, geometry.levels - 1, 0, 0, 0) for index in pooled]
    cells = [
        (index, kind, level, x, y, 0)
        for level in range(geometry.levels)
        for index, kind, x, y in product(pooled, POOL_KINDS, *map(range, geometry.grid(level)))
    ]
    pools = np.concatenate([np.array(whole, TAP), rng.permutation(np.array(cells, TAP))])
    pools = pools[tap_areas(geometry, jets, pools) > 0][: capacity.pool_taps]
    pools["shift"] = [shift_to_fit(int(peak)) for peak in unshifted_tap_peaks(geometry, jets, pools)]

    points = np.zeros(capacity.point_taps, TAP)
    points["jet"], points["kind"] = -1 - np.arange(len(points)), TapKind.POINT
    points["jet"] %= len(jets)
    reach = np.array([(jet.reach_x, jet.reach_y) for jet in jets])[points["jet"]]
    points["x"], points["y"] = rng.integers(reach, (geometry.width, geometry.height)).T
    return np.concatenate([pools, points])
