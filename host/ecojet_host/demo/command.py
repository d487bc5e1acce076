"""`ecojet demo`: the main job from start to end, on parts that it draws itself."""

import argparse
import tempfile
import time
from importlib import import_module
from pathlib import Path

from PIL import Image

import ecojet
from ecojet.cli.evaluate import evaluate_folder
from ecojet.files import require_new_folder
from ecojet.plugins import needing_extra
from ecojet_host.demo import events
from ecojet_host.demo.conveyor import run_conveyor
from ecojet_host.demo.parts import CLASSES, render_set
from ecojet_host.training.command import train_folder
from ecojet_host.training.settings import Settings

PHOTOS_A_CLASS = {"train": 250, "test": 100}
TIMED_PASSES = 10


def run(arguments: argparse.Namespace) -> None:
    demonstrate = _demonstrate
    if arguments.events:
        with needing_extra("`ecojet demo --events`", "events"):
            import_module("ecojet_host.vit.trainer")
        demonstrate = events.demonstrate
    if arguments.output:
        require_new_folder(kept := Path(arguments.output))
        demonstrate(kept, kept / "report.html", arguments.parts)
    else:
        with tempfile.TemporaryDirectory(prefix="ecojet-demo-") as folder:
            demonstrate(Path(folder), None, arguments.parts)
    print("\nThese parts are synthetic, so the accuracy says nothing of yours. Next: ecojet train FOLDER -o MODEL")


def _demonstrate(folder: Path, report: Path | None, most_parts: float) -> None:
    photos, model_path = folder / "photos", folder / "caps.ecojet"
    print(f"1. Rendering synthetic bottle caps: {', '.join(CLASSES)}", flush=True)
    for seed, (split, count) in enumerate(PHOTOS_A_CLASS.items()):
        for index, (image, label) in enumerate(zip(*render_set(count, seed), strict=True)):
            (photos / split / label).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(photos / split / label / f"{index:04}.png", compress_level=1)

    print("\n2. ecojet train photos -o caps.ecojet", flush=True)
    train_folder(photos, model_path, Settings())

    print("\n3. ecojet evaluate caps.ecojet photos", flush=True)
    evaluate_folder(model_path, photos, report=report)

    model = ecojet.load(model_path)
    frames = [ecojet.read_photo(path) for path in sorted(photos.glob("test/*/*.png"))] * TIMED_PASSES
    started = time.perf_counter()
    for frame in frames:
        model.classify(frame)
    each_s = (time.perf_counter() - started) / len(frames)
    print(f"\n4. model.classify(frame): {each_s * 1e6:.0f} us a frame, {1 / each_s:,.0f} a second, on one core")

    print("\n5. ecojet run station.toml, on a simulated conveyor with the controller's own code", flush=True)
    run_conveyor(model_path, most_parts)
