"""One session with the controller. Its random number is never used again, so no tag outlives a reset."""

import math
import secrets
from collections.abc import Iterator
from typing import NamedTuple

from ecojet.controller.clock import TICK_S, WRAP, ClockBounds
from ecojet.controller.protocol import Kind, Message
from ecojet.station.causes import Cause
from ecojet.station.triggers import Trigger

STAMPS_KEPT = 64


class Fate(NamedTuple):
    session: int
    tag: int
    outcome: int
    passes: int


class Session:
    def __init__(self, gap_ticks: int) -> None:
        self.number = 1 + secrets.randbelow(WRAP - 1)
        self.status: dict[str, int] | None = None
        """The latest; None until the controller has taken up the session."""
        self._gap_s = gap_ticks * TICK_S
        self._next_tag = self._untracked = self._stamp = 0
        self._previous = math.inf
        self._asked: dict[int, float] = {}
        self._clock: ClockBounds | None = None

    def stamp(self, now: float) -> int:
        self._stamp = self._stamp % (WRAP - 1) + 1
        self._asked[self._stamp] = now
        if len(self._asked) > STAMPS_KEPT:
            del self._asked[next(iter(self._asked))]
        return self._stamp

    def events(self, message: Message, now: float) -> Iterator[Trigger | Fate]:
        fields = message.fields
        if message.kind == Kind.STATUS:
            self.status = fields
            self._observed(fields["clock"], self._asked.get(fields["stamp"], -math.inf), now)
            yield from self._missed_before(fields["next_tag"], now)
            for _ in range((fields["untracked"] - self._untracked) % 2**16):
                yield Trigger(now, now, doomed=Cause.OVERFLOW)
            self._untracked = fields["untracked"]
        elif message.kind == Kind.PART:
            yield from self._missed_before(fields["tag"], now)
            yield self._trigger(fields, now)
        elif message.kind == Kind.FATE:
            yield from self._missed_before(fields["tag"] + 1, now)
            yield Fate(self.number, **fields)

    def _trigger(self, part: dict[str, int], now: float) -> Trigger:
        earliest, latest = self._observed(part["clock"], -math.inf, now)
        tag = (self.number, part["tag"])
        previous, self._previous = min(self._previous, latest - self._gap_s), latest
        self._next_tag = (part["tag"] + 1) % WRAP
        if part["crowded"] or earliest == -math.inf:
            return Trigger(now, now, tag=tag, doomed=Cause.CROWDED if part["crowded"] else Cause.LINK)
        return Trigger(earliest, latest, self._gap_s, tag, previous)

    def _observed(self, ticks: int, asked: float, arrived: float) -> tuple[float, float]:
        self._clock = self._clock or ClockBounds(ticks)
        self._clock.observe(ticks, asked, arrived)
        return self._clock.between(ticks)

    def _missed_before(self, tag: int, now: float) -> Iterator[Trigger]:
        """Parts whose own messages were lost still count."""
        if 0 < (missed := (tag - self._next_tag) % WRAP) < WRAP // 2:
            self._next_tag, self._previous = tag % WRAP, math.inf
            yield from (Trigger(now, now, doomed=Cause.LINK) for _ in range(missed))
