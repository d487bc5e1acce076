"""What the station's tests share: a quick model, station files, and a station in a thread."""

import json
import socket
import sqlite3
import threading
import time
from contextlib import closing, contextmanager
from functools import cache

import numpy as np
from PIL import Image

from ecojet.model.envelope import BOUND, Envelope
from ecojet.model.file import save_model
from ecojet.model.forest import LEAF, NODE, Forest
from ecojet.model.geometry import Box, FrameFormat, Geometry
from ecojet.model.jet import Jet
from ecojet.model.jet_model import JetModel
from ecojet.model.taps import TAP, TapKind
from ecojet.model.verdict import Decision
from ecojet.station.config import read_config
from ecojet.station.station import Station

SIDE = 32
LEVELS = {"good": 150, "dented": 60, "weak": 110, "strange": 250}
"""A picture's brightest pixel in its top left cell: good, bad, good by a narrow margin, and unfamiliar."""


@cache
def brightness_model(labels=("dented", "good"), good=("good",), channels=1):
    geometry = Geometry(FrameFormat(SIDE, SIDE, channels), Box(0, 0, SIDE, SIDE), 1, 16, 16)
    taps = np.array([(0, TapKind.MAX, 0, 0, 0, 0)], TAP)
    nodes = [(0, 100, 1, 0), (LEAF, 1000, 0, 0), (0, 120, 3, 0), (LEAF, 100, 0, 1), (LEAF, 1000, 0, 1)]
    familiarity = Envelope(np.array([(0, 20, 220, 0, 1)], BOUND), 0)
    forest, decision = Forest(1, np.array(nodes, NODE), (0, 0)), Decision(labels, good, 50, 0.01)
    return JetModel(geometry, (Jet(0, 0, 0, 0, 0),), taps, forest, familiarity, decision)


def picture(kind, seed=0):
    pixels = np.random.default_rng(seed).integers(0, LEVELS[kind], (SIDE, SIDE), np.uint8)
    pixels[0, 0] = LEVELS[kind]
    return pixels


def write_station(
    folder, kinds=("good", "dented"), top="", camera='source = "photos"', tables="", page="enabled = false"
):
    (folder / "photos").mkdir(parents=True, exist_ok=True)
    for index, kind in enumerate(kinds):
        Image.fromarray(picture(kind, index)).save(folder / f"photos/{index:05}.png")
    save_model(brightness_model(), folder / "model.ecojet")
    text = f'model = "model.ecojet"\n{top}\n[camera]\n{camera}\n{tables}\n[page]\n{page}\n'
    (folder / "station.toml").write_text(text)
    return folder / "station.toml"


@contextmanager
def running(path, **options):
    """Its tally is `station.tally` afterwards."""
    station = Station(read_config(path), **options)
    thread = threading.Thread(target=lambda: setattr(station, "tally", station.run()))
    thread.start()
    try:
        yield station
    finally:
        station.stop()
        thread.join()


def eventually(condition, seconds=20):
    until = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < until, "it did not happen in time"
        time.sleep(0.01)
    return result


def rows(folder, query="SELECT cause FROM parts ORDER BY run, number"):
    with closing(sqlite3.connect(folder / "station.sqlite")) as database:
        return [row if len(row) > 1 else row[0] for row in database.execute(query)]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def problems(station):
    return json.dumps([problem.words for problem in station.health.problems.values()])
