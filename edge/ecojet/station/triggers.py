"""What tells the loop that there is a part."""

import math
import time
from typing import Any, NamedTuple, Protocol

from ecojet.station.causes import Cause, Part


class Trigger(NamedTuple):
    earliest: float
    latest: float
    """The part was there at some moment between these two, on the monotonic clock."""
    gap_s: float = math.inf
    """No other part that has a picture is nearer in time."""
    tag: Any = None
    previous: float = -math.inf
    """The part before was there no later than this."""
    doomed: Cause | None = None
    """Why it is rejected whatever its picture shows."""


class Triggers(Protocol):
    def wait(self, timeout_s: float) -> Trigger | Part | None:
        """The next part, or a correction to one that had passed."""

    def answer(self, trigger: Trigger, part: Part) -> None: ...

    def settled(self) -> bool:
        """Whether no correction can still come."""


class FreeRunning:
    """Every frame is a part, at most `fps` a second."""

    def __init__(self, fps: float | None) -> None:
        self._period_s, self._due = 1 / fps if fps else 0, 0.0

    def wait(self, timeout_s: float) -> Trigger | None:
        now = time.monotonic()
        if now < self._due:
            time.sleep(min(self._due - now, timeout_s))
            if (now := time.monotonic()) < self._due:
                return None
        return Trigger(now, now)

    def answer(self, trigger: Trigger, part: Part) -> None:
        on_time = trigger.earliest - self._due < self._period_s
        self._due = (self._due if on_time else trigger.earliest) + self._period_s

    def settled(self) -> bool:
        return True
