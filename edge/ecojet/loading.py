"""From a model file to the classifier for its kind."""

from ecojet.classifier import Model
from ecojet.errors import ModelError
from ecojet.event_classifier import CountModel, EventModel, VitClassifier
from ecojet.files import PathLike
from ecojet.model.file import Definition, read_model
from ecojet.model.vit_model import VitModel

AnyModel = Model | EventModel


def load(
    path: PathLike, backend: str = "auto", *, threshold: float | None = None, max_tokens: int | None = None
) -> AnyModel:
    """Open a model file. `auto` takes the fastest back end that passes a self-test. The rest steer a ViT's pruning."""
    return on_backend(steered(read_model(path), threshold, max_tokens), backend)


def steered(definition: Definition, threshold: float | None = None, max_tokens: int | None = None) -> Definition:
    if isinstance(definition, VitModel):
        return definition.steered(threshold, max_tokens)
    if (threshold, max_tokens) != (None, None):
        raise ModelError("a threshold and a most tokens steer only a ViT, and this is a jet model")
    return definition


def on_backend(definition: Definition, backend: str = "auto") -> AnyModel:
    if isinstance(definition, VitModel):
        return VitClassifier(definition, backend)
    return CountModel(definition, backend) if definition.events else Model(definition, backend)
