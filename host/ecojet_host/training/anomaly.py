"""A model of good parts only. A network rebuilds each pool, and an envelope sums what it misses by more than usual."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from ecojet.backends.reference import Integers, levels, residuals
from ecojet.model.checks import INT16_MAX, INT16_MIN, Table
from ecojet.model.envelope import BOUND, Envelope
from ecojet.model.geometry import Geometry
from ecojet.model.jet import Jet, Plane
from ecojet.model.jet_model import JetModel
from ecojet.model.network import MAX_ACTIVATION, MAX_SHIFT, MAX_WEIGHT, REBUILD_SHIFT, UNIT, Network
from ecojet.model.taps import TapKind, pooled_jet_limit
from ecojet_host.training.assemble import assemble, flatten
from ecojet_host.training.augment import Copies, Drift
from ecojet_host.training.familiarity import familiarity_of, sentinel_jets
from ecojet_host.training.framing import candidate_geometries
from ecojet_host.training.job import Job
from ecojet_host.training.network import one_blas_thread
from ecojet_host.training.photos import Indices
from ecojet_host.training.pool_reader import PoolReader, pool_taps

ROWS = 6000
COPIES_A_PHOTO = (2, 100)
FULLY_POOLED_JETS = 4
POOLS_A_UNIT = 8  # with fewer, the units could rebuild a flaw too
TAIL_PERCENT = 0.2
STEPS_A_RANGE = 32
CAP = 3 * STEPS_A_RANGE


def fit_anomaly(job: Job, chosen: Indices) -> JetModel:
    """Its limit is left at 0, to be set on held-out photos."""
    settings = job.settings
    geometry = candidate_geometries(job.photos.geometry, settings.binning)[0]
    jets = _jets(geometry)
    whole_frame = pool_taps(geometry, jets, geometry.levels - 1)
    # Larger cells only add noise.
    cells = pool_taps(geometry, jets)
    cells = cells[(cells["level"] == 0) & ((cells["jet"] < FULLY_POOLED_JETS) | (cells["kind"] == TapKind.SUM))]
    reader = PoolReader(geometry, jets, np.concatenate([whole_frame, cells]))

    copies = Copies.of(chosen, int(np.clip(ROWS // len(chosen), *COPIES_A_PHOTO)))
    values = reader.read_copies(job.photos, copies, Drift(rotate=settings.rotate), settings.seed)
    familiarity, typical = (
        familiarity_of(job, reader, copies, values),
        values[~job.strays[copies.photo]].astype(np.int32),
    )
    network = None
    if units := min(settings.units, len(cells) // POOLS_A_UNIT):
        network = _principal_network(levels(typical), units, settings.seed)
        typical = residuals(network, levels(typical))
    anomaly = _envelope(cells, typical[:, len(whole_frame) :])
    anomaly.bounds["tap"] += len(whole_frame)
    return assemble(geometry, jets, reader.taps, flatten([], 2), familiarity, job.decision, anomaly, network)


def _jets(geometry: Geometry) -> list[Jet]:
    """With no bad photos to choose by: brightness, edges both ways, corners, each colour, and fine detail."""
    colours = [(plane, 0, 0, 2, 2) for plane in range(1, geometry.frame.channels)]
    others = [(Plane.GREY, 1, 0, 2, 3), (Plane.GREY, 0, 1, 3, 2), (Plane.GREY, 1, 1, 2, 2), *colours]
    brightness, detail = sentinel_jets(geometry)
    return [brightness, *(Jet.fitted(*shape, limit=pooled_jet_limit(geometry)) for shape in others), detail]


def _principal_network(inputs: Integers, count: int, seed: int) -> Network:
    """A unit for each principal component. Its weights are used twice, so its shifts take out their gain's square."""
    mean, middle = inputs.mean(axis=0), MAX_ACTIVATION // 2
    with one_blas_thread():
        components = randomized_svd((inputs - mean).astype(np.float32), count, n_iter=3, random_state=seed)[2]
    finest = np.floor(2 * np.log2(MAX_WEIGHT / np.abs(components).max(axis=1))) - REBUILD_SHIFT
    units = np.zeros(len(components), UNIT)
    units["shift"] = np.minimum(finest, MAX_SHIFT)
    weights = np.rint(components * 2 ** ((units["shift"][:, None] + REBUILD_SHIFT) / 2)).astype(np.int32)
    units["bias"] = (middle << units["shift"]) - np.rint(weights @ mean)
    return Network(units, weights, np.zeros((len(units), 2), np.int32))


def _envelope(taps: Table, values: Integers) -> Envelope:
    low, high = np.percentile(values, [TAIL_PERCENT, 100 - TAIL_PERCENT], axis=0).clip(INT16_MIN, INT16_MAX)
    widths = high - low
    # A cell that never varies, such as a white background, would otherwise count one grey level as a flaw.
    alike = np.unique(taps[["jet", "kind"]], return_inverse=True)[1]
    usual = np.array([np.median(widths[alike == group]) for group in range(alike.max() + 1)])
    steps = np.maximum(widths, usual[alike] / 4) / STEPS_A_RANGE
    bounds = np.zeros(len(taps), BOUND)
    bounds["tap"], bounds["low"], bounds["high"] = np.arange(len(taps)), np.floor(low), np.ceil(high)
    bounds["shift"], bounds["cap"] = np.round(np.log2(np.maximum(steps, 1))), CAP
    return Envelope(bounds, 0)
