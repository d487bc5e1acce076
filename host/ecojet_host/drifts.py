"""What a line does to its frames over time, for measuring how a model holds up."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import cv2
import numpy as np

from ecojet import Model
from ecojet.evaluation import Evaluation
from ecojet.frames import Frame, Pixels
from ecojet.frames.prepare import prepare
from ecojet.model.verdict import Verdict
from ecojet.parallel import thread_map
from ecojet_host.opencv import opencv_on_one_thread
from ecojet_host.training.augment import noisy, rotated, shifted

Change = Callable[[Frame, np.random.Generator], Any]

SMEAR_SHARE = 0.03


def _relit(gain: float, frame: Frame, _: object) -> Any:
    return cv2.convertScaleAbs(frame, alpha=gain)


def _shifted(share: float, frame: Frame, rng: np.random.Generator) -> Any:
    """Towards one of the corners, by that share of each side."""
    right, below = (round(rng.choice([-share, share]) * side) for side in frame.shape[1::-1])
    return shifted(frame, right, below, cv2.BORDER_REPLICATE)


def _smeared(frame: Frame, _: object) -> Any:
    return cv2.blur(frame, (int(SMEAR_SHARE * frame.shape[1]) | 1, 1))


def _turned(frame: Frame, rng: np.random.Generator) -> Any:
    return rotated(frame, rng.uniform(0, 360), 0, 0, cv2.BORDER_REPLICATE)


UNCHANGED: dict[str, Change] = {"as stored": lambda frame, _: frame}
USUAL: dict[str, Change] = {
    "15% less light": partial(_relit, 0.85),
    "15% more light": partial(_relit, 1.15),
    "shift of 3%": partial(_shifted, 0.03),
    "blur of σ 0.8": lambda frame, _: cv2.GaussianBlur(frame, (0, 0), 0.8),
    "noise of σ 4": partial(noisy, 4),
}
HARSH: dict[str, Change] = {"shift of 15%": partial(_shifted, 0.15), "motion blur of 3%": _smeared}
TURNED: dict[str, Change] = {"turned to any angle": _turned}


def verdicts_under(
    changes: Mapping[str, Change], model: Model, read: Callable[[int], Pixels], numbers: Iterable[int]
) -> dict[str, list[Verdict]]:
    """Each photo is read once. Its changes depend on its number alone."""

    def of_photo(number: int) -> list[Verdict]:
        frame = prepare(read(number), model.definition.geometry.frame)
        return [model.classify(change(frame, np.random.default_rng(number))) for change in changes.values()]

    with opencv_on_one_thread():
        by_change = zip(*thread_map(of_photo, numbers), strict=True)
        return {name: list(verdicts) for name, verdicts in zip(changes, by_change, strict=True)}


def figures_under(
    changes: Mapping[str, Change], model: Model, read: Callable[[int], Pixels], truth: Sequence[str]
) -> dict[str, dict[str, Any]]:
    verdicts = verdicts_under(changes, model, read, range(len(truth)))
    return {name: Evaluation(model.definition.decision, truth, each).summary() for name, each in verdicts.items()}
