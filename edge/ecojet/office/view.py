"""What the page shows of the running station."""

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from ecojet.cameras import Picture

RATE_OVER_STATUSES = 30
HISTORY_STEP_S, HISTORY_STEPS = 5, 720
LIVE_WAIT_S = 0.5


class View:
    def __init__(self, tell: Callable[..., None]) -> None:
        self.tell = tell
        self._status: dict[str, Any] = {}
        self._recent: deque[tuple[float, int]] = deque(maxlen=RATE_OVER_STATUSES)
        self._history: deque[tuple[float, int, int]] = deque(maxlen=HISTORY_STEPS)
        self._live: Picture | None = None
        self._live_came, self._lock = threading.Event(), threading.Lock()

    def on_status(self, status: dict[str, Any]) -> None:
        now = time.monotonic()
        with self._lock:
            self._status = status
            self._recent.append((now, status["parts"]))
            if not self._history or now - self._history[-1][0] >= HISTORY_STEP_S:
                self._history.append((now, status["parts"], status["passed"]))

    def on_live(self, picture: Picture) -> None:
        self._live = picture
        self._live_came.set()

    def status(self) -> dict[str, Any]:
        """`history` is seconds ago, parts and passes."""
        now = time.monotonic()
        with self._lock:
            status, recent, history = self._status, list(self._recent), list(self._history)
        if not recent:
            return {}
        (first, first_parts), (last, last_parts) = recent[0], recent[-1]
        history.append((last, status["parts"], status["passed"]))
        return status | {
            "age_s": now - last,
            "rate": (last_parts - first_parts) / (last - first) if last > first else 0,
            "history": [(round(now - at, 1), *counts) for at, *counts in history],
        }

    def live(self) -> Picture | None:
        """The station sends a picture only when asked."""
        self._live_came.clear()
        self.tell("live")
        self._live_came.wait(LIVE_WAIT_S)
        return self._live
