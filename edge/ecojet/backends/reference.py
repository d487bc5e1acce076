"""The `numpy` back end: short and plain, it defines what a model means."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecojet.frames import Frame
from ecojet.model.checks import INT16_MAX, INT16_MIN, Table
from ecojet.model.envelope import Envelope
from ecojet.model.forest import LEAF, Forest
from ecojet.model.geometry import Geometry
from ecojet.model.jet import Jet
from ecojet.model.jet_model import JetModel
from ecojet.model.network import KNEE_BITS, MAX_ACTIVATION, OCTAVE_BITS, REBUILD_SHIFT, VOTE_SHIFT, Network
from ecojet.model.taps import TapKind, is_point

Integers = NDArray[Any]

POOLS: dict[int, tuple[np.ufunc, int]] = {
    TapKind.SUM: (np.add, 0),
    TapKind.MAX: (np.maximum, INT16_MIN),
    TapKind.MIN: (np.minimum, INT16_MAX),
}


class NumpyBackend:
    name = "numpy"

    def __init__(self, model: JetModel) -> None:
        self._model = model

    def run(self, frame: Frame) -> list[int]:
        model = self._model
        values = read_taps(model.geometry, model.jets, model.taps, frame)
        if model.anomaly:
            scores = [model.anomaly.limit, int(excess(model.anomaly, watched(model, values)).sum())]
        else:
            tallies = votes(model.forest, values)
            if model.network:
                tallies += network_votes(model.network, levels(values[~is_point(model.taps)]))
            scores = tallies.tolist()
        return [*scores, int(excess(model.familiarity, values).sum())]

    def run_many(self, frames: Sequence[Frame]) -> list[list[int]]:
        return [self.run(frame) for frame in frames]


def block_sums(pixels: Integers, size: int) -> Integers:
    """Sums of size x size pixels. At most 16 x 16 bytes are ever summed, so uint16 holds them."""
    height, width = pixels.shape[0] // size, pixels.shape[1] // size
    rows = pixels[: height * size, : width * size].reshape(height, size, width * size, *pixels.shape[2:])
    strips = rows.sum(axis=1, dtype=np.uint16)
    return sum((strips[:, offset::size] for offset in range(1, size)), start=strips[:, ::size])


def cropped(geometry: Geometry, frame: Frame) -> Frame:
    x, y, width, height = geometry.crop
    return frame[y : y + height, x : x + width]


def working_frame(geometry: Geometry, frame: Frame) -> Integers:
    return block_sums(cropped(geometry, frame), geometry.binning) >> geometry.bin_shift


def grey(red: Any, green: Any, blue: Any) -> Any:
    return (red + (green << 1) + blue + 2) >> 2


def colour_planes(red: Any, green: Any, blue: Any) -> list[Any]:
    """In the order of `Plane`. Plain operators, so that the kernel and the gateware are built from it too."""
    return [grey(red, green, blue), red - green, ((red + green) >> 1) - blue]


def planes(working: Integers) -> list[Integers]:
    if working.ndim == 2:
        return [working.astype(np.int16)]
    return colour_planes(*(working[..., channel].astype(np.int16) for channel in range(3)))


def jet_outputs(plane: Integers, jet: Jet) -> Integers:
    """No padding: element [0, 0] belongs to pixel (reach_x, reach_y). Leading axes are a batch."""
    out = plane.astype(np.int32)
    for step in [np.subtract] * jet.delta_y + [np.add] * jet.sigma_y:
        out = step(out[..., 1:, :], out[..., :-1, :])
    for step in [np.subtract] * jet.delta_x + [np.add] * jet.sigma_x:
        out = step(out[..., 1:], out[..., :-1])
    return out >> jet.shift


def pool_levels(geometry: Geometry, jet: Jet, kind: int, outputs: Integers) -> list[Integers]:
    """Each level's cells, before the tap's shift."""
    combine, neutral = POOLS[kind]
    values = np.abs(outputs) if kind == TapKind.SUM else outputs
    left, top, width, height = jet.reach_x, jet.reach_y, geometry.cell_width, geometry.cell_height
    found, batch = [], outputs.shape[:-2]
    for level in range(geometry.levels):
        columns, rows = geometry.grid(level)
        padded = np.full((*batch, rows * height, columns * width), neutral, np.int32)
        padded[..., top : top + values.shape[-2], left : left + values.shape[-1]] = values
        bands = combine.reduce(padded.reshape(*batch, rows, height, -1), axis=-2, dtype=np.int32)
        values = combine.reduce(bands.reshape(*batch, rows, columns, width), axis=-1, dtype=np.int32)
        found.append(values)
        left, top, width, height = 0, 0, 2, 2
    return found


def read_taps(geometry: Geometry, jets: Sequence[Jet], taps: Table, frame: Frame) -> Integers:
    working_planes = planes(working_frame(geometry, frame))
    values = np.empty(len(taps), np.int64)
    for index, jet in enumerate(jets):
        outputs = jet_outputs(working_planes[jet.plane], jet)
        of_jet = np.flatnonzero(taps["jet"] == index)
        for kind in set(taps["kind"][of_jet].tolist()):
            chosen = of_jet[taps["kind"][of_jet] == kind]
            level, x, y = taps["level"][chosen], taps["x"][chosen], taps["y"][chosen]
            if kind == TapKind.POINT:
                values[chosen] = outputs[y - jet.reach_y, x - jet.reach_x]
                continue
            for number, cells in enumerate(pool_levels(geometry, jet, kind, outputs)):
                here = level == number
                values[chosen[here]] = cells[y[here], x[here]]
    return values >> taps["shift"]


def paths(forest: Forest, values: Integers) -> list[Integers]:
    """The node that each tree is at, step by step; the last entry holds only leaves."""
    steps = [np.arange(forest.n_trees)]
    for _ in range(forest.depth):
        node = forest.nodes[steps[-1]]
        child = node["left"] + (values[node["tap"]] >= node["value"])
        steps.append(np.where(node["tap"] == LEAF, steps[-1], child))
    return steps


def votes(forest: Forest, values: Integers) -> Integers:
    leaves = forest.nodes[paths(forest, values)[-1]]
    groups = np.repeat(np.arange(forest.n_groups), forest.n_trees // forest.n_groups)
    tallies = np.zeros((forest.n_groups, len(forest.bias)), np.int64)
    np.add.at(tallies, (groups, leaves["label"]), leaves["value"])
    scores = np.array(forest.bias, np.int64)
    if not forest.group_weights:
        return scores + tallies[0]
    np.add.at(scores, tallies.argmax(axis=1), forest.group_weights)
    return scores


def level_from_float_bits(magnitude: Any, bits_as_float32: Callable[[Any], Any]) -> Any:
    """A float's exponent and the top of its fraction are a logarithm, straight between powers of two, and exact."""
    fraction_bits, exponent_of_one = 23, 127
    logarithm = bits_as_float32(magnitude + (1 << KNEE_BITS)) >> (fraction_bits - OCTAVE_BITS)
    return logarithm - (exponent_of_one + KNEE_BITS << OCTAVE_BITS)


def levels(pools: Integers) -> Integers:
    """What the network reads. In logarithms, a change of light is a shift, and a ratio of pools is a difference."""
    return np.sign(pools) * level_from_float_bits(np.abs(pools), lambda each: each.astype(np.float32).view(np.int32))


def activations(network: Network, inputs: Integers) -> Integers:
    units = network.units
    return np.clip((inputs @ network.weights.T + units["bias"]) >> units["shift"], 0, MAX_ACTIVATION)


def network_votes(network: Network, inputs: Integers) -> Integers:
    return activations(network, inputs) @ network.votes >> VOTE_SHIFT


def residuals(network: Network, inputs: Integers) -> Integers:
    return inputs - (activations(network, inputs) @ network.weights >> REBUILD_SHIFT)


def watched(model: JetModel, values: Integers) -> Integers:
    """What the anomaly envelope reads in place of each tap."""
    if not model.network:
        return values
    found, pooled = values.copy(), ~is_point(model.taps)
    found[pooled] = residuals(model.network, levels(values[pooled]))
    return found


def excess(envelope: Envelope, values: Integers) -> Integers:
    """What each bound adds to the envelope's sum. Leading axes are a batch."""
    bounds = envelope.bounds
    value = values[..., bounds["tap"]].astype(np.int64)
    outside = np.maximum(np.maximum(bounds["low"] - value, value - bounds["high"]), 0)
    return np.minimum(outside >> bounds["shift"], bounds["cap"])
