"""A model as the contents of the accelerator's tables."""

import numpy as np
from numpy.typing import NDArray

from ecojet.model.forest import LEAF, NODE
from ecojet.model.geometry import FrameFormat
from ecojet.model.jet_model import JetModel
from ecojet.model.taps import is_point
from ecojet.overlay.design import POOL_BANKS, Design, divided_up
from ecojet.overlay.packing import Columns
from ecojet.overlay.pool_plan import PoolPlan, placings
from ecojet.overlay.tables import BEAT_BYTES

Addresses = NDArray[np.int64]


def beats_a_row(frame: FrameFormat) -> int:
    """Each row of a frame is padded to whole beats."""
    return divided_up(frame.width * frame.channels, BEAT_BYTES)


def model_tables(model: JetModel, design: Design) -> dict[str, Columns]:
    # Only the first slots have poolers.
    pooled = model.pooled_jets
    order = pooled + [index for index in range(len(model.jets)) if index not in pooled]
    slots = np.argsort(order)

    pools = PoolPlan(model, design, slots.tolist())
    stops, addresses = _stops(model, design, slots)
    addresses[list(pools.addresses)] = list(pools.addresses.values())
    return {
        "settings": _settings(model, design),
        "jets": _jets(model, design, order),
        "placings": placings(model.geometry, design),
        "stops": stops,
        "pool_steps": pools.columns,
        "bounds": _bounds(model, addresses),
        **_complete_trees(model, design, addresses),
        "weights": {"weight": model.forest.group_weights or 0},
        "biases": {"bias": (model.anomaly.limit, 0) if model.anomaly else model.forest.bias},
        **_network(model, design, addresses),
    }


def _settings(model: JetModel, design: Design) -> Columns:
    geometry, frame, crop = model.geometry, model.geometry.frame, model.geometry.crop
    trees = max(model.forest.n_trees, 1)
    return {
        "colour": frame.channels == 3,
        "last_beat": beats_a_row(frame) - 1,
        "last_row": frame.height - 1,
        "crop_first_beat": crop.x * frame.channels // BEAT_BYTES,
        "crop_last_beat": ((crop.x + geometry.width * geometry.binning) * frame.channels - 1) // BEAT_BYTES,
        "crop_first_row": crop.y,
        "crop_last_row": crop.y + geometry.height * geometry.binning - 1,
        "log_binning": geometry.binning.bit_length() - 1,
        "last_column": (geometry.width - 1) // design.lanes,
        "last_y": geometry.height - 1,
        "last_cell_row": geometry.cell_height - 1,
        "last_tree": trees - 1,
        "last_in_group": trees // model.forest.n_groups - 1,
        "grouped": bool(model.forest.group_weights),
        "last_class": len(model.decision.labels) - 1,
        "last_place": weighed_places(model) - 1,
        "last_unit": len(model.network.units) - 1 if model.network else 0,
    }


def weighed_places(model: JetModel) -> int:
    return divided_up(model.network.weights.shape[1], POOL_BANKS) if model.network else 1


def _network(model: JetModel, design: Design, addresses: Addresses) -> dict[str, Columns]:
    """A model with no network gets one unit that reads nothing."""
    network, capacity = model.network, design.capacity
    taken = np.zeros((POOL_BANKS, weighed_places(model)), bool)
    weights = np.zeros((capacity.units, *taken.shape), np.int32)
    votes = np.zeros((capacity.classes, len(network.units) if network else 1), np.int32)
    if network:
        bank, place = np.divmod(addresses[~is_point(model.taps)], design.bank_span)
        taken[bank, place] = True
        weights[: len(network.units), bank, place] = network.weights
        votes[: network.votes.shape[1]] = network.votes.T
    return {
        **{
            f"unit_weights_{bank}": {"taken": taken[bank], **_numbered("weight", weights[:, bank])}
            for bank in range(POOL_BANKS)
        },
        "units": {name: network.units[name] if network else 0 for name in ("bias", "shift")},
        "unit_votes": _numbered("vote", votes),
    }


def _numbered(name: str, columns: NDArray[np.int32]) -> dict[str, NDArray[np.int32]]:
    return {f"{name}_{number}": column for number, column in enumerate(columns)}


def _jets(model: JetModel, design: Design, order: list[int]) -> Columns:
    def stages(delta: int, sigma: int) -> int:
        return (1 << delta) - 1 | (1 << sigma) - 1 << design.capacity.delta

    jets = [model.jets[index] for index in order]
    return {
        **{name: [getattr(jet, name) for jet in jets] for name in ("plane", "reach_x", "reach_y", "shift")},
        "steps_x": [stages(jet.delta_x, jet.sigma_x) for jet in jets],
        "steps_y": [stages(jet.delta_y, jet.sigma_y) for jet in jets],
    }


def _stops(model: JetModel, design: Design, slots: Addresses) -> tuple[Columns, Addresses]:
    """Point taps are dealt to the samplers in raster order. More than a round of them at one place costs a clock."""
    addresses = np.zeros(len(model.taps), np.int64)
    points = np.flatnonzero(is_point(model.taps))
    points = points[np.lexsort((model.taps["x"][points], model.taps["y"][points]))]
    idle = {f"{name}_{sampler}": 0 for sampler in range(design.samplers) for name in ("takes", "source")}
    stops: list[dict[str, int]] = []
    for count, (tap, (jet, _, _, x, y, _)) in enumerate(zip(points, model.taps[points].tolist(), strict=True)):
        (place, sampler), (column, lane) = divmod(count, design.samplers), divmod(x, design.lanes)
        same_place = bool(stops) and (stops[-1]["column"], stops[-1]["y"]) == (column, y)
        if not same_place or stops[-1][f"takes_{sampler}"]:
            if same_place:
                stops[-1]["again"] = True
            stops.append({**idle, "column": column, "y": y, "again": False, "last": False})
        stops[-1] |= {f"takes_{sampler}": True, f"source_{sampler}": slots[jet] * design.lanes + lane}
        addresses[tap] = (POOL_BANKS + sampler) * design.bank_span + place
    stops = stops or [{**idle, "column": 0, "y": 0, "again": False}]
    stops[-1]["last"] = True
    return {name: [stop[name] for stop in stops] for name in stops[0]}, addresses


def _bounds(model: JetModel, addresses: Addresses) -> Columns:
    bounds = np.concatenate([envelope.bounds for envelope in (model.familiarity, model.anomaly) if envelope])
    numbers = np.arange(len(bounds))
    anomaly = numbers >= len(model.familiarity.bounds)
    return {
        **{name: bounds[name] for name in ("low", "high", "shift", "cap")},
        "tap": addresses[bounds["tap"]],
        "anomaly": anomaly,
        "rebuilt": anomaly & model.rebuilds,
        "last": numbers == numbers[-1],
    }


def _complete_trees(model: JetModel, design: Design, addresses: Addresses) -> dict[str, Columns]:
    """An early leaf becomes a branch with that leaf on both sides. A model with no trees gets one that adds 0."""
    nodes = model.forest.nodes if model.forest.n_trees else np.array([(LEAF, 0, 0, 0)], NODE)
    here = np.arange(max(model.forest.n_trees, 1))
    tables: dict[str, Columns] = {}
    for level in range(design.capacity.depth):
        row = nodes[here]
        tables[f"branches_{level}"] = {"tap": addresses[row["tap"]], "threshold": row["value"]}
        here = np.where((row["tap"] == LEAF)[:, None], here[:, None], row["left"][:, None] + np.arange(2)).ravel()
    return tables | {"leaves": {"label": nodes["label"][here], "value": nodes["value"][here]}}
