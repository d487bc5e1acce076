"""A station's parts, put together from its file, and kept informed of one another."""

import gc
import logging
import math
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

from ecojet.cameras import Camera
from ecojet.cameras.event_sources import open_event_camera
from ecojet.cameras.sources import open_camera
from ecojet.controller.link import Controller
from ecojet.office.database import claim
from ecojet.office.settings import OfficeSettings
from ecojet.plc.client import Plc
from ecojet.service import Supervisor, status_line
from ecojet.station.causes import Cause
from ecojet.station.config import StationConfig
from ecojet.station.health import Counts, Drift, Health
from ecojet.station.helper import Message
from ecojet.station.jobs import Job, Jobs
from ecojet.station.loop import Loop
from ecojet.station.reporter import Reporter
from ecojet.station.triggers import FreeRunning, Triggers

log = logging.getLogger(__name__)

STATUS_S = 0.1
STUCK_S = 1.0
GIL_TURN_S = 0.0002  # the default 5 ms is how long another thread could keep a verdict waiting
CAPTURE_FPS = 1.0


class Station:
    """With `capture_to`, it saves each part's picture there, and needs no model."""

    def __init__(
        self,
        config: StationConfig,
        *,
        shadow: bool = False,
        capture_to: Path | None = None,
        open_camera: Callable[[StationConfig, Health], Camera] = open_camera,
    ) -> None:
        self._config, self.health, self._supervisor = config, Health(), Supervisor()
        self._mode = "capture" if capture_to else "shadow" if shadow else "sorting"
        self._live_wanted, self._dropped_by_office = False, 0
        self._drift: tuple[Job | None, Drift] = None, Drift(Counts(0, 0, 0))
        self.page_url: str | None = None
        self.unsaved: str | None = None
        """Why a capture had to stop."""
        self._controller: Controller | None = None
        self._plc: Plc | None = None
        with ExitStack() as self._opened:
            self._open(capture_to, open_camera)
            self._opened = self._opened.pop_all()

    def _open(self, capture_to: Path | None, open_camera: Callable[[StationConfig, Health], Camera]) -> None:
        """What can be refused comes first, and the controller last: connecting to it clears the belt."""
        config, health, opened = self._config, self.health, self._opened
        self._jobs = None if capture_to else opened.enter_context(closing(Jobs(config, health)))
        if not capture_to:
            opened.enter_context(claim(config.records_path))
        if self._jobs.current.model.definition.events if self._jobs else config.camera.window_ms:
            open_camera = partial(open_event_camera, lengths_us=self._window_lengths_us, capturing=bool(capture_to))
        self._camera = camera = opened.enter_context(closing(open_camera(config, health)))
        if config.trigger != "free" and not camera.live:
            log.warning("the camera is a replay, so its verdicts say nothing of parts on a real belt")
        self.reporter = Reporter(OfficeSettings(config, self._mode, capture_to), health, self._from_office)
        opened.callback(self.reporter.office.close)

        shadow, free_fps = self._mode != "sorting", CAPTURE_FPS if capture_to and camera.live else None
        triggers: Triggers = FreeRunning(config.camera.fps or free_fps)
        if config.plc:
            self._plc = opened.enter_context(
                closing(Plc(config.plc, config.trigger == "plc", shadow, self._jobs, health, self._clear_faults))
            )
        if config.controller:
            self._controller = opened.enter_context(closing(Controller(config.controller, shadow, health)))
        triggers = self._controller or (self._plc if self._plc and config.trigger == "plc" else triggers)
        self._loop = Loop(triggers, camera, self._jobs, self.reporter, health, config.deadline_ms / 1000)
        if self._plc and triggers is not self._plc:
            self._loop.listeners.append(self._plc.answer)

    def _window_lengths_us(self) -> tuple[int, int]:
        lengths_us = self._config.camera.window_lengths_us(
            self._jobs.current.model.definition.events if self._jobs else None
        )
        assert lengths_us, "a model of photos never replaces one of events"
        return lengths_us

    def run(self, most_parts: float = math.inf) -> dict[str, Any]:
        """Until so many parts, the end of a replay, or `stop`. A station runs once."""
        finished, usual_turn_s = threading.Event(), sys.getswitchinterval()
        watcher = threading.Thread(target=self._watch, args=[finished], name="status", daemon=True)
        with self._opened:
            gc.freeze()  # a full collection over all that was imported takes tens of milliseconds
            sys.setswitchinterval(GIL_TURN_S)
            self._publish()
            watcher.start()
            started = time.monotonic()
            try:
                self._loop.run(most_parts)
            finally:
                seconds = time.monotonic() - started
                finished.set()
                watcher.join()
                self._publish()
                self._supervisor.allow_closing()
                sys.setswitchinterval(usual_turn_s)
                gc.unfreeze()
        tally = self.reporter.tally() | {"unrecorded": self.reporter.unrecorded + self._dropped_by_office}
        return tally | {"shadow": self._mode == "shadow", "seconds": round(seconds, 3)}

    def stop(self) -> None:
        self._loop.stopping = True

    def _watch(self, finished: threading.Event) -> None:
        while not finished.wait(STATUS_S):
            self._publish()

    def _publish(self) -> None:
        now, loop, health = time.monotonic(), self._loop, self.health
        stuck = not loop.stopping and now - loop.last_turn > STUCK_S + self._config.deadline_ms / 1000
        health.fault("loop", "The inspection loop is stuck." if stuck else None)
        job = self._jobs.current if self._jobs else None
        self._check_drift(job)
        faults = health.faults()
        if self._controller:
            self._controller.vouch(not loop.stopping and all(key.startswith("controller") for key in faults))
        status: dict[str, Any] = {
            "name": self._config.name,
            "mode": self._mode,
            "state": "stopped" if loop.stopping else "fault" if faults else "running",
            **self.reporter.tally(),
            "problems": [problem._asdict() for problem in health.problems.values()],
            "job": job and job.number,
            "model": job and job.checksum,
            "labels": job.model.labels if job else (),
            "backend": job and job.model.backend,
            "line_stopped": bool(self._controller and self._controller.line_stopped),
            "gates": list(self._controller.gates) if self._controller and self._mode == "sorting" else [],
        }
        self.reporter.status(status)
        words = [problem["words"] for problem in status["problems"]]
        self._supervisor.report(status_line(status["state"], status["model"], status["backend"], words), not stuck)
        if self._plc:
            self._plc.publish(status)
        if self._live_wanted:
            picture = loop.last_picture if (newest := self._camera.newest) is None else newest
            if picture is not None:
                self._live_wanted = False
                self.reporter.office.send(("live", picture))

    def _check_drift(self, job: Job | None) -> None:
        counts = self.reporter.counts
        rejected = counts[Cause.BAD] + counts[Cause.MARGIN] + counts[Cause.UNFAMILIAR]
        now = Counts(counts[Cause.PASSED] + rejected, counts[Cause.UNFAMILIAR], rejected)
        if job is not self._drift[0]:
            self._drift = job, Drift(now)
        self.health.alarm("drift", self._drift[1].update(now))

    def _clear_faults(self) -> None:
        self.health.alarm("backlog", None)
        self._drift = None, self._drift[1]
        if self._controller:
            self._controller.clear_faults()

    def _from_office(self, message: Message) -> None:
        match message:
            case ("alarm", key, words):
                self.health.alarm(key, words)
            case ("page", url):
                self.page_url = url
                log.info("the page is at %s", url)
            case ("unrecorded", count):
                self._dropped_by_office = count
            case ("unsaved", reason):
                self.unsaved = reason
                self.stop()
            case ("live",):
                self._live_wanted = True
            case ("clear",):
                self._clear_faults()
            case ("test_fire", gate) if self._controller:
                self._controller.test_fire(gate)
