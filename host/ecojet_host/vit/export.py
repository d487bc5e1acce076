"""From a trained network to a model that the device runs."""

from collections.abc import Sequence

from ecojet.backends.vit_runtimes import RUNTIMES, probe_tokens
from ecojet.events.patches import Pruning, Tokens
from ecojet.model.event_format import EventFormat
from ecojet.model.verdict import Decision
from ecojet.model.vit_model import VitModel
from ecojet_host.vit.folding import folded
from ecojet_host.vit.network import Network
from ecojet_host.vit.onnx_graph import to_onnx
from ecojet_host.vit.ranges import Ranges
from ecojet_host.vit.tflite_graph import to_tflite


def exported(
    network: Network, samples: Sequence[Tokens], format: EventFormat, pruning: Pruning, decision: Decision
) -> VitModel:
    """`samples` are training clips, which set the integer scales."""
    ready = folded(network, samples)
    graphs = {"onnx": to_onnx(ready), "tflite": to_tflite(ready, Ranges(ready, samples))}
    probe_scores = {name: tuple(RUNTIMES[name](graph).run(probe_tokens())) for name, graph in graphs.items()}
    return VitModel(format, pruning, network.encoder, decision, graphs, probe_scores)
