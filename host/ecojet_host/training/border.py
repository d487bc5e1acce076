"""Whether the background gives the class away, which makes held-out accuracy a promise that a line may break."""

import logging
import math

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier

from ecojet_host.training.photos import Indices, PhotoSet
from ecojet_host.training.splits import folds, subsample

log = logging.getLogger(__name__)

BORDER_SHARE = 0.03
SEGMENTS_A_SIDE = 3
MOST_PHOTOS = 600
FOLDS = 3
# Worth a warning once the border gets this far from chance to perfect, and luck cannot explain it.
TELLING_SHARE, TELLING_DEVIATIONS = 0.2, 3


def warn_if_border_tells(photos: PhotoSet, groups: Indices, seed: int) -> float | None:
    """Returns the border's accuracy, with classes weighed alike, if it is telling."""
    labels = photos.labels
    chosen = subsample(np.unique(groups, return_index=True)[1], labels, MOST_PHOTOS, seed)
    features = {index: _border_features(photos.sums[index]) for index in chosen}
    right = np.zeros(len(labels), bool)
    for kept, held_out in folds(chosen, labels, groups, FOLDS, seed):
        forest = ExtraTreesClassifier(40, min_samples_leaf=2, class_weight="balanced", random_state=seed)
        forest.fit([features[index] for index in kept], labels[kept])
        right[held_out] = forest.predict([features[index] for index in held_out]) == labels[held_out]

    sizes, chance = np.bincount(labels[chosen]), 1 / photos.n_classes
    accuracy = float((np.bincount(labels[chosen], right[chosen]) / sizes).mean())
    luck = chance * math.sqrt(chance * (1 - chance) * (1 / sizes).sum())
    if accuracy - chance < max(TELLING_SHARE * (1 - chance), TELLING_DEVIATIONS * luck):
        return None
    log.warning(
        "the border of the photos alone predicts the class (%.0f%%, where chance is %.0f%%). Unless the part fills "
        "the frame, the model may be reading the background or the light: photograph the classes mixed, or use --crop",
        *(100 * accuracy, 100 * chance),
    )
    return round(accuracy, 4)


def _border_features(sums: NDArray[np.uint16]) -> NDArray[np.float64]:
    pixels = np.atleast_3d(sums)
    thickness = max(1, round(BORDER_SHARE * min(pixels.shape[:2])))
    strips = [edge[:thickness] for view in (pixels, pixels.swapaxes(0, 1)) for edge in (view, view[::-1])]
    segments = [segment for strip in strips for segment in np.array_split(strip, SEGMENTS_A_SIDE, axis=1)]
    means = np.array([segment.mean(axis=(0, 1)) for segment in segments])
    return np.concatenate([means.ravel(), np.diff(means).ravel(), [segment.std() for segment in segments]])
