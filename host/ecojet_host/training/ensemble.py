"""ECO's ensemble: evolved features, a random forest on each, and SAMME. Any family of features will do."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from joblib import delayed
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier

from ecojet.parallel import usable_cores
from ecojet_host.progress import progress
from ecojet_host.training.evolve import Genetics, Genome, evolve
from ecojet_host.training.photos import Indices
from ecojet_host.training.settings import Settings
from ecojet_host.training.splits import folds
from ecojet_host.training.spread import spread

HOLD_OUT_ONE_IN = 3
FRAMES_A_CHUNK = 8  # small enough to stay in the cache

Frames = NDArray[np.int16]
"""Grey, stacked."""


class Family(Genetics, Protocol):
    def outputs(self, genome: Genome, frames: Frames) -> NDArray[Any]: ...


class Member(NamedTuple):
    genome: Genome
    forest: Any
    weight: float


class Creature(NamedTuple):
    forest: Any
    wrong: NDArray[np.bool_]
    """For every training photo, held out or not."""
    fitness: float


@dataclass(frozen=True)
class _Round:
    """What the creatures that compete for one place have in common."""

    family: Family
    settings: Settings
    labels: Indices
    importance: NDArray[np.float64]
    kept: Indices
    held_out: Indices
    seed: int

    def winner(self, frames: Frames, parallel: Any, rng: np.random.Generator) -> tuple[Genome, Creature]:
        grown: dict[Genome, Creature] = {}

        def fitnesses(genomes: list[Genome]) -> list[float]:
            new = sorted(set(genomes) - grown.keys())
            grown.update(zip(new, parallel(delayed(self.grow)(genome, frames) for genome in new), strict=True))
            return [grown[genome].fitness for genome in genomes]

        genome = evolve(fitnesses, self.family, self.settings.population, self.settings.patience, rng)
        return genome, grown[genome]

    def grow(self, genome: Genome, frames: Frames) -> Creature:
        kept, held_out, importance = self.kept, self.held_out, self.importance
        order = np.concatenate([kept, held_out])
        pixels = feature_rows(self.family, genome, frames, order)
        forest = RandomForestClassifier(self.settings.n_trees, max_depth=self.settings.depth, random_state=self.seed)
        forest.fit(pixels[: len(kept)], self.labels[kept], importance[kept] / importance[kept].mean())
        wrong = np.empty(len(order), bool)
        wrong[order] = forest_labels(forest, pixels) != self.labels[order]
        return Creature(forest, wrong, float(importance[held_out] @ ~wrong[held_out]))


def evolve_ensemble(
    family: Family, frames: Frames, labels: Indices, groups: Indices, settings: Settings
) -> Iterator[Member]:
    rng, count, n_classes = np.random.default_rng(settings.seed), len(labels), int(labels.max()) + 1
    importance = np.full(count, 1 / count)
    with spread(settings.cluster, frames, usable_cores()) as parallel:
        for _ in progress(range(settings.n_jets), "evolving features"):
            seed = int(rng.integers(2**31))
            split = folds(np.arange(count), labels, groups, HOLD_OUT_ONE_IN, seed)[0]
            genome, winner = _Round(family, settings, labels, importance, *split, seed).winner(frames, parallel, rng)
            # Half a photo's error keeps the weight of a perfect forest finite.
            error = float(np.clip(importance[winner.wrong].sum(), 0.5 / count, 1 - 1 / n_classes))
            weight = math.log((1 - error) / error) + math.log(n_classes - 1)
            importance = importance * np.exp(weight * winner.wrong)
            importance /= importance.sum()
            yield Member(genome, winner.forest, weight)


def feature_rows(family: Family, genome: Genome, frames: Frames, order: Indices) -> NDArray[np.float32]:
    rows = np.empty((len(order), family.outputs(genome, frames[:1]).size), np.float32)
    for start in range(0, len(order), FRAMES_A_CHUNK):
        chunk = order[start : start + FRAMES_A_CHUNK]
        rows[start : start + len(chunk)] = family.outputs(genome, frames[chunk]).reshape(len(chunk), -1)
    return rows


def forest_labels(forest: Any, pixels: NDArray[np.float32]) -> Indices:
    """Each tree has one vote, as in the paper's hardware; the library would average their shares."""
    votes = np.zeros((len(pixels), forest.classes_.max() + 1), np.int32)
    for tree in forest.estimators_:
        votes[np.arange(len(pixels)), leaf_labels(forest, tree)[tree.apply(pixels, check_input=False)]] += 1
    return votes.argmax(axis=1)


def leaf_labels(forest: Any, tree: Any) -> Indices:
    return forest.classes_[tree.tree_.value[:, 0].argmax(axis=1)]
