"""What a ViT's threshold buys: accuracy, work and latency as it moves, and the patches that it keeps."""

import time
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ecojet.evaluation import Evaluation
from ecojet.event_classifier import VitClassifier
from ecojet.events.patches import Patches, picture_of
from ecojet.frames.folders import LabelledFiles
from ecojet_host.report.clips import clips_at, kept_patches
from ecojet_host.report.figures import Shown, as_svg, shown

MOST_CLIPS, CLIPS_SHOWN = 400, 8
MULTIPLES = (0, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 3)
SMALLEST_UNIT = 0.02


class Step(NamedTuple):
    threshold: float
    accuracy: float
    tokens: float
    macs: float
    latency_ms: float


class Sweep(NamedTuple):
    clips: int
    steps: list[Step]
    svg: bytes
    examples: list[tuple[str, Shown]]


def sweep(model: VitClassifier, files: LabelledFiles, evaluation: Evaluation) -> Sweep:
    """On an even sample. Each clip meets every threshold in turn, so a busy machine slows all alike."""
    trained, trial, unit = (
        model.definition,
        VitClassifier(model.definition, model.backend),
        max(model.threshold, SMALLEST_UNIT),
    )
    thresholds = sorted({min(round(unit * each, 4), 1) for each in MULTIPLES} | {model.threshold})
    chosen = np.unique(np.linspace(0, len(evaluation.truth) - 1, MOST_CLIPS).astype(int)).tolist()
    rows, examples = [], []
    for index, clip in clips_at(model, files, chosen):
        cells = model.format.cells(clip.events)
        ratios = Patches(picture_of(cells)).ratios
        for threshold in thresholds:
            trial.threshold, started = threshold, time.perf_counter()
            right = trial.classify(clip.events).label == evaluation.truth[index]
            latency_ms, tokens = 1000 * (time.perf_counter() - started), trial.definition.pruning.count(ratios)
            rows.append((threshold, right, tokens, trained.encoder.macs(tokens, len(model.labels)), latency_ms))
        if index in chosen[:: -(-len(chosen) // CLIPS_SHOWN)]:
            examples.append((clip.name, shown(*kept_patches(cells, model.format.count_gain, trained.pruning))))
    steps = [Step(*each) for each in np.reshape(rows, (len(chosen), len(thresholds), -1)).mean(axis=0).tolist()]
    return Sweep(len(chosen), steps, _chart(steps, model.threshold), examples)


def _chart(steps: list[Step], now: float) -> bytes:
    figure = Figure(figsize=(9, 2.8), layout="constrained")
    thresholds, accuracy, _, macs, latency_ms = np.array(steps).T
    curves = {"accuracy": accuracy, "G MACs": macs / 1e9, "events to verdict, ms": latency_ms}
    for axes, (name, values) in zip(figure.subplots(1, len(curves)), curves.items(), strict=True):
        axes.plot(thresholds, values, "o-", color="#24435c", markersize=3)
        axes.axvline(now, color="grey", linestyle="--", label="this model")
        axes.set(xlabel="threshold", ylabel=name)
        axes.grid(alpha=0.3)
    figure.axes[0].yaxis.set_major_formatter(PercentFormatter(1))
    figure.axes[0].set_ylim(min(accuracy.min() - 0.01, 0.9), 1.005)
    figure.axes[0].legend()
    for axes in figure.axes[1:]:
        axes.set_ylim(bottom=0)
    return as_svg(figure)
