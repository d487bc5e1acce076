"""The demo's last step: new parts down the simulated belt, past a real station."""

import json
import math
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from ecojet.cli.line import tally_lines
from ecojet.cli.output import print_table
from ecojet.errors import EcojetError
from ecojet.station.config import read_config
from ecojet_host.demo import belt_camera
from ecojet_host.demo.belt import Belt
from ecojet_host.demo.chip import HostChip
from ecojet_host.demo.parts import CLASSES, random_labels, render_part

PARTS_PER_S = 40
PICTURES, SEED = 600, 2
UNATTENDED_PARTS = 400
"""With no terminal, nobody could stop it."""

STATION = """\
model = {model}
name = "demo"

[camera]
source = "aravis"  # the demo puts the belt's camera in its place

[controller]
port = "controller"
belt_mm_per_s = 2000
part_mm = 30
gate_mm = 600
reject_run = 0  # a busy laptop should not stop the belt

[page]
port = 0  # any that is free
"""


def run_conveyor(model_path: Path, most_parts: float) -> None:
    truths = random_labels(PICTURES, rng := np.random.default_rng(SEED))
    if most_parts == math.inf and not sys.stdin.isatty():
        most_parts = UNATTENDED_PARTS
    if most_parts == math.inf:
        print("Ctrl-C stops the belt.", flush=True)

    bins: Counter[tuple[str, bool]] = Counter()
    with tempfile.TemporaryDirectory(prefix="ecojet-line-") as name:
        line = Path(name)
        np.save(line / "pictures.npy", [render_part(label, rng) for label in truths])
        (line / "station.toml").write_text(
            STATION.format(model=json.dumps(str(model_path.absolute()), ensure_ascii=False))
        )
        with closing(Belt(HostChip(), read_config(line / "station.toml"), PARTS_PER_S, line)) as belt:
            belt.binned = lambda part: bins.update([(truths[part.number % PICTURES], part.passed)])
            belt.to_feed = most_parts
            tally = run_line(belt, [sys.executable, "-m", belt_camera.__name__, name])

    print("\nThe station's tally:")
    print_table(tally_lines(tally))
    print("\nWhat really ended in each bin:")
    print_table(
        [("part", "good bin", "reject bin"), *((each, bins[each, True], bins[each, False]) for each in CLASSES)], 1
    )


def run_line(belt: Belt, station_command: list[str]) -> dict[str, Any]:
    """Until the belt has binned all its parts. Ctrl-C stops the feed, and the parts on their way are still sorted."""

    def stop_feeding(*_: object) -> None:
        belt.to_feed = 0

    usual = signal.signal(signal.SIGINT, stop_feeding)
    with subprocess.Popen(
        station_command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
    ) as station:
        assert station.stdin
        assert station.stdout
        try:
            while not belt.finished and station.poll() is None:
                belt.step()
        finally:
            signal.signal(signal.SIGINT, usual)
            station.stdin.close()
        while station.poll() is None:
            belt.step()
        if station.returncode:
            raise EcojetError("the station stopped before it had sorted the parts")
        return json.loads(station.stdout.read())
