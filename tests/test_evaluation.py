"""The figures, against scipy, scikit-learn and counts made by hand."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta
from sklearn.metrics import roc_auc_score

from ecojet.evaluation import Evaluation, auroc, true_labels, upper_bound_95
from ecojet.model.verdict import Decision
from ecojet_host.report.tradeoff import tradeoff
from random_models import random_model

LEADS = st.lists(st.integers(-5, 5), min_size=1, max_size=30)


@pytest.mark.parametrize(("events", "trials"), [(0, 1), (0, 59), (2, 100), (99, 100), (9000, 200_000)])
def test_the_upper_bound_is_clopper_pearsons(events, trials):
    assert upper_bound_95(events, trials) == pytest.approx(beta.ppf(0.95, events + 1, trials - events))


@given(LEADS, LEADS)
def test_auroc(good, bad):
    expected = roc_auc_score([1] * len(good) + [0] * len(bad), good + bad)
    assert auroc(np.array(good), np.array(bad)) == pytest.approx(expected)


def test_escapes_and_false_rejects_count_what_the_station_would_do():
    decision = Decision(("dent", "good"), ("good",), pass_margin=10)
    cases = [
        ("good", [0, 50, 0]),
        ("good", [0, 5, 0]),  # short of the margin
        ("good", [0, 50, 1]),  # unfamiliar
        ("good", [0, 10, 0]),
        ("dent", [0, 5, 0]),  # wrong, but stopped
        ("dent", [9, 0, 0]),
        ("never trained", [0, 60, 0]),
    ]
    evaluation = Evaluation(decision, [truth for truth, _ in cases], [decision.judge(0)(row) for _, row in cases])
    summary = evaluation.summary()
    figures = [summary[name] for name in ("count", "accuracy", "unfamiliar", "escapes", "false_rejects")]
    assert figures == [7, 5 / 7, 1 / 7, 1 / 3, 2 / 4]
    assert summary["confusion"] == {
        "dent": {"dent": 1, "good": 1},
        "good": {"dent": 0, "good": 4},
        "never trained": {"dent": 0, "good": 1},
    }
    assert np.transpose(tradeoff(evaluation, np.array([5, 10, 61]))).tolist() == [[2, 1], [1, 2], [0, 4]]


def test_folder_names_are_matched_to_the_models(rng):
    assert true_labels(random_model(rng)[0], ["CLASS 1", "other"]) == ["class 1", "other"]
    merged = Decision(("good", "bad"), ("good",), good_folders=("red", "blue"))
    anomaly = replace(random_model(rng, anomaly=True)[0], decision=merged)
    assert true_labels(anomaly, ["Red", "OK", "crack"]) == ["good", "good", "bad"]
