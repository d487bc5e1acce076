"""The confidence and the pass margin, set from the scores of held-out photos."""

import logging
import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from ecojet.model.verdict import Decision

log = logging.getLogger(__name__)

ESCAPE_COST = 10
"""How many false rejects one escape weighs."""

ANOMALY_FALSE_REJECTS = 0.05

Scores = NDArray[np.int64]
Flags = NDArray[np.bool_]


def calibrated(decision: Decision, scores: Scores, truth: NDArray[np.intp], max_escapes: float | None) -> Decision:
    ranked = np.sort(scores, axis=1)
    slope, offset = _logistic(ranked[:, -1] - ranked[:, -2], scores.argmax(axis=1) == truth)
    decision = replace(decision, confidence_slope=slope, confidence_offset=offset)
    if not decision.good:
        return decision
    leads = np.array([decision.good_lead(row) for row in scores.tolist()])
    is_good = np.isin(np.array(decision.labels)[truth], decision.good)
    margin = cheapest_margin(leads, is_good) if max_escapes is None else margin_for(leads[~is_good], max_escapes)
    return replace(decision, pass_margin=max(margin, 1))


def cheapest_margin(leads: Scores, is_good: Flags) -> int:
    """Of the margins that cost least, the nearest to where a smooth fit puts the odds at the costs' ratio."""
    slope, offset = _logistic(leads, is_good)
    smooth = (math.log(ESCAPE_COST) - offset) / slope
    # The cost changes only just above a lead.
    candidates = np.unique(np.clip([*leads, *(leads + 1), min(round(smooth), leads.max())], 1, None))
    false_rejects = np.searchsorted(np.sort(leads[is_good]), candidates)
    escapes = (~is_good).sum() - np.searchsorted(np.sort(leads[~is_good]), candidates)
    cost = ESCAPE_COST * escapes + false_rejects
    cheapest = candidates[cost == cost.min()]
    return int(cheapest[np.abs(cheapest - smooth).argmin()])


def margin_for(bad_leads: Scores, max_escapes: float) -> int:
    """A new bad part beats the k-th highest of n held-out ones with a chance of k / (n + 1)."""
    rank = math.floor(max_escapes * (len(bad_leads) + 1))
    if rank < 1:
        log.warning(
            "%d held-out bad photos are too few to promise at most %g%% escapes%s; the margin stops all of them",
            len(bad_leads),
            100 * max_escapes,
            f" (that takes {math.ceil(1 / max_escapes) - 1})" if max_escapes else "",
        )
    return int(np.sort(bad_leads)[-max(rank, 1)]) + 1


def anomaly_limit(good_excesses: list[list[int]]) -> tuple[int, float]:
    """The limit that holds under every row's drift, and a confidence slope.

    With no bad photo to calibrate on, a typical good part gets 0.99.
    """
    limit = int(np.quantile(good_excesses, 1 - ANOMALY_FALSE_REJECTS, axis=1).max()) + 1
    return limit, math.log(99) / max(limit - float(np.median(good_excesses)), 1)


def _logistic(margins: Scores, outcome: Flags) -> tuple[float, float]:
    """Slope and offset of the chance of the outcome. Targets are eased as Platt does, so the slope stays finite."""
    scale = max(float(np.abs(margins).mean()), 1)
    x = margins / scale
    target = np.where(outcome, 1 - 1 / (outcome.sum() + 2), 1 / ((~outcome).sum() + 2) if (~outcome).sum() > 9 else 0)

    def loss(parameters: NDArray[np.float64]) -> tuple[float, list[float]]:
        slope, offset = parameters
        logit = slope * x + offset
        error = expit(logit) - target
        # The offset's square holds the odds near even at a margin of zero, unless many photos disagree.
        value = offset**2 - (target * log_expit(logit) + (1 - target) * log_expit(-logit)).sum()
        return value, [error @ x, error.sum() + 2 * offset]

    slope, offset = minimize(loss, [1, 0], jac=True, bounds=[(0.01, 100), (-10, 10)]).x
    return float(f"{slope / scale:.4g}"), round(float(offset), 3)
