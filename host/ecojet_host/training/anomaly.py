"""A model of good parts only: the range of each pool over them, and a sum of how far a frame lies outside."""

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
from ecojet_host.training.familiarity import familiarity_of, sentinel_jets
from ecojet_host.training.framing import candidate_geometries
from ecojet_host.training.job import Job
from ecojet_host.training.photos import Indices
from ecojet_host.training.pool_reader import PoolReader, Values, pool_taps

ROWS = 8000
COPIES_A_PHOTO = (2, 100)
TAIL_PERCENT = 1
STEPS_A_RANGE = 32
CAP = 3 * STEPS_A_RANGE


def fit_anomaly(job: Job, chosen: Indices) -> JetModel:
    """Its limit is left at 0, to be set on held-out photos."""
    settings = job.settings
    geometry = candidate_geometries(job.photos.geometry, settings.binning)[0]
    jets = _jets(geometry)
    taps = pool_taps(geometry, jets)
    # Past the overlay's capacity, the finest cells give up their sums first: a small flaw moves the extremes more.
    last_choice = (taps["level"] == 0) * (1 + (taps["kind"] == TapKind.SUM))
    taps = taps[np.sort(np.argsort(last_choice, kind="stable")[: STOCK.pool_taps])]

    copies = Copies.of(chosen, int(np.clip(ROWS // len(chosen), *COPIES_A_PHOTO)))
    reader = PoolReader(geometry, jets, taps)
    values = reader.read_copies(job.photos, copies, Drift(rotate=settings.rotate), settings.seed)
    familiarity = familiarity_of(job, reader, copies, values)
    anomaly = _envelope(taps, values[~job.strays[copies.photo]])
    return assemble(geometry, jets, taps, flatten([], 2), familiarity, job.decision, anomaly)


def _jets(geometry: Geometry) -> list[Jet]:
    """With no bad photos to choose by: brightness, edges both ways, each colour, and fine detail."""
    colours = [(plane, 0, 0, 2, 2) for plane in range(1, geometry.frame.channels)]
    others = [(Plane.GREY, 1, 0, 2, 3), (Plane.GREY, 0, 1, 3, 2), *colours]
    brightness, detail = sentinel_jets(geometry)
    return [brightness, *(Jet.fitted(*shape, limit=pooled_jet_limit(geometry)) for shape in others), detail]


def _envelope(taps: Table, values: Values) -> Envelope:
    low, high = np.percentile(values, [TAIL_PERCENT, 100 - TAIL_PERCENT], axis=0)
    widths = high - low
    # A cell that never varies, such as a white background, would otherwise count one grey level as a flaw.
    alike = np.unique(taps[["jet", "kind", "level"]], return_inverse=True)[1]
    usual = np.array([np.median(widths[alike == group]) for group in range(alike.max() + 1)])
    steps = np.maximum(widths, usual[alike] / 4) / STEPS_A_RANGE
    bounds = np.zeros(len(taps), BOUND)
    bounds["tap"], bounds["low"], bounds["high"] = np.arange(len(taps)), np.floor(low), np.ceil(high)
    bounds["shift"], bounds["cap"] = np.round(np.log2(np.maximum(steps, 1))), CAP
    return Envelope(bounds, 0)
