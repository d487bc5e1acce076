"""One model through each interface that users call, in microseconds a photo, with every core allowed."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import cv2
from PIL import Image

import ecojet
from ecojet.frames.folders import find_labelled
from ecojet.parallel import thread_map
from ecojet_host.bench.line import rates
from ecojet_host.bench.photo_sets import train_timed
from ecojet_host.bench.timing import median_seconds
from ecojet_host.demo.parts import render_set

ROUNDS, SLOW_PHOTOS = 3, 32
LARGE_SIZE, LARGE_A_CLASS = (1280, 1024), 50


def interface_figures(model_path: Path, folder: Path) -> dict[str, float]:
    paths = find_labelled(folder, "test").paths
    frames = list(map(ecojet.read_photo, paths))
    native, numpy, sim = (ecojet.load(model_path, backend) for backend in ("native", "numpy", "sim"))
    assert isinstance(native, ecojet.Model)

    def command(verb: str, *arguments: object) -> Callable[[], object]:
        words = [sys.executable, "-m", "ecojet", verb, *map(str, (model_path, *arguments))]
        return lambda: subprocess.run(words, capture_output=True, check=True)

    with tempfile.TemporaryDirectory() as scratch:
        cases: dict[str, tuple[Callable[[], object], int]] = {
            "`classify`": (lambda: list(map(native.classify, frames)), len(frames)),
            "`classify_many`": (lambda: native.classify_many(frames), len(frames)),
            "`classify`, numpy": (lambda: list(map(numpy.classify, frames[:SLOW_PHOTOS])), SLOW_PHOTOS),
            "`classify_many`, sim": (lambda: sim.classify_many(frames[:SLOW_PHOTOS]), SLOW_PHOTOS),
            "`classify_files`": (lambda: list(native.classify_files(paths)), len(paths)),
            "peer: OpenCV only decoding": (lambda: [each.size for each in thread_map(_decoded, paths)], len(paths)),
            "`ecojet classify`, one file": (command("classify", paths[0]), 1),
            "`ecojet classify`, all files": (command("classify", *paths), len(paths)),
            "`ecojet evaluate`": (command("evaluate", folder), len(paths)),
            "`ecojet evaluate --report`": (command("evaluate", folder, "--report", f"{scratch}/a.html"), len(paths)),
        }
        seconds = median_seconds({name: function for name, (function, _) in cases.items()}, ROUNDS)
    figures = {name: 1e6 * seconds[name] / count for name, (_, count) in cases.items()}
    return figures | {"a station, from memory": 1e6 / rates(model_path, frames)["station"]}


def large_figures(scratch: Path) -> dict[str, float]:
    """On rendered parts, as JPEG files of a camera's size."""
    folder, model = scratch / "large", scratch / "large.ecojet"
    for seed, split in enumerate(("train", "test")):
        for number, (frame, label) in enumerate(zip(*render_set(LARGE_A_CLASS, seed, *LARGE_SIZE), strict=True)):
            (folder / split / label).mkdir(parents=True, exist_ok=True)
            Image.fromarray(frame).save(folder / split / label / f"{number}.jpg", quality=92)
    return train_timed(folder, model) | interface_figures(model, folder)


def _decoded(path: Path) -> "cv2.typing.MatLike":
    return cv2.imread(str(path))  # type: ignore[return-value]
