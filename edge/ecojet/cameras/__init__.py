"""Where a station's pictures come from."""

from typing import NamedTuple, Protocol

from ecojet.frames import Pixels
from ecojet.station.causes import Cause
from ecojet.station.triggers import Trigger


class Shot(NamedTuple):
    pixels: Pixels | None
    exposed: float
    arrived: float
    """Both on the monotonic clock. A frame has arrived before it is decoded."""
    file: str | None = None
    flaw: Cause | None = None


class Camera(Protocol):
    live: bool
    """Its pictures are of things that move, so they cannot wait."""
    newest: Pixels | None
    """For the live view, where it has frames besides those of parts."""

    @property
    def exhausted(self) -> bool: ...

    def next_shot(self, timeout_s: float) -> Shot | None:
        """For free running."""

    def shot_of(self, trigger: Trigger, deadline: float) -> Shot | None:
        """That very part's picture, or None. It is asked once for every part, in order."""

    def close(self) -> None: ...
