"""Training from start to end: load, hold out, fit, measure with the device's code, calibrate."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ecojet import Model
from ecojet.errors import DatasetError
from ecojet.evaluation import Evaluation
from ecojet.model.capacity import STOCK
from ecojet.model.jet_model import JetModel
from ecojet.model.verdict import Verdict
from ecojet_host.drifts import UNCHANGED, USUAL, verdicts_under
from ecojet_host.progress import progress, stage
from ecojet_host.training.anomaly import fit_anomaly
from ecojet_host.training.border import warn_if_border_tells
from ecojet_host.training.calibrate import anomaly_limit, calibrated
from ecojet_host.training.classes import require_enough, settle_classes
from ecojet_host.training.eco import fit_eco
from ecojet_host.training.familiarity import find_strays
from ecojet_host.training.job import Job
from ecojet_host.training.photos import Indices, Source, load_photos
from ecojet_host.training.pooled import fit_pooled
from ecojet_host.training.recipe import choose_recipe
from ecojet_host.training.settings import Settings
from ecojet_host.training.splits import connected, duplicate_groups, folds

log = logging.getLogger(__name__)

FOLDS = 5
ENOUGH_HELD_OUT = 200
ENOUGH_GOOD_OR_BAD = 60  # no escape in 60 bad parts bounds the rate at 5%

Split = tuple[Indices, Indices]


def train(source: Source, classes: Sequence[str], labels: Indices, settings: Settings) -> JetModel:
    """`labels` gives each photo's place in `classes`."""
    job = make_job(source, classes, labels, settings)
    everything = np.arange(len(labels))
    record: dict[str, Any] = {"method": settings.method, "seed": settings.seed, "photos": len(labels)}
    if job.photos.n_classes > 1 and (border := warn_if_border_tells(job.photos, job.groups, settings.seed)):
        record["border_accuracy"] = border

    splits = _enough(job, folds(everything, job.photos.labels, job.groups, FOLDS, settings.seed))
    fit = _method(job, splits[0][0], record)
    measured: defaultdict[str, list[Verdict]] = defaultdict(list)
    for number, (kept, held_out) in enumerate(splits, 1):
        with stage(f"trial {number} of {len(splits)}"):
            for change, verdicts in _measure(job, fit(kept), held_out).items():
                measured[change] += verdicts
    with stage("final model"):
        model = fit(everything)

    truth = job.photos.labels[np.concatenate([held_out for _, held_out in splits])]
    model, verdicts = _calibrate(model, list(measured.values()), truth, settings)
    record["held_out"] = Evaluation(model.decision, [model.decision.labels[each] for each in truth], verdicts).summary()
    if excess := STOCK.exceeded_by(model):
        log.info("this model runs on the CPU, but is too large for the stock overlay (%s)", "; ".join(excess))
    return replace(model, training=record)


def make_job(source: Source, classes: Sequence[str], labels: Indices, settings: Settings) -> Job:
    if settings.method == "vit":
        raise DatasetError("the vit method trains on event recordings, not on photos")
    decision, labels = settle_classes(tuple(classes), labels, settings)
    photos = load_photos(source, labels, int(labels.max()) + 1, settings.crop)
    groups = duplicate_groups(photos)
    originals = np.unique(groups, return_index=True)[1]
    require_enough(decision, labels[originals], "photo", photos.n_classes)
    if copies := len(groups) - len(originals):
        log.info("%d photos are copies of others; each is held out together with its original", copies)
    if source.groups is not None:
        groups = connected([np.stack([np.arange(len(groups)), each]) for each in (originals[groups], source.groups)])
    return Job(photos, groups, find_strays(photos), decision, settings)


def _enough(job: Job, splits: list[Split]) -> list[Split]:
    """As few folds as hold out enough photos: one for a large set, all for a small one or a rare defect."""
    is_good = np.isin(job.decision.labels, job.decision.good)[job.photos.labels]
    for count in range(1, len(splits)):
        held_out = np.concatenate([each for _, each in splits[:count]])
        sides = [(is_good[held_out] == side).sum() for side in np.unique(is_good)]
        if len(held_out) >= ENOUGH_HELD_OUT and min(sides) >= ENOUGH_GOOD_OR_BAD:
            return splits[:count]
    return splits


def _method(job: Job, first_kept: Indices, record: dict[str, Any]) -> Callable[[Indices], JetModel]:
    if job.photos.n_classes == 1:
        record["method"] = "anomaly"
        return partial(fit_anomaly, job)
    if job.settings.method == "eco":
        return partial(fit_eco, job)
    recipe = choose_recipe(job, first_kept)
    record["poses"] = recipe.drift.poses
    return partial(fit_pooled, job, recipe)


def _measure(job: Job, model: JetModel, held_out: Indices) -> dict[str, list[Verdict]]:
    """From the photos themselves, by the reference, which is quicker than compiling a kernel for one use."""
    # An anomaly limit set on the photos alone would reject many good parts at the first change in the light.
    changes, source, numbers = UNCHANGED | USUAL if model.anomaly else UNCHANGED, job.photos.source, held_out.tolist()
    measured = verdicts_under(changes, Model(model, "numpy"), source.read, progress(numbers, "measuring"))
    return {
        change: [
            verdict._replace(familiar=verdict.familiar and source.is_familiar(number))
            for number, verdict in zip(numbers, verdicts, strict=True)
        ]
        for change, verdicts in measured.items()
    }


def _calibrate(
    model: JetModel, measured: list[list[Verdict]], truth: Indices, settings: Settings
) -> tuple[JetModel, list[Verdict]]:
    """The model with its margins set, and the held-out verdicts under them. The first row has the unchanged photos."""
    verdicts = measured[0]
    scores = np.array([verdict.scores for verdict in verdicts], np.int64)
    if model.anomaly:
        limit, slope = anomaly_limit([[each.scores[1] for each in row] for row in measured])
        scores[:, 0] = limit
        decision = replace(model.decision, confidence_slope=slope)
        model = replace(model, anomaly=replace(model.anomaly, limit=limit), decision=decision)
    else:
        model = replace(model, decision=calibrated(model.decision, scores, truth, settings.max_escapes))
    judge = model.decision.judge(familiar_limit=0)
    return model, [judge([*row, not old.familiar]) for row, old in zip(scores.tolist(), verdicts, strict=True)]
