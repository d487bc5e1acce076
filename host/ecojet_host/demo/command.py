"""`ecojet demo`: the main job from start to end, on parts that it draws itself."""

import argparse
import tempfile
import time
from pathlib import Path

from PIL import Image

import ecojet
from ecojet.cli.evaluate import evaluate_folder
from ecojet_host.demo.conveyor import run_conveyor
from ecojet_host.demo.parts import CLASSES, render_set
from ecojet_host.training.command import train_folder
from ecojet_host.training.settings import Settings

PHOTOS_A_CLASS = {"train": 250, "test": 100}
TIMED_PASSES = 10


def run(arguments: argparse.Namespace) -> None:
    if not arguments.output:
        with tempfile.TemporaryDirectory(prefix="ecojet-demo-") as folder:
            _demonstrate(Path(folder), None, arguments.parts)
        return
    kept = Path(arguments.output)
    if kept.exists() and (kept.is_file() or any(kept.iterdir())):
        raise ecojet.EcojetError(f"{kept}: is not empty; name a new folder")
    _demonstrate(kept, kept / "report.html", arguments.parts)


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
    print("\nThese parts are synthetic, so the accuracy says nothing of yours. Next: ecojet train FOLDER -o MODEL")
