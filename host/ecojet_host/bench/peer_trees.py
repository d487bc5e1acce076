"""A model's trees in LightGBM's text format, run by its own predictor or compiled by lleaves."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray

from ecojet.model.forest import LEAF, Forest

Array = NDArray[Any]
Trees = Callable[[Array], Array]
"""From the taps' values to the scores."""


class LightGbmTrees:
    def __init__(self, forest: Forest, n_taps: int) -> None:
        self._forest, self._n_classes = forest, len(forest.bias)
        texts, leaves = zip(*(_tree_text(forest, tree) for tree in range(forest.n_trees)), strict=True)
        self._booster = lightgbm.Booster(model_str=_model_text(texts, n_taps, 1))
        self._first_leaf = np.cumsum([0, *map(len, leaves)])[:-1]
        nodes = forest.nodes[np.concatenate(leaves)]
        group = np.repeat(np.arange(forest.n_trees) // (forest.n_trees // forest.n_groups), list(map(len, leaves)))
        self._slots, self._votes = group * self._n_classes + nodes["label"], nodes["value"].astype(np.float64)

    def __call__(self, values: Array) -> Array:
        forest, row = self._forest, values.astype(np.float64)[None]
        leaves = self._first_leaf + self._booster.predict(row, pred_leaf=True, num_threads=1)[0]
        scores = np.bincount(self._slots[leaves], self._votes[leaves], forest.n_groups * self._n_classes)
        if forest.group_weights:
            winners = scores.reshape(forest.n_groups, -1).argmax(axis=1)
            scores = np.bincount(winners, forest.group_weights, self._n_classes)
        return (scores + forest.bias).astype(np.int64)


class LleavesTrees:
    """For boosted trees, which score the classes in turn; of two classes, only the second."""

    def __init__(self, forest: Forest, n_taps: int) -> None:
        import lleaves  # only the `bench` extra has it

        self._bias = np.array(forest.bias)
        self._scored = len(self._bias) if len(self._bias) > 2 else 1
        texts = [_tree_text(forest, tree)[0] for tree in range(forest.n_trees)]
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "trees.txt")
            path.write_text(_model_text(texts, n_taps, self._scored))
            self._compiled = lleaves.Model(str(path))
            self._compiled.compile(raw_score=True)

    def __call__(self, values: Array) -> Array:
        scores = self._bias.copy()
        scores[-self._scored :] += self._compiled.predict(values[None], n_jobs=1)[0].astype(np.int64)
        return scores


def _model_text(trees: Sequence[str], n_taps: int, outputs: int) -> str:
    objective = f"multiclass num_class:{outputs}" if outputs > 1 else "regression"
    header = [
        f"tree\nversion=v4\nnum_class={outputs}\nnum_tree_per_iteration={outputs}\nlabel_index=0",
        f"max_feature_idx={n_taps - 1}\nobjective={objective}",
        "feature_names=" + " ".join(f"t{tap}" for tap in range(n_taps)),
        "feature_infos=" + " ".join(["[-32768:32767]"] * n_taps),
        "tree_sizes=" + " ".join(str(len(tree)) for tree in trees),
    ]
    return "\n".join([*header, "", "".join(trees) + "end of trees\n\npandas_categorical:null\n"])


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
