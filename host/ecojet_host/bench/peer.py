"""The same model as one would write it with OpenCV, numpy and a tree library, tuned as far as they go.

Everything that can be is prepared once: kernels, buffers and indices. All jets share one stack, so that each
pool is a single vectorised call. Its results are the reference's, bit for bit.
"""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ecojet.backends import reference
from ecojet.backends.kernel_abi import cell_numbers, level_side, level_starts
from ecojet.frames import Frame
from ecojet.model.forest import Forest
from ecojet.model.jet import Jet, Plane, weights
from ecojet.model.jet_model import JetModel
from ecojet.model.network import MAX_ACTIVATION, REBUILD_SHIFT, VOTE_SHIFT, Network
from ecojet.model.taps import POOL_KINDS, TapKind, is_point
from ecojet_host.bench.peer_trees import LightGbmTrees, Trees

Array = NDArray[Any]

EXACT_IN_FLOAT32 = 2**22


class OpenCvModel:
    def __init__(self, model: JetModel, predictor: Callable[[Forest, int], Trees] = LightGbmTrees) -> None:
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
        self._trees = predictor(model.forest, len(taps)) if model.forest.n_trees else None
        self._network = _BlasNetwork(model.network) if model.network else None

    def run(self, frame: Frame) -> list[int]:
        model = self._model
        self._filter(self._planes(frame))
        values = np.empty(len(model.taps), np.int32)
        values[self._pointed] = self._stack.take(self._point_at)
        self._pool()
        values[~self._pointed] = self._pools.take(self._pool_at) >> self._shifts
        if model.anomaly:
            watched = values.copy()
            if self._network:
                watched[~self._pointed] = self._network.residuals(values[~self._pointed])
            scores = [model.anomaly.limit, int(reference.excess(model.anomaly, watched).sum())]
        else:
            tallies = self._trees(values) if self._trees else np.array(model.forest.bias)
            scores = (tallies + self._network.votes(values[~self._pointed]) if self._network else tallies).tolist()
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


class _BlasNetwork:
    """In float64, which holds every sum exactly."""

    def __init__(self, network: Network) -> None:
        self._weights, self._votes = network.weights.astype(float), network.votes.astype(float)
        self._biases, self._scales = network.units["bias"].astype(float), 0.5 ** network.units["shift"]

    def votes(self, pools: Array) -> Array:
        return (self._activations(reference.levels(pools)) @ self._votes).astype(np.int64) >> VOTE_SHIFT

    def residuals(self, pools: Array) -> Array:
        levels = reference.levels(pools)
        return levels - ((self._activations(levels) @ self._weights).astype(np.int64) >> REBUILD_SHIFT)

    def _activations(self, levels: Array) -> Array:
        sums = (self._weights @ levels.astype(float) + self._biases) * self._scales
        return np.minimum(np.maximum(np.floor(sums), 0), MAX_ACTIVATION)
