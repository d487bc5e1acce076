"""From the names that photos came with to a model's classes, and which of them pass."""

import logging
from collections.abc import Sequence

import numpy as np

from ecojet.errors import DatasetError
from ecojet.frames.folders import GOOD_NAMES, name_key
from ecojet.model.verdict import MAX_CLASSES, Decision
from ecojet_host.training.photos import Indices
from ecojet_host.training.settings import Settings

log = logging.getLogger(__name__)

FEWEST_A_CLASS = 3


def settle_classes(classes: tuple[str, ...], labels: Indices, settings: Settings) -> tuple[Decision, Indices]:
    """The model's classes, and each photo's. If all are good, they become one, beside `bad`."""
    if len(classes) > MAX_CLASSES:
        raise DatasetError(f"there are {len(classes)} classes, past the limit of {MAX_CLASSES}")
    spelt: dict[str, str] = {}
    for name in classes:
        if spelt.setdefault(name_key(name), name) != name and len(name) > 1:  # "a" and "A" may well be two
            log.warning("%r and %r are trained as two classes; merge them if they are one", spelt[name_key(name)], name)

    good = _good_classes(classes, settings.good)
    if settings.max_escapes is not None and len(good) in (0, len(classes)):
        raise DatasetError("a limit on escapes needs both good and bad photos; mark the good classes with --good")
    if len(good) == len(classes):
        if settings.method != "pooled":
            raise DatasetError(f"with only good photos, use the pooled method; {settings.method} needs a bad class too")
        label = good[0] if len(good) == 1 else "good"
        other = "bad" if name_key(label) != "bad" else "other"
        return Decision((label, other), (label,), good_folders=good), np.zeros_like(labels)
    if len(classes) == 1:
        raise DatasetError(
            f"there is only one class, {classes[0]!r}; add a subfolder for each other class, "
            f"or if these are all good parts, say so with --good {classes[0]!r}"
        )
    return Decision(classes, good), labels


def require_enough(decision: Decision, distinct_labels: Indices, noun: str, n_classes: int | None = None) -> None:
    for label, distinct in enumerate(
        np.bincount(distinct_labels, minlength=n_classes or len(decision.labels)).tolist()
    ):
        if distinct < FEWEST_A_CLASS:
            raise DatasetError(
                f"the class {decision.labels[label]!r} has {distinct} distinct {noun}{'s' * (distinct != 1)}; "
                f"it needs {FEWEST_A_CLASS} to train at all, and 10 or more to be of use"
            )


def _good_classes(classes: tuple[str, ...], asked: Sequence[str]) -> tuple[str, ...]:
    if not asked:
        return tuple(name for name in classes if name_key(name) in GOOD_NAMES)
    good = set()
    for name in asked:
        matches = [name] if name in classes else [each for each in classes if name_key(each) == name_key(name)]
        if len(matches) != 1:
            raise DatasetError(f"there is no class {name!r} to mark as good; the classes are {', '.join(classes)}")
        good.add(matches[0])
    return tuple(name for name in classes if name in good)
