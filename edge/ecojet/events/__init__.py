"""From an event camera's recordings and arrays to what a model takes."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MAX_SENSOR_SIDE = 4096
MAX_WINDOW_EVENTS = 30_000_000
MAX_TIME_US = 2**61


def least_and_most(column: NDArray[Any]) -> tuple[Any, Any]:
    """As Python's numbers. On a short column, `min` and `max` take twice as long."""
    return (column.item(column.argmin()), column.item(column.argmax())) if len(column) else (0, 0)


class Size(NamedTuple):
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"


@dataclass(frozen=True)
class Events:
    """Columns of one length, in any order. `t` is in microseconds, and y runs from the top."""

    t: NDArray[np.int64]
    x: NDArray[np.uint16]
    y: NDArray[np.uint16]
    on: NDArray[np.bool_]
    sensor: Size | None = None
    """Only where the source states it."""

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, chosen: Any) -> "Events":
        return Events(self.t[chosen], self.x[chosen], self.y[chosen], self.on[chosen], self.sensor)

    @property
    def nbytes(self) -> int:
        return self.t.nbytes + self.x.nbytes + self.y.nbytes + self.on.nbytes

    @property
    def extent(self) -> Size:
        return Size(least_and_most(self.x)[1] + 1, least_and_most(self.y)[1] + 1)

    @property
    def span_us(self) -> int:
        first, last = least_and_most(self.t)
        return last - first

    def owned(self) -> "Events":
        """A copy, for a driver may fill its buffer again."""
        return Events(self.t.copy(), self.x.copy(), self.y.copy(), self.on.copy(), self.sensor)

    def in_order(self) -> "Events":
        return self[np.argsort(self.t, kind="stable")] if (self.t[1:] < self.t[:-1]).any() else self


NO_EVENTS = Events(np.empty(0, np.int64), np.empty(0, np.uint16), np.empty(0, np.uint16), np.empty(0, np.bool_))


def joined(pieces: list[Events]) -> Events:
    if len(pieces) < 2:
        return pieces[0] if pieces else NO_EVENTS
    columns = zip(*((each.t, each.x, each.y, each.on) for each in pieces), strict=True)
    t, x, y, on = map(np.concatenate, columns)
    return Events(t, x, y, on, pieces[0].sensor)
