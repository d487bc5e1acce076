"""A back end against the reference, on a few frames."""

import random

import numpy as np

from ecojet.backends import Backend
from ecojet.backends.reference import NumpyBackend
from ecojet.errors import BackendError
from ecojet.frames import Frame
from ecojet.model.geometry import Geometry
from ecojet.model.jet_model import JetModel


def prove(backend: Backend, model: JetModel) -> None:
    frames = [patchwork(model.geometry, side) for side in (1, 5)]
    if [backend.run(frame) for frame in frames] != NumpyBackend(model).run_many(frames):
        raise BackendError("it failed its self-test: its scores are not the reference's")


def patchwork(geometry: Geometry, side: int) -> Frame:
    """Random squares of `side` working pixels: plain noise would bin to an even grey."""
    frame, size = geometry.frame, side * geometry.binning + (geometry.binning > 1)
    shape = (-(-frame.height // size), -(-frame.width // size), *frame.shape[2:])
    squares = np.frombuffer(random.Random(side).randbytes(int(np.prod(shape))), np.uint8).reshape(shape)
    return squares.repeat(size, axis=1)[:, : frame.width].repeat(size, axis=0)[: frame.height]
