"""Holding photos out, with every copy of a picture kept on one side."""

import hashlib
import logging
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.neighbors import radius_neighbors_graph

from ecojet_host.training.photos import Indices, PhotoSet

log = logging.getLogger(__name__)

THUMBNAIL_SIDE = 16
# Saving a photo again, or at another size, moves its thumbnail by less than a grey level (RMS).
COPY_DISTANCE = 1.0
# Fixtured parts can all be that alike, so a copy must also be far nearer than its class's photos usually are.
COPY_SHARE_OF_USUAL = 0.15
PAIRS_SAMPLED = 1000
RUNS_A_FOLD = 4


def duplicate_groups(photos: PhotoSet) -> Indices:
    """A number for each photo, shared by copies of one picture."""
    first_seen: dict[bytes, int] = {}
    digests = (hashlib.sha1(sums.data, usedforsecurity=False).digest() for sums in photos.sums)
    originals = np.array([first_seen.setdefault(digest, index) for index, digest in enumerate(digests)])
    if (clashes := np.flatnonzero(photos.labels[originals] != photos.labels)).size:
        names = photos.source.names
        log.warning(
            "%d photos are also in another class: %s is the same picture as %s",
            *(len(clashes), names[clashes[0]], names[originals[clashes[0]]]),
        )
    links = [np.stack([np.arange(len(originals)), originals])]
    distinct = np.unique(originals)
    for label in range(photos.n_classes):
        members = distinct[photos.labels[distinct] == label]
        if len(members) > 2:
            links.append(members[_near_pairs(np.stack([_thumbnail(photos, index) for index in members]))])
    return connected(links)


def connected(links: list[Indices]) -> Indices:
    """A number for each set of photos that these pairs join. Every photo is in some pair."""
    pairs = np.concatenate(links, axis=1)
    graph = sparse.coo_matrix((np.ones(pairs.shape[1]), pairs), shape=(pairs.max() + 1,) * 2)
    return sparse.csgraph.connected_components(graph, directed=False)[1]


def _thumbnail(photos: PhotoSet, index: int) -> NDArray[np.float64]:
    """Scaled so that the distance between two is their RMS difference in grey levels."""
    size = (THUMBNAIL_SIDE, THUMBNAIL_SIDE)
    small = cv2.resize(photos.sums[index].astype(np.float32), size, interpolation=cv2.INTER_AREA).astype(np.float64)
    brightness = small.mean(axis=2) if small.ndim == 3 else small
    return brightness.ravel() / photos.geometry.binning**2 / THUMBNAIL_SIDE


def _near_pairs(thumbnails: NDArray[np.float64]) -> Indices:
    rng, count = np.random.default_rng(0), len(thumbnails)
    first = rng.integers(count, size=PAIRS_SAMPLED)
    second = (first + rng.integers(1, count, PAIRS_SAMPLED)) % count
    usual = np.median(np.linalg.norm(thumbnails[first] - thumbnails[second], axis=1))
    radius = min(COPY_DISTANCE, COPY_SHARE_OF_USUAL * float(usual))
    return np.array(radius_neighbors_graph(thumbnails, radius).nonzero(), np.intp)


def folds(
    chosen: Indices, labels: Indices, groups: Indices, count: int, seed: int | Sequence[int]
) -> list[tuple[Indices, Indices]]:
    """(kept, held out) pairs of the chosen photos. Each class is dealt out evenly, in runs of groups.

    Photos that lie together were mostly taken together, in one light; scattered over both sides, they
    would reward a model for learning the light.
    A class that is one group is never held out, since nothing could then learn it.
    """
    rng = np.random.default_rng(seed)
    _, first, group_of = np.unique(groups[chosen], return_index=True, return_inverse=True)
    group_labels, fold_of_group, dealt = _rarest_labels(group_of, labels[chosen]), np.full(len(first), -1), 0
    for label in np.unique(group_labels):
        members = np.flatnonzero(group_labels == label)
        if len(members) > 1:
            runs = min(len(members), RUNS_A_FOLD * count)
            in_order = np.roll(members[np.argsort(first[members])], rng.integers(len(members)))
            fold_of_group[in_order] = (dealt + np.arange(len(members)) * runs // len(members)) % count
            dealt += runs
    fold_of = fold_of_group[group_of]
    return [(chosen[fold_of != fold], chosen[fold_of == fold]) for fold in range(max(1, min(count, dealt)))]


def _rarest_labels(group_of: Indices, labels: Indices) -> Indices:
    """A long recording is a group with several classes. It counts for the one that the fewest groups have."""
    groups, classes = np.unique([group_of, labels], axis=1)
    rarest_first = np.lexsort((classes, np.bincount(classes)[classes], groups))
    return classes[rarest_first][np.unique(groups[rarest_first], return_index=True)[1]]


def subsample(chosen: Indices, labels: Indices, most: int, seed: int) -> Indices:
    """At most `most` photos, taking evenly from the classes so that rare ones stay whole."""
    shuffled = np.random.default_rng(seed).permutation(chosen)
    turn = np.empty(len(shuffled), np.intp)
    for label in np.unique(labels[shuffled]):
        members = labels[shuffled] == label
        turn[members] = np.arange(members.sum())
    return np.sort(shuffled[np.argsort(turn, kind="stable")[:most]])
