"""From a back end's integers to a verdict. Every back end shares this one step."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ecojet.model.checks import INT32_MAX, require, require_int

MAX_CLASSES = 256
MAX_LABEL_LENGTH = 255


class Verdict(NamedTuple):
    label: str
    confidence: float
    """The chance that the label is right; 0 for an unfamiliar frame, where nothing was calibrated."""
    familiar: bool
    passes: bool
    scores: tuple[int, ...]
    """One for each of the model's labels, in their order."""


@dataclass(frozen=True)
class Decision:
    labels: tuple[str, ...]
    good: tuple[str, ...] = ()
    pass_margin: int = 0
    confidence_slope: float = 1.0
    confidence_offset: float = 0.0
    good_folders: tuple[str, ...] = ()
    """In a model of good parts only, the classes that were merged into its good one."""

    def __post_init__(self) -> None:
        labels = self.labels
        require(2 <= len(labels) <= MAX_CLASSES, f"a model has 2 to {MAX_CLASSES} classes, not {len(labels)}")
        require(
            all(type(label) is str and 1 <= len(label) <= MAX_LABEL_LENGTH for label in labels + self.good_folders),
            f"a class name is text of 1 to {MAX_LABEL_LENGTH} characters",
        )
        require(len(set(labels)) == len(labels), "two classes have the same name")
        require(set(self.good) < set(labels), "the good classes must be some of the classes, but not all")
        require_int("the pass margin", self.pass_margin, 0, INT32_MAX)
        require(0 <= self.confidence_slope <= 1e6, "the confidence slope must be from 0 to 1e6")
        require(abs(self.confidence_offset) <= 100, "the confidence offset must be from -100 to 100")

    def good_lead(self, scores: Sequence[int]) -> int:
        """How far the best good class is ahead of the best other class."""
        pairs = list(zip(self.labels, scores, strict=True))
        best_good = max(score for label, score in pairs if label in self.good)
        return best_good - max(score for label, score in pairs if label not in self.good)

    def judge(self, familiar_limit: int) -> Callable[[list[int]], Verdict]:
        """A function of a back end's row: the scores, then the familiarity excess. It runs for every frame."""
        labels, pass_margin = self.labels, self.pass_margin
        slope, offset = self.confidence_slope, self.confidence_offset
        is_good = [label in self.good for label in labels]
        others = [index for index, good in enumerate(is_good) if not good]
        without_good, one_good = not self.good, len(labels) - len(others) == 1
        exp, new = math.exp, tuple.__new__  # skips the Python-level constructor of a NamedTuple

        def verdict(row: list[int]) -> Verdict:
            familiar = row.pop() <= familiar_limit
            ranked = sorted(row)
            best = ranked[-1]
            margin = best - ranked[-2]
            winner = row.index(best)
            if not familiar:
                return new(Verdict, (labels[winner], 0.0, False, False, tuple(row)))
            if is_good[winner]:
                passes = (margin if one_good else best - max([row[other] for other in others])) >= pass_margin
            else:
                passes = without_good
            confidence = 1 / (1 + exp(-slope * margin - offset))
            return new(Verdict, (labels[winner], confidence, True, passes, tuple(row)))

        return verdict
