"""The belt's camera, and the station that reads it: `python -m ecojet_host.demo.belt_camera FOLDER`."""

import json
import logging
import math
import os
import socket
import struct
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from ecojet.cameras import Shot
from ecojet.cameras.live import LiveCamera
from ecojet.cli.line import run_until_stopped
from ecojet.frames import Pixels
from ecojet.station.config import read_config
from ecojet.station.station import Station

EXPOSURE = struct.Struct("<qd")
"""The part's number and the moment of exposure. Part n looks like picture n, going round."""
READ_S = 0.1


def socket_address(folder: Path) -> str:
    return str(folder / "camera")


class BeltCamera:
    def __init__(self, folder: Path, picture_of: Callable[[int], Pixels]) -> None:
        self._picture_of, self._socket = picture_of, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        Path(socket_address(folder)).unlink(missing_ok=True)
        self._socket.bind(socket_address(folder))
        self._socket.settimeout(READ_S)

    def read(self) -> Shot | None:
        try:
            number, exposed = EXPOSURE.unpack(self._socket.recv(EXPOSURE.size))
        except TimeoutError:
            return None
        arrived = time.monotonic()
        return Shot(self._picture_of(number), exposed, arrived, f"part {number}")

    def fire(self) -> None:
        """The controller's wire does that."""

    def close(self) -> None:
        self._socket.close()


def run_station(folder: Path, picture_of: Callable[[int], Pixels] | None = None) -> None:
    """The folder holds station.toml and pictures.npy. It runs until its input is closed, and prints its tally."""
    pictures = np.load(folder / "pictures.npy")
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    device = partial(BeltCamera, folder, picture_of or (lambda number: pictures[number % len(pictures)]))
    config = read_config(folder / "station.toml")
    station = Station(config, open_camera=lambda _, health: LiveCamera(device, "wire", health))
    # It has a session of its own, so that Ctrl-C spares it; but it must not outlive the belt.
    threading.Thread(target=_stop_at_end_of_input, args=[station], daemon=True).start()
    print(json.dumps(run_until_stopped(station, math.inf)))


def _stop_at_end_of_input(station: Station) -> None:
    os.read(sys.stdin.fileno(), 1)
    station.stop()


if __name__ == "__main__":
    run_station(Path(sys.argv[1]))
