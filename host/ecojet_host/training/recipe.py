"""Choosing the binning and the poses to augment with, by small models on a subsample.

Mirroring ruins digits, costs a little where the light comes from one side, and is worth many photos where a flaw
can be anywhere. So each is tried, and judged on photos that its small model did not see.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from joblib import delayed

from ecojet.model.geometry import Geometry
from ecojet_host.progress import stage
from ecojet_host.training.augment import SYMMETRIES, Copies, Drift
from ecojet_host.training.boosting import PROBE_BINS, Boosted, binned
from ecojet_host.training.framing import candidate_geometries
from ecojet_host.training.job import Job
from ecojet_host.training.judges import Judges
from ecojet_host.training.network import FittedNetwork
from ecojet_host.training.photos import Indices
from ecojet_host.training.pool_reader import PoolReader, candidate_jets, pool_taps
from ecojet_host.training.splits import folds, subsample
from ecojet_host.training.spread import spread

PROBE_PHOTOS = 1200
PROBE_ROWS = 5000
PROBE_COPIES = 40
PROBE_TAPS = 1200
PROBE_TREES = 200
PROBE_DEPTH = 5
PROBE_UNITS = 32
PROBE_FOLDS = 3
JUDGED_COPIES = 3
USUAL_PIXELS = 120 * 120
# A probe's error moves by about 7% from seed to seed. Dropping a mirror, or leaving the usual size, must beat that.
DOUBT = 1.12
HARSH_SHARE = 0.2


@dataclass(frozen=True)
class Recipe:
    geometry: Geometry
    drift: Drift


def choose_recipe(job: Job, chosen: Indices) -> Recipe:
    geometries = candidate_geometries(job.photos.geometry, job.settings.binning)
    usual = min(geometries, key=lambda each: abs(math.log(each.width * each.height / USUAL_PIXELS)))
    sample = subsample(chosen, job.photos.labels, PROBE_PHOTOS, job.settings.seed)
    errors: dict[Recipe, float] = {}

    def doubted_error(recipe: Recipe) -> float:
        return errors[recipe] * DOUBT ** ((recipe.geometry != usual) + (recipe.drift.symmetries != SYMMETRIES))

    # Here, one probe already uses every core.
    with spread(job.settings.cluster, job, threads=1) as parallel:

        def best(recipes: list[Recipe]) -> Recipe:
            new = [recipe for recipe in recipes if recipe not in errors]
            errors.update(zip(new, parallel(delayed(_probe_error)(job, sample, each) for each in new), strict=True))
            return min(recipes, key=doubted_error)

        with stage("choosing poses"):
            posed = best([Recipe(usual, drift) for drift in _poses(usual, job.settings.rotate)])
        with stage("choosing the binning"):
            geometry = best([Recipe(each, posed.drift) for each in reversed(geometries)]).geometry
    return Recipe(geometry, replace(posed.drift, harsh=HARSH_SHARE))


def probe_reader(geometry: Geometry, most_taps: int | None = None) -> PoolReader:
    """Every candidate jet, without the finest cells, which would be three quarters of the taps."""
    jets = candidate_jets(geometry)
    taps = pool_taps(geometry, jets, first_level=1)
    return PoolReader(geometry, jets, taps[np.sort(np.random.default_rng(0).permutation(len(taps))[:most_taps])])


def _poses(geometry: Geometry, rotate: bool) -> list[Drift]:
    if rotate:
        return [Drift(rotate=True), Drift(rotate=True, symmetries=SYMMETRIES)]
    poses = [Drift(), Drift(symmetries=SYMMETRIES[:1]), Drift(symmetries=SYMMETRIES)]
    if geometry.crop.width // 16 == geometry.crop.height // 16:
        poses.append(Drift(rotate=0.5, symmetries=SYMMETRIES))  # the other half keep what the usual angle tells
    return poses


def _probe_error(job: Job, sample: Indices, recipe: Recipe) -> float:
    """Summed over held-out photos and some drifted copies of them, posed as the line will pose them."""
    photos, seed, labels = job.photos, job.settings.seed, job.photos.labels
    reader = probe_reader(recipe.geometry, PROBE_TAPS)
    copies, judged = Copies.balanced(sample, labels, PROBE_ROWS, PROBE_COPIES), Copies.of(sample, JUDGED_COPIES)
    values, truth, n_classes = (
        reader.read_copies(photos, copies, recipe.drift, seed),
        labels[copies.photo],
        photos.n_classes,
    )
    rows = binned(values, truth, PROBE_BINS, seed)
    seen = reader.read_copies(photos, judged, Drift(rotate=job.settings.rotate), seed)
    error, units = 0.0, min(job.settings.units, PROBE_UNITS)
    for kept, held_out in folds(sample, labels, job.groups, PROBE_FOLDS, seed):
        if len(held_out):
            taught, asked = np.flatnonzero(np.isin(copies.photo, kept)), np.isin(judged.photo, held_out)
            trees = Boosted(rows.subset(taught.tolist()).construct(), n_classes, PROBE_TREES, PROBE_DEPTH, seed)
            network = FittedNetwork(values[taught], truth[taught], n_classes, units, seed) if units else None
            error += Judges(trees, network).error(seen[asked], labels[judged.photo[asked]])
    return error
