"""Valid models with nothing learnt in them, to reach the corners that training never does."""

from dataclasses import replace

import numpy as np

from ecojet.backends.reference import read_taps, watched
from ecojet.model.envelope import BOUND, Envelope
from ecojet.model.forest import LEAF, NODE, Forest
from ecojet.model.geometry import Box, FrameFormat, Geometry
from ecojet.model.jet import Jet, shift_to_fit
from ecojet.model.jet_model import JetModel
from ecojet.model.taps import TAP, TapKind, pooled_jet_limit, tap_areas, unshifted_tap_peaks
from ecojet.model.verdict import Decision
from ecojet.overlay.exercise import made_up_network


def between(rng, low, high):
    return int(rng.integers(low, high + 1))


def random_geometry(rng, binning=None, channels=None, cells=32):
    binning = binning or int(rng.choice([1, 1, 2, 4, 8, 16]))
    width, height = (between(rng, 4, int(rng.choice([12, 40, 90]))) for _ in range(2))
    crop = Box(
        8 * between(rng, 0, 2),
        8 * between(rng, 0, 2),
        width * binning + between(rng, 0, binning - 1),
        height * binning + between(rng, 0, binning - 1),
    )
    spare = between(rng, 0, 1) * between(rng, 1, 9)
    frame = FrameFormat(crop.x + crop.width + spare, crop.y + crop.height + spare, channels or int(rng.choice([1, 3])))
    narrowest = -(-width // (4 * cells))
    cell_width, cell_height = 4 * between(rng, narrowest, narrowest + 6), between(rng, -(-height // cells), height)
    return Geometry(frame, crop, binning, cell_width, cell_height)


def random_jet(rng, geometry, delta=2, sigma=8):
    while True:
        deltas = [between(rng, 0, delta) for _ in range(2)]
        sigmas = [between(rng, 0, min(int(rng.choice([2, 4, 8])), sigma)) for _ in range(2)]
        plane = between(rng, 0, geometry.frame.channels - 1)
        jet = Jet.fitted(plane, *deltas, *sigmas, limit=pooled_jet_limit(geometry) >> between(rng, 0, 1))
        if jet.reach_x < geometry.width and jet.reach_y < geometry.height:
            return jet


def random_taps(rng, geometry, jets, points):
    """Each jet's first and last output, or its whole frame, then taps anywhere."""
    rows = []
    for index, jet in enumerate(jets):
        pointed = points and index > 0 and rng.random() < 0.8
        if pointed:
            rows += [(index, TapKind.POINT, 0, jet.reach_x, jet.reach_y, 0)]
            rows += [(index, TapKind.POINT, 0, geometry.width - 1, geometry.height - 1, 0)]
            rows += [
                (index, TapKind.POINT, 0, between(rng, 0, geometry.width), between(rng, 0, geometry.height), 0)
                for _ in range(30)
            ]
        if not pointed or rng.random() < 0.3:
            rows += [(index, kind, geometry.levels - 1, 0, 0, 0) for kind in range(3)]
            for _ in range(60):
                level = between(rng, 0, geometry.levels - 1)
                rows += [(index, between(rng, 0, 2), level, *(between(rng, 0, n - 1) for n in geometry.grid(level)), 0)]
    taps = rng.permutation(np.array(rows, TAP))
    taps = taps[tap_areas(geometry, jets, taps) > 0]
    taps["shift"] = [shift_to_fit(int(peak)) for peak in unshifted_tap_peaks(geometry, jets, taps)]
    return taps


def random_frames(rng, frame, count=6):
    """Noise, coarse patches, all 0, all 255, and checkerboards of the sizes that binning keeps."""
    y, x = np.indices((frame.height, frame.width))
    frames = [rng.integers(0, 256, frame.shape, np.uint8) for _ in range(2)]
    for _ in range(count):
        side = between(rng, 1, 20)
        levels = [0, 255] if rng.random() < 0.4 else np.arange(256)
        frames.append(rng.choice(levels, frame.shape).astype(np.uint8)[y // side, x // side])
    frames += [np.zeros(frame.shape, np.uint8), np.full(frame.shape, 255, np.uint8)]
    for side in (1, 2, 4, 8, 16):
        board = ((x // side + y // side) % 2 * 255).astype(np.uint8)
        frames.append(board if frame.channels == 1 else np.stack([board, 255 - board, board], axis=-1))
    return [np.ascontiguousarray(each) for each in frames]


def random_forest(rng, seen, n_classes, grouped, depth):
    """Thresholds sit on, just below and just above values that the test frames give."""
    n_groups, size = between(rng, 1, 12), between(rng, 1, 9)
    max_depth = between(rng, 0, depth)
    depths, nodes = [0] * (n_groups * size), []
    for level in depths:
        if level < max_depth and rng.random() < 0.85:
            tap = between(rng, 0, seen.shape[1] - 1)
            threshold = np.clip(rng.choice(seen[:, tap]) + between(rng, -1, 1), -32768, 32767)
            nodes.append((tap, threshold, len(depths), 0))
            depths += [level + 1] * 2
        else:
            value = between(rng, -1, 2) if grouped else between(rng, -32768, 32767)
            nodes.append((LEAF, value, 0, between(rng, 0, n_classes - 1)))
    bias = tuple(between(rng, -1000, 1000) for _ in range(n_classes))
    weights = tuple(between(rng, -99, 9999) for _ in range(n_groups)) if grouped else ()
    return Forest(n_groups * size, np.array(nodes, NODE), bias, weights)


def random_envelope(rng, taps, seen):
    """Every pool is in it, most with no shift or cap, so that any wrong pool changes the sum."""
    rows = []
    for tap in np.flatnonzero(taps["kind"] != TapKind.POINT):
        low = int(rng.choice(seen[:, tap]))
        plain = rng.random() < 0.8
        high = low if plain else min(low + between(rng, 0, 500), 32767)
        rows.append((tap, low, high, 0 if plain else between(rng, 0, 6), 32767 if plain else between(rng, 0, 99)))
    return Envelope(np.array(rows, BOUND), between(rng, 0, 10**6))


def random_model(rng, geometry=None, points=False, grouped=False, anomaly=False, jets=None, depth=6, units=0):
    """The model, and frames that exercise it."""
    geometry = geometry or random_geometry(rng)
    jets = jets or tuple(random_jet(rng, geometry) for _ in range(between(rng, 2, 5)))
    taps = random_taps(rng, geometry, jets, points)
    frames = random_frames(rng, geometry.frame)
    seen = np.array([read_taps(geometry, jets, taps, frame) for frame in frames])
    labels = tuple(f"class {index}" for index in range(2 if anomaly else between(rng, 2, 9)))
    model = JetModel(
        geometry,
        jets,
        taps,
        Forest(0, np.empty(0, NODE), (0, 0)) if anomaly else random_forest(rng, seen, len(labels), grouped, depth),
        random_envelope(rng, taps, seen),
        Decision(labels, labels[:1], between(rng, 0, 100), 0.001),
        random_envelope(rng, taps, seen) if anomaly else None,
    )
    if units:
        network = made_up_network(rng, seen[2][taps["kind"] != TapKind.POINT], between(rng, 1, units), len(labels))
        model = replace(model, network=replace(network, votes=network.votes * (not anomaly)))
    if model.rebuilds:
        residuals = np.array([watched(model, values) for values in seen]).clip(-32768, 32767)
        model = replace(model, anomaly=random_envelope(rng, taps, residuals))
    return model, frames


def model_within(rng, capacity, **kinds):
    """A random model of any kind that the capacity holds, and its frames."""
    while True:
        binning = int(rng.choice([each for each in (1, 1, 2, 4, 8, 16) if each <= capacity.binning]))
        geometry = random_geometry(rng, binning, int(rng.choice([1, capacity.channels])), capacity.cells_a_side)
        if rng.random() < 0.5:  # the finest cells there can be
            width, height = (-(-side // capacity.cells_a_side) for side in (geometry.width, geometry.height))
            geometry = replace(geometry, cell_width=-(-width // 4) * 4, cell_height=height)
        count = between(rng, 1, min(capacity.jets, int(rng.choice([3, 12]))))
        jets = tuple(random_jet(rng, geometry, capacity.delta, capacity.sigma) for _ in range(count))
        chosen = {"points": capacity.point_taps and rng.random() < 0.6, "grouped": rng.random() < 0.4}
        chosen |= {"anomaly": rng.random() < 0.25, "units": capacity.units * (rng.random() < 0.6)} | kinds
        model, frames = random_model(rng, geometry, jets=jets, depth=capacity.depth, **chosen)
        if not capacity.exceeded_by(model):
            return model, frames
