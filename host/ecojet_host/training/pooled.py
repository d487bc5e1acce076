"""The `pooled` method: pick the jets and pools that are worth most, then fit trees and a network to them."""

from collections.abc import Sequence

import numpy as np

from ecojet.model.jet import Jet
from ecojet.model.jet_model import JetModel
from ecojet_host.training.assemble import assemble
from ecojet_host.training.augment import Copies
from ecojet_host.training.boosting import BINS, PROBE_BINS, Boosted, binned
from ecojet_host.training.familiarity import familiarity_of, sentinel_jets
from ecojet_host.training.job import Job
from ecojet_host.training.judges import Judges
from ecojet_host.training.network import FittedNetwork
from ecojet_host.training.photos import Indices
from ecojet_host.training.pool_reader import PoolReader, pool_taps
from ecojet_host.training.recipe import (
    PROBE_COPIES,
    PROBE_DEPTH,
    PROBE_PHOTOS,
    PROBE_ROWS,
    Recipe,
    probe_reader,
)
from ecojet_host.training.splits import subsample

ROWS = 24_000
ROWS_A_PHOTO = (4, 60)
"""The least and the most, on average."""

MOST_COPIES = 150
RANKING_TREES = 256
SIBLING_DISCOUNT = 0.4


def fit_pooled(job: Job, recipe: Recipe, chosen: Indices) -> JetModel:
    photos, settings, geometry = job.photos, job.settings, recipe.geometry
    sample = subsample(chosen, photos.labels, PROBE_PHOTOS, settings.seed)
    sample_copies = Copies.balanced(sample, photos.labels, PROBE_ROWS, PROBE_COPIES)

    def gains(reader: PoolReader) -> np.ndarray:
        values = reader.read_copies(photos, sample_copies, recipe.drift, settings.seed)
        rows = binned(values, photos.labels[sample_copies.photo], PROBE_BINS, settings.seed)
        return Boosted(rows, photos.n_classes, RANKING_TREES, PROBE_DEPTH, settings.seed).gains()

    every_jet = probe_reader(geometry)
    worth = np.bincount(every_jet.taps["jet"], gains(every_jet))
    jets = _best_jets(dict(zip(every_jet.jets, worth, strict=True)), sentinel_jets(geometry), settings.n_jets)

    taps = pool_taps(geometry, jets)
    if len(taps) > settings.taps:
        worth = gains(PoolReader(geometry, jets, taps))
        worth[taps["level"] == geometry.levels - 1] = np.inf  # familiarity reads these
        taps = taps[np.sort(np.argsort(-worth, kind="stable")[: settings.taps])]

    rows = int(np.clip(ROWS, *np.multiply(ROWS_A_PHOTO, len(chosen))))
    copies = Copies.balanced(chosen, photos.labels, rows, MOST_COPIES)
    reader = PoolReader(geometry, jets, taps)
    values = reader.read_copies(photos, copies, recipe.drift, settings.seed)
    labels, n_classes, seed = photos.labels[copies.photo], photos.n_classes, settings.seed
    trees = Boosted(binned(values, labels, BINS, seed), n_classes, settings.n_trees, settings.depth, seed)
    fitted = FittedNetwork(values, labels, n_classes, settings.units, seed) if settings.units else None
    forest, network = Judges(trees, fitted).rounded()
    familiarity = familiarity_of(job, reader, copies, values)
    return assemble(geometry, jets, taps, forest, familiarity, job.decision, network=network)


def _best_jets(worth: dict[Jet, float], given: Sequence[Jet], count: int) -> list[Jet]:
    """Jets that differ only in their blur tell much the same, so each one taken lowers its siblings' worth."""
    chosen = list(given)

    def added_worth(jet: Jet) -> float:
        siblings = sum(
            (jet.plane, jet.delta_x, jet.delta_y) == (each.plane, each.delta_x, each.delta_y) for each in chosen
        )
        return worth[jet] * SIBLING_DISCOUNT**siblings

    while len(chosen) < min(count, len(worth)):
        chosen.append(max((jet for jet in worth if jet not in chosen), key=added_worth))
    return chosen
