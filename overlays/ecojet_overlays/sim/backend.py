"""The `sim` back end."""

import logging
from collections import deque
from collections.abc import Sequence

from ecojet.frames import Frame
from ecojet.model.jet_model import JetModel
from ecojet.overlay.design import Design, divided_up
from ecojet.overlay.driver import Accelerator
from ecojet.overlay.program import Program
from ecojet.parallel import thread_map, usable_cores
from ecojet_overlays.chip import require_room
from ecojet_overlays.sim.machine import Machine

log = logging.getLogger(__name__)

FRAMES_A_SHARE = 16


class SimBackend:
    """Simulates as many accelerators as there are threads that call at once."""

    name = "sim"

    def __init__(self, model: JetModel) -> None:
        design = Design()
        if excess := design.capacity.exceeded_by(model):
            design = Design.sized_for(model)
            require_room(design)
            log.info("simulating an overlay sized for this model; the stock one is too small (%s)", excess[0])
        self._program = Program(model, design)
        self._idle = deque([Accelerator(Machine(design))])

    def run(self, frame: Frame) -> list[int]:
        return self._run([frame])[0]

    def run_many(self, frames: Sequence[Frame]) -> list[list[int]]:
        size = max(1, min(FRAMES_A_SHARE, divided_up(len(frames), usable_cores())))
        shares = (frames[first : first + size] for first in range(0, len(frames), size))
        return [row for rows in thread_map(self._run, shares) for row in rows]

    def _run(self, frames: Sequence[Frame]) -> list[list[int]]:
        try:
            accelerator = self._idle.pop()
        except IndexError:
            accelerator = Accelerator(Machine(self._program.design))
        try:
            return accelerator.run(self._program, frames)
        finally:
            self._idle.append(accelerator)
