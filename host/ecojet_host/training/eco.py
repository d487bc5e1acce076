"""The `eco` method, as the Jet Features paper gives it: evolved jets, a random forest on each, and SAMME."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier

from ecojet.backends.reference import jet_outputs, planes
from ecojet.model.geometry import Geometry
from ecojet.model.jet import Jet, Plane
from ecojet.model.jet_model import JetModel
from ecojet.model.taps import TAP, TapKind
from ecojet.parallel import thread_map
from ecojet_host.progress import progress
from ecojet_host.training.assemble import Branch, Leaf, Tree, assemble, flatten
from ecojet_host.training.augment import Drift, working_copy
from ecojet_host.training.evolve import Genome, evolve
from ecojet_host.training.familiarity import learn_familiarity, sentinel_jets
from ecojet_host.training.framing import candidate_geometries
from ecojet_host.training.job import Job
from ecojet_host.training.photos import Indices
from ecojet_host.training.splits import folds

# A forest searches every pixel, so larger frames are binned to about twice the paper's 161x46.
MOST_PIXELS = 16_384
HOLD_OUT_ONE_IN = 3
WEIGHT_SCALE = 1024
FRAMES_A_CHUNK = 8


@dataclass(frozen=True)
class Creature:
    jet: Jet
    forest: Any
    wrong: NDArray[np.bool_]
    """For every training photo, held out or not."""
    fitness: float


def fit_eco(job: Job, chosen: Indices) -> JetModel:
    photos, settings = job.photos, job.settings
    options = candidate_geometries(photos.geometry, settings.binning)
    geometry = next((each for each in options if each.width * each.height <= MOST_PIXELS), options[-1])
    grey = np.stack([planes(working_copy(photos, geometry, index, 0, Drift(), 0))[Plane.GREY] for index in chosen])
    labels, n_classes = photos.labels[chosen], photos.n_classes
    # A jet needs at least one output.
    delta = min(settings.max_delta, geometry.width - 1, geometry.height - 1)
    largest = (delta, delta, *(min(settings.max_sigma, side - 1 - delta) for side in (geometry.width, geometry.height)))

    rng = np.random.default_rng(settings.seed)
    importance = np.full(len(chosen), 1 / len(chosen))
    winners, weights = [], []
    for _ in progress(range(settings.n_jets), "evolving jets"):
        seed = int(rng.integers(2**31))
        split = folds(np.arange(len(chosen)), labels, job.groups[chosen], HOLD_OUT_ONE_IN, seed)[0]
        grow = _grower(job, grey, labels, importance, split, seed)
        winner = _fittest(grow, largest, job, rng)
        # Half a photo's error keeps the weight of a perfect forest finite.
        error = float(np.clip(importance[winner.wrong].sum(), 0.5 / len(chosen), 1 - 1 / n_classes))
        weight = math.log((1 - error) / error) + math.log(n_classes - 1)
        importance = importance * np.exp(weight * winner.wrong)
        importance /= importance.sum()
        winners.append(winner)
        weights.append(round(weight * WEIGHT_SCALE))
    return _model(job, chosen, geometry, winners, weights)


def _fittest(grow: Callable[[Genome], Creature], largest: Genome, job: Job, rng: np.random.Generator) -> Creature:
    grown: dict[Genome, Creature] = {}

    def fitnesses(genomes: list[Genome]) -> list[float]:
        new = sorted(set(genomes) - grown.keys())
        grown.update(zip(new, thread_map(grow, new), strict=True))
        return [grown[genome].fitness for genome in genomes]

    return grown[evolve(fitnesses, largest, job.settings.population, job.settings.patience, rng)]


def _grower(
    job: Job,
    grey: NDArray[np.int16],
    labels: Indices,
    importance: NDArray[np.float64],
    split: tuple[Indices, Indices],
    seed: int,
) -> Callable[[Genome], Creature]:
    kept, held_out = split
    order = np.concatenate([kept, held_out])

    def grow(genome: Genome) -> Creature:
        jet = Jet.fitted(Plane.GREY, *genome)
        pixels = np.empty((len(grey), (grey.shape[1] - jet.reach_y) * (grey.shape[2] - jet.reach_x)), np.float32)
        for start in range(0, len(order), FRAMES_A_CHUNK):  # small enough to stay in the cache
            chunk = order[start : start + FRAMES_A_CHUNK]
            pixels[start : start + len(chunk)] = jet_outputs(grey[chunk], jet).reshape(len(chunk), -1)
        forest = RandomForestClassifier(job.settings.n_trees, max_depth=job.settings.depth, random_state=seed)
        forest.fit(pixels[: len(kept)], labels[kept], importance[kept] / importance[kept].mean())
        # Each tree has one vote, as in the paper's hardware; the library would average their shares.
        votes = np.zeros((len(grey), job.photos.n_classes), np.int32)
        for tree in forest.estimators_:
            votes[order, _leaf_labels(forest, tree)[tree.apply(pixels, check_input=False)]] += 1
        wrong = votes.argmax(axis=1) != labels
        return Creature(jet, forest, wrong, float(importance[held_out] @ ~wrong[held_out]))

    return grow


def _leaf_labels(forest: Any, tree: Any) -> Indices:
    return forest.classes_[tree.tree_.value[:, 0].argmax(axis=1)]


def _model(job: Job, chosen: Indices, geometry: Geometry, winners: list[Creature], weights: list[int]) -> JetModel:
    sentinels = sentinel_jets(geometry)
    pools, familiarity = learn_familiarity(job, chosen, geometry, sentinels, Drift(rotate=job.settings.rotate))
    taps = pools.tolist()

    def convert(number: int, tree: Any, labels: Indices, node: int) -> Tree:
        if tree.children_left[node] < 0:
            return Leaf(int(labels[node]), 1)
        jet, tap = winners[number].jet, len(taps)
        y, x = divmod(int(tree.feature[node]), geometry.width - jet.reach_x)
        taps.append((len(sentinels) + number, TapKind.POINT, 0, x + jet.reach_x, y + jet.reach_y, 0))
        children = (convert(number, tree, labels, side[node]) for side in (tree.children_left, tree.children_right))
        return Branch.at_most(tap, tree.threshold[node], *children)

    trees = [
        convert(number, tree.tree_, _leaf_labels(winner.forest, tree), 0)
        for number, winner in enumerate(winners)
        for tree in winner.forest.estimators_
    ]
    jets = [*sentinels, *(winner.jet for winner in winners)]
    forest = flatten(trees, job.photos.n_classes, weights)
    return assemble(geometry, jets, np.array(taps, TAP), forest, familiarity, job.decision)
