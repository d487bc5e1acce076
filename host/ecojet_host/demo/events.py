"""`ecojet demo --events`: the same job with a simulated event camera and a ViT."""

import json
import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

import ecojet
from ecojet.cli.evaluate import evaluate_folder
from ecojet.cli.line import run_until_stopped, tally_lines
from ecojet.cli.output import print_table
from ecojet.events import Events
from ecojet.events.recording import save_events
from ecojet.office.database import connect
from ecojet.station.config import read_config
from ecojet.station.station import Station
from ecojet_host.demo.parts import CLASSES, random_labels, render_part, render_set
from ecojet_host.events.saccades import SACCADE_US, record
from ecojet_host.training.command import train_recordings
from ecojet_host.training.settings import Settings
from ecojet_host.vit.recipe import VitSettings

CLIPS_A_CLASS = {"train": 100, "test": 40}
EPOCHS, USUAL_PARTS, SEED = 8, 100, 2
WINDOW_US = 3 * SACCADE_US
STATION = f"""\
model = "caps.ecojet"
name = "demo"

[camera]
source = "camera.py"
window_ms = {WINDOW_US // 1000}

[page]
port = 0  # any that is free
"""
CAMERA = """\
from ecojet_host.demo.events import filmed


def events():
    return filmed({labels})
"""


def demonstrate(folder: Path, report: Path | None, most_parts: float) -> None:
    recordings, model_path, rng = folder / "recordings", folder / "caps.ecojet", np.random.default_rng(0)
    print(f"1. Filming synthetic bottle caps with a simulated event camera: {', '.join(CLASSES)}", flush=True)
    for seed, (split, count) in enumerate(CLIPS_A_CLASS.items()):
        for index, (image, label) in enumerate(zip(*render_set(count, seed), strict=True)):
            (recordings / split / label).mkdir(parents=True, exist_ok=True)
            save_events(record(image, rng), recordings / split / label / f"{index:04}.npz")

    print(f"\n2. ecojet train recordings -o caps.ecojet --epochs {EPOCHS}", flush=True)
    train_recordings(recordings, model_path, Settings("vit"), VitSettings(epochs=EPOCHS))

    print("\n3. ecojet evaluate caps.ecojet recordings", flush=True)
    evaluate_folder(model_path, recordings, report=report)

    model, clips = ecojet.load(model_path), list(map(ecojet.read_events, sorted(recordings.glob("test/*/*"))))
    started = time.perf_counter()
    model.classify_many(clips)
    print(f"\n4. model.classify(events): {(time.perf_counter() - started) / len(clips) * 1000:.1f} ms a window")

    print("\n5. ecojet run station.toml, on new parts from a Python iterator", flush=True)
    truths = random_labels(USUAL_PARTS if most_parts == math.inf else int(most_parts), np.random.default_rng(SEED))
    (folder / "camera.py").write_text(CAMERA.format(labels=json.dumps(truths)))
    (folder / "station.toml").write_text(STATION)
    config = read_config(folder / "station.toml")
    print_table(tally_lines(run_until_stopped(Station(config), len(truths))))
    with closing(connect(config.records_path)) as records:
        passes = [bool(row[0]) for row in records.execute("SELECT passed FROM parts ORDER BY number")]
    bins = Counter(zip(truths, passes, strict=False))
    print()
    print_table([("part", "passed", "rejected"), *((each, bins[each, True], bins[each, False]) for each in CLASSES)], 1)


def filmed(labels: list[str]) -> Iterator[Events]:
    """One part after another, each in a window of its own."""
    rng = np.random.default_rng(SEED)
    for number, label in enumerate(labels):
        events = record(render_part(label, rng), rng)
        yield replace(events, t=events.t - events.t[0] * (not number) + number * WINDOW_US)
