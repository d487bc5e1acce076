"""What the PLC reads and writes, and the rules between the two. docs/plc.md has the map."""

import secrets
import time
from collections import deque
from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

from ecojet.station.causes import Cause

RESULTS_KEPT = 32
STATUS_LOST_S = 0.5
WORD = 2**16


class Coil(IntEnum):
    ENABLE = 0
    TRIGGER = 1
    ACKNOWLEDGE = 2
    LOAD_JOB = 3
    CLEAR_FAULTS = 4


class Bit(IntEnum):
    READY = 0
    TRIGGER_TAKEN = 1
    RESULT_VALID = 2
    PASS = 3
    MISSED = 4
    OVERRUN = 5
    SHADOW = 6
    FAULT = 7
    ALARM = 8
    JOB_DONE = 9
    JOB_FAILED = 10


class Result(NamedTuple):
    tag: int | None
    number: int
    cause: int
    class_number: int
    per_mille: int


class Handshake:
    """All zeros never means a pass."""

    def __init__(self, triggers: bool, shadow: bool, tell: Callable[..., None]) -> None:
        self._triggers, self._shadow, self._tell = triggers, shadow, tell
        self.coils, self.job_wanted = [False] * len(Coil), 0
        self._results: deque[Result] = deque()
        self._awaited: int | None = None
        self._latched: set[Bit] = set()
        self._loading = False
        self._status: dict[str, Any] = {
            "state": "fault",
            "problems": [],
            "job": 0,
            "parts": 0,
            "passed": 0,
            "rejected": 0,
        }
        self._heartbeat, self._heard = 0, 0.0

    def write_coil(self, coil: int, on: bool) -> None:
        was, self.coils[coil] = self.coils[coil], on
        if on == was:
            return
        if coil == Coil.ENABLE and not on:
            self._results.clear()
            self._awaited, self._latched = None, self._latched - {Bit.MISSED, Bit.OVERRUN}
        elif coil == Coil.TRIGGER and on and self._triggers:
            self._trigger()
        elif coil == Coil.ACKNOWLEDGE and on and self._results:
            self._results.popleft()
        elif coil == Coil.ACKNOWLEDGE and not on and not self._results and self._awaited is None:
            self._tell("read")
        elif coil == Coil.LOAD_JOB:
            self._latched -= {Bit.JOB_DONE, Bit.JOB_FAILED}
            if on and not self._loading:
                self._loading = True
                self._tell("job", self.job_wanted)
        elif coil == Coil.CLEAR_FAULTS and on:
            self._latched -= {Bit.MISSED, Bit.OVERRUN}
            self._tell("clear")

    def on_result(self, result: Result) -> None:
        if self._triggers:
            if result.tag == self._awaited:
                self._results.append(result)
                self._awaited = None
        elif self.coils[Coil.ENABLE] and len(self._results) < RESULTS_KEPT:
            self._results.append(result)
        elif self.coils[Coil.ENABLE]:
            self._latched.add(Bit.OVERRUN)

    def on_status(self, status: dict[str, Any]) -> None:
        self._status, self._heartbeat, self._heard = status, (self._heartbeat + 1) % WORD, time.monotonic()

    def on_job(self, loaded: bool) -> None:
        self._loading = False
        self._latched.add(Bit.JOB_DONE if loaded else Bit.JOB_FAILED)

    def bits(self) -> list[bool]:
        result = self._shown()
        live = {
            Bit.READY: self._ready(),
            Bit.TRIGGER_TAKEN: self._triggers and self.coils[Coil.TRIGGER],
            Bit.RESULT_VALID: result,
            Bit.PASS: result and (self._shadow or result.cause == Cause.PASSED),
            Bit.SHADOW: self._shadow,
            Bit.FAULT: not self._running(),
            Bit.ALARM: any(not problem["stops_line"] for problem in self._status["problems"]),
        }
        return [bool(live.get(bit)) or bit in self._latched for bit in Bit]

    def registers(self) -> list[int]:
        result, status = self._shown() or Result(None, 0, 0, 0, 0), self._status
        counters = (word for name in ("parts", "passed", "rejected") for word in _words(status[name]))
        flags = sum(on << bit for bit, on in enumerate(self.bits()))
        return [flags, self._heartbeat, *_words(result.number), *result[2:], status["job"] or 0, *counters]

    def _trigger(self) -> None:
        """Whatever result comes next is this trigger's, even if the PLC has not waited for the one before."""
        ready = self._ready()
        self._results.clear()
        self._latched = self._latched - {Bit.MISSED} if ready else self._latched | {Bit.MISSED}
        self._awaited = secrets.randbits(62)
        self._tell("trigger", time.monotonic(), self._awaited, ready)

    def _shown(self) -> Result | None:
        return self._results[0] if self._results and not self.coils[Coil.ACKNOWLEDGE] else None

    def _running(self) -> bool:
        return self._status["state"] == "running" and time.monotonic() - self._heard < STATUS_LOST_S

    def _ready(self) -> bool:
        busy = self._loading or (self._triggers and (self._awaited is not None or self._results))
        return self.coils[Coil.ENABLE] and self._running() and not busy


def _words(number: int) -> tuple[int, int]:
    return divmod(number % WORD**2, WORD)
