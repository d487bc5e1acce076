"""Cutting a long run of events into windows, holding only those that are still needed."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from ecojet.errors import FrameError
from ecojet.events import MAX_WINDOW_EVENTS, NO_EVENTS, Events, joined
from ecojet.events.recording import read_pieces
from ecojet.files import PathLike

MAX_EMPTY_WINDOWS = 100_000


class Window(NamedTuple):
    start_us: int
    end_us: int
    """An event at the end belongs to the next window."""
    events: Events


def window_name(recording: object, start_us: int) -> str:
    return f"{recording} at {start_us / 1e6:.6f} s"


def named_events(recording: object, clip: Window | Events) -> tuple[str, Events]:
    return (window_name(recording, clip.start_us), clip.events) if isinstance(clip, Window) else (str(recording), clip)


class Backlog:
    """Pieces that are each in order of time, and may overlap one another."""

    def __init__(self) -> None:
        self._pieces: deque[Events] = deque()
        self._nothing, self.count = NO_EVENTS, 0

    def add(self, piece: Events) -> None:
        self._pieces.append(piece)
        self._nothing, self.count = replace(NO_EVENTS, sensor=piece.sensor), self.count + len(piece)

    def window(self, start_us: int, end_us: int) -> Window:
        overlapping = (piece for piece in self._pieces if piece.t[0] < end_us and piece.t[-1] >= start_us)
        parts = [piece[slice(*piece.t.searchsorted([start_us, end_us]))] for piece in overlapping]
        return Window(start_us, end_us, joined(parts or [self._nothing]))

    def next_event_us(self, from_us: int) -> int:
        return min(int(piece.t[piece.t.searchsorted(from_us)]) for piece in self._pieces if piece.t[-1] >= from_us)

    def forget_before(self, time_us: int) -> None:
        while self._pieces and self._pieces[0].t[-1] < time_us:
            self.count -= len(self._pieces.popleft())


class Cutter:
    """Reads a recording only as far as each window needs. Windows are asked for in the order of their starts."""

    def __init__(self, path: PathLike) -> None:
        self._path, self._pieces, self.backlog = path, read_pieces(path), Backlog()
        self.first = next(self._pieces)
        self.exhausted = not len(self.first)
        self.first_us = self.last_us = self._newest_from_us = 0
        self._cut_until_us = -(2**63)
        if len(self.first):
            self.first_us = self.last_us = int(self.first.t[0])
            self._add(self.first)

    def read_past(self, time_us: int, needed_from_us: int) -> None:
        """Until a whole piece lies beyond it, since events near the seam of two pieces may be out of order."""
        self.backlog.forget_before(needed_from_us)
        while not self.exhausted and self._newest_from_us < time_us:
            piece = next(self._pieces, None)
            self.exhausted = piece is None
            if piece is not None:
                self._add(piece)
                self.backlog.forget_before(needed_from_us)

    def _add(self, piece: Events) -> None:
        self._newest_from_us = int(piece.t[0])
        if self._newest_from_us < self._cut_until_us:
            raise FrameError(f"{self._path}: its time jumps back to {self._newest_from_us} us; sort or split it")
        self.first_us, self.last_us = min(self.first_us, self._newest_from_us), max(self.last_us, int(piece.t[-1]))
        self.backlog.add(piece)
        if self.backlog.count > MAX_WINDOW_EVENTS + 2 * len(piece):
            raise FrameError(f"{self._path}: has more than the limit of {MAX_WINDOW_EVENTS:,} events in one window")

    def window(self, start_us: int, end_us: int) -> Window:
        self.read_past(end_us, start_us)
        self._cut_until_us = max(self._cut_until_us, end_us)
        return self.backlog.window(start_us, end_us)


def windows_at(path: PathLike, spans_us: Iterable[tuple[int, int]]) -> Iterator[Window]:
    cutter = Cutter(path)
    yield from (cutter.window(*span) for span in spans_us)
    cutter.read_past(2**62, 2**62)  # a late event or a damaged end must not go unseen


def clips_of(path: PathLike, window_us: int, longest_us: int) -> Iterator[Window | Events]:
    """A recording of up to `longest_us` as it is, and a longer one in windows. A last half window or less is left."""
    cutter = Cutter(path)
    cutter.read_past(cutter.first_us + longest_us + 1, -(2**63))
    if cutter.last_us - cutter.first_us <= longest_us:
        yield cutter.window(cutter.first_us, cutter.last_us + 1).events if len(cutter.first) else cutter.first
        return
    empty = 0
    for start_us in count(cutter.first_us, window_us):
        window = cutter.window(start_us, start_us + window_us)
        if cutter.exhausted and cutter.last_us < start_us + window_us // 2:
            return
        empty = 0 if len(window.events) else empty + 1
        if empty == 1 and cutter.backlog.next_event_us(start_us) - start_us > MAX_EMPTY_WINDOWS * window_us:
            raise FrameError(f"{path}: its time jumps by over {MAX_EMPTY_WINDOWS:,} windows after {start_us} us")
        yield window
