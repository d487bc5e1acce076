"""Factory-line inspection on the device: load a model, and turn frames into verdicts."""

from ecojet.classifier import Model, load
from ecojet.errors import BackendError, DatasetError, EcojetError, FrameError, ModelError
from ecojet.frames.decode import read_photo
from ecojet.model.verdict import Verdict

__version__ = "0.2.0"

__all__ = [
    "BackendError",
    "DatasetError",
    "EcojetError",
    "FrameError",
    "Model",
    "ModelError",
    "Verdict",
    "load",
    "read_photo",
]
