"""Picking a back end, and proving it against the reference before it gives a verdict."""

import logging
import random
from collections.abc import Callable

import numpy as np

from ecojet.backends import Backend
from ecojet.backends.native import NativeBackend
from ecojet.backends.reference import NumpyBackend
from ecojet.errors import BackendError
from ecojet.frames import Frame
from ecojet.model.geometry import Geometry
from ecojet.model.jet_model import JetModel

log = logging.getLogger(__name__)

FASTEST_FIRST: dict[str, Callable[[JetModel], Backend]] = {"native": NativeBackend}
NOT_BUILT = ("fpga", "sim")
NAMES = ("auto", *NOT_BUILT, *FASTEST_FIRST, NumpyBackend.name)


def choose_backend(model: JetModel, name: str) -> tuple[Backend, str]:
    """The back end, and why it is that one. One that was asked for by name never turns into another."""
    if name not in NAMES:
        raise BackendError(f"there is no back end {name!r}; choose from {', '.join(NAMES)}")
    if name in NOT_BUILT:
        raise BackendError(f"the {name} back end needs the FPGA overlay, which this release lacks; use auto")
    if name == NumpyBackend.name:
        return NumpyBackend(model), "asked for by name"
    if name != "auto":
        return _proven(model, name), "asked for by name"
    failures = []
    for candidate in FASTEST_FIRST:
        try:
            return _proven(model, candidate), "the fastest that passed its self-test"
        except BackendError as error:
            failures.append(str(error))
    reason = "; ".join(failures)
    log.warning("using numpy, which gives the same verdicts far more slowly: %s", reason)
    return NumpyBackend(model), reason


def _proven(model: JetModel, name: str) -> Backend:
    try:
        backend = FASTEST_FIRST[name](model)
    except BackendError as error:
        raise BackendError(f"the {name} back end cannot run: {error}") from error
    frames = [_patchwork(model.geometry, side) for side in (1, 5)]
    if [backend.run(frame) for frame in frames] != NumpyBackend(model).run_many(frames):
        raise BackendError(f"the {name} back end failed its self-test: its scores are not the reference's")
    return backend


def _patchwork(geometry: Geometry, side: int) -> Frame:
    """Random squares of `side` working pixels: plain noise would bin to an even grey."""
    frame, size = geometry.frame, side * geometry.binning + (geometry.binning > 1)
    shape = (-(-frame.height // size), -(-frame.width // size), *frame.shape[2:])
    squares = np.frombuffer(random.Random(side).randbytes(int(np.prod(shape))), np.uint8).reshape(shape)
    return squares.repeat(size, axis=1)[:, : frame.width].repeat(size, axis=0)[: frame.height]
