"""The `eco` method, as the Jet Features paper gives it: an ensemble whose features are jets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecojet.backends.reference import jet_outputs, planes
from ecojet.model.geometry import Geometry
from ecojet.model.jet import Jet, Plane
from ecojet.model.jet_model import JetModel
from ecojet.model.taps import TAP, TapKind
from ecojet_host.training.assemble import Branch, Leaf, Tree, assemble, flatten
from ecojet_host.training.augment import Drift, working_copy
from ecojet_host.training.ensemble import Frames, Member, evolve_ensemble, leaf_labels
from ecojet_host.training.evolve import Genome, mutated
from ecojet_host.training.familiarity import learn_familiarity, sentinel_jets
from ecojet_host.training.framing import candidate_geometries
from ecojet_host.training.job import Job
from ecojet_host.training.photos import Indices
from ecojet_host.training.settings import Settings

# A forest searches every pixel, so larger frames are binned to about twice the paper's 161x46.
MOST_PIXELS = 16_384
WEIGHT_SCALE = 1024


@dataclass(frozen=True)
class Jets:
    """A genome is (delta_x, delta_y, sigma_x, sigma_y), each from 0 to its `largest`."""

    largest: tuple[int, ...]

    @classmethod
    def within(cls, settings: Settings, geometry: Geometry) -> "Jets":
        """A jet needs at least one output."""
        sides = (geometry.width, geometry.height)
        delta = min(settings.max_delta, min(sides) - 1)
        return cls((delta, delta, *(min(settings.max_sigma, side - 1 - delta) for side in sides)))

    def random(self, rng: np.random.Generator) -> Genome:
        return tuple(rng.integers(0, self.largest, endpoint=True).tolist())

    def child(self, father: Genome, mother: Genome, rng: np.random.Generator) -> Genome:
        genes = np.where(rng.random(len(father)) < 0.5, father, mother)
        return mutated(tuple(genes.tolist()), self.random(rng), rng)

    def outputs(self, genome: Genome, frames: Frames) -> NDArray[Any]:
        return jet_outputs(frames, Jet.fitted(Plane.GREY, *genome))


def fit_eco(job: Job, chosen: Indices) -> JetModel:
    photos, settings = job.photos, job.settings
    options = candidate_geometries(photos.geometry, settings.binning)
    geometry = next((each for each in options if each.width * each.height <= MOST_PIXELS), options[-1])
    grey = np.stack([planes(working_copy(photos, geometry, index, 0, Drift(), 0))[Plane.GREY] for index in chosen])
    members = evolve_ensemble(
        Jets.within(settings, geometry), grey, photos.labels[chosen], job.groups[chosen], settings
    )
    return eco_model(job, chosen, geometry, list(members))


def eco_model(job: Job, chosen: Indices, geometry: Geometry, members: Sequence[Member]) -> JetModel:
    sentinels, jets = sentinel_jets(geometry), [Jet.fitted(Plane.GREY, *member.genome) for member in members]
    pools, familiarity = learn_familiarity(job, chosen, geometry, sentinels, Drift(rotate=job.settings.rotate))
    taps = pools.tolist()

    def convert(number: int, tree: Any, labels: Indices, node: int) -> Tree:
        if tree.children_left[node] < 0:
            return Leaf(int(labels[node]), 1)
        jet, tap = jets[number], len(taps)
        y, x = divmod(int(tree.feature[node]), geometry.width - jet.reach_x)
        taps.append((len(sentinels) + number, TapKind.POINT, 0, x + jet.reach_x, y + jet.reach_y, 0))
        children = (convert(number, tree, labels, side[node]) for side in (tree.children_left, tree.children_right))
        return Branch.at_most(tap, tree.threshold[node], *children)

    trees = [
        convert(number, tree.tree_, leaf_labels(member.forest, tree), 0)
        for number, member in enumerate(members)
        for tree in member.forest.estimators_
    ]
    forest = flatten(trees, job.photos.n_classes, [round(member.weight * WEIGHT_SCALE) for member in members])
    return assemble(geometry, [*sentinels, *jets], np.array(taps, TAP), forest, familiarity, job.decision)
