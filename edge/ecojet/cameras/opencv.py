"""USB cameras and video files, through OpenCV."""

import time
from collections.abc import Iterator
from typing import Any

from ecojet.cameras import Shot
from ecojet.errors import StationError
from ecojet.frames import Pixels
from ecojet.station.causes import Cause
from ecojet.station.config import CameraConfig

V4L2_MANUAL_EXPOSURE, V4L2_EXPOSURE_UNIT_US = 1, 100
FORMATS = ("YUYV", "MJPG", "GREY")
OLDEST_FRAME_S = 5.0


def import_opencv() -> Any:
    try:
        import cv2
    except ImportError as error:
        raise StationError("this camera source needs OpenCV: pip install opencv-python-headless") from error
    return cv2


def _in_rgb(pixels: Pixels) -> Pixels:
    cv2 = import_opencv()
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) if pixels.ndim == 3 else pixels


def video_shots(path: str) -> Iterator[Shot]:
    capture, number = import_opencv().VideoCapture(path), 0
    try:
        while True:
            arrived = time.monotonic()
            decoded, pixels = capture.read()
            if not decoded:
                break
            number += 1
            yield Shot(_in_rgb(pixels), arrived, arrived, f"frame {number}")
    finally:
        capture.release()
    if not number:
        raise StationError(f"{path}: is not a video that OpenCV can read; for photos, name their folder")


class UsbCamera:
    """It is read without pause, so the driver's queue holds nothing stale. Each frame has the driver's own time."""

    def __init__(self, config: CameraConfig) -> None:
        self._cv2 = cv2 = import_opencv()
        self._capture = cv2.VideoCapture(config.source, cv2.CAP_V4L2)
        try:
            if not self._capture.isOpened():
                raise StationError(f"{config.source} cannot be opened")
            self._lock_settings(config)
        except StationError:
            self.close()
            raise
        self._exposure_s = self._capture.get(cv2.CAP_PROP_EXPOSURE) * V4L2_EXPOSURE_UNIT_US / 1e6

    def _lock_settings(self, config: CameraConfig) -> None:
        """Automatic ones follow the colour of the belt, and drift from the training photos."""
        cv2, capture = self._cv2, self._capture
        capture.set(cv2.CAP_PROP_AUTO_WB, 0)  # not every camera has these two
        capture.set(cv2.CAP_PROP_AUTOFOCUS, 0)
        wanted: dict[str, tuple[int, Any]] = {
            "format": (cv2.CAP_PROP_FOURCC, config.format and cv2.VideoWriter_fourcc(*config.format.upper())),
            "width": (cv2.CAP_PROP_FRAME_WIDTH, config.width),
            "height": (cv2.CAP_PROP_FRAME_HEIGHT, config.height),
            "manual exposure": (cv2.CAP_PROP_AUTO_EXPOSURE, V4L2_MANUAL_EXPOSURE),
            "exposure_us": (cv2.CAP_PROP_EXPOSURE, max(1, round((config.exposure_us or 0) / V4L2_EXPOSURE_UNIT_US))),
            "gain": (cv2.CAP_PROP_GAIN, config.gain),
            "white_balance_k": (cv2.CAP_PROP_WB_TEMPERATURE, config.white_balance_k),
            "focus": (cv2.CAP_PROP_FOCUS, config.focus),
        }
        given = {name: pair for name, pair in wanted.items() if pair[1] is not None}
        for key, value in given.values():
            capture.set(key, value)
        for name, (key, value) in given.items():
            if round(capture.get(key)) != round(value):
                raise StationError(f"{config.source} does not take its {name}; `v4l2-ctl --all` lists what it can do")

    def read(self) -> Shot | None:
        if not self._capture.grab():
            raise StationError("it has stopped sending frames")
        arrived, stamped = time.monotonic(), self._capture.get(self._cv2.CAP_PROP_POS_MSEC) / 1000
        if not -0.001 <= arrived - stamped < OLDEST_FRAME_S:
            raise StationError("its frames do not carry the system's time, so they cannot be matched to parts")
        decoded, pixels = self._capture.retrieve()
        # The driver's time is when the frame began to arrive, which is when its exposure ended.
        shot = Shot(_in_rgb(pixels) if decoded else None, stamped - self._exposure_s, arrived)
        return shot if decoded else shot._replace(flaw=Cause.BAD_FRAME)

    def fire(self) -> None:
        raise StationError("a USB camera cannot be triggered")

    def close(self) -> None:
        self._capture.release()
