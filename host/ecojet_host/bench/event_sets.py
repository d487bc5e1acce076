"""Accuracy, pruning and quantising on sets of recordings: `python -m ecojet_host.bench.event_sets SET...`

Each set is a folder with train/ and test/, or one of photos: those are simulated, and the last third of each class
is the test.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from ecojet.events.folders import find_recordings, holds_recordings
from ecojet.loading import on_backend
from ecojet.model.file import Definition, save_model
from ecojet_host.events.clips import ClipSet, loaded_clips
from ecojet_host.events.command import simulate_folder
from ecojet_host.events.counted import train_on_counts
from ecojet_host.events.survey import learn_format
from ecojet_host.training.settings import Settings
from ecojet_host.vit.examples import Examples, mean_macs
from ecojet_host.vit.recipe import VitSettings
from ecojet_host.vit.trainer import fine_tune, finished, is_right


def simulated_split(photos: Path, folder: Path) -> Path:
    simulate_folder(photos, folder / "train")
    for label in (folder / "train").iterdir():
        paths = sorted(label.iterdir())
        (folder / "test" / label.name).mkdir(parents=True)
        for path in paths[len(paths) * 2 // 3 :]:
            path.rename(folder / "test" / label.name / path.name)
    return folder


def judged(definition: Definition, backend: str, test: ClipSet) -> dict[str, float]:
    verdicts = on_backend(definition, backend).classify_many(test[index] for index in range(len(test)))
    right = [verdict.label == facts.label for verdict, facts in zip(verdicts, test.facts, strict=True)]
    return {"accuracy": round(float(np.mean(right)), 4), "unfamiliar": sum(not each.familiar for each in verdicts)}


def measure(train: ClipSet, test: ClipSet, arguments: argparse.Namespace, path: Path) -> dict[str, Any]:
    settings, started = Settings(arguments.method, seed=arguments.seed), time.monotonic()
    if settings.method != "vit":
        save_model(jets := train_on_counts(train, learn_format(train, None), settings), path)
        return {"train_s": round(time.monotonic() - started), "native": judged(jets, "native", test)}
    vit = VitSettings(threshold=arguments.threshold)
    trained = fine_tune(train, settings, vit, None, path)
    save_model(model := finished(trained, settings, vit), path)
    train_s = round(time.monotonic() - started)
    for checkpoint in trained.checkpoints:
        checkpoint.unlink()
    classes, labels = test.classes_and_labels()
    examples, everything = Examples(test, model.events, labels, len(classes)), np.arange(len(test))
    ratios, unpruned = examples.ratios(everything), model.steered(0, None)
    macs, all_macs = (mean_macs(model.encoder, len(classes), ratios, each) for each in (model.pruning, None))
    return {
        "train_s": train_s,
        "threshold": model.pruning.threshold,
        "macs": round(macs),
        "macs_saved": round(1 - macs / all_macs, 4),
        "float": round(float(is_right(trained.network, examples, everything, model.pruning).mean()), 4),
        "onnx": judged(model, "onnx", test),
        "tflite": judged(model, "tflite", test),
        "onnx_at_threshold_0": judged(unpruned, "onnx", test),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", metavar="SET", nargs="+", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=Path("build"), help="where the models go")
    parser.add_argument("--method", default="vit")
    parser.add_argument("--threshold", type=float, help="0 trains a model that is never pruned")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    for given in arguments.sets:
        with tempfile.TemporaryDirectory(prefix="ecojet-") as scratch:
            folder = given if holds_recordings(given) else simulated_split(given, Path(scratch))
            train, test = (loaded_clips(find_recordings(folder, split), None) for split in ("train", "test"))
            with train as train_clips, test as test_clips:
                path = arguments.output / f"{given.name}-{arguments.method}.ecojet"
                figures = measure(train_clips, test_clips, arguments, path)
        print(json.dumps({"set": given.name, "simulated": folder != given, **figures}), flush=True)


if __name__ == "__main__":
    main()
