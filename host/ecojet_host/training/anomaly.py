"""A model of good parts only: the range of each pool over them, and a sum of how far a frame lies outside."""

from dataclasses import replace

import numpy as np

from ecojet.model.capacity import STOCK
from ecojet.model.checks import Table
from ecojet.model.envelope import BOUND, Envelope
from ecojet.model.geometry import Geometry
from ecojet.model.jet import Jet, Plane
from ecojet.model.jet_model import JetModel
from ecojet.model.taps import TapKind, pooled_jet_limit
from ecojet_host.training.assemble import assemble, flatten
from ecojet_host.training.augment import Copies, Drift
from ecojet_host.training.familiarity import learn_familiarity, sentinel_jets
from ecojet_host.training.framing import candidate_geometries
from ecojet_host.training.job import Job
from ecojet_host.training.photos import Indices
from ecojet_host.training.pool_reader import PoolReader, Values, pool_taps

# Ranges wide enough for a bumped camera would hide faint flaws. Better that it rejects until it is put right.
DRIFT = Drift(shift=0.005, blur=0.5, noise=1.5)
ROWS = 6000
COPIES_A_PHOTO = (2, 100)
TAIL_PERCENT = 0.2
STEPS_A_RANGE = 32
CAP = 3 * STEPS_A_RANGE


def fit_anomaly(job: Job, chosen: Indices) -> JetModel:
    """Its limit is left at 0, to be set on held-out photos."""
    settings = job.settings
    geometry = candidate_geometries(job.photos.geometry, settings.binning)[0]
    jets = _jets(geometry)
    whole_frame, familiarity = learn_familiarity(job, chosen, geometry, jets, Drift(rotate=settings.rotate))
    # Larger cells only add noise, and a small flaw moves a cell's extremes more than its sum.
    cells = pool_taps(geometry, jets)
    cells = cells[cells["level"] == 0]
    cells = cells[np.argsort(cells["kind"] == TapKind.SUM, kind="stable")[: STOCK.pool_taps - len(whole_frame)]]

    typical = chosen[~job.strays[chosen]]
    copies = Copies.of(typical, int(np.clip(ROWS // len(typical), *COPIES_A_PHOTO)))
    drift = replace(DRIFT, rotate=settings.rotate)
    anomaly = _envelope(cells, PoolReader(geometry, jets, cells).read_copies(job.photos, copies, drift, settings.seed))
    anomaly.bounds["tap"] += len(whole_frame)
    taps = np.concatenate([whole_frame, cells])
    return assemble(geometry, jets, taps, flatten([], 2), familiarity, job.decision, anomaly)


def _jets(geometry: Geometry) -> list[Jet]:
    """With no bad photos to choose by: brightness, edges both ways, corners, each colour, and fine detail."""
    colours = [(plane, 0, 0, 2, 2) for plane in range(1, geometry.frame.channels)]
    others = [(Plane.GREY, 1, 0, 2, 3), (Plane.GREY, 0, 1, 3, 2), (Plane.GREY, 1, 1, 2, 2), *colours]
    brightness, detail = sentinel_jets(geometry)
    return [brightness, *(Jet.fitted(*shape, limit=pooled_jet_limit(geometry)) for shape in others), detail]


def _envelope(taps: Table, values: Values) -> Envelope:
    low, high = np.percentile(values, [TAIL_PERCENT, 100 - TAIL_PERCENT], axis=0)
    widths = high - low
    # A cell that never varies, such as a white background, would otherwise count one grey level as a flaw.
    alike = np.unique(taps[["jet", "kind"]], return_inverse=True)[1]
    usual = np.array([np.median(widths[alike == group]) for group in range(alike.max() + 1)])
    steps = np.maximum(widths, usual[alike] / 4) / STEPS_A_RANGE
    bounds = np.zeros(len(taps), BOUND)
    bounds["tap"], bounds["low"], bounds["high"] = np.arange(len(taps)), np.floor(low), np.ceil(high)
    bounds["shift"], bounds["cap"] = np.round(np.log2(np.maximum(steps, 1))), CAP
    return Envelope(bounds, 0)
