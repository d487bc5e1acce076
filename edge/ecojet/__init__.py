"""Factory-line inspection on the device: load a model, and turn frames or events into verdicts."""

from ecojet.classifier import Model
from ecojet.errors import BackendError, DatasetError, EcojetError, FrameError, ModelError
from ecojet.event_classifier import EventModel
from ecojet.events.recording import read_events
from ecojet.frames.decode import read_photo
from ecojet.loading import load
from ecojet.model.verdict import Verdict

__version__ = "0.3.0"

__all__ = [
    "BackendError",
    "DatasetError",
    "EcojetError",
    "EventModel",
    "FrameError",
    "Model",
    "ModelError",
    "Verdict",
    "load",
    "read_events",
    "read_photo",
]
