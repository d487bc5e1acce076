"""`ecojet bench`: checks that both sides agree, then times them."""

import argparse
import json
import platform
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cv2
import lightgbm
import numpy as np
from PIL import Image

from ecojet import BackendError, Model
from ecojet.backends.native import NativeBackend
from ecojet.cli.output import print_table
from ecojet.model.file import Definition, read_model, save_model
from ecojet.model.jet_model import JetModel
from ecojet.parallel import usable_cores
from ecojet.plugins import needing_extra
from ecojet_host.bench.cases import standard_models
from ecojet_host.bench.peer import OpenCvModel
from ecojet_host.bench.timing import median_seconds, one_core
from ecojet_host.demo.parts import render_set
from ecojet_host.progress import showing_progress

FRAMES_A_CLASS = 2
BATCH = 1024
KERNEL_REPEATS = 8  # in one call, so that the call itself counts for nothing
COMMAND_ROUNDS = 3
COLUMNS = {
    "model": "model",
    "frame": "frame",
    "binning": "bin",
    "classify_us": "classify us",
    "peer_us": "peer us",
    "ratio": "ratio",
    "python_us": "Python's us",
    "batch_us": "batch us",
    "command_s": "command s",
}


def run(arguments: argparse.Namespace) -> None:
    given = read_model(arguments.model) if arguments.model else None
    if given.events if given else arguments.events:
        _run_on_events(arguments, given)
        return
    models = [(arguments.model, given)] if isinstance(given, JetModel) else standard_models()
    with showing_progress():
        cases = [{"model": name, **measure(model)} for name, model in models]
    peer = f"OpenCV {cv2.__version__}, numpy {np.__version__}, LightGBM {lightgbm.__version__}"
    method = f"Both sides gave the same scores. The peer is the same model in {peer}."
    _show(cases, COLUMNS, peer, f"{method}\nOnly batch and command use more than one core.", arguments.json)


def _run_on_events(arguments: argparse.Namespace, given: Definition | None) -> None:
    with needing_extra("timing a model of events", "events"):
        from ecojet_host.bench import events
    cases = [{"model": arguments.model, **events.measure(given)}] if given else list(events.standard_cases())
    _show(cases, events.COLUMNS, f"torch {version('torch')}", events.METHOD, arguments.json)


def _show(cases: list[dict[str, Any]], columns: dict[str, str], peer: str, method: str, as_json: bool) -> None:
    machine = f"{platform.machine()}, {usable_cores()} cores, Python {platform.python_version()}"
    if as_json:
        print(json.dumps({"machine": machine, "peer": peer, "cases": cases}))
        return
    rows = (["" if case[key] is None else case[key] for key in columns] for case in cases)
    print_table([list(columns.values()), *rows], numbers_from=2)
    print(f"\nMeasured on {machine}, with synthetic input.\n{method}")


def measure(definition: JetModel) -> dict[str, Any]:
    model, peer, kernel = Model(definition, "native"), OpenCvModel(definition), NativeBackend(definition)
    size = definition.geometry.frame
    frames = render_set(FRAMES_A_CLASS, 1, size.width, size.height, size.channels == 3)[0]
    judge = definition.decision.judge(definition.familiarity.limit)
    if [judge(peer.run(frame)) for frame in frames] != [model.classify(frame) for frame in frames]:
        raise BackendError("the peer's scores are not this model's, so their times cannot be compared")

    batch = frames * max(1, min(BATCH, BATCH * 2**20 // frames[0].size) // len(frames))
    with one_core():
        seconds = median_seconds(
            {
                "classify": lambda: [model.classify(frame) for frame in frames],
                "peer": lambda: [judge(peer.run(frame)) for frame in frames],
                "kernel": kernel.batch(frames * KERNEL_REPEATS).run,
            }
        )
    classify_us, peer_us, kernel_us = (1e6 * each / len(frames) for each in seconds.values())
    kernel_us /= KERNEL_REPEATS
    batch_s = median_seconds({"batch": lambda: model.classify_many(batch)}, rounds=5)["batch"]
    return {
        "frame": str(size),
        "binning": definition.geometry.binning,
        "classify_us": round(classify_us, 1),
        "peer_us": round(peer_us, 1),
        "ratio": round(peer_us / classify_us, 1),
        "python_us": round(classify_us - kernel_us, 1),
        "batch_us": round(1e6 * batch_s / len(batch), 1),
        "command_s": round(_command_seconds(definition, frames[0]), 2),
    }


def _command_seconds(definition: JetModel, frame: np.ndarray) -> float:
    """`ecojet classify` of one file, from starting the process to its end."""
    with tempfile.TemporaryDirectory() as folder:
        model, photo = Path(folder, "model.ecojet"), Path(folder, "photo.png")
        save_model(definition, model)
        Image.fromarray(frame).save(photo, compress_level=1)
        command = [sys.executable, "-m", "ecojet", "classify", str(model), str(photo)]
        rival = {"command": lambda: subprocess.run(command, capture_output=True, check=True)}
        return median_seconds(rival, COMMAND_ROUNDS)["command"]  # type: ignore[arg-type]
