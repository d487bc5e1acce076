"""One model against every peer, on the same real photos."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ecojet import BackendError, Model
from ecojet.backends.reference import read_taps
from ecojet.frames import Frame
from ecojet.frames.prepare import prepare
from ecojet.model.jet_model import JetModel
from ecojet.model.verdict import Verdict
from ecojet.parallel import thread_map
from ecojet_host.bench.cnns import CNNS, fitted_head
from ecojet_host.bench.peer import OpenCvModel
from ecojet_host.bench.peer_trees import LleavesTrees
from ecojet_host.bench.photo_sets import few
from ecojet_host.bench.sets import Photos, PublicSet
from ecojet_host.bench.timing import median_seconds, one_core

TIMED_PHOTOS, ROUNDS = 8, 9


def cnn_accuracies(public: PublicSet) -> dict[str, dict[str, float]]:
    """Frozen features into logistic regression, from every training photo and from a few."""
    figures = {}
    for cnn in (kind() for kind in CNNS):
        test = list(thread_map(cnn.features, public.test.frames))
        heads = (
            fitted_head(list(thread_map(cnn.features, photos.frames)), photos.labels)
            for photos in (public.train, few(public.train))
        )
        figures[cnn.name] = {
            name: head.score(test, public.test.labels) for name, head in zip(("all", "few"), heads, strict=True)
        }
    return figures


def microseconds(definition: JetModel, photos: Photos) -> dict[str, float]:
    """From a frame to its verdict, on one core. The CNNs' logistic regression is left out."""
    frames = [prepare(each, definition.geometry.frame) for each in photos.at_most(TIMED_PHOTOS).frames]
    model, compiled = Model(definition, "native"), LleavesTrees(definition.forest, len(definition.taps))
    judge = definition.decision.judge(definition.familiarity.limit)

    def verdict(peer: OpenCvModel, frame: Frame) -> Verdict:
        return judge(peer.run(frame))

    same_model: dict[str, Callable[[Frame], Verdict]] = {
        "ecojet": model.classify,
        "OpenCV and LightGBM": partial(verdict, OpenCvModel(definition)),
        "OpenCV and lleaves": partial(verdict, OpenCvModel(definition, lambda *_: compiled)),
    }
    if len({tuple(map(classify, frames)) for classify in same_model.values()}) > 1:
        raise BackendError("a peer's scores are not this model's, so their times cannot be compared")
    rows = [
        read_taps(definition.geometry, definition.jets, definition.taps, frame).astype(np.float64) for frame in frames
    ]

    def over(function: Callable[[Any], object], items: list[Any]) -> Callable[[], object]:
        return lambda: list(map(function, items))

    with one_core():
        functions = same_model | {cnn.name: cnn.features for cnn in (kind() for kind in CNNS)}
        rivals = {name: over(function, frames) for name, function in functions.items()}
        seconds = median_seconds(rivals | {"lleaves, trees alone": over(compiled, rows)}, ROUNDS)
    return {name: round(1e6 * each / len(frames), 1) for name, each in seconds.items()}
