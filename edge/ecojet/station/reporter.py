"""What the loop tells the office: each part, pictures of rejects, and how things stand."""

import time
from collections.abc import Callable
from typing import Any

from ecojet.cameras import Picture
from ecojet.office.settings import OfficeSettings
from ecojet.station.causes import Cause, Part
from ecojet.station.health import Health
from ecojet.station.helper import Helper, Message
from ecojet.station.jobs import Job

BATCH_S = 0.05
# Spares the SD card when everything is being rejected.
PICTURES_A_SECOND, PICTURE_BURST = 20, 500
REPLAY_BACKLOG = 2000
STATUS_BACKLOG = 10_000  # past this, the room that is left is for parts


class Reporter:
    def __init__(self, settings: OfficeSettings, health: Health, receive: Callable[[Message], None]) -> None:
        self._health = health
        self.counts = dict.fromkeys(Cause, 0)  # no key is added while another thread reads
        self.unrecorded = 0
        self._picture_credit, self._credited_at = float(PICTURE_BURST), time.monotonic()
        self._job_told: Job | None = None
        self._running = False
        self.office = Helper("ecojet.office.main", settings, receive, self._on_office, BATCH_S)

    def _on_office(self, running: bool) -> None:
        self._job_told, self._running = None, running
        self._health.alarm("office", None if running else "The records and the page have stopped, and are restarting.")

    def part(self, part: Part, job: Job | None, picture: Picture | None) -> None:
        self.counts[part.cause] += 1
        if job and job is not self._job_told and not job.model.definition.events:  # only photos are explained
            self._job_told = job
            self.office.send(("model", job.checksum, job.model.definition))
        if not self.office.send(("part", *part)):
            self.unrecorded += 1
            self._health.alarm("backlog", "The records cannot keep up, and some parts are missing from them.")
        elif picture is not None and part.cause is not Cause.PASSED:
            self._picture(part, picture)

    def _picture(self, part: Part, picture: Picture) -> None:
        message = ("picture", part.number, picture)
        if part.cause is Cause.CAPTURED:
            while not self.office.send(message, picture.nbytes):
                time.sleep(BATCH_S)
        elif self._may_keep_picture():
            self.office.send(message, picture.nbytes)

    def correction(self, part: Part) -> None:
        self.counts[Cause.PASSED] -= 1
        self.part(part, None, None)

    def status(self, status: dict[str, Any]) -> None:
        if self.office.backlog < STATUS_BACKLOG:
            self.office.send(("status", status))

    def keep_pace(self) -> None:
        """For a replay, where nothing is lost by waiting."""
        while self._running and self.office.backlog > REPLAY_BACKLOG:
            time.sleep(BATCH_S / 10)

    def tally(self) -> dict[str, Any]:
        counts = dict(self.counts)
        parts, passed, captured = sum(counts.values()), counts.pop(Cause.PASSED), counts.pop(Cause.CAPTURED)
        causes = {cause.key: count for cause, count in counts.items() if count}
        return {"parts": parts, "passed": passed, "rejected": parts - passed - captured, "causes": causes}

    def _may_keep_picture(self) -> bool:
        now = time.monotonic()
        self._picture_credit = min(PICTURE_BURST, self._picture_credit + PICTURES_A_SECOND * (now - self._credited_at))
        self._credited_at, allowed = now, self._picture_credit >= 1
        self._picture_credit -= allowed
        return allowed
