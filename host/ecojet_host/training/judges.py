"""Trees and a network on the same rows. Each learns alone, so that their mistakes differ."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from ecojet.model.forest import Forest
from ecojet.model.network import Network
from ecojet_host.training.boosting import Boosted
from ecojet_host.training.network import FittedNetwork
from ecojet_host.training.photos import Indices
from ecojet_host.training.pool_reader import Values

SCORE_SCALE = 1024
TREES_SHARE = 0.5  # beside a network; they are surer of themselves than they should be


@dataclass(frozen=True)
class Judges:
    trees: Boosted
    network: FittedNetwork | None

    def error(self, values: Values, labels: Indices) -> float:
        """The summed Brier score: finer than right or wrong, yet one bad photo cannot swamp the rest."""
        log_odds: NDArray[np.float64] = self.trees.log_odds(values)
        if self.network:
            log_odds = TREES_SHARE * log_odds + self.network.log_odds(values)
        return float(np.square(softmax(log_odds, axis=1) - np.eye(log_odds.shape[1])[labels]).sum())

    def rounded(self) -> tuple[Forest, Network | None]:
        if not self.network:
            return self.trees.forest(SCORE_SCALE), None
        network, bias = self.network.rounded(SCORE_SCALE)
        return replace(self.trees.forest(round(TREES_SHARE * SCORE_SCALE)), bias=bias), network
