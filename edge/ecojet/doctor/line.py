"""What a station file names. Nothing is taken from a station that is running."""

import time
from contextlib import closing
from dataclasses import replace

from ecojet.cameras.event_sources import open_event_camera
from ecojet.cameras.sources import open_camera
from ecojet.controller.link import BOOT_S, Controller
from ecojet.controller.protocol import VERSION
from ecojet.doctor import Finding
from ecojet.errors import EcojetError
from ecojet.events import Events
from ecojet.loading import on_backend
from ecojet.model.file import Definition, model_checksum, read_model
from ecojet.model.jet_model import JetModel
from ecojet.office.database import is_claimed
from ecojet.service import station_status
from ecojet.station.config import StationConfig
from ecojet.station.health import Health

PICTURE_S = 3.0
CAMERA_FIX = "check its cable, camera.source, and that you are in the groups video and plugdev"
CONTROLLER_FIX = "check its cable, controller.port, that you are in the group dialout, and `ecojet firmware flash`"


class Line:
    def __init__(self, config: StationConfig) -> None:
        self._config, self._running = config, is_claimed(config.records_path)
        self._model: Definition | None = None
        try:
            self._model = read_model(config.model or "the station file's model")
        except EcojetError as error:
            self._model_error = str(error)

    def model(self) -> Finding:
        if not self._model:
            return Finding(
                self._model_error, "`ecojet capture`, `ecojet train`, and name the model in the station file"
            )
        return Finding(f"{model_checksum(self._model):.12}, of {len(self._model.decision.labels)} classes")

    def kernel(self) -> Finding:
        if not isinstance(self._model, JetModel):
            return Finding("not needed: there is no jet model")
        return self._runs_on("native", "`ecojet deploy` or `bundle` compiles it for this board; numpy is far slower")

    def event_runtime(self) -> Finding:
        if not self._model or isinstance(self._model, JetModel):
            return Finding("not needed: there is no ViT")
        return self._runs_on("auto", '`ecojet deploy` brings it, as does pip install ".[event-runtime]"')

    def _runs_on(self, backend: str, fix: str) -> Finding:
        assert self._model
        try:
            return Finding(f"{on_backend(self._model, backend).backend} passed its self-test")
        except EcojetError as error:
            return Finding(str(error), fix)

    def camera(self) -> Finding:
        if self._running:
            return self._as_the_station_says("camera", CAMERA_FIX)
        config, health = replace(self._config, trigger="free"), Health()
        lengths_us = config.camera.window_lengths_us(self._model.events if self._model else None)
        try:
            camera = (
                open_event_camera(config, health, lambda: lengths_us, True)
                if lengths_us
                else open_camera(config, health)
            )
            with closing(camera):
                shot = camera.next_shot(PICTURE_S + (lengths_us[0] / 1e6 if lengths_us else 0))
        except EcojetError as error:
            return Finding(str(error), "mend [camera] in the station file")
        if not shot or (picture := shot.picture) is None:
            if config.camera.watch and not health.problems:
                return Finding("the watched folder has no photo yet")
            return Finding(_words(health) or "it gave no picture", CAMERA_FIX)
        if isinstance(picture, Events):
            return Finding(f"a window of {len(picture):,} events")
        size, frame = (picture.shape[1], picture.shape[0]), getattr(self._model, "geometry", None)
        detail = f"{size[0]}x{size[1]} {'grey' if picture.ndim == 2 else 'colour'}"
        if frame and picture.ndim == 2 and frame.frame.channels == 3:
            return Finding(
                f"{detail}, but the model needs colour", "set camera.format, or train on this camera's photos"
            )
        return Finding(detail)

    def controller(self) -> Finding:
        if not self._config.controller:
            return Finding("not needed: the station file has none")
        if self._running:
            return self._as_the_station_says("controller", CONTROLLER_FIX)
        health, deadline = Health(), time.monotonic() + BOOT_S + 1
        with closing(Controller(self._config.controller, False, health)):
            while "Connecting" in _words(health) and time.monotonic() < deadline:
                time.sleep(0.05)
            if "controller" in health.problems:
                return Finding(_words(health), CONTROLLER_FIX)
            return Finding(f"its firmware speaks protocol {VERSION}, as this station does", _words(health) or None)

    def station(self) -> Finding:
        return Finding((station_status() or "running") if self._running else "not running")

    def _as_the_station_says(self, subject: str, fix: str) -> Finding:
        status = station_status() or ""
        if f"{subject} is not" in status:
            return Finding(status, fix)
        return Finding("the running station has it" + (", and reports no fault" if status else "; see its page"))


def _words(health: Health) -> str:
    return " ".join(problem.words for problem in health.problems.values())
