"""A belt on which everything goes wrong, and as a script, a station whose clock jumps and whose FPGA hangs."""

import random
import sys
import time
from pathlib import Path

from ecojet import BackendError
from ecojet.backends import choose, fallback
from ecojet.backends.reference import NumpyBackend
from ecojet.controller.clock import TICK_S
from ecojet_host.demo.belt import Belt
from ecojet_host.demo.belt_camera import run_station

CAMERA_FAULTS = ("camera lost", "camera frozen", "frames dropped", "extra frames", "frames late")


class FaultyBelt(Belt):
    """It never stops for READY."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.fault, self.chance, self._late, self._last_exposed = None, random.Random(1), [], 0

    def to_station(self, sent):
        if self.fault == "cable cut":
            return b""
        if self.fault != "serial noise" or self.chance.random() < 0.6:
            return sent
        at = self.chance.randint(0, len(sent))
        return sent[:at] + self.chance.randbytes(self.chance.randint(0, 3)) + sent[at + self.chance.randint(0, 3) :]

    to_controller = to_station

    def expose(self, part, at):
        fault = self.fault if self.fault in ("camera lost", "camera frozen") or self.chance.random() < 0.2 else None
        if fault == "camera frozen":
            self.send_frame(self._last_exposed, at)
        elif fault == "frames late":
            part.exposed = True
            self._late.append((part.number, at))
        elif fault not in ("camera lost", "frames dropped"):
            while self._late:
                self.send_frame(*self._late.pop(0))
            if fault == "extra frames":  # of the part before, half way between the two
                self.send_frame(part.number - 1, at - 0.5 * self._spacing * TICK_S)
            super().expose(part, at)
            self._last_exposed = part.number if part.exposed else self._last_exposed


class HangingFpga(NumpyBackend):
    name = "fpga"

    def run(self, frame):
        if random.random() < 0.002:
            time.sleep(0.02)
            raise BackendError("the DMA did not finish")
        return super().run(frame)


if __name__ == "__main__":
    true_time = time.time
    time.time = lambda: true_time() + 86_400 * (int(true_time()) % 3 - 1)
    choose.BACKENDS["fpga"], fallback.FIRST_WAIT_S = HangingFpga, 2
    run_station(Path(sys.argv[1]))
