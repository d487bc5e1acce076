"""The Jet Features paper's experiments, smaller: jets against the original ECO, and accuracy against a model's size."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ecojet import Model
from ecojet.backends.reference import planes, pool_levels, working_frame
from ecojet.frames.prepare import prepare
from ecojet.model.geometry import Geometry
from ecojet.model.jet import Jet, Plane, gain, weights
from ecojet.model.taps import POOL_KINDS
from ecojet_host.bench.original_eco import Chains, transformed
from ecojet_host.bench.sets import Photos, PublicSet
from ecojet_host.bench.timing import median_seconds, one_core
from ecojet_host.training.eco import Jets, eco_model
from ecojet_host.training.ensemble import Family, Frames, Member, evolve_ensemble, feature_rows, forest_labels
from ecojet_host.training.evolve import Genome
from ecojet_host.training.framing import candidate_geometries
from ecojet_host.training.settings import PAPER_JETS, PAPER_TREES, Settings
from ecojet_host.training.trainer import make_job

TRAIN_PHOTOS, TEST_PHOTOS, TIMED_PHOTOS = 900, 2000, 8
# The paper's forests and bounds in software, with a brief search.
SOFTWARE = Settings("eco", jets=30, trees=15, depth=15, max_delta=2, max_sigma=6, population=6, patience=2)
HARDWARE = replace(SOFTWARE, jets=PAPER_JETS, trees=PAPER_TREES, depth=5, max_delta=1, max_sigma=5)
BOUNDS = ((1, 5), (5, 5), (10, 10), (15, 15))
FORESTS = ((1, 3), (3, 4), (5, 5), (10, 7))
"""Trees and depth."""


class OpenCvJets(Jets):
    """In floats, as the paper's software has them, so of any order."""

    def outputs(self, genome: Genome, frames: Frames) -> NDArray[Any]:
        return np.stack([_filtered(frame, genome) for frame in frames.astype(np.uint8)])


@dataclass(frozen=True)
class PooledJets(Jets):
    """Not in the paper: its forests read each jet's pools, in place of its pixels."""

    geometry: Geometry

    def outputs(self, genome: Genome, frames: Frames) -> NDArray[Any]:
        jet, pixels = Jet.fitted(Plane.GREY, *genome), super().outputs(genome, frames)
        grids = (grid for kind in POOL_KINDS for grid in pool_levels(self.geometry, jet, kind, pixels))
        return np.hstack([grid.reshape(len(frames), -1) for grid in grids])


def _filtered(frame: NDArray[np.uint8], genome: Genome) -> NDArray[Any]:
    """A jet that is larger than the frame keeps one output, from its repeated border."""
    along_x, along_y = _kernel(*genome[0::2]), _kernel(*genome[1::2])
    outputs = cv2.sepFilter2D(frame, cv2.CV_32F, along_x, along_y, anchor=(0, 0), borderType=cv2.BORDER_REPLICATE)
    return outputs[: max(len(frame) + 1 - len(along_y), 1), : max(frame.shape[1] + 1 - len(along_x), 1)]


@cache
def _kernel(delta: int, sigma: int) -> NDArray[np.float32]:
    return np.divide(weights(delta, sigma), gain(delta, sigma)).astype(np.float32)


class Experiment:
    def __init__(self, public: PublicSet, settings: Settings = SOFTWARE) -> None:
        self._set = public = public.at_most(TRAIN_PHOTOS, TEST_PHOTOS)
        self._job = job = make_job(public.train.source(), *public.train.numbered(), settings)
        self._geometry = candidate_geometries(job.photos.geometry, None)[-1]
        self._train, self._test = self._grey(public.train), self._grey(public.test)
        self._truth = np.array([job.decision.labels.index(label) for label in public.test.labels])

    def figures(self) -> dict[str, Any]:
        bounds = {
            f"δ ≤ {delta}, σ ≤ {sigma}": self._accuracies(OpenCvJets((delta, delta, sigma, sigma)), HARDWARE)[0]
            for delta, sigma in BOUNDS
        }
        forests = []
        for trees, depth in FORESTS:
            settings = replace(HARDWARE, jets=2 * PAPER_JETS, trees=trees, depth=depth)
            curve = self._accuracies(Jets.within(settings, self._geometry), settings)[0]
            forests.append({"trees": trees, "depth": depth, "accuracy": curve})
        return {**self.against_original(), "pooled_jets": self.with_pools(), "bounds": bounds, "forests": forests}

    def with_pools(self) -> list[float]:
        settings = self._job.settings
        return self._accuracies(PooledJets(Jets.within(settings, self._geometry).largest, self._geometry), settings)[0]

    def against_original(self) -> dict[str, Any]:
        """Its forests are left out of the original's time, but not out of `classify`'s."""
        settings, count = self._job.settings, len(self._train)
        with_jets, jets = self._accuracies(Jets.within(settings, self._geometry), settings)
        with_chains, chains = self._accuracies(Chains(), settings)
        model = Model(eco_model(self._job, np.arange(count), self._geometry, jets), "native")
        photos, greys = self._set.test.frames[:TIMED_PHOTOS], self._test[:TIMED_PHOTOS].astype(np.uint8)
        rivals = {
            "original_us": lambda: [transformed(grey, member.genome) for grey in greys for member in chains],
            "opencv_jets_us": lambda: [_filtered(grey, member.genome) for grey in greys for member in jets],
            "classify_us": lambda: [model.classify(photo) for photo in photos],
        }
        with one_core():
            times = {name: round(1e6 * each / len(photos), 1) for name, each in median_seconds(rivals).items()}
        frame = f"{self._geometry.width}×{self._geometry.height}"
        return {"frame": frame, "train": count, "jets": with_jets, "original": with_chains, **times}

    def _accuracies(self, family: Family, settings: Settings) -> tuple[list[float], Sequence[Member]]:
        """On the test photos, after each feature is added."""
        job, everything = self._job, np.arange(len(self._test))
        members = list(evolve_ensemble(family, self._train, job.photos.labels, job.groups, settings))
        scores, curve = np.zeros((len(everything), job.photos.n_classes)), []
        for genome, forest, weight in members:
            scores[everything, forest_labels(forest, feature_rows(family, genome, self._test, everything))] += weight
            curve.append(round(float((scores.argmax(axis=1) == self._truth).mean()), 4))
        return curve, members

    def _grey(self, photos: Photos) -> Frames:
        frames = (working_frame(self._geometry, prepare(each, self._geometry.frame)) for each in photos.frames)
        return np.stack([planes(frame)[Plane.GREY] for frame in frames])
