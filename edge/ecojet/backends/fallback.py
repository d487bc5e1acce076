"""The FPGA, with the CPU behind it."""

import logging
import math
import threading
import time
from collections.abc import Callable, Sequence

from ecojet.backends import Backend
from ecojet.errors import EcojetError
from ecojet.frames import Frame

log = logging.getLogger(__name__)

FIRST_WAIT_S, LONGEST_WAIT_S = 5.0, 300.0


class FallbackBackend:
    """Frames that the FPGA fails on go to the CPU. Flashing it again takes seconds, so no frame waits for that."""

    def __init__(self, fpga: Backend, cpu: Backend, prove_fpga: Callable[[], None]) -> None:
        self._fpga, self._cpu, self._prove_fpga = fpga, cpu, prove_fpga
        self._lock = threading.Lock()
        self._wait_s, self._retry_at, self._restored_at = FIRST_WAIT_S, math.inf, -math.inf
        self.name = fpga.name

    def run(self, frame: Frame) -> list[int]:
        return self.run_many([frame])[0]

    def run_many(self, frames: Sequence[Frame]) -> list[list[int]]:
        if self.name == self._fpga.name:
            try:
                return self._fpga.run_many(frames)
            except EcojetError as error:
                self._fall_back(error)
        else:
            self._retry_if_due()
        return self._cpu.run_many(frames)

    def _fall_back(self, error: EcojetError) -> None:
        with self._lock:
            if self.name != self._fpga.name:
                return
            self.name = self._cpu.name
            if time.monotonic() - self._restored_at > LONGEST_WAIT_S:  # one that keeps failing is tried ever less
                self._wait_s = FIRST_WAIT_S
            self._retry_later(f"the FPGA failed: {error}")

    def _retry_later(self, cause: str) -> None:
        log.warning("%s; using %s, and trying it again in %g s", cause, self._cpu.name, self._wait_s)
        self._retry_at = time.monotonic() + self._wait_s
        self._wait_s = min(2 * self._wait_s, LONGEST_WAIT_S)

    def _retry_if_due(self) -> None:
        with self._lock:
            if time.monotonic() >= self._retry_at:
                self._retry_at = math.inf
                threading.Thread(target=self._retry, name="ecojet-fpga-retry", daemon=True).start()

    def _retry(self) -> None:
        try:
            self._prove_fpga()
        except EcojetError as error:
            with self._lock:
                self._retry_later(f"the FPGA still fails: {error}")
        else:
            with self._lock:
                log.warning("the FPGA passed its self-test, and is in use again")
                self.name, self._restored_at = self._fpga.name, time.monotonic()
