"""How soon verdicts come, on the simulated belt with the page open. As a script, it is that belt's station."""

import json
import multiprocessing
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import cv2
import numpy as np

from ecojet.controller.protocol import Decoder, Kind
from ecojet.frames import Pixels
from ecojet.office.database import reading
from ecojet.station.config import read_config
from ecojet_host.demo.belt import Belt, BeltPart
from ecojet_host.demo.belt_camera import run_station
from ecojet_host.demo.chip import HostChip
from ecojet_host.demo.conveyor import run_line

PARTS_PER_S, PARTS = 200, 4000
CAMERA_SIZE = (640, 480)
LIVE_S = 0.2
STATION = """model = {model}
[camera]
source = "aravis"
[controller]
port = "port"
belt_mm_per_s = 2000
part_mm = 7
gate_mm = 300
reject_run = 0
[page]
port = {port}
"""


def _as_camera_sends(picture: Pixels) -> Pixels:
    return cv2.resize(picture if picture.ndim == 3 else np.dstack([picture] * 3), CAMERA_SIZE)


# How a frame is stored, and how the camera's thread decodes it.
FORMATS: dict[str, tuple[Callable[[Pixels], Any], Callable[[Any], Pixels]]] = {
    "raw": (lambda picture: picture, lambda picture: picture),
    "640x480 YUYV": (
        lambda picture: cv2.cvtColor(_as_camera_sends(picture), cv2.COLOR_RGB2YUV_YUYV),
        lambda packed: cv2.cvtColor(cv2.cvtColor(packed, cv2.COLOR_YUV2BGR_YUYV), cv2.COLOR_BGR2RGB),
    ),
    "640x480 MJPEG": (
        lambda picture: cv2.imencode(".jpg", _as_camera_sends(picture)[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])[1],
        lambda packed: cv2.cvtColor(np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR)), cv2.COLOR_BGR2RGB),
    ),
}


def _browse(url: str) -> None:
    """The requests that the page makes, at its pace or faster."""
    seen = set()
    while True:
        time.sleep(LIVE_S)
        with suppress(OSError):
            urlopen(f"{url}live").read()
            urlopen(f"{url}status").read()
            if (turn := int(time.monotonic() / 1.5)) not in seen:
                seen.add(turn)
                for part in json.load(urlopen(f"{url}rejects")):
                    for route in ("picture", "cells"):
                        urlopen(f"{url}{route}/{part['run']}/{part['number']}").read()


@contextmanager
def page_open(url: str) -> Iterator[None]:
    browser = multiprocessing.get_context("spawn").Process(target=_browse, args=[url], daemon=True)
    browser.start()
    try:
        yield
    finally:
        browser.kill()


class _TimedBelt(Belt):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._decoder, self._triggered = Decoder(), dict[int, float]()
        self.waits_s: list[float] = []

    def expose(self, part: BeltPart, at: float) -> None:
        self._triggered[part.number] = at
        super().expose(part, at)

    def to_controller(self, sent: bytes) -> bytes:
        tags = [message.fields["tag"] for message in self._decoder.feed(sent) if message.kind == Kind.VERDICT]
        self.waits_s += [time.monotonic() - self._triggered.pop(tag) for tag in tags if tag in self._triggered]
        return sent


def latencies(model: Path, pictures: list[Pixels]) -> Iterator[dict[str, Any]]:
    for name in FORMATS:
        with (
            tempfile.TemporaryDirectory(prefix="ecojet-bench-") as temporary,
            socket.create_server(("127.0.0.1", 0)) as spare,
        ):
            folder, port = Path(temporary), spare.getsockname()[1]
            spare.close()
            np.save(folder / "pictures.npy", pictures[:100])
            (folder / "station.toml").write_text(STATION.format(model=json.dumps(str(model)), port=port))
            belt = _TimedBelt(HostChip(), read_config(folder / "station.toml"), PARTS_PER_S, folder)
            belt.to_feed = PARTS
            with closing(belt), page_open(f"http://127.0.0.1:{port}/"):
                tally = run_line(belt, [sys.executable, "-m", __name__, temporary, name])
            with reading(folder / "station.sqlite") as database:
                own_us = [row[0] for row in database.execute("SELECT latency_us FROM parts WHERE label NOT NULL")]
        yield {
            "frames": name,
            "frame_to_verdict_ms_p50_p99": (np.percentile(own_us, [50, 99]) / 1000).round(2).tolist(),
            "trigger_to_controller_ms_p50_p99": (np.percentile(belt.waits_s, [50, 99]) * 1000).round(2).tolist(),
            "parts": tally["parts"],
            "causes": tally["causes"],
        }


if __name__ == "__main__":
    cv2.setNumThreads(1)
    store, decode = FORMATS[sys.argv[2]]
    stored = [store(picture) for picture in np.load(Path(sys.argv[1], "pictures.npy"))]
    run_station(Path(sys.argv[1]), lambda number: decode(stored[number % len(stored)]))
