"""The models that `ecojet bench` times when it is given none. Speed needs no accuracy, so they train on few photos."""

from collections.abc import Iterator

import numpy as np

from ecojet.model.jet_model import JetModel
from ecojet_host.demo.parts import render_set
from ecojet_host.progress import progress
from ecojet_host.training.augment import SYMMETRIES, Drift
from ecojet_host.training.eco import fit_eco
from ecojet_host.training.framing import candidate_geometries
from ecojet_host.training.job import Job
from ecojet_host.training.photos import Source
from ecojet_host.training.pooled import fit_pooled
from ecojet_host.training.recipe import Recipe
from ecojet_host.training.settings import Settings
from ecojet_host.training.trainer import make_job

PAPER_SIZE = (161, 46)
SIZES = (PAPER_SIZE, (200, 200), (640, 480), (1280, 1024))
# The paper timed 30 features with these bounds, on about 800 photos.
PAPER_SETTINGS = Settings("eco", jets=30, max_delta=2, max_sigma=6, population=4, patience=1)
PAPER_PHOTOS_A_CLASS = 195
POOLED_PHOTOS_A_CLASS = 25


def standard_models() -> Iterator[tuple[str, JetModel]]:
    for size, colour in progress([(size, colour) for size in SIZES for colour in (False, True)], "training and timing"):
        job = _job(POOLED_PHOTOS_A_CLASS, size, colour, Settings())
        # The coarsest binning of the largest frame is our worst case: reading it is nearly all the work.
        for geometry in candidate_geometries(job.photos.geometry, None)[: None if size == SIZES[-1] else 1]:
            yield "pooled", fit_pooled(job, Recipe(geometry, Drift(symmetries=SYMMETRIES)), np.arange(len(job.groups)))
    job = _job(PAPER_PHOTOS_A_CLASS, PAPER_SIZE, False, PAPER_SETTINGS)
    yield "eco, 30 features", fit_eco(job, np.arange(len(job.groups)))


def _job(per_class: int, size: tuple[int, int], colour: bool, settings: Settings) -> Job:
    images, names = render_set(per_class, 0, *size, colour)
    classes, labels = np.unique(names, return_inverse=True)
    return make_job(Source(names, images.__getitem__), classes.tolist(), labels, settings)
