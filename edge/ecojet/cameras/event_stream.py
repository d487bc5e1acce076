"""A live event camera: any iterator of event arrays, cut into windows by time or at each trigger."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from ecojet.cameras import Shot
from ecojet.cameras.live import MAX_WAITING, REOPEN_S, SILENT_S, show_fault
from ecojet.errors import StationError
from ecojet.events import MAX_WINDOW_EVENTS, Events, Size
from ecojet.events.columns import Reader
from ecojet.events.windows import MAX_EMPTY_WINDOWS, Backlog
from ecojet.station.causes import Cause
from ecojet.station.health import Health
from ecojet.station.triggers import Trigger

CLOCK_DRIFT = 200e-6  # two crystals, each within 100 parts in a million
LIVE_VIEW_US = 100_000
SILENT = "it sends no events"


class _Timeline:
    """The events since the camera was opened, and how its clock stands to the station's."""

    def __init__(self, first_us: int) -> None:
        self.backlog = Backlog()
        self.whole_from_us = self.newest_us = self.cut_until_us = self._first_us = first_us
        self._opened = self._synced = time.monotonic()
        self._offset_s = math.inf

    def sync(self, time_us: int) -> float:
        """When that moment was, given that it has passed. The promptest delivery tells the most."""
        now = time.monotonic()
        self._offset_s = min(self._offset_s + CLOCK_DRIFT * (now - self._synced), now - time_us / 1e6)
        self._synced = now
        return self._offset_s + time_us / 1e6

    def camera_us(self, moment: float) -> int:
        return round((moment - self._offset_s) * 1e6)

    def lead_s(self, time_us: int) -> float:
        """Above 0 only for a replay, since no camera sends the future."""
        return (time_us - self._first_us) / 1e6 - (time.monotonic() - self._opened)

    def forget_before(self, time_us: int) -> None:
        self.backlog.forget_before(time_us)
        self.whole_from_us = max(self.whole_from_us, time_us)


class EventStream:
    """A window is whole once a later event has come. None ever spans a fault."""

    live = True

    def __init__(
        self,
        open_stream: Callable[[], Iterable[Any]],
        sensor: Size | None,
        window_us: Callable[[], int],
        health: Health,
        *,
        deadline_s: float,
        triggered: bool,
        skips: bool,
    ) -> None:
        """`skips` says that free running wants only the newest window, not each."""
        self._open_stream, self._sensor, self._window_us, self._health = open_stream, sensor, window_us, health
        self._deadline_s, self._triggered, self._skips = deadline_s, triggered, skips
        self._timeline: _Timeline | None = None
        self._waiting: deque[Shot] = deque()
        self._dropped, self._ended, self._heard = 0, False, time.monotonic()
        self._changed, self._closing = threading.Condition(), threading.Event()
        self._reader = threading.Thread(target=self._keep_reading, name="camera", daemon=True)
        if triggered:  # running free it starts with the loop, or the first windows would be dropped for waiting
            self._start()
            with self._changed:
                if not self._changed.wait_for(lambda: self._timeline or health.faults(), SILENT_S):
                    show_fault(self._health, SILENT)

    def _start(self) -> None:
        self._heard = time.monotonic()
        self._reader.start()
        threading.Thread(target=self._watch, name="camera watch", daemon=True).start()

    @property
    def exhausted(self) -> bool:
        return self._ended and not (self._waiting or self._dropped)

    @property
    def newest(self) -> Events | None:
        with self._changed:
            line = self._timeline
            return line.backlog.window(line.newest_us - LIVE_VIEW_US, line.newest_us).events if line else None

    def next_shot(self, timeout_s: float) -> Shot | None:
        if not self._reader.ident:
            self._start()
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._ended, timeout_s)
            stale_before = math.inf if self._skips else time.monotonic() - self._deadline_s / 2
            while len(self._waiting) > 1 and self._waiting[0].arrived < stale_before:
                self._drop_oldest()
            if self._dropped:
                self._dropped -= 1
                return Shot(None, time.monotonic(), time.monotonic(), flaw=Cause.DROPPED)
            self._changed.notify_all()
            return self._waiting.popleft() if self._waiting else None

    def shot_of(self, trigger: Trigger, deadline: float) -> Shot | None:
        with self._changed:
            if trigger.doomed or not (line := self._timeline):
                return None
            start_us = line.camera_us((trigger.earliest + trigger.latest) / 2)
            end_us = start_us + self._window_us()
            whole = self._changed.wait_for(lambda: line.newest_us >= end_us, deadline - time.monotonic())
            if not whole or start_us < line.whole_from_us:
                return None
            return Shot(None, trigger.earliest, time.monotonic(), events=line.backlog.window(start_us, end_us).events)

    def close(self) -> None:
        self._closing.set()
        with self._changed:
            self._changed.notify_all()
        if self._reader.ident:
            self._reader.join(SILENT_S)

    def _drop_oldest(self) -> None:
        self._waiting.popleft()
        self._dropped += not self._skips

    def _watch(self) -> None:
        """The reader itself may be stuck in the driver."""
        while not self._closing.wait(SILENT_S / 4):
            if time.monotonic() - self._heard > SILENT_S and "camera" not in self._health.problems:
                show_fault(self._health, SILENT)

    def _keep_reading(self) -> None:
        while not (self._closing.is_set() or self._ended):
            try:
                self._read_from(self._open_stream())
            except Exception as error:  # whatever a driver raises, the camera has to be tried again
                show_fault(self._health, error)
            with self._changed:
                self._timeline = None
                self._changed.notify_all()
            self._closing.wait(REOPEN_S)

    def _read_from(self, stream: Iterable[Any]) -> None:
        reader = Reader(self._sensor)
        for array in stream:
            if self._closing.is_set():
                return
            if len(piece := reader.read(array).owned().in_order()):
                with self._changed:
                    self._add(piece)
                    self._changed.notify_all()
                self._health.fault("camera", None)
        with self._changed:
            line = self._timeline
            if line and not self._triggered and line.newest_us - line.cut_until_us >= self._window_us() // 2:
                self._cut(line)
            self._ended = True

    def _add(self, piece: Events) -> None:
        line = self._timeline = self._timeline or _Timeline(int(piece.t[0]))
        window_us, first_us, last_us = self._window_us(), int(piece.t[0]), int(piece.t[-1])
        if first_us < line.newest_us - window_us or last_us - line.newest_us > MAX_EMPTY_WINDOWS * window_us:
            raise StationError("its clock has jumped")
        line.backlog.add(piece)
        line.newest_us, self._heard = max(line.newest_us, last_us), time.monotonic()
        if self._triggered:
            line.sync(line.newest_us)
            line.forget_before(line.newest_us - window_us - round(self._deadline_s * 1e6))
        while not self._triggered and line.newest_us >= line.cut_until_us + self._window_us():
            self._cut(line)
        if line.backlog.count > MAX_WINDOW_EVENTS + len(piece):
            raise StationError(f"it sends more than the limit of {MAX_WINDOW_EVENTS:,} events in a window")

    def _cut(self, line: _Timeline) -> None:
        _, end_us, events = line.backlog.window(line.cut_until_us, line.cut_until_us + self._window_us())
        line.cut_until_us = end_us
        line.forget_before(end_us)
        self._changed.wait_for(lambda: not self._waiting or self._closing.is_set(), max(line.lead_s(end_us), 0))
        ended, self._heard = line.sync(end_us), time.monotonic()
        self._waiting.append(Shot(None, ended, ended, events=events))
        if len(self._waiting) > MAX_WAITING:
            self._drop_oldest()
        self._changed.notify_all()
