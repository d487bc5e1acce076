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
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import ecojet
from ecojet.evaluation import true_labels
from ecojet.model.file import read_jet_model
from ecojet.model.jet_model import JetModel
from ecojet_host.bench.sets import Photos, photo_set
from ecojet_host.drifts import HARSH, TURNED, UNCHANGED, USUAL, Change, figures_under
from ecojet_host.training.settings import Settings
from ecojet_host.training.trainer import train

FEW_A_CLASS = 20
# A child's peak memory starts at its parent's, so a small parent stands in between.
_PEAK_KB = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def train_timed(folder: Path, model: Path, *options: str) -> dict[str, float]:
    """The whole command, with an empty kernel cache."""
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-m", "ecojet", "train", str(folder), "-o", str(model), *options]
        started = time.monotonic()
        environment = {**os.environ, "ECOJET_CACHE": cache}
        process = subprocess.run([sys.executable, "-c", _PEAK_KB, *command], stdout=subprocess.PIPE, env=environment)
    if process.returncode:
        raise ecojet.EcojetError(f"training on {folder} failed")
    return {"train_s": round(time.monotonic() - started), "train_mb": round(int(process.stdout) / 1024)}


def judged(model: JetModel, test: Photos, changes: Mapping[str, Change]) -> dict[str, dict[str, Any]]:
    figures = figures_under(changes, ecojet.Model(model), test.frames.__getitem__, true_labels(model, test.labels))
    return {name: {key: each[key] for key in each if key != "confusion"} for name, each in figures.items()}


def few(photos: Photos) -> Photos:
    return photos.at_most(FEW_A_CLASS * len(set(photos.labels)))


def default_figures(folder: Path, models: Path, method: str = Settings.method) -> dict[str, Any]:
    runs, test, figures = {method: folder}, photo_set(folder).test, {}
    if method == "pooled" and (folder / "train/good").is_dir():
        runs["good-only"] = folder / "train/good"
    for name, photos in runs.items():
        path = models / f"{folder.name}-{name}.ecojet"
        cost = train_timed(photos, path, "--method", method)
        figures[name] = cost | judged(read_jet_model(path), test, UNCHANGED | USUAL | HARSH | TURNED)
    return figures


def harder_figures(folder: Path) -> dict[str, Any]:
    public = photo_set(folder)
    cases = {"few": (few(public.train), Settings(), UNCHANGED), "rotate": (public.train, Settings(rotate=True), TURNED)}
    return {
        name: judged(train(photos.source(), *photos.numbered(), settings), public.test, changes)
        for name, (photos, settings, changes) in cases.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", metavar="SET", nargs="+", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=Path("build"), help="where the models go")
    parser.add_argument("--method", default=Settings.method)
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    for folder in arguments.sets:
        print(
            json.dumps({"set": folder.name, **default_figures(folder, arguments.output, arguments.method)}), flush=True
        )


if __name__ == "__main__":
    main()
