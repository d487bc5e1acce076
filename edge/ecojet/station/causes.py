"""What became of a part."""

from enum import IntEnum
from typing import NamedTuple


class Cause(IntEnum):
    """The PLC reads the numbers, and records hold the names, so neither may change."""

    PASSED = 1
    BAD = 2
    UNFAMILIAR = 3
    MARGIN = 4
    LATE = 5
    NO_FRAME = 6
    BAD_FRAME = 7
    FROZEN = 8
    CROWDED = 9
    OVERFLOW = 10
    LINK = 11
    PURGED = 12
    NOT_READY = 13
    BACKEND = 14
    CAPTURED = 15
    DROPPED = 16

    @property
    def key(self) -> str:
        return self.name.lower()


WORDS = {
    Cause.PASSED: "passed",
    Cause.BAD: "bad part",
    Cause.UNFAMILIAR: "unlike the training photos",
    Cause.MARGIN: "good, but short of the pass margin",
    Cause.LATE: "verdict too late",
    Cause.NO_FRAME: "no picture of its own",
    Cause.BAD_FRAME: "unusable picture",
    Cause.FROZEN: "the camera repeated a picture",
    Cause.CROWDED: "too close to another part",
    Cause.OVERFLOW: "too many parts on the belt",
    Cause.LINK: "lost between station and controller",
    Cause.PURGED: "cleared off the belt after a fault",
    Cause.NOT_READY: "triggered while not ready",
    Cause.BACKEND: "the model could not run",
    Cause.CAPTURED: "saved",
    Cause.DROPPED: "dropped, as the model could not keep up",
}
WORDS_BY_KEY = {cause.key: words for cause, words in WORDS.items()}


class Part(NamedTuple):
    number: int
    """From 1 in each run. A later Part of the same number corrects the earlier one."""
    time: float
    cause: Cause
    label: str | None
    confidence: float | None
    model: str | None
    backend: str | None
    latency_us: int
    file: str | None
