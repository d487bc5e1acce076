"""A clip set as the network sees it, and what can be read off it before any training."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ecojet.events.patches import CHANNELS, LEVELS_A_SIGMA, PATCH_VALUES, Grid, Patches, Pruning, Tokens, picture_of
from ecojet.model.event_format import EventFormat
from ecojet.model.vit_model import Encoder
from ecojet.parallel import thread_map
from ecojet_host.events.clips import ClipSet
from ecojet_host.training.photos import Indices
from ecojet_host.training.splits import subsample

CLIPS_SAMPLED = 1000
MACS_KEPT = 0.48  # of those for all patches; a little under half, so that new clips stay under it too
LEAST_TOKENS_KEPT = 0.2


@dataclass(frozen=True)
class Examples:
    clips: ClipSet
    format: EventFormat
    labels: Indices
    n_classes: int

    def picture(self, index: int) -> Grid:
        return picture_of(self.format.cells(self.clips[index]))

    def tokens(self, chosen: Indices, pruning: Pruning) -> Iterator[Tokens]:
        return thread_map(lambda index: Patches(self.picture(index)).pruned(pruning), chosen.tolist())

    def sample(self, chosen: Indices, most: int = CLIPS_SAMPLED) -> Indices:
        return subsample(chosen, self.labels, most, 0)

    def ratios(self, chosen: Indices) -> list[NDArray[np.float64]]:
        return list(thread_map(lambda index: Patches(self.picture(index)).ratios, chosen.tolist()))

    def components(self, chosen: Indices) -> NDArray[np.float64]:
        """The three mixes of the channels that vary most, each scaled to a variance of 1."""
        moments, count = np.zeros((CHANNELS, CHANNELS)), 0
        for tokens in self.tokens(self.sample(chosen, CLIPS_SAMPLED // 5), Pruning()):
            pixels = tokens.patches.reshape(-1, CHANNELS) / LEVELS_A_SIGMA
            moments, count = moments + pixels.T @ pixels, count + int(pixels.any(axis=1).sum())
        variances, mixes = np.linalg.eigh(moments / max(count, 1))
        return (mixes / np.sqrt(np.maximum(variances, variances[-1] / 20 + 1e-6))).T[:-4:-1]


def mean_macs(encoder: Encoder, classes: int, ratios: list[NDArray[np.float64]], pruning: Pruning | None) -> float:
    """With no pruning, for every patch that is not padding."""
    return float(np.mean([encoder.macs(pruning.count(each) if pruning else len(each), classes) for each in ratios]))


def halving(encoder: Encoder, classes: int, ratios: list[NDArray[np.float64]]) -> Pruning:
    """The lowest threshold that halves the work. A quiet clip still keeps a fifth of the usual patches."""
    floor = Pruning(min_tokens=max(round(LEAST_TOKENS_KEPT * float(np.mean([len(each) for each in ratios]))), 1))
    budget = MACS_KEPT * mean_macs(encoder, classes, ratios, None)
    steps = [replace(floor, threshold=round(entries / PATCH_VALUES, 4)) for entries in range(PATCH_VALUES + 1)]
    first = bisect_left(steps, True, key=lambda each: mean_macs(encoder, classes, ratios, each) <= budget)
    return steps[min(first, PATCH_VALUES)]
