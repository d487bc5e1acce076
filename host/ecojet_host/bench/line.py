"""The station's rate, latency and endurance: `python -m ecojet_host.bench.line MODEL FOLDER [--soak N]`"""

import argparse
import json
import math
import os
import sqlite3
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from ecojet import load, read_photo
from ecojet.cameras import Shot
from ecojet.cameras.replay import Replay
from ecojet.frames import Pixels
from ecojet.frames.folders import find_files
from ecojet.office.database import reading
from ecojet.office.reports import summary
from ecojet.station.config import read_config
from ecojet.station.station import Station
from ecojet_host.bench.line_latency import latencies, page_open

PICTURES = 500
RATE_PARTS, PLAIN_S, TURNS = 60_000, 2.0, 3
SOAK_CAP_MB = 50
PLAIN_JOURNALS = {"default": "", "wal_unsynced": "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("folder", type=Path, help="photos of the model's parts")
    parser.add_argument("--soak", metavar="N", type=int, help="only run so many parts, watching memory and disk")
    arguments = parser.parse_args()
    paths, model = find_files(arguments.folder), arguments.model.absolute()
    pictures = [read_photo(paths[index]) for index in np.random.default_rng(0).permutation(len(paths))[:PICTURES]]
    if arguments.soak:
        print(json.dumps(soak(model, pictures, arguments.soak)))
        return
    turns = [rates(model, pictures) for _ in range(TURNS)]
    print(json.dumps({name: round(np.median([turn[name] for turn in turns])) for name in turns[0]}), flush=True)
    for figures in latencies(model, pictures):
        print(json.dumps(figures), flush=True)


@contextmanager
def station_on(model: Path, pictures: list[Pixels], tables: str = "") -> Iterator[tuple[Station, Path]]:
    with tempfile.TemporaryDirectory(prefix="ecojet-bench-") as name:
        path = Path(name, "station.toml")
        path.write_text(f'model = {json.dumps(str(model))}\n[camera]\nsource = "."\n[page]\nport = 0\n{tables}')
        camera = Replay(lambda: (Shot(picture, 0, 0) for picture in pictures), repeat=True)
        station = Station(read_config(path), open_camera=lambda *_: camera)
        with page_open(station.page_url or ""):
            yield station, path.with_suffix(".sqlite")


def rates(model: Path, pictures: list[Pixels]) -> dict[str, float]:
    """Parts a second. The station's time runs until its last record is on the disk."""
    with station_on(model, pictures) as (station, _):
        started = time.perf_counter()
        station.run(RATE_PARTS)
        ours = RATE_PARTS / (time.perf_counter() - started)
    return {"station": ours} | {
        f"plain_{name}": plain_rate(model, pictures, each) for name, each in PLAIN_JOURNALS.items()
    }


def plain_rate(model_path: Path, pictures: list[Pixels], journal: str) -> float:
    """The same model, and one committed insert a part: no pictures, no index and no page."""
    model = load(model_path)
    with tempfile.TemporaryDirectory() as name, closing(sqlite3.connect(Path(name, "plain.sqlite"))) as database:
        database.executescript(f"{journal} CREATE TABLE parts (time, passed, label, confidence, backend)")
        started, count = time.perf_counter(), 0
        while (seconds := time.perf_counter() - started) < PLAIN_S:
            verdict = model.classify(pictures[count % len(pictures)])
            with database:
                row = (time.time(), verdict.passes, verdict.label, verdict.confidence, model.backend)
                database.execute("INSERT INTO parts VALUES (?, ?, ?, ?, ?)", row)
            count += 1
    return count / seconds


def soak(model: Path, pictures: list[Pixels], parts: int) -> dict[str, Any]:
    samples: list[tuple[int, float, float, float]] = []
    with station_on(model, pictures, f"[records]\nmax_mb = {SOAK_CAP_MB}") as (station, records):
        runner = threading.Thread(target=station.run, args=[parts])
        runner.start()
        while runner.is_alive():
            with suppress(OSError):  # the office and its log go at the end
                disk_mb = sum(each.stat().st_size for each in records.parent.glob(f"{records.name}*")) / 1e6
                memory = (_resident_mb(process) for process in (os.getpid(), station.reporter.office.process.pid))
                samples.append((station.reporter.tally()["parts"], next(memory), next(memory), disk_mb))
            runner.join(0.1)
        with reading(records) as database:
            facts = summary(database, 0, math.inf)
    tenths = [next(each for each in samples if each[0] >= share * parts) for share in (0.1, 0.5, 0.9)]
    return {
        "station_mb_at_10_50_90_percent": [round(each[1], 1) for each in tenths],
        "office_mb": [round(each[2], 1) for each in tenths],
        "most_disk_mb": round(max(each[3] for each in samples), 1),
        "cap_mb": SOAK_CAP_MB,
        "parts": parts,
        "recorded": facts["parts"],
        "dropped_by_cap": facts["dropped_by_cap"],
    }


def _resident_mb(process: int) -> float:
    return int(Path(f"/proc/{process}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


if __name__ == "__main__":
    main()
