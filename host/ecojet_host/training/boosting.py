"""Gradient-boosted extra-trees on LightGBM, and their integer form."""

import math
from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray

from ecojet.model.checks import INT16_MAX
from ecojet.model.forest import Forest
from ecojet_host.progress import progress
from ecojet_host.training.assemble import Branch, Leaf, Tree, flatten
from ecojet_host.training.photos import Indices
from ecojet_host.training.pool_reader import Values

TAPS_A_TREE = 80
BINS, PROBE_BINS = 63, 31


def binned(values: Values, labels: Indices, bins: int, seed: int) -> lightgbm.Dataset:
    """Binning takes longer than boosting, so models that share rows take subsets of one set."""
    parameters = {
        "max_bin": bins,
        "bin_construct_sample_cnt": 600,
        "feature_pre_filter": False,
        "use_missing": False,
        "enable_bundle": False,
        "is_enable_sparse": False,
        "seed": seed,
        "verbose": -1,
    }
    return lightgbm.Dataset(values, labels, params=parameters).construct()


class Boosted:
    def __init__(self, rows: lightgbm.Dataset, n_classes: int, trees: int, depth: int, seed: int) -> None:
        self._n_classes = n_classes
        # With two classes one score is enough, and the first stays at zero.
        self._scored = [1] if n_classes == 2 else list(range(n_classes))
        rounds = max(1, trees // len(self._scored))
        parameters = {
            "objective": "binary" if n_classes == 2 else "multiclass",
            "num_class": len(self._scored),
            "max_depth": depth,
            "num_leaves": 2**depth,
            "learning_rate": min(0.45, 2.5 / math.sqrt(rounds)),
            "extra_trees": True,
            "feature_fraction": min(1, TAPS_A_TREE / rows.num_feature()),
            "min_data_in_leaf": max(2, min(20, rows.num_data() // (20 * n_classes))),
            "lambda_l2": 1,
            "max_delta_step": 4,
            "force_col_wise": True,
            "deterministic": True,
            "seed": seed,
            "verbose": -1,
            "num_threads": 0,  # OpenMP's own choice, which joblib lowers inside its workers
        }
        with progress(None, "boosting trees", rounds) as bar:
            self._booster = lightgbm.train(
                rows.get_params() | parameters, rows, rounds, callbacks=[lambda _: bar.update()]
            )

    def gains(self) -> NDArray[np.float64]:
        """What each tap was worth."""
        return self._booster.feature_importance("gain").astype(np.float64)

    def log_odds(self, values: Values) -> NDArray[np.float64]:
        found = np.zeros((len(values), self._n_classes))
        found[:, self._scored] = np.reshape(self._booster.predict(values, raw_score=True), (len(values), -1))
        return found

    def forest(self, score_scale: int) -> Forest:
        """A unit of log odds becomes `score_scale`."""

        def convert(node: dict[str, Any], label: int) -> Tree:
            if "leaf_value" in node:
                return Leaf(label, max(-INT16_MAX, min(INT16_MAX, round(node["leaf_value"] * score_scale))))
            children = (convert(node[side], label) for side in ("left_child", "right_child"))
            return Branch.at_most(node["split_feature"], node["threshold"], *children)

        trees = [
            convert(tree["tree_structure"], self._scored[index % len(self._scored)])
            for index, tree in enumerate(self._booster.dump_model()["tree_info"])
        ]
        return flatten(trees, self._n_classes)
