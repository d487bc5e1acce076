"""The model in use, and how another takes its place without holding up a verdict."""

import logging
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ecojet.backends.kernel_abi import KernelSpec
from ecojet.backends.kernel_cache import kernel_path
from ecojet.cameras import Picture
from ecojet.errors import EcojetError, FrameError, StationError
from ecojet.files import file_signature
from ecojet.loading import AnyModel, on_backend, steered
from ecojet.model.file import Definition, model_checksum, read_model
from ecojet.model.jet_model import JetModel
from ecojet.service import MODEL_REFUSED
from ecojet.station.config import StationConfig
from ecojet.station.health import Health

log = logging.getLogger(__name__)

WATCH_S = 0.5
COMPILE = "import os, sys; os.nice(10); import ecojet; ecojet.load(sys.argv[1], 'native')"


class Job(NamedTuple):
    number: int
    """0 is the station file's own model."""
    path: Path
    model: AnyModel
    checksum: str


class Jobs:
    """The loop reads `current` once for each part, so a part is judged by one model from start to end."""

    def __init__(self, config: StationConfig, health: Health) -> None:
        if not config.model:
            raise StationError("the station file has no model; until there is one, use `ecojet capture`")
        self._config, self._health = config, health
        self._paths = {0: config.model} | {
            int(job): path for job, path in (config.plc.jobs if config.plc else {}).items()
        }
        self._requests: queue.SimpleQueue[tuple[int, Callable[[bool], object]] | None] = queue.SimpleQueue()
        self.class_numbers: dict[tuple[str | None, str | None], int] = {}
        """From 1, by a model's checksum and label."""
        self.last_picture: Picture | None = None
        for path in list(self._paths.values())[1:]:
            self._checked(path)
        self._seen = file_signature(config.model)
        self.current = self._loaded(0, self._checked(config.model))
        if not self.current.model.definition.decision.good and not (config.controller and config.controller.sort_mm):
            log.warning("the model has no good class, so every familiar part passes; train with --good NAME")
        threading.Thread(target=self._watch, name="jobs", daemon=True).start()

    def request(self, number: int, done: Callable[[bool], object]) -> None:
        self._requests.put((number, done))

    def close(self) -> None:
        self._requests.put(None)

    def _checked(self, path: Path) -> Definition:
        definition, controller = read_model(path), self._config.controller
        decision, margin = definition.decision, self._config.pass_margin
        if margin is not None and not decision.good:
            raise StationError(f"{path}: has no good class, so pass_margin cannot apply")
        if margin is not None and margin < decision.pass_margin:
            log.warning("pass_margin can only tighten; %s keeps its own %d", path.name, decision.pass_margin)
        for label in controller.sort_mm if controller else ():
            if label not in (passing := decision.good or decision.labels):
                raise StationError(
                    f"{path}: controller.sort_mm names {label!r}, but what passes is {', '.join(passing)}"
                )
        return definition

    def _loaded(self, number: int, definition: Definition) -> Job:
        margin = max(definition.decision.pass_margin, self._config.pass_margin or 0)
        tightened = replace(definition, decision=replace(definition.decision, pass_margin=margin))
        model = on_backend(steered(tightened, self._config.threshold, self._config.max_tokens), self._config.backend)
        job = Job(number, self._paths[number], model, model_checksum(definition))
        self.class_numbers |= {(job.checksum, label): index for index, label in enumerate(job.model.labels, 1)}
        return job

    def _watch(self) -> None:
        changing = self._seen
        while True:
            try:
                request = self._requests.get(timeout=WATCH_S)
            except queue.Empty:
                before, changing = changing, file_signature(self.current.path)
                if changing != self._seen and changing == before:  # it has changed, and the copying is over
                    self._seen = changing
                    self._swap(self.current.number)
                continue
            if request is None:
                return
            number, done = request
            done(self._swap(number))

    def _swap(self, number: int) -> bool:
        try:
            if number not in self._paths:
                raise StationError(f"the station file has no job {number}")
            path, signature = self._paths[number], file_signature(self._paths[number])
            definition = self._checked(path)
            same_job = number == self.current.number
            if same_job and self.current.model.definition.decision.good and not definition.decision.good:
                raise StationError(f"{path}: has no good class, so it would pass bad parts")
            if bool(definition.events) != bool(self.current.model.definition.events):
                raise StationError(
                    f"{path}: is a model of {'events' if definition.events else 'photos'}, unlike the camera"
                )
            # Compiling its kernel would hold this process's GIL for seconds.
            if isinstance(definition, JetModel) and not kernel_path(KernelSpec.of(definition)).exists():
                subprocess.run([sys.executable, "-c", COMPILE, path], cwd="/", capture_output=True)
            job = self._loaded(number, definition)
            if same_job and self.last_picture is not None:
                job.model.classify(self.last_picture)
        except (EcojetError, OSError) as error:
            cause = (
                f"{path}: the camera's picture does not suit it: {error}" if isinstance(error, FrameError) else error
            )
            self._health.alarm("model", f"{MODEL_REFUSED}, and the old one runs on. {cause}")
            return False
        self.current, self._seen = job, signature
        self._health.alarm("model", None)
        log.info("now running %s, checksum %.12s", path, job.checksum)
        return True
