"""Training a ViT from start to end: hold out, fine-tune, export, measure with the device's code, calibrate."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ecojet.errors import DatasetError
from ecojet.evaluation import Evaluation
from ecojet.event_classifier import VitClassifier
from ecojet.events.patches import Pruning
from ecojet.model.verdict import Decision, Verdict
from ecojet.model.vit_model import RUNTIMES, VitModel
from ecojet_host.events.clips import ClipSet
from ecojet_host.events.survey import learn_format
from ecojet_host.opencv import opencv_on_one_thread
from ecojet_host.progress import progress, stage
from ecojet_host.training.calibrate import calibrated
from ecojet_host.training.classes import require_enough, settle_classes
from ecojet_host.training.photos import Indices
from ecojet_host.training.settings import Settings
from ecojet_host.training.splits import folds
from ecojet_host.vit.backbone import adapted
from ecojet_host.vit.checkpoint import Checkpoint
from ecojet_host.vit.examples import Examples, halving, mean_macs
from ecojet_host.vit.export import exported
from ecojet_host.vit.fitting import fit, logits
from ecojet_host.vit.network import Network
from ecojet_host.vit.recipe import VitSettings, default_stages, paper_stages

log = logging.getLogger(__name__)

FOLDS = 6
PAPER_SHARES = (0.45, 0.30)
SCALE_CLIPS = 48
GENTLER = (1, 0.75, 0.5, 0.25)


class Split(NamedTuple):
    kept: Indices
    validation: Indices
    """It chooses the epoch or the threshold, and sets the margin."""
    test: Indices
    """Its figures are the ones reported. Only the paper's split has one apart from the validation clips."""


@dataclass(frozen=True)
class Trained:
    network: Network
    examples: Examples
    split: Split
    pruning: Pruning
    decision: Decision
    checkpoints: list[Path]
    """To be removed once the model is safe."""


def fine_tune(clips: ClipSet, settings: Settings, vit: VitSettings, window_us: int | None, stem: Path) -> Trained:
    """Checkpoints are named after `stem`."""
    classes, labels = clips.classes_and_labels()
    decision, labels = settle_classes(tuple(classes), labels, settings)
    require_enough(decision, labels[np.unique([each.digest for each in clips.facts], return_index=True)[1]], "clip")
    split = (_paper_split if vit.is_paper else _split)(labels, clips.groups(), settings.seed)
    examples = Examples(clips, learn_format(clips, window_us, own_sizes=vit.is_paper), labels, len(classes))
    network = adapted(vit.backbone_name, len(classes), examples.components(split.kept))
    if vit.is_paper:
        stages = paper_stages(vit)
    else:
        pruning = halving(network.encoder, len(classes), examples.ratios(examples.sample(split.kept)))
        stages = default_stages(vit, len(split.kept), pruning.steered(vit.threshold, vit.max_tokens), settings.rotate)

    checkpoints, data = (
        [],
        ([each.digest for each in clips.facts], labels.tolist(), split.kept.tolist(), examples.format),
    )
    for number, each in enumerate(stages, 1):
        checkpoints.append(stem.with_name(f"{stem.name}.{each.name}.checkpoint"))
        saved = Checkpoint(checkpoints[-1], data, vit.backbone_name, settings.seed, stages[:number])
        with stage(each.name), opencv_on_one_thread():
            fit(network, examples, split.kept, split.validation, each, settings.seed, saved)
    pruning = stages[-1].pruning
    if vit.threshold is None and not vit.is_paper:
        pruning = _harmless(network, examples, split.validation, pruning)
    return Trained(network, examples, split, pruning, decision, checkpoints)


def finished(trained: Trained, settings: Settings, vit: VitSettings) -> VitModel:
    examples, (kept, validation, test), pruning = trained.examples, trained.split, trained.pruning
    samples = list(examples.tokens(examples.sample(kept, SCALE_CLIPS), pruning))
    model = exported(trained.network, samples, examples.format, pruning, trained.decision)
    held_out = np.union1d(validation, test)
    verdicts = {runtime: _measured(model, runtime, examples, held_out) for runtime in RUNTIMES}

    def calibrated_on(runtime: str) -> Decision:
        scores = np.array([verdicts[runtime][index].scores for index in validation], np.int64)
        return calibrated(model.decision, scores, examples.labels[validation], settings.max_escapes)

    # The runtimes round differently, so the margin is the one that is strict enough for both.
    decision = max(map(calibrated_on, RUNTIMES), key=lambda each: each.pass_margin)
    judge, truth = decision.judge(familiar_limit=0), [decision.labels[each] for each in examples.labels[test]]
    record: dict[str, Any] = {"method": "vit", "preset": vit.preset, "backbone": Path(vit.backbone_name).name}
    for runtime, key in zip(RUNTIMES, ("held_out", "held_out_tflite"), strict=True):
        judged = [judge([*old.scores, not old.familiar]) for old in map(verdicts[runtime].__getitem__, test)]
        record[key] = Evaluation(decision, truth, judged).summary()
    ratios, classes = examples.ratios(examples.sample(test)), examples.n_classes
    record |= {
        "seed": settings.seed,
        "clips": len(examples.labels),
        "float_accuracy": float(is_right(trained.network, examples, test, pruning).mean()),
        "tokens": round(float(np.mean([pruning.count(each) for each in ratios])), 1),
        "macs": round(mean_macs(model.encoder, classes, ratios, pruning)),
        "macs_of_all_patches": round(mean_macs(model.encoder, classes, ratios, None)),
    }
    return replace(model, decision=decision, training=record)


def _split(labels: Indices, groups: Indices, seed: int) -> Split:
    for kept, held_out in folds(np.arange(len(labels)), labels, groups, FOLDS, seed):
        if len(held_out) and np.array_equal(np.unique(labels[kept]), np.unique(labels)):
            return Split(kept, held_out, held_out)
    raise DatasetError("no recording can be held out without losing a class; record each class more than once")


def _paper_split(labels: Indices, groups: Indices, seed: int) -> Split:
    """The same for every seed, and at random within each class."""
    rng, side = np.random.default_rng(0), np.zeros(groups.max() + 1, int)
    names, first = np.unique(groups, return_index=True)
    for label in np.unique(labels[first]):
        members = rng.permutation(names[labels[first] == label])
        side[members] = np.searchsorted(
            np.cumsum(PAPER_SHARES), (np.arange(len(members)) + 0.45) / len(members), "right"
        )
    split = Split(*(np.flatnonzero(side[groups] == each) for each in range(3)))
    if not all(map(len, split)):
        raise DatasetError("there are too few recordings for the paper's three sets")
    return split


def is_right(network: Network, examples: Examples, chosen: Indices, pruning: Pruning) -> np.ndarray:
    return logits(network, examples.tokens(chosen, pruning)).argmax(axis=1) == examples.labels[chosen]


def _harmless(network: Network, examples: Examples, validation: Indices, halved: Pruning) -> Pruning:
    """A lower threshold, if this one clearly loses clips: a small flaw may lie in a quiet patch."""
    chosen = examples.sample(validation)
    unpruned = is_right(network, examples, chosen, halved.steered(0, None))
    for share in GENTLER:
        pruning = halved.steered(round(share * halved.threshold, 4), None)
        right = is_right(network, examples, chosen, pruning)
        lost, gained = int((unpruned & ~right).sum()), int((right & ~unpruned).sum())
        if lost - gained <= max(len(chosen) / 100, 2 * (lost + gained) ** 0.5):
            return pruning
        log.info("a threshold of %g loses %d held-out clips, so a lower one is tried", pruning.threshold, lost - gained)
    return halved.steered(0, None)


def _measured(model: VitModel, runtime: str, examples: Examples, chosen: Indices) -> dict[int, Verdict]:
    device = VitClassifier(model, runtime)
    return {
        index: device.classify(examples.clips[index]) for index in progress(chosen.tolist(), f"measuring {runtime}")
    }
