"""JetClassifier under scikit-learn's own tools."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score

import ecojet
from ecojet_host import JetClassifier
from shortcuts import HASTY, taking


def spots(count, seed):
    """A bright spot, or a dark one, anywhere. The labels sort one way as numbers and the other as text."""
    rng = np.random.default_rng(seed)
    images, labels = rng.integers(110, 130, (count, 16, 20), np.uint8), np.resize([10, 2], count)
    for image, label in zip(images, labels, strict=True):
        image[rng.integers(2, 11) :, rng.integers(2, 15) :][:3, :3] = 200 if label == 10 else 40
    return images, labels


@taking(HASTY)
def test_cross_val_score_on_a_list_of_mixed_sizes():
    images, labels = spots(24, 0)
    mixed = [
        image.repeat(2, axis=0).repeat(2, axis=1) if index % 5 == 0 else image for index, image in enumerate(images)
    ]
    scores = cross_val_score(JetClassifier(n_trees=32, backend="numpy"), mixed, labels, cv=2, scoring="roc_auc")
    assert scores.min() > 0.95


@taking(HASTY)
def test_grid_search_then_save_and_pickle(tmp_path):
    grid = {"n_trees": np.array([1, 32])}
    search = GridSearchCV(JetClassifier(backend="numpy"), grid, cv=2, scoring="neg_log_loss", error_score="raise")
    best = search.fit(*spots(16, 0)).best_estimator_.set_params(backend="native")
    assert best.model_.forest.n_trees == search.best_params_["n_trees"]

    images, labels = spots(40, 1)
    assert best.classes_.tolist() == [2, 10]
    assert best.score(images, labels) == 1
    assert np.array_equal(best.classes_[best.predict_proba(images).argmax(axis=1)], labels)
    assert np.array_equal(pickle.loads(pickle.dumps(best)).predict(images), labels)
    best.save(tmp_path / "spots.ecojet")
    assert ecojet.load(tmp_path / "spots.ecojet").classify_many(images) == best.classify(images)
    with pytest.raises(NotFittedError):
        clone(best).predict(images)


def test_bad_input_is_named():
    images, labels = spots(8, 0)
    with pytest.raises(ValueError, match="image 0 holds float64"):
        JetClassifier().fit(images / 255, labels)
    with pytest.raises(ValueError, match="8 images and 7 labels"):
        JetClassifier().fit(images, labels[1:])
