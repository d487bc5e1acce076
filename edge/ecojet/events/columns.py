"""Columns as people name and fill them, into `Events`. What could be read in two ways is refused."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ecojet.errors import FrameError
from ecojet.events import MAX_SENSOR_SIDE, MAX_TIME_US, NO_EVENTS, Events, Size, least_and_most

SPELLINGS = {
    "t": ("t", "ts", "time", "times", "timestamp", "timestamps"),
    "x": ("x", "xs", "xpos", "xaddr", "col", "column"),
    "y": ("y", "ys", "ypos", "yaddr", "row"),
    "p": ("p", "ps", "on", "pol", "polarity", "polarities"),
}
UNITS_US = {
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1e6),
    **dict.fromkeys(("ms", "msec", "milliseconds"), 1e3),
    **dict.fromkeys(("us", "\u03bcs", "usec", "microseconds"), 1.0),
    **dict.fromkeys(("ns", "nsec", "nanoseconds"), 1e-3),
}
UNIX_NANOSECONDS, NO_SECONDS = 1e17, 1e11  # as microseconds, the year 5138; as seconds, the same
NUMBER_KINDS = frozenset("biuf")
ENOUGH_TO_JUDGE, FEWEST_A_SECOND = 100, 50  # a sensor's noise alone is thousands a second
NAME_THE_UNIT = "name the column t_s, t_ms, t_us or t_ns"

Column = NDArray[Any]


class Layout(NamedTuple):
    keys: tuple[Any, ...]
    """Where t, x, y and polarity are."""
    unit_us: float | None = None


def name_and_unit(heading: str) -> tuple[str, float | None]:
    """`Time (ms)` is the time, in units of 1,000 microseconds."""
    words = re.findall(r"[^\W_]+", heading.casefold())
    unit_us = UNITS_US.get(words[-1]) if len(words) > 1 else None
    return "".join(words[:-1] if unit_us else words), unit_us


@lru_cache(16)
def named_layout(headings: tuple[str, ...]) -> Layout:
    parsed = {heading: name_and_unit(heading) for heading in headings}
    keys = []
    for column, spellings in SPELLINGS.items():
        found = [heading for heading in headings if parsed[heading][0] in spellings]
        if len(found) != 1:
            problem = "more than one" if found else "no"
            raise FrameError(f"has {problem} column {column} among {', '.join(headings):.200}; events have t, x, y, p")
        keys += found
    return Layout(tuple(keys), parsed[keys[0]][1])


def unnamed_layout(rows: Column) -> Layout:
    """Both `t x y p` and `x y t p` are common, and `x y p t`. The values tell which, and x comes before y."""
    if rows.ndim != 2 or rows.shape[1] != 4 or rows.dtype.kind not in "iuf":
        raise FrameError(f"has the shape {rows.shape} of {rows.dtype}; events have the four columns t, x, y and p")
    columns = rows.T
    polar = [index for index in (3, 2) if np.isin(columns[index], (-1, 0, 1)).all()]
    if not polar:
        raise FrameError("has no polarity (0 and 1, or -1 and 1) in its last two columns; name the columns t, x, y, p")
    others = [index for index in range(4) if index != polar[0]]
    times = [index for index in others if not _could_be_pixels(columns[index])]
    times = times or [index for index in others[::2] if (columns[index][1:] >= columns[index][:-1]).all()]
    if len(times) != 1 and len(rows):
        raise FrameError("does not show which column is the time; name the columns t, x, y and p")
    time = times[0]
    return Layout((time, *(index for index in others if index != time), polar[0]))


def _could_be_pixels(column: Column) -> bool:
    return bool(((column >= 0) & (column < MAX_SENSOR_SIDE) & (column == np.floor(column))).all())


class Reader:
    """Turns one source's pieces into events. The unit of time is settled on the first piece that has any."""

    def __init__(self, sensor: Size | None = None, unit_us: float | None = None) -> None:
        if sensor and not 0 < min(sensor) <= max(sensor) <= MAX_SENSOR_SIDE:
            raise FrameError(f"states a sensor of {sensor}, where a side is from 1 to {MAX_SENSOR_SIDE}")
        self._sensor, self._unit_us = sensor, unit_us
        self._layout: Layout | None = None

    def read(self, source: Any) -> Events:
        if isinstance(source, Events):
            return source
        if hasattr(source, "keys"):
            headings = tuple(key for key in source.keys() if isinstance(key, str))  # noqa: SIM118 (not always a dict)
            return self._by_name(source, headings)
        if not isinstance(source, np.ndarray):
            raise FrameError(f"is a {type(source).__name__}, not an array of events; ecojet.read_events reads a file")
        if source.dtype.names:
            return self._by_name(source, source.dtype.names)
        layout = self._layout if self._layout and source.shape[1:] == (4,) else unnamed_layout(source)
        self._layout = layout if len(source) else None
        return self.columns([source[:, key] for key in layout.keys])

    def _by_name(self, source: Mapping[str, Any] | Column, headings: tuple[str, ...]) -> Events:
        layout = named_layout(headings)
        self._unit_us = self._unit_us or layout.unit_us
        return self.columns([source[key] for key in layout.keys])

    def columns(self, columns: Sequence[Any]) -> Events:
        t, x, y, polarity = map(np.ascontiguousarray, columns)
        are_numbers = NUMBER_KINDS.issuperset((t.dtype.kind, x.dtype.kind, y.dtype.kind, polarity.dtype.kind))
        if not (are_numbers and t.shape == x.shape == y.shape == polarity.shape == (t.size,)):
            raise FrameError("its t, x, y and p must be plain columns of numbers, all of one length")
        if not len(t):
            return replace(NO_EVENTS, sensor=self._sensor)
        self._unit_us = self._unit_us or _unit_us(t)
        width, height = self._sensor or (MAX_SENSOR_SIDE, MAX_SENSOR_SIDE)
        t = _microseconds(t, self._unit_us)
        return Events(t, _pixels("x", x, width), _pixels("y", y, height), _is_on(polarity), self._sensor)


def _unit_us(t: Column) -> float:
    """Whole numbers are microseconds and fractions are seconds, unless their size shows otherwise."""
    if abs(float(t[0])) >= UNIX_NANOSECONDS:
        return 1e-3
    if t.dtype.kind != "f" or abs(t[0]) >= NO_SECONDS or (t == np.floor(t)).all():
        return 1.0
    if len(t) >= ENOUGH_TO_JUDGE and len(t) < FEWEST_A_SECOND * (span := float(t.max()) - float(t.min())):
        raise FrameError(f"its times have fractions, but {len(t):,} events are too few for {span:g} s; {NAME_THE_UNIT}")
    return 1e6


def _microseconds(t: Column, unit_us: float) -> NDArray[np.int64]:
    if t.dtype == np.int64 and unit_us == 1:
        return t
    first, last = map(float, least_and_most(t))
    largest = max(-first, last)
    if not (largest * unit_us < MAX_TIME_US and largest < 2**63):
        raise FrameError("has a time that is not a number, or is too large to be one")
    if t.dtype.kind != "f":
        t = t.astype(np.int64, copy=False)
        return t if unit_us == 1 else t * int(unit_us) if unit_us > 1 else t // round(1 / unit_us)
    step = float(np.spacing(t.dtype.type(largest)))
    if step * unit_us > max(1, (last - first) * unit_us / 1000):
        raise FrameError(f"its times are {t.dtype}, which rounds them to {step * unit_us:.0f} us; store them as int64")
    return np.rint(t.astype(np.float64) * unit_us).astype(np.int64)


def _pixels(name: str, column: Column, limit: int) -> NDArray[np.uint16]:
    low, high = least_and_most(column)
    if not (low >= 0 and high < limit):
        raise FrameError(f"has an event at {name} = {high if low >= 0 else low}, outside 0 to {limit - 1}")
    pixels = column.astype(np.uint16, copy=False)
    if column.dtype.kind == "f" and (pixels != column).any():
        raise FrameError(f"has an event at {name} = {column[pixels != column][0]}, which is no whole pixel")
    return pixels


def _is_on(polarity: Column) -> NDArray[np.bool_]:
    if polarity.dtype.kind == "b":
        return polarity.view(np.uint8) != 0
    on = polarity == 1
    off = len(on) - np.count_nonzero(on)
    if len(on) - np.count_nonzero(polarity) != off and np.count_nonzero(polarity == -1) != off:
        values = ", ".join(f"{value:g}" for value in np.unique(polarity)[:5].tolist())
        raise FrameError(f"has the polarities {values}, where 0 and 1, or -1 and 1, are expected")
    return on
