"""What frames of this line look like at all. Trees alone would call noise a good part."""

import logging
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ecojet.backends.reference import excess
from ecojet.model.checks import INT16_MAX, INT16_MIN, Table
from ecojet.model.envelope import BOUND, Envelope
from ecojet.model.geometry import Geometry
from ecojet.model.jet import Jet, Plane
from ecojet.model.taps import pooled_jet_limit
from ecojet_host.training.augment import Copies, Drift
from ecojet_host.training.job import Job
from ecojet_host.training.photos import Indices, PhotoSet
from ecojet_host.training.pool_reader import PoolReader, Values, pool_taps
from ecojet_host.training.rubbish import rubbish_frames, with_tripwires

log = logging.getLogger(__name__)

WIDENING = 0.25
OUTSIDE_ALLOWED_ONE_IN = 32
ROWS = 3000
STRAY_SHARE = 0.02


def sentinel_jets(geometry: Geometry) -> tuple[Jet, ...]:
    """Brightness and fine detail. Every model has these two, whatever its trees prefer."""
    limit = pooled_jet_limit(geometry)
    return Jet.fitted(Plane.GREY, 0, 0, 2, 2, limit), Jet.fitted(Plane.GREY, 1, 0, 0, 1, limit)


def learn_familiarity(
    job: Job, chosen: Indices, geometry: Geometry, jets: Sequence[Jet], drift: Drift
) -> tuple[Table, Envelope]:
    """Each jet's whole-frame pools, and the envelope over them."""
    taps = pool_taps(geometry, jets, geometry.levels - 1)
    copies = Copies.of(chosen, int(np.clip(ROWS // len(chosen), 2, 48)))
    reader = PoolReader(geometry, jets, taps)
    return taps, familiarity_of(job, reader, copies, reader.read_copies(job.photos, copies, drift, job.settings.seed))


def familiarity_of(job: Job, reader: PoolReader, copies: Copies, values: Values) -> Envelope:
    """The envelope over the whole-frame pools among the reader's taps, from its values of the copies."""
    whole_frame = np.flatnonzero(reader.taps["level"] == reader.geometry.levels - 1)
    typical = values[:, whole_frame][~job.strays[copies.photo]]
    rubbish = reader.read(rubbish_frames(job.photos, copies.photo, reader.geometry, job.settings.seed))
    envelope = _widened(typical.min(axis=0), typical.max(axis=0), WIDENING)
    envelope = with_tripwires(envelope, typical, rubbish[:, whole_frame])
    envelope.bounds["tap"] = whole_frame[envelope.bounds["tap"]]
    return envelope


def find_strays(photos: PhotoSet) -> NDArray[np.bool_]:
    """Photos that are nothing like the rest. One black frame among the good parts must not make black familiar."""
    geometry, count = photos.geometry, len(photos.labels)
    jets = sentinel_jets(geometry)
    taps = pool_taps(geometry, jets, geometry.levels - 1)
    values = PoolReader(geometry, jets, taps).read_copies(photos, Copies.of(np.arange(count), 1), Drift(), 0)
    trimmed, ranked = min(int(STRAY_SHARE * count) + 1, (count - 1) // 4), np.sort(values, axis=0)
    usual = _widened(ranked[trimmed], ranked[-1 - trimmed], 2 * WIDENING)
    strays = 2 * excess(usual, values).sum(axis=1) >= len(taps)
    # Where most of a class is like that, it is what the class looks like.
    strays &= (2 * np.bincount(photos.labels, strays) < np.bincount(photos.labels))[photos.labels]
    if strays.any():
        names = [photos.source.names[index] for index in np.flatnonzero(strays).tolist()]
        log.warning(
            "%d of the photos look nothing like the rest, and frames like them will be unfamiliar: %s",
            *(len(names), ", ".join(names[:5]) + ", ..." * (len(names) > 5)),
        )
    return strays


def _widened(low: NDArray[np.int16], high: NDArray[np.int16], share: float) -> Envelope:
    bounds = np.zeros(len(low), BOUND)
    bounds["tap"], bounds["cap"] = np.arange(len(low)), 1
    bounds["low"] = np.maximum(np.floor(low - share * np.abs(low)), INT16_MIN)
    bounds["high"] = np.minimum(np.ceil(high + share * np.abs(high)), INT16_MAX)
    return Envelope(bounds, len(bounds) // OUTSIDE_ALLOWED_ONE_IN)
