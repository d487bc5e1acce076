"""Ways to run a model. Each gives the same integers for a frame."""

from collections.abc import Sequence
from typing import Protocol

from ecojet.frames import Frame


class Backend(Protocol):
    name: str

    def run(self, frame: Frame) -> list[int]:
        """The scores, then the familiarity envelope's excess."""

    def run_many(self, frames: Sequence[Frame]) -> list[list[int]]: ...
