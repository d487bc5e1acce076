"""One part after another: a part passes only on a timely, passing verdict on its own picture."""

import math
import time
from collections.abc import Callable

from ecojet.cameras import Camera, Picture, Shot
from ecojet.errors import BackendError, FrameError
from ecojet.model.verdict import Verdict
from ecojet.station.causes import Cause, Part
from ecojet.station.health import Health
from ecojet.station.jobs import Job, Jobs
from ecojet.station.reporter import Reporter
from ecojet.station.triggers import FreeRunning, Trigger, Triggers

IDLE_S = 0.1
SETTLE_S = 5.0
"""How long the last parts are followed to the gate when the station stops."""


class Loop:
    """With no jobs, it captures."""

    def __init__(
        self,
        triggers: Triggers,
        camera: Camera,
        jobs: Jobs | None,
        reporter: Reporter,
        health: Health,
        deadline_s: float,
    ) -> None:
        self._triggers, self._camera, self._jobs, self._reporter = triggers, camera, jobs, reporter
        self._health, self._free = health, isinstance(triggers, FreeRunning)
        # Nothing moves while a replay waits.
        self._patient = self._free and not camera.live
        self._deadline_s = math.inf if self._patient else deadline_s
        self.listeners: list[Callable[[Trigger, Part], None]] = [triggers.answer]
        self.stopping = False
        self.last_turn = time.monotonic()
        self.last_picture: Picture | None = None

    def run(self, most_parts: float = math.inf) -> None:
        number = 1
        while not self.stopping and number <= most_parts and not self._camera.exhausted:
            self.last_turn = time.monotonic()
            event = self._triggers.wait(IDLE_S)
            if isinstance(event, Trigger):
                number += self._inspect(event, number)
            elif event:
                self._reporter.correction(event)
        self.stopping, until = True, time.monotonic() + SETTLE_S
        while not self._triggers.settled() and time.monotonic() < until:
            if isinstance(event := self._triggers.wait(IDLE_S), Part):  # later parts get no verdict, so are rejected
                self._reporter.correction(event)

    def _inspect(self, trigger: Trigger, number: int) -> bool:
        """False if there was no part after all."""
        if self._free:
            shot = self._camera.next_shot(IDLE_S)
            if shot is None:
                return False
            started = shot.arrived
        else:
            started = trigger.earliest
            shot = self._camera.shot_of(trigger, started + self._deadline_s)

        job = self._jobs.current if self._jobs else None
        cause, verdict = (trigger.doomed, None) if trigger.doomed else self._judge(shot, job)
        now = time.monotonic()
        if cause is Cause.PASSED and now > started + self._deadline_s:
            cause = Cause.LATE
        label, confidence = verdict[:2] if verdict else (None, None)
        checksum, backend = (job.checksum, job.model.backend) if job else (None, None)
        latency_us = round(1e6 * (now - (shot.arrived if shot else started)))
        part = Part(number, time.time(), cause, label, confidence, checksum, backend, latency_us, shot and shot.file)
        for listener in self.listeners:
            listener(trigger, part)

        picture = shot.picture if shot else None
        self._reporter.part(part, job, picture)
        if picture is not None:
            self.last_picture = picture
            if self._jobs and verdict:
                self._jobs.last_picture = picture
        if self._patient:
            self._reporter.keep_pace()
        return True

    def _judge(self, shot: Shot | None, job: Job | None) -> tuple[Cause, Verdict | None]:
        if shot is None:
            return Cause.NO_FRAME, None
        if shot.flaw:
            return shot.flaw, None
        if job is None:
            return Cause.CAPTURED, None
        try:
            verdict = job.model.classify(shot.picture)
        except FrameError as error:
            self._health.alarm("picture", f"The model cannot use the camera's picture: {error}.")
            return Cause.BAD_FRAME, None
        except BackendError as error:
            self._health.alarm("picture", f"The model cannot run: {error}.")
            return Cause.BACKEND, None
        self._health.alarm("picture", None)
        if verdict.passes:
            return Cause.PASSED, verdict
        if not verdict.familiar:
            return Cause.UNFAMILIAR, verdict
        return Cause.MARGIN if verdict.label in job.model.definition.decision.good else Cause.BAD, verdict
