"""A DVS-ViT: its graphs, and all that turns events into their input."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ecojet.events.patches import PATCH_VALUES, Pruning
from ecojet.model.checks import require, require_int
from ecojet.model.event_format import EventFormat
from ecojet.model.verdict import Decision

RUNTIMES = ("onnx", "tflite")
SCORES_A_LOGIT = 1024


@dataclass(frozen=True)
class Encoder:
    width: int
    depth: int
    heads: int
    hidden: int

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            require_int(f"the encoder's {name}", value, 1, 2**14)

    def paper_macs(self, tokens: float) -> float:
        """As the paper counts: the linear layers of the encoder alone, with the class token."""
        return (tokens + 1) * self.depth * self.width * (4 * self.width + 2 * self.hidden)

    def macs(self, tokens: Any, classes: int) -> Any:
        """Every product in the graph. The last block needs only keys and values of the patches."""
        length, width = tokens + 1, self.width
        keys_and_values = length * 2 * width * width
        a_query = 2 * width * (width + self.hidden + length)
        queries = (self.depth - 1) * length + 1
        return tokens * PATCH_VALUES * width + self.depth * keys_and_values + queries * a_query + width * classes


@dataclass(frozen=True, eq=False)
class VitModel:
    events: EventFormat
    pruning: Pruning
    encoder: Encoder
    decision: Decision
    graphs: Mapping[str, bytes] = field(repr=False)
    """For each runtime, from the same weights."""
    probe_scores: Mapping[str, tuple[int, ...]]
    """What each gave for the self-test's tokens when the model was measured."""
    training: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for runtime in RUNTIMES:
            require(runtime in self.graphs, f"a ViT needs a graph for {runtime}")
            require(len(self.probe_scores[runtime]) == len(self.decision.labels), "each class needs a self-test score")
            for score in self.probe_scores[runtime]:
                require_int("a self-test score", score, -(2**30), 2**30)
        require(isinstance(self.training, dict), "the training record must be a JSON object")

    def steered(self, threshold: float | None, max_tokens: int | None) -> "VitModel":
        return replace(self, pruning=self.pruning.steered(threshold, max_tokens))
