"""The office's process: it deals the station's messages to the records, the page and the broker."""

import os
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from ecojet.cameras import Picture
from ecojet.errors import EcojetError
from ecojet.files import write_atomically
from ecojet.model.file import pack, to_members
from ecojet.office.pictures import as_png, training_file
from ecojet.office.recorder import Recorder
from ecojet.office.settings import OfficeSettings
from ecojet.office.view import View
from ecojet.station.causes import Part
from ecojet.station.helper import Message, StationLink

NICENESS = 5  # where cores are short, verdicts come first
MAX_ENCODING_BYTES = 16 * 2**20


class Office:
    def __init__(self, station: StationLink) -> None:
        self._settings: OfficeSettings = station.settings()
        self._tell, config = station.tell, self._settings.config
        self._view, self._broker = View(station.tell), None
        self._recorder = (
            None if self._settings.capture_to else Recorder(config.records_path, self._settings, station.tell)
        )
        # Encoding a large picture takes longer than a commit may wait.
        self._encoder, self._encoding_bytes = ThreadPoolExecutor(1), 0
        self._encoding: deque[tuple[int, int, Future[bytes]]] = deque()
        if self._recorder:
            self._recorder.commit()
        if config.page.enabled:
            self._open_page()
        if config.mqtt and self._recorder:
            from ecojet.office.broker import Broker

            try:
                self._broker = Broker(config.mqtt, config.name, self._settings.run_key, station.tell)
            except (OSError, ValueError) as error:
                self._tell("alarm", "mqtt", f"MQTT cannot start: {error}. Sorting goes on.")

    def _open_page(self) -> None:
        from ecojet.office.page import serve_page  # a station with no page is spared Flask's memory

        page = self._settings.config.page
        try:
            self._tell("page", serve_page(self._settings.config, self._view))
        except (OSError, ValueError) as error:
            self._tell("alarm", "page", f"There is no page: {page.host}:{page.port} cannot be used ({error}).")

    def handle(self, message: Message) -> None:
        match message:
            case ("part", *fields) if self._recorder:
                self._recorder.add_part(part := Part(*fields))
                self._recorder.commit_if_due()
                if self._broker:
                    self._broker.result(part, self._settings.mode == "shadow")
            case ("picture", number, pixels) if self._settings.capture_to:
                self._capture(self._settings.capture_to, number, pixels)
            case ("picture", number, pixels) if self._encoding_bytes < MAX_ENCODING_BYTES:
                self._encoding_bytes += pixels.nbytes
                self._encoding.append((number, pixels.nbytes, self._encoder.submit(as_png, pixels)))
            case ("model", checksum, model) if self._recorder:
                self._recorder.add_model(checksum, pack(to_members(model)))
            case ("live", pixels):
                self._view.on_live(pixels)
            case ("status", status):
                self._view.on_status(status)
                if self._broker:
                    self._broker.status(status)
                self._store(wait=False)

    def close(self) -> None:
        if self._recorder:
            self._recorder.commit()
            self._store(wait=True)
            self._recorder.close()
        if self._broker:
            self._broker.close()

    def _store(self, wait: bool) -> None:
        while self._recorder and self._encoding and (wait or self._encoding[0][2].done()):
            number, size, png = self._encoding.popleft()
            self._encoding_bytes -= size
            with suppress(EcojetError):  # the part is recorded, without a picture that cannot be encoded here
                self._recorder.add_picture(number, png.result())
        if self._recorder:
            self._recorder.commit_if_due()

    def _capture(self, folder: Path, number: int, picture: Picture) -> None:
        """Named so that they sort in the order taken, and no two runs collide."""
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{self._settings.run_key[:6]}-{number:06}"
        try:
            suffix, content = training_file(picture)
            write_atomically(folder / (name + suffix), content)
        except EcojetError as error:
            self._tell("unsaved", str(error))


def main(station: StationLink) -> None:
    os.nice(NICENESS)
    # Being nice is not enough: Linux lets a running encoder finish its turn, which can be milliseconds.
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[1:] or cores)
    office = Office(station)
    for message in station.messages():
        office.handle(message)
    office.close()
