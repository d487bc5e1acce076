"""Verdicts against the truth. Training, `ecojet evaluate` and the report all count with this."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecojet.frames.folders import GOOD_NAMES, name_key
from ecojet.model.file import Definition
from ecojet.model.jet_model import JetModel
from ecojet.model.verdict import Decision, Verdict


def true_labels(model: Definition, folder_names: Sequence[str]) -> list[str]:
    """Folder names as the model spells them. To a model of good parts only, every other folder is bad."""
    labels = model.decision.labels
    if isinstance(model, JetModel) and model.anomaly:
        good = {*GOOD_NAMES, *map(name_key, (labels[0], *model.decision.good_folders))}
        return [labels[name_key(name) not in good] for name in folder_names]
    spelling = {name_key(label): label for label in labels}
    return [name if name in labels else spelling.get(name_key(name), name) for name in folder_names]


@dataclass(frozen=True)
class Evaluation:
    decision: Decision
    truth: Sequence[str]
    """A class that the model does not know is always wrong, and is not good."""
    verdicts: Sequence[Verdict]

    @cached_property
    def classes(self) -> list[str]:
        return [*self.decision.labels, *sorted(set(self.truth) - set(self.decision.labels))]

    @cached_property
    def confusion(self) -> dict[str, dict[str, int]]:
        """confusion[truth][verdict]"""
        counts = Counter(zip(self.truth, (verdict.label for verdict in self.verdicts), strict=True))
        return {true: {label: counts[true, label] for label in self.decision.labels} for true in self.classes}

    @cached_property
    def is_good(self) -> NDArray[np.bool_]:
        return np.array([true in self.decision.good for true in self.truth])

    @cached_property
    def good_leads(self) -> NDArray[np.int64]:
        return np.array([self.decision.good_lead(verdict.scores) for verdict in self.verdicts], np.int64)

    def summary(self) -> dict[str, Any]:
        """Rates are from 0 to 1, and None where there was nothing to count."""
        count = len(self.verdicts)
        correct = sum(self.confusion[label][label] for label in self.decision.labels)
        summary: dict[str, Any] = {
            "count": count,
            "correct": correct,
            "accuracy": correct / count,
            "unfamiliar": sum(not verdict.familiar for verdict in self.verdicts) / count,
            "confusion": self.confusion,
        }
        if not self.decision.good:
            return summary
        passes, is_good = np.array([verdict.passes for verdict in self.verdicts]), self.is_good
        good, bad = int(is_good.sum()), int((~is_good).sum())
        escaped, rejected = int(passes[~is_good].sum()), int((~passes[is_good]).sum())
        return summary | {
            "bad_parts": bad,
            "bad_passed": escaped,
            "escapes": escaped / bad if bad else None,
            "escapes_upper_95": upper_bound_95(escaped, bad) if bad else None,
            "good_parts": good,
            "good_rejected": rejected,
            "false_rejects": rejected / good if good else None,
            "auroc": auroc(self.good_leads[is_good], self.good_leads[~is_good]) if good and bad else None,
        }


def auroc(good_leads: NDArray[Any], bad_leads: NDArray[Any]) -> float:
    """The chance that a good part leads by more than a bad one, with a tie counted as half."""
    ranked = np.sort(bad_leads)
    beaten = np.searchsorted(ranked, good_leads, "left") + np.searchsorted(ranked, good_leads, "right")
    return float(beaten.mean() / 2 / len(ranked))


def upper_bound_95(events: int, trials: int) -> float:
    """One-sided Clopper-Pearson: the rate at which so few events would be seen only one time in twenty."""
    if events == trials:
        return 1.0
    counts = np.arange(events + 1)
    log_ways = np.concatenate([[0], np.cumsum(np.log((trials - counts[:-1]) / counts[1:]))])
    low, high = 0.0, 1.0
    for _ in range(50):
        rate = (low + high) / 2
        chance = np.exp(log_ways + counts * math.log(rate) + (trials - counts) * math.log1p(-rate)).sum()
        low, high = (rate, high) if chance > 0.05 else (low, rate)
    return high


def describe(summary: dict[str, Any], noun: str = "photos") -> list[tuple[str, str]]:
    """A summary's figures in words, each with its counts."""
    count = summary["count"]
    lines = [
        ("accuracy", f"{summary['accuracy']:.1%} ({summary['correct']} of {count} {noun})"),
        ("unfamiliar", f"{summary['unfamiliar']:.1%} ({round(summary['unfamiliar'] * count)} of {count})"),
    ]
    if summary.get("bad_parts"):
        bound = math.ceil(summary["escapes_upper_95"] * 1000) / 1000
        passed = f"{summary['bad_passed']} of {summary['bad_parts']} bad parts passed"
        lines.append(("escapes", f"{summary['escapes']:.1%} ({passed}); at most {bound:.1%} at 95% confidence"))
    if summary.get("good_parts"):
        rejected = f"{summary['good_rejected']} of {summary['good_parts']} good parts rejected"
        lines.append(("false rejects", f"{summary['false_rejects']:.1%} ({rejected})"))
    if summary.get("auroc") is not None:
        lines.append(("AUROC", f"{summary['auroc']:.3f}"))
    return lines
