"""Pictures that wait their turn: each part takes the next."""

import logging
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from ecojet.cameras import Shot
from ecojet.errors import DatasetError, FrameError
from ecojet.files import file_signature
from ecojet.frames import Pixels
from ecojet.frames.decode import read_photo
from ecojet.frames.folders import find_files
from ecojet.parallel import thread_map
from ecojet.station.causes import Cause
from ecojet.station.health import Health
from ecojet.station.triggers import Trigger

log = logging.getLogger(__name__)

SCAN_S = 0.02
WRITING_S = 2.0
"""How long a new file that cannot be read may still be being written."""


class Replay:
    live = False
    newest: Pixels | None = None

    def __init__(self, shots: Callable[[], Iterator[Shot]], repeat: bool = False) -> None:
        self._start, self._repeat, self._shots = shots, repeat, shots()
        self._next = next(self._shots, None)  # one ahead, so that a source that cannot be read is refused at once

    @property
    def exhausted(self) -> bool:
        return self._next is None

    def next_shot(self, timeout_s: float = 0) -> Shot | None:
        shot, self._next = self._next, next(self._shots, None)
        if self._next is None and self._repeat:
            self._shots = self._start()
            self._next = next(self._shots, None)
        return shot and shot._replace(arrived=time.monotonic())

    def shot_of(self, trigger: Trigger, deadline: float) -> Shot | None:
        return self.next_shot()

    def close(self) -> None:
        self._next, self._shots = None, iter(())


def photo_shots(folder: Path, paths: list[Path]) -> Iterator[Shot]:
    return thread_map(lambda path: _shot_of_file(folder, path, log.warning), paths)


def shown_name(folder: Path, path: Path) -> str:
    return os.fsencode(path.relative_to(folder)).decode(errors="backslashreplace")


def _shot_of_file(folder: Path, path: Path, complain: Callable[..., None]) -> Shot:
    name, arrived = shown_name(folder, path), time.monotonic()
    try:
        return Shot(read_photo(path), arrived, arrived, name)
    except FrameError as error:
        complain("%s", error)
        return Shot(None, arrived, arrived, name, Cause.BAD_FRAME)


class WatchedFolder:
    """Each photo that is there, appears or changes is a part. It only runs free: a file does not say whose it is."""

    live = exhausted = False
    newest: Pixels | None = None

    def __init__(self, folder: Path, health: Health) -> None:
        self._folder, self._health = folder, health
        self._done: dict[Path, object] = {}
        self._fresh: list[tuple[Path, object]] = []
        self._failing_since: dict[object, float] = {}
        self._next_scan = 0.0

    def next_shot(self, timeout_s: float) -> Shot | None:
        if not self._fresh:
            time.sleep(min(max(self._next_scan - time.monotonic(), 0), timeout_s))
            if time.monotonic() >= self._next_scan:
                self._scan()
        return self._read(*self._fresh.pop()) if self._fresh else None

    def shot_of(self, trigger: Trigger, deadline: float) -> Shot | None:
        return None

    def close(self) -> None:
        self._fresh = []

    def _scan(self) -> None:
        started = time.monotonic()
        try:
            present = {path: signature for path in find_files(self._folder) if (signature := file_signature(path))}
        except DatasetError as error:
            self._health.fault("camera", f"The watched folder is not working: {error}.")
        else:
            self._health.fault("camera", None)
            self._done = {path: each for path, each in self._done.items() if path in present}
            signatures = set(present.values())
            self._failing_since = {key: each for key, each in self._failing_since.items() if key in signatures}
            self._fresh = [pair for pair in reversed(present.items()) if self._done.get(pair[0]) != pair[1]]
        self._next_scan = time.monotonic() + max(SCAN_S, time.monotonic() - started)  # at most half of the time

    def _read(self, path: Path, signature: object) -> Shot | None:
        given_up = time.monotonic() - self._failing_since.setdefault(signature, time.monotonic()) > WRITING_S
        shot = _shot_of_file(self._folder, path, log.warning if given_up else log.debug)
        if file_signature(path) != signature or (shot.flaw and not given_up):
            return None
        self._done[path] = signature
        del self._failing_since[signature]
        return shot
