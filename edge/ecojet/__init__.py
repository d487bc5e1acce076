"""Factory-line inspection on the device: load a model, and turn frames or events into verdicts."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ecojet.errors import BackendError, DatasetError, EcojetError, FrameError, ModelError

if TYPE_CHECKING:
    from ecojet.classifier import Model
    from ecojet.event_classifier import EventModel
    from ecojet.events.recording import read_events
    from ecojet.frames.decode import read_photo
    from ecojet.loading import load
    from ecojet.model.verdict import Verdict

__version__ = "0.4.0"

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

# On demand, so that a station's Modbus process does without numpy.
_HOMES = {
    "EventModel": "event_classifier",
    "Model": "classifier",
    "Verdict": "model.verdict",
    "load": "loading",
    "read_events": "events.recording",
    "read_photo": "frames.decode",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value
