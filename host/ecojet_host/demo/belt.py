"""A conveyor in real time, with a controller on a pseudo-terminal and a triggered camera on a socket."""

import math
import os
import random
import select
import socket
import time
import tty
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ecojet.controller.clock import TICK_S
from ecojet.controller.protocol import Input, Output
from ecojet.controller.setup import settings_of
from ecojet.station.config import StationConfig
from ecojet_host.demo.belt_camera import EXPOSURE, socket_address
from ecojet_host.demo.chip import HostChip, Pins

STEP_S = 0.0005
SPACING_JITTER = 0.1


@dataclass
class BeltPart:
    number: int
    at_sensor: int
    """The tick at which its front gets there."""
    exposed: bool = False
    passed: bool = False
    """Through a gate of either kind: pulse-to-reject or pulse-to-accept."""


class Belt:
    """It knows nothing of tags or verdicts: a part's bin is where the gate stood as the part's middle went by."""

    def __init__(self, chip: HostChip, config: StationConfig, parts_per_s: float, folder: Path) -> None:
        assert config.controller
        settings = settings_of(config.controller, shadow=False)
        self._length = round(config.controller.ms_to_travel(config.controller.part_mm) / 1000 / TICK_S)
        self._to_gate, self._spacing = settings["gate"] + self._length // 2, 1 / parts_per_s / TICK_S
        self.chip, self._port_path, self._camera_address = chip, config.controller.port, socket_address(folder)
        self._camera = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._camera.setblocking(False)
        self._random, self._travelling = random.Random(0), deque[BeltPart]()
        self._tick = self._next_part = self._last_outputs = 0
        self._started = time.monotonic()
        self.binned: Callable[[BeltPart], None] = lambda part: None
        self.fed, self.to_feed = 0, math.inf
        self.waits_for_ready = True
        self.plug_in()

    @property
    def ready(self) -> bool:
        return bool(self._last_outputs & Output.READY)

    @property
    def finished(self) -> bool:
        return self.fed >= self.to_feed and not self._travelling

    def plug_in(self) -> None:
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        os.set_blocking(self._master, False)
        self._port_path.unlink(missing_ok=True)
        self._port_path.symlink_to(os.ttyname(self._slave))

    def unplug(self) -> None:
        self._port_path.unlink()
        os.close(self._master)
        os.close(self._slave)

    def close(self) -> None:
        self.unplug()
        self._camera.close()

    def step(self) -> None:
        received = os.read(self._master, 4096) if select.select([self._master], [], [], STEP_S)[0] else b""
        now = int((time.monotonic() - self._started) / TICK_S)
        self._feed(now)
        outputs, sent = self.chip.run(self._inputs(now), self.to_controller(received))
        self._follow(outputs)
        with suppress(BlockingIOError):  # a UART sends whether or not anyone listens
            os.write(self._master, self.to_station(sent))
        self._tick = now

    def to_controller(self, sent: bytes) -> bytes:
        """This, `to_station` and `expose` are where a test or a benchmark steps in."""
        return sent

    def to_station(self, sent: bytes) -> bytes:
        return sent

    def expose(self, part: BeltPart, at: float) -> None:
        part.exposed = self.send_frame(part.number, at)

    def send_frame(self, number: int, at: float) -> bool:
        with suppress(OSError):  # no station is listening, or its buffers are full
            return bool(self._camera.sendto(EXPOSURE.pack(number, at), self._camera_address))
        return False

    def _feed(self, until: int) -> None:
        if self.waits_for_ready and not self.ready:
            self._next_part = until + 2 * self._length
        while self._next_part < until and self.fed < self.to_feed:
            self._travelling.append(BeltPart(self.fed, max(self._next_part, self._tick)))
            self.fed += 1
            self._next_part += round(self._spacing * self._random.uniform(1 - SPACING_JITTER, 1 + SPACING_JITTER))

    def _inputs(self, until: int) -> Pins:
        inputs = np.full(until - self._tick, Input.HEALTHY, np.uint8)
        for part in reversed(self._travelling):
            if (end := part.at_sensor + self._length - self._tick) <= 0:
                break
            inputs[max(part.at_sensor - self._tick, 0) : end] |= int(Input.SENSOR)
        return inputs

    def _follow(self, outputs: Pins) -> None:
        if not len(outputs):
            return
        camera = np.append(np.uint8(self._last_outputs), outputs) & int(Output.CAMERA)
        for tick in (np.flatnonzero(camera[1:] > camera[:-1]) + self._tick).tolist():
            if part := next((each for each in reversed(self._travelling) if each.at_sensor <= tick), None):
                self.expose(part, self._started + tick * TICK_S)
        while self._travelling and (at := self._travelling[0].at_sensor + self._to_gate - self._tick) < len(outputs):
            part, gates = self._travelling.popleft(), int(outputs[at])
            part.passed = bool(gates & Output.ACCEPT or not gates & Output.REJECT)
            self.binned(part)
        self._last_outputs = int(outputs[-1])
