"""What is wrong at the moment, in words for the operator."""

import logging
import threading
from collections import deque
from typing import NamedTuple

log = logging.getLogger(__name__)

BASELINE_PARTS, RECENT_PARTS = 500, 200
MOST_UNFAMILIAR = 0.05
LEAST_RISE, RISE_IN_SIGMAS = 0.05, 4


class Problem(NamedTuple):
    words: str
    stops_line: bool
    """A fault drops READY. An alarm is only shown."""


class Health:
    """Any thread may report. Each change replaces the dictionary, so readers need no lock."""

    def __init__(self) -> None:
        self.problems: dict[str, Problem] = {}
        self._lock = threading.Lock()

    def fault(self, key: str, words: str | None) -> None:
        """None says that it is over."""
        self._set(key, Problem(words, True) if words else None)

    def alarm(self, key: str, words: str | None) -> None:
        self._set(key, Problem(words, False) if words else None)

    def faults(self) -> list[str]:
        return [key for key, problem in self.problems.items() if problem.stops_line]

    def _set(self, key: str, problem: Problem | None) -> None:
        if self.problems.get(key) == problem:
            return
        with self._lock:
            earlier = self.problems.get(key)
            others = {name: each for name, each in self.problems.items() if name != key}
            self.problems = others | ({key: problem} if problem else {})
        if problem:
            log.warning("%s", problem.words)
        elif earlier:
            log.info("over: %s", earlier.words)


class Counts(NamedTuple):
    judged: int
    unfamiliar: int
    rejected: int

    def since(self, earlier: "Counts") -> "Counts":
        return Counts(*(now - then for now, then in zip(self, earlier, strict=True)))


class Drift:
    """The latest parts against the first ones under this model. A baseline that moved would follow a slow drift."""

    def __init__(self, start: Counts) -> None:
        self._start, self._history = start, deque([start])
        self._baseline: Counts | None = None

    def update(self, now: Counts) -> str | None:
        if now.judged > self._history[-1].judged:
            self._history.append(now)
        while len(self._history) > 1 and now.since(self._history[1]).judged >= RECENT_PARTS:
            self._history.popleft()
        if not self._baseline and now.since(self._start).judged >= BASELINE_PARTS:
            self._baseline = now.since(self._start)
        recent = now.since(self._history[0])
        if recent.judged < RECENT_PARTS:
            return None
        if recent.unfamiliar > MOST_UNFAMILIAR * recent.judged:
            return "Drift: many frames are unlike the training photos. Check the light, the lens and the product."
        if self._baseline:
            usual = self._baseline.rejected / self._baseline.judged
            sigma = (usual * (1 - usual) * (1 / recent.judged + 1 / self._baseline.judged)) ** 0.5
            if recent.rejected / recent.judged > usual + max(LEAST_RISE, RISE_IN_SIGMAS * sigma):
                return f"Drift: rejects have climbed from {usual:.0%}. Look at the recent ones."
        return None
