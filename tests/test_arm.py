"""Bundles, installed and run under QEMU as a Cortex-A9 and as a 64-bit Raspberry Pi."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from ecojet import load, read_events
from ecojet.cli.main import main
from ecojet.model.file import save_model
from helpers import PHOTOS, needs_photos
from line_helpers import rows
from random_models import random_model

ROOTS = {"armv7": "armhf", "aarch64": "arm64"}
NUMPY_STEP = int(os.environ.get("ECOJET_ARM_NUMPY_STEP", 10))  # emulated, it takes a tenth of a second a photo
pytestmark = pytest.mark.parametrize("target", ROOTS)


def output_of(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd="/")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def installed(target, folder, *models):
    """The release, and what the installer said. The image's own files stay as they are."""
    python = Path(f"{os.environ.get('ECOJET_ARM', Path('.venv').absolute())}-{ROOTS[target]}/python")
    assert python.exists(), "`make test` unpacks the ARM systems"
    options = ["--target", target, "--python", "3.11", "-o", str(folder / "bundle.tar.gz")]
    assert main(["bundle", *map(str, models), *options]) == 0
    output_of("tar", "-xf", folder / "bundle.tar.gz", "-C", folder)

    def image():
        return {
            path: path.lstat().st_mtime_ns
            for path in python.parent.rglob("*")
            if "__pycache__" not in path.parts and not path.is_dir()
        }

    before, words = image(), output_of(python, folder / "ecojet-bundle/install", "--folder", folder / "ecojet")
    assert image() == before
    assert not list(folder.glob("ecojet/current/numpy*"))
    return folder / "ecojet/current", words


def verdicts_on(release, model, backend, *files):
    lines = output_of(
        release / "bin/ecojet", "classify", release / model / "model.ecojet", *files, "--json", "--backend", backend
    )
    return [json.loads(line) for line in lines.splitlines()]


@needs_photos
def test_real_photos_get_the_hosts_scores_on_both_back_ends_and_in_a_station(target, dates_model, tmp_path):
    (release, _), photos = installed(target, tmp_path, dates_model), PHOTOS / "dates/test"
    size = sum(path.stat().st_size for path in (tmp_path / "ecojet").rglob("*") if path.is_file())
    assert size < 15e6
    native = verdicts_on(release, "model-0", "native", photos)
    files = [line["file"] for line in native]
    host = list(load(dates_model).classify_files(files))
    assert len(host) >= 500
    numpy = verdicts_on(release, "model-0", "numpy", *files[::NUMPY_STEP])
    for lines, verdicts in ((native, host), (numpy, host[::NUMPY_STEP])):
        assert [(tuple(line["scores"]), line["passes"]) for line in lines] == [(v.scores, v.passes) for v in verdicts]

    replayed = sorted(photos.iterdir())[0]
    station = f'model = "{release}/model-0/model.ecojet"\n[camera]\nsource = "{replayed}"\n[page]\nport = 0\n'
    (tmp_path / "station.toml").write_text(station)
    tally = json.loads(output_of(release / "bin/ecojet", "run", tmp_path / "station.toml", "--json"))
    expected = [(each.label, "native") for each in host[: len(list(replayed.iterdir()))]]
    assert (rows(tmp_path, "SELECT label, backend FROM parts ORDER BY number"), tally["unrecorded"]) == (expected, 0)


def test_events_and_every_kind_of_tap(target, vit_model, count_model, shapes, tmp_path):
    """The installer compares each model's reference frames with the host's."""
    save_model(
        random_model(np.random.default_rng(0), points=True, grouped=True, units=9)[0], tmp_path / "points.ecojet"
    )
    release, words = installed(target, tmp_path, vit_model, count_model, tmp_path / "points.ecojet")
    runtime = "tflite" if target == "armv7" else "onnx"
    assert (words.count("on native are exactly the host's"), f"on {runtime} are exactly" in words) == (2, True)
    lines = verdicts_on(release, "model-0", "auto", *shapes.glob("test/*/00[0-3].npz"))
    host = load(vit_model, runtime).classify_many(read_events(line["file"]) for line in lines)
    assert [(line["label"], line["passes"], line["backend"]) for line in lines] == [
        (v.label, v.passes, runtime) for v in host
    ]
    assert np.abs(np.subtract([line["scores"] for line in lines], [each.scores for each in host])).max() < 400
