"""The station's end of the Modbus server: a trigger, and a listener for results."""

import queue
from collections.abc import Callable
from typing import Any

from ecojet.errors import StationError
from ecojet.station.causes import Cause, Part
from ecojet.station.config import PlcConfig
from ecojet.station.health import Health
from ecojet.station.helper import Helper, Message
from ecojet.station.jobs import Jobs
from ecojet.station.triggers import Trigger

MAX_TRIGGERS = 10_000


class Plc:
    def __init__(
        self,
        config: PlcConfig,
        triggers: bool,
        shadow: bool,
        jobs: Jobs | None,
        health: Health,
        clear: Callable[[], None],
    ) -> None:
        self._jobs, self._health, self._clear, self._triggers = jobs, health, clear, triggers
        self._waiting: queue.SimpleQueue[Trigger] = queue.SimpleQueue()
        self._failure: str | None = None
        self._unread = False
        settings = (config.host, config.port, triggers, shadow)
        self._server = Helper("ecojet.plc.server", settings, self._from_server, self._on_server)
        if self._failure:
            self.close()
            raise StationError(f"the Modbus server cannot listen on {self._failure}")

    def wait(self, timeout_s: float) -> Trigger | None:
        try:
            return self._waiting.get(timeout=timeout_s)
        except queue.Empty:
            return None

    def answer(self, trigger: Trigger, part: Part) -> None:
        class_number = self._jobs.class_numbers.get((part.model, part.label), 0) if self._jobs else 0
        self._unread = self._triggers
        tag = trigger.tag if self._triggers else None
        self._server.send(
            ("result", tag, part.number, int(part.cause), class_number, round(1000 * (part.confidence or 0)))
        )

    def settled(self) -> bool:
        """The server must outlast the PLC's handshake for the last part."""
        return not self._unread

    def publish(self, status: dict[str, Any]) -> None:
        self._server.send(("status", status))

    def close(self) -> None:
        self._server.close()

    def _on_server(self, running: bool) -> None:
        report = self._health.fault if self._triggers else self._health.alarm
        report("plc", None if running or self._failure else "The Modbus server has stopped, and is restarting.")

    def _from_server(self, message: Message) -> None:
        match message:
            case ("trigger", at, tag, ready) if self._waiting.qsize() < MAX_TRIGGERS:
                self._waiting.put(Trigger(at, at, tag=tag, doomed=None if ready else Cause.NOT_READY))
            case ("job", number) if self._jobs:
                self._jobs.request(number, lambda loaded: self._server.send(("job", loaded)))
            case ("job", _):
                self._server.send(("job", False))
            case ("read",):
                self._unread = False
            case ("clear",):
                self._clear()
            case ("failed", reason):
                self._failure = reason
