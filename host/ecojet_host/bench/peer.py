"""The same model as one would write it with OpenCV, numpy and LightGBM's predictor, tuned as far as they go.

Everything that can be is prepared once: kernels, buffers and indices. All jets share one stack, so that each
pool is a single vectorised call. Its results are the reference's, bit for bit.
"""

from typing import Any

import cv2
import lightgbm
import numpy as np
from numpy.typing import NDArray

from ecojet.backends import reference
from ecojet.backends.kernel_abi import cell_numbers, level_side, level_starts
from ecojet.frames import Frame
from ecojet.model.forest import LEAF, Forest
from ecojet.model.jet import Jet, Plane, weights
from ecojet.model.jet_model import JetModel
from ecojet.model.taps import POOL_KINDS, TapKind, is_point

Array = NDArray[Any]

EXACT_IN_FLOAT32 = 2**22


class OpenCvModel:
    def __init__(self, model: JetModel) -> None:
        self._model, geometry, taps = model, model.geometry, model.taps
        pooled = model.pooled_jets
        order = [*pooled, *(index for index in range(len(model.jets)) if index not in pooled)]
        self._jets = [model.jets[index] for index in order]
        self._kernels = [_kernels(jet) for jet in self._jets]
        self._colour_planes = max(jet.plane for jet in model.jets) > Plane.GREY

        columns, rows = geometry.grid(0)
        self._stack = np.zeros((len(order), rows * geometry.cell_height, columns * geometry.cell_width), np.int16)
        self._outputs = [layer[: geometry.height, : geometry.width] for layer in self._stack]
        self._pooled = self._stack[: len(pooled)]
        self._magnitudes = np.empty_like(self._pooled)
        valid = np.zeros(self._pooled.shape, bool)
        for layer, jet in zip(valid, self._jets, strict=False):
            layer[jet.reach_y : geometry.height, jet.reach_x : geometry.width] = True
        self._invalid = np.flatnonzero(~valid)
        self._pools = np.empty((level_starts(geometry)[-1], len(POOL_KINDS), len(pooled)), np.int32)
        self._pools[:] = [[reference.POOLS[kind][1]] for kind in POOL_KINDS]

        layer, self._pointed = np.argsort(order)[taps["jet"]], is_point(taps)
        points, pools = taps[self._pointed], taps[~self._pointed]
        self._point_at = np.ravel_multi_index((layer[self._pointed], points["y"], points["x"]), self._stack.shape)
        cells = cell_numbers(geometry, pools)
        self._pool_at = np.ravel_multi_index((cells, pools["kind"], layer[~self._pointed]), self._pools.shape)
        self._shifts = np.ascontiguousarray(pools["shift"])
        self._trees = _Predictor(model.forest, len(taps)) if model.forest.n_trees else None

    def run(self, frame: Frame) -> list[int]:
        model = self._model
        self._filter(self._planes(frame))
        values = np.empty(len(model.taps), np.int32)
        values[self._pointed] = self._stack.take(self._point_at)
        self._pool()
        values[~self._pointed] = self._pools.take(self._pool_at) >> self._shifts
        if model.anomaly:
            scores = [model.anomaly.limit, int(reference.excess(model.anomaly, values).sum())]
        else:
            scores = self._trees.scores(values) if self._trees else list(model.forest.bias)
        return [*scores, int(reference.excess(model.familiarity, values).sum())]

    def _planes(self, frame: Frame) -> list[Array]:
        geometry = self._model.geometry
        size = geometry.binning
        working: Array = reference.cropped(geometry, frame)
        if size > 1:
            # INTER_AREA rounds, where the model shifts, so rows are added in pairs.
            rows = working[: geometry.height * size, : geometry.width * size]
            sums = cv2.add(rows[::2], rows[1::2], dtype=cv2.CV_16U)
            while len(sums) > geometry.height:
                sums = cv2.add(sums[::2], sums[1::2])
            working = _across(sums, geometry.width) >> geometry.bin_shift
        if working.ndim == 2:
            return [working.astype(np.uint8, copy=False)]
        red, green, blue = cv2.split(working.view(np.int16) if size > 1 else working.astype(np.int16))
        return reference.colour_planes(red, green, blue) if self._colour_planes else [reference.grey(red, green, blue)]

    def _filter(self, planes: list[Array]) -> None:
        for jet, (along_x, along_y), output in zip(self._jets, self._kernels, self._outputs, strict=True):
            plane, anchor = planes[jet.plane], (jet.reach_x, jet.reach_y)
            if jet.unshifted_peak < EXACT_IN_FLOAT32:
                # The kernel holds the shift, and this offset turns OpenCV's rounding into a floor.
                offset = 2.0 ** -(jet.shift + 1) - 0.5
                cv2.sepFilter2D(plane, cv2.CV_16S, along_x, along_y, output, anchor, offset, cv2.BORDER_REPLICATE)
            else:
                output[:] = np.floor(cv2.sepFilter2D(plane, cv2.CV_64F, along_x, along_y, anchor=anchor))

    def _pool(self) -> None:
        geometry, flat = self._model.geometry, self._pooled.reshape(-1)
        (columns, rows), side, starts = geometry.grid(0), level_side(geometry, 0), level_starts(geometry)
        base = self._pools[: starts[1]].reshape(side, side, len(POOL_KINDS), -1)[:rows, :columns]
        for kind, (combine, neutral) in reference.POOLS.items():
            flat[self._invalid] = neutral
            values = np.abs(self._pooled, out=self._magnitudes) if kind == TapKind.SUM else self._pooled
            dtype = np.int32 if kind == TapKind.SUM else np.int16
            bands = combine.reduce(values.reshape(-1, geometry.cell_height, values.shape[2]), axis=1, dtype=dtype)
            # Transposed, so that the short reduction across a cell runs along whole rows too.
            cells = combine.reduce(cv2.transpose(bands).reshape(columns, geometry.cell_width, -1), axis=1, dtype=dtype)
            base[:, :, kind] = cells.reshape(columns, -1, rows).transpose(2, 0, 1)
            for level in range(1, geometry.levels):
                half = level_side(geometry, level)
                finer = self._pools[starts[level - 1] : starts[level], kind].reshape(half, 2, half, 2, -1)
                pairs = combine(finer[:, 0], finer[:, 1])
                merged = combine(pairs[:, :, 0], pairs[:, :, 1])
                self._pools[starts[level] : starts[level + 1], kind] = merged.reshape(half * half, -1)


def _across(sums: Array, width: int) -> Array:
    """Sums of neighbours in each row; transposed, they are sums of whole rows."""
    columns = cv2.transpose(sums)
    while len(columns) > width:
        columns = cv2.add(columns[::2], columns[1::2])
    return cv2.transpose(columns)


def _kernels(jet: Jet) -> tuple[Array, Array]:
    along_x, along_y = (
        np.array(weights(*axis), float) for axis in ((jet.delta_x, jet.sigma_x), (jet.delta_y, jet.sigma_y))
    )
    return along_x, along_y / 2**jet.shift


class _Predictor:
    """The model's trees as a LightGBM booster, whose leaves are the model's whole numbers."""

    def __init__(self, forest: Forest, n_taps: int) -> None:
        self._forest, self._n_classes = forest, len(forest.bias)
        texts, leaves = zip(*(_tree_text(forest, tree) for tree in range(forest.n_trees)), strict=True)
        header = [
            "tree\nversion=v4\nnum_class=1\nnum_tree_per_iteration=1\nlabel_index=0",
            f"max_feature_idx={n_taps - 1}\nobjective=regression",
            "feature_names=" + " ".join(f"t{tap}" for tap in range(n_taps)),
            "feature_infos=" + " ".join(["none"] * n_taps),
        ]
        self._booster = lightgbm.Booster(model_str="\n".join([*header, "", *texts, "end of trees\n"]))
        self._first_leaf = np.cumsum([0, *map(len, leaves)])[:-1]
        nodes = forest.nodes[np.concatenate(leaves)]
        group = np.repeat(np.arange(forest.n_trees) // (forest.n_trees // forest.n_groups), list(map(len, leaves)))
        self._slots, self._votes = group * self._n_classes + nodes["label"], nodes["value"].astype(np.float64)

    def scores(self, values: Array) -> list[int]:
        forest, row = self._forest, values.astype(np.float64)[None]
        leaves = self._first_leaf + self._booster.predict(row, pred_leaf=True, num_threads=1)[0]
        scores = np.bincount(self._slots[leaves], self._votes[leaves], forest.n_groups * self._n_classes)
        if forest.group_weights:
            winners = scores.reshape(forest.n_groups, -1).argmax(axis=1)
            scores = np.bincount(winners, forest.group_weights, self._n_classes)
        return (scores + forest.bias).astype(np.int64).tolist()


def _tree_text(forest: Forest, tree: int) -> tuple[str, list[int]]:
    """One tree in LightGBM's text format, and the nodes that are its leaves."""
    nodes, reached = forest.nodes, [tree]
    for index in reached:
        if nodes["tap"][index] != LEAF:
            reached += [int(nodes["left"][index]), int(nodes["left"][index]) + 1]
    branches = [index for index in reached if nodes["tap"][index] != LEAF]
    leaves = [index for index in reached if nodes["tap"][index] == LEAF]
    number = {index: place for place, index in enumerate(branches)} | {
        index: ~place for place, index in enumerate(leaves)
    }
    fields = {
        "num_leaves": [len(leaves)],
        "num_cat": [0],
        "split_feature": nodes["tap"][branches],
        "threshold": nodes["value"][branches] - 0.5,
        "decision_type": [0] * len(branches),
        "left_child": [number[left] for left in nodes["left"][branches]],
        "right_child": [number[left + 1] for left in nodes["left"][branches]],
        "leaf_value": nodes["value"][leaves],
    }
    lines = [f"{name}={' '.join(map(str, values))}" for name, values in fields.items()]
    return "\n".join([f"Tree={tree}", *lines, "", ""]), leaves
