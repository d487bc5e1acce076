"""The steps of training that have an answer of their own."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecojet.backends.reference import levels, network_votes, votes
from ecojet.model.verdict import Decision
from ecojet_host.training.boosting import BINS, Boosted, binned
from ecojet_host.training.calibrate import ESCAPE_COST, calibrated, cheapest_margin, margin_for
from ecojet_host.training.eco import Jets
from ecojet_host.training.evolve import evolve
from ecojet_host.training.judges import SCORE_SCALE
from ecojet_host.training.network import FittedNetwork

LEADS = st.lists(st.integers(-30, 60), min_size=1, max_size=40)


@pytest.mark.parametrize("n_classes", [2, 5])
def test_integer_trees_follow_lightgbms_to_within_rounding(n_classes, rng):
    values = rng.integers(-6, 7, (600, 12)).astype(np.int16)
    labels = (values[:, :3].sum(axis=1) // 3 % n_classes).astype(np.intp)
    boosted = Boosted(binned(values, labels, BINS, 0), n_classes, trees=40, depth=5, seed=0)
    forest, raw = boosted.forest(SCORE_SCALE), boosted._booster.predict(values, raw_score=True).reshape(len(values), -1)
    scores = np.array([votes(forest, row) for row in values])[:, -raw.shape[1] :]
    assert np.abs(scores - raw * SCORE_SCALE).max() <= forest.n_trees / 2
    assert np.ptp(scores) > SCORE_SCALE


def test_the_integer_network_learns_a_ratio_of_pools_in_any_light(rng):
    def pools(count, brightest):
        return (rng.uniform(1, 2, (count, 30)) * rng.uniform(500, brightest, (count, 1))).astype(np.int16)

    def truth(values):
        return (values[:, 3] > values[:, 7]).astype(np.intp)

    seen, brighter = pools(6000, 1000), pools(500, 1300)
    network, bias = FittedNetwork(seen, truth(seen), 2, units=8, seed=0).rounded(SCORE_SCALE)
    scores = np.array([network_votes(network, levels(row.astype(int))) for row in brighter]) + bias
    assert (scores.argmax(axis=1) == truth(brighter)).mean() > 0.95


@given(LEADS, LEADS)
def test_the_default_margin_costs_least(good, bad):
    def cost(margin):
        return ESCAPE_COST * sum(lead >= margin for lead in bad) + sum(lead < margin for lead in good)

    margin = cheapest_margin(np.array(good + bad), np.arange(len(good + bad)) < len(good))
    assert cost(margin) == min(map(cost, range(1, 63)))


@pytest.mark.parametrize("allowed", [0.01, 0.05, 0.2])
def test_max_escapes_holds_on_new_bad_parts(allowed, rng):
    held_out, fresh = rng.integers(-9999, 9999, (2, 1000, 150))
    rate = np.mean([(new >= margin_for(old, allowed)).mean() for old, new in zip(held_out, fresh, strict=True)])
    assert 0.6 * allowed < rate <= 1.03 * allowed


def test_it_says_when_there_are_too_few_bad_parts_to_promise(caplog):
    assert margin_for(np.array([-5, 40, 7]), 0.005) == 41
    assert "too few to promise at most 0.5% escapes (that takes 199)" in caplog.text


def test_confidence_matches_how_often_the_label_is_right(rng):
    leads = rng.integers(-9000, 9000, 5000)
    truth = (rng.random(len(leads)) < 1 / (1 + np.exp(-leads / 2000))).astype(np.intp)
    decision = calibrated(Decision(("a", "b")), np.stack([0 * leads, leads], axis=1), truth, None)
    for lead, chance in ((0, 0.5), (2000, 0.731), (6000, 0.953)):
        assert decision.judge(0)([0, lead, 0]).confidence == pytest.approx(chance, abs=0.03)


def test_evolution_climbs_to_the_peak_and_stops_when_one_leads(rng):
    peak, generations, at_peak = (1, 0, 4, 2), [], 0

    def fitnesses(genomes):
        generations.append(genomes)
        return [-np.abs(np.subtract(genome, peak)).sum() for genome in genomes]

    for _ in range(50):
        generations.clear()
        winner = evolve(fitnesses, Jets((1, 1, 5, 5)), population=12, patience=8, rng=rng)
        at_peak += winner == peak
        assert sum(winner in genomes for genomes in generations) == 8
    assert at_peak >= 35
    assert (np.array(generations) <= (1, 1, 5, 5)).all()
