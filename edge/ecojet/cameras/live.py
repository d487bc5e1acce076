"""A camera on a moving line. Frames are matched to parts by when they were exposed, never by their order."""

import math
import threading
import time
import zlib
from collections import deque
from collections.abc import Callable
from contextlib import closing
from typing import Protocol

import numpy as np

from ecojet.cameras import Shot
from ecojet.errors import StationError
from ecojet.frames import Pixels
from ecojet.station.causes import Cause
from ecojet.station.health import Health
from ecojet.station.triggers import Trigger

MAX_WAITING, MAX_WAITING_BYTES = 256, 32 * 2**20
REOPEN_S, SILENT_S, OPEN_S = 0.5, 2.0, 10.0
MISSES_TO_FAULT, MISSING_TO_FAULT_S = 3, 0.25
PICTURES_REMEMBERED = 16  # a frozen driver may go round its old buffers
ROWS_HASHED = 32
NO_FRESH_PICTURES = "several parts in a row had no fresh picture"
FIRING_SLACK_S = 0.005
TIME_SLACK = 1 / 3
"""Of the least gap between parts: how wrong a frame's time may be, and still not pass for a neighbour's."""


def show_fault(health: Health, reason: object) -> None:
    health.fault("camera", f"The camera is not working: {reason}.")


class Device(Protocol):
    """It raises StationError when the camera has gone."""

    def read(self) -> Shot | None:
        """Waits only briefly."""

    def fire(self) -> None:
        """Only where the station triggers it."""

    def close(self) -> None: ...


class LiveCamera:
    """`trigger` is what exposes a frame: the controller's "wire", the station's "software", or None if it streams."""

    live, exhausted = True, False

    def __init__(
        self, open_device: Callable[[], Device], trigger: str | None, health: Health, skips: bool = False
    ) -> None:
        """`skips` says that free running wants only the newest frame, not each."""
        self._open_device, self._trigger, self._health, self._skips = open_device, trigger, health, skips
        self.newest: Pixels | None = None
        self._device: Device | None = None
        self._waiting: deque[Shot] = deque()
        self._changed, self._closing, self._tried = threading.Condition(), threading.Event(), threading.Event()
        self._hashes: deque[int] = deque(maxlen=PICTURES_REMEMBERED)
        self._overrun = self._misses = self._owed = 0
        self._opened, self._missing_since, self._failing = math.inf, 0.0, False
        self._thread = threading.Thread(target=self._keep_reading, name="camera", daemon=True)
        self._thread.start()
        self._tried.wait(OPEN_S)

    def next_shot(self, timeout_s: float) -> Shot | None:
        with self._changed:
            if self._skips:
                self._waiting.clear()
            elif self._overrun:  # a frame that there was no room for is a part too
                self._overrun -= 1
                return Shot(None, time.monotonic(), time.monotonic(), flaw=Cause.NO_FRAME)
            shot = self._waiting.popleft() if self._changed.wait_for(lambda: self._waiting, timeout_s) else None
        return shot and self._vetted(shot)

    def shot_of(self, trigger: Trigger, deadline: float) -> Shot | None:
        if trigger.doomed:
            return None
        first, last = self._window(trigger)
        with self._changed:
            while self._changed.wait_for(lambda: self._waiting, deadline - time.monotonic()):
                if self._waiting[0].exposed >= last:
                    break
                # After a miss, the next frame may be that part's own, delayed so that it looks like this one's.
                shot, suspect, self._owed = self._waiting.popleft(), self._owed, max(self._owed - 1, 0)
                if shot.exposed > first:
                    return None if suspect else self._vetted(shot)
            self._owed = min(self._owed + (self._trigger is not None), MISSES_TO_FAULT)
        if self._opened < first < last:  # else it is no fault of the camera that is open now
            self._miss()
        return None

    def _miss(self) -> None:
        if not self._misses:
            self._missing_since = time.monotonic()
        self._misses += 1
        if self._misses >= MISSES_TO_FAULT and time.monotonic() - self._missing_since > MISSING_TO_FAULT_S:
            self._failing = True
            show_fault(self._health, NO_FRESH_PICTURES)  # its own thread may be stuck in the driver

    def close(self) -> None:
        self._closing.set()
        self._thread.join(SILENT_S)

    def _window(self, trigger: Trigger) -> tuple[float, float]:
        """When a frame must have been exposed, to show this part and no other."""
        if self._trigger == "wire":
            slack_s = TIME_SLACK * trigger.gap_s
            first = max(trigger.previous + slack_s, trigger.latest - trigger.gap_s)
            return first, trigger.earliest + trigger.gap_s - slack_s
        if self._trigger is None:
            return trigger.latest, trigger.earliest + trigger.gap_s
        fired = time.monotonic()
        try:
            if device := self._device:
                device.fire()
        except StationError:
            self._failing = True
        return fired - FIRING_SLACK_S, trigger.earliest + trigger.gap_s

    def _vetted(self, shot: Shot) -> Shot:
        """No sensor gives the same picture twice."""
        if shot.pixels is not None:
            digest = zlib.crc32(np.ascontiguousarray(shot.pixels[:: max(1, len(shot.pixels) // ROWS_HASHED)]).data)
            if digest in self._hashes and shot.pixels.min() < shot.pixels.max():  # but darkness can, and glare
                shot = shot._replace(flaw=Cause.FROZEN)
            else:
                self._hashes.append(digest)
        if shot.flaw:
            self._miss()
        else:
            self._misses = 0
        return shot

    def _keep_reading(self) -> None:
        while not self._closing.is_set():
            try:
                with closing(self._open_device()) as device:
                    self._read_from(device)
            except Exception as error:  # whatever a driver raises, the camera has to be tried again
                show_fault(self._health, error)
            self._tried.set()
            self._closing.wait(REOPEN_S)

    def _read_from(self, device: Device) -> None:
        self._device, self._misses, self._failing = device, 0, False
        self._opened = heard = time.monotonic()
        try:
            if self._trigger:  # it is silent until there is a part, and the line may be waiting for READY
                self._health.fault("camera", None)
                self._tried.set()
            while not self._closing.is_set():
                shot = device.read()
                if self._failing:
                    raise StationError(NO_FRESH_PICTURES)
                if shot:
                    heard = time.monotonic()
                    self._keep(shot)
                    self._health.fault("camera", None)
                    self._tried.set()
                if not self._trigger and time.monotonic() - heard > SILENT_S:
                    raise StationError("it has stopped sending frames")
        finally:
            self._device, self._opened = None, math.inf

    def _keep(self, shot: Shot) -> None:
        size = 0 if shot.pixels is None else shot.pixels.nbytes
        with self._changed:
            self._waiting.append(shot)
            if len(self._waiting) > max(2, min(MAX_WAITING, MAX_WAITING_BYTES // max(size, 1))):
                self._waiting.popleft()
                self._overrun += 1
            self._changed.notify()
        self.newest = shot.pixels
