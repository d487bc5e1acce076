"""`ecojet bench` for events: from a structured array to a verdict, against the unpruned float ViT in torch."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ecojet.event_classifier import VitClassifier
from ecojet.events import Size
from ecojet.events.cells import Cells
from ecojet.events.columns import Reader
from ecojet.events.patches import PATCHES, Patches, Pruning, picture_of
from ecojet.loading import on_backend
from ecojet.model.event_format import EventFormat
from ecojet.model.file import Definition
from ecojet.model.verdict import Decision
from ecojet.model.vit_model import Encoder, VitModel
from ecojet_host.bench.timing import median_seconds, one_core
from ecojet_host.demo.parts import CLASSES, render_part
from ecojet_host.events.saccades import SACCADE_US, record
from ecojet_host.vit.export import exported
from ecojet_host.vit.network import Batch, Network

VIT_B, VIT_TINY = Encoder(768, 12, 12, 3072), Encoder(192, 12, 3, 768)
PAPER_SENSOR, PAPER_EVENTS = Size(240, 180), 115_000
CASES = (
    ("ViT-B, half the patches", VIT_B, PAPER_SENSOR, PAPER_EVENTS),
    ("default, half the patches", VIT_TINY, PAPER_SENSOR, PAPER_EVENTS),
    ("default, half the patches", VIT_TINY, Size(34, 34), 4000),
    ("default, half the patches", VIT_TINY, Size(1280, 720), 10 * PAPER_EVENTS),
)
ROUNDS = 9
COLUMNS = {
    "model": "model",
    "sensor": "sensor",
    "events": "events",
    "tokens": "patches",
    "backend": "back end",
    "classify_ms": "classify ms",
    "tflite_ms": "TFLite ms",
    "peer_ms": "peer ms",
    "ratio": "ratio",
}
METHOD = (
    "The peer is the paper's baseline: ViT-B on all 180 patches, in float32 in torch, after the same preprocessing.\n"
    "Both sides have one core."
)


def synthetic_events(sensor: Size, count: int) -> NDArray[Any]:
    """A filmed cap, stretched to the sensor, in the layout that Metavision gives."""
    rng = np.random.default_rng(0)
    filmed = record(render_part("scratched", rng, *PAPER_SENSOR), rng)
    chosen = filmed[np.sort(rng.integers(len(filmed), size=count))]
    events = np.zeros(count, np.dtype([("x", "u2"), ("y", "u2"), ("p", "i2"), ("t", "i8")], align=True))
    events["t"], events["p"] = chosen.t, chosen.on
    for name, column, side, old in zip("xy", (chosen.x, chosen.y), sensor, PAPER_SENSOR, strict=True):
        events[name] = (column + rng.random(count)) * side // old
    return events


def standard_cases() -> Iterator[dict[str, Any]]:
    """Speed needs no accuracy, so the weights are random, and exactly half of the patches are kept."""
    half = Pruning(0, PATCHES // 2, PATCHES // 2)
    for name, encoder, sensor, count in CASES:
        events, format = synthetic_events(sensor, count), EventFormat(sensor, 3 * SACCADE_US, 3 * SACCADE_US)
        sample = Patches(picture_of(format.cells(Reader().read(events)))).pruned(half)
        model = exported(Network(encoder, len(CLASSES)), [sample], format, half, Decision(CLASSES))
        yield {"model": name, **measure(model, events)}


def measure(definition: Definition, events: NDArray[Any] | None = None) -> dict[str, Any]:
    assert definition.events
    sensor, (fewest, most) = definition.events.sensor or PAPER_SENSOR, definition.events.usual[0]
    events = synthetic_events(sensor, max(round((fewest * most) ** 0.5), 1)) if events is None else events
    threads = torch.get_num_threads()
    with one_core():
        torch.set_num_threads(1)
        model = on_backend(definition)
        rivals: dict[str, Callable[[], object]] = {
            "classify": lambda: model.classify(events),
            "peer": _peer(events, sensor),
        }
        if isinstance(definition, VitModel):
            on_tflite = VitClassifier(definition, "tflite")
            rivals["tflite"] = lambda: on_tflite.classify(events)
        seconds = median_seconds(rivals, ROUNDS)
    torch.set_num_threads(threads)
    ratios = Patches(picture_of(definition.events.cells(Reader().read(events)))).ratios
    return {
        "sensor": str(sensor),
        "events": len(events),
        "tokens": definition.pruning.count(ratios) if isinstance(definition, VitModel) else None,
        "backend": model.backend,
        "tflite_ms": None,
        **{f"{name}_ms": float(f"{1000 * each:.3g}") for name, each in seconds.items()},
        "ratio": round(seconds["peer"] / seconds["classify"], 1),
    }


def _peer(events: NDArray[Any], sensor: Size) -> Callable[[], object]:
    network = Network(VIT_B, len(CLASSES)).eval()

    @torch.inference_mode()
    def classify() -> int:
        patches = Patches(picture_of(Cells.of(Reader().read(events), sensor)))
        return int(network(Batch.of([patches.pruned(Pruning(whole_frame=True))])).argmax())

    return classify
