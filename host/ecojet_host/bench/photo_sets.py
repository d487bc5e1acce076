"""Accuracy, drift and the cost of training on real sets: `python -m ecojet_host.bench.photo_sets SET...`

Each set is a folder with train/ and test/. One that has a good class is also trained on its good photos alone.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import ecojet
from ecojet.evaluation import Evaluation, true_labels
from ecojet.frames.folders import find_labelled
from ecojet.frames.prepare import prepare
from ecojet.model.file import read_jet_model
from ecojet_host.training.augment import relit

GAINS = {"as_stored": 1.0, "less_light": 0.85, "more_light": 1.15}


def train_timed(folder: Path, model: Path, *options: str) -> dict[str, float]:
    """The whole command, with an empty kernel cache."""
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-m", "ecojet", "train", str(folder), "-o", str(model), *options]
        started = time.monotonic()
        process = subprocess.Popen(command, stdout=sys.stderr, env={**os.environ, "ECOJET_CACHE": cache})
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise ecojet.EcojetError(f"training on {folder} failed")
    return {"train_s": round(time.monotonic() - started), "train_mb": round(usage.ru_maxrss / 1024)}


def judge_under_light(model: ecojet.Model, folder: Path) -> dict[str, dict[str, Any]]:
    files = find_labelled(folder, "test")
    frames = [prepare(ecojet.read_photo(path), model.definition.geometry.frame) for path in files.paths]
    truth = true_labels(model.definition, files.labels)
    results = {}
    for name, gain in GAINS.items():
        lit = [relit(frame, gain) for frame in frames]
        results[name] = Evaluation(model.definition.decision, truth, model.classify_many(lit)).summary()
        del results[name]["confusion"]
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", metavar="SET", nargs="+", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=Path("build"), help="where the models go")
    parser.add_argument("--method", default="pooled")
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    for folder in arguments.sets:
        runs = {f"{folder.name}-{arguments.method}": folder}
        if arguments.method == "pooled" and (folder / "train/good").is_dir():
            runs[f"{folder.name}-good-only"] = folder / "train/good"
        for name, photos in runs.items():
            path = arguments.output / f"{name}.ecojet"
            cost = train_timed(photos, path, "--method", arguments.method)
            print(
                json.dumps({"model": name, **cost, **judge_under_light(ecojet.Model(read_jet_model(path)), folder)}),
                flush=True,
            )


if __name__ == "__main__":
    main()
