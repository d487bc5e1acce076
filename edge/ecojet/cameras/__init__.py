"""Where a station's pictures come from."""

from typing import NamedTuple, Protocol

from ecojet.events import Events
from ecojet.frames import Pixels
from ecojet.station.causes import Cause
from ecojet.station.triggers import Trigger

Picture = Pixels | Events


class Shot(NamedTuple):
    pixels: Pixels | None
    exposed: float
    arrived: float
    """Both on the monotonic clock. A frame has arrived before it is decoded."""
    file: str | None = None
    flaw: Cause | None = None
    events: Events | None = None
    """In place of pixels, from an event camera."""

    @property
    def picture(self) -> Picture | None:
        return self.pixels if self.events is None else self.events


class Camera(Protocol):
    live: bool
    """Its pictures are of things that move, so they cannot wait."""

    @property
    def newest(self) -> Picture | None:
        """For the live view, where it has frames besides those of parts."""

    @property
    def exhausted(self) -> bool: ...

    def next_shot(self, timeout_s: float) -> Shot | None:
        """For free running."""

    def shot_of(self, trigger: Trigger, deadline: float) -> Shot | None:
        """That very part's picture, or None. It is asked once for every part, in order."""

    def close(self) -> None: ...
