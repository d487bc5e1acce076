"""GenICam cameras, over GigE or USB3, through Aravis' C library: its GObject bindings have no armv7 wheel."""

import ctypes
import math
import threading
import time
from contextlib import suppress
from ctypes import POINTER, byref, c_char_p, c_double, c_int, c_size_t, c_uint64, c_void_p
from functools import cache
from typing import Any

import numpy as np

from ecojet.cameras import Shot
from ecojet.cameras.opencv import import_opencv
from ecojet.errors import StationError
from ecojet.frames import Pixels
from ecojet.station.config import CameraConfig

BUFFERS = 8
READ_S, PING_S, CALIBRATION_FRAME_S = 0.1, 1.0, 2.0
CALIBRATION_SHOTS, CALIBRATION_STAGGER_S = 8, 0.005
DRIFT = 0.0002  # of two crystals
SUCCESS, CONTINUOUS = 0, 0
# OpenCV names a Bayer pattern by its second row.
BAYER = {"BayerRG8": "BG", "BayerBG8": "RG", "BayerGR8": "GB", "BayerGB8": "GR"}
FORMATS = ("Mono8", "RGB8", *BAYER)


class _GError(ctypes.Structure):
    _fields_ = (("domain", ctypes.c_uint32), ("code", c_int), ("message", c_char_p))


@cache
def library() -> ctypes.CDLL:
    try:
        aravis = ctypes.CDLL("libaravis-0.8.so.0")
    except OSError as error:
        raise StationError("a GenICam camera needs Aravis: apt install libaravis-0.8-0") from error
    for name in (
        "camera_new",
        "camera_create_stream",
        "buffer_new_allocate",
        "stream_timeout_pop_buffer",
        "buffer_get_data",
    ):
        getattr(aravis, f"arv_{name}").restype = c_void_p
    aravis.arv_buffer_get_timestamp.restype = c_uint64
    aravis.arv_camera_get_pixel_format_as_string.restype = c_char_p
    return aravis


def _call(name: str, *arguments: Any) -> Any:
    """For the functions that end in a GError."""
    error = POINTER(_GError)()
    result = getattr(library(), f"arv_camera_{name}")(*arguments, byref(error))
    if error:
        message = error.contents.message.decode(errors="replace")
        library().g_error_free(error)
        raise StationError(message)
    return result


class GenicamCamera:
    def __init__(self, config: CameraConfig, trigger: str | None) -> None:
        self._camera = c_void_p(_call("new", config.source.partition(":")[2].encode() or None))
        self._stream, self._controlling = c_void_p(), threading.Lock()
        self._offset_s, self._stamped_s, self._delay_s, self._pinged = math.inf, 0.0, 0.0, time.monotonic()
        try:
            self._configure(config)
            self._start(trigger, config.line)
        except StationError:
            self.close()
            raise

    def _do(self, name: str, *arguments: Any) -> Any:
        with self._controlling:
            if not self._camera:
                raise StationError("it is closed")
            return _call(name, self._camera, *arguments)

    def _configure(self, config: CameraConfig) -> None:
        if config.format:
            self._do("set_pixel_format_from_string", config.format.encode())
        self._format = self._do("get_pixel_format_as_string").decode().removesuffix("Packed")
        if self._format not in FORMATS:
            raise StationError(f"it sends {self._format}; set camera.format to one of {', '.join(FORMATS)}")
        if config.width and config.height:
            self._do("set_region", 0, 0, config.width, config.height)
        for feature in (b"ExposureAuto", b"GainAuto", b"BalanceWhiteAuto"):
            if self._do("is_feature_available", feature):
                self._do("set_string", feature, b"Off")
        self._do("set_exposure_time", c_double(config.exposure_us or 0))
        if config.gain is not None:
            self._do("set_gain", c_double(config.gain))

    def _start(self, trigger: str | None, line: str) -> None:
        self._do("set_acquisition_mode", CONTINUOUS)
        self._do("set_trigger", b"Software") if trigger else self._do("clear_triggers")
        self._stream = c_void_p(self._do("create_stream", None, None))
        size = c_size_t(self._do("get_payload"))
        for _ in range(BUFFERS):
            library().arv_stream_push_buffer(self._stream, c_void_p(library().arv_buffer_new_allocate(size)))
        self._do("start_acquisition")
        if trigger:
            self._delay_s = self._measured_delay()
        if trigger == "wire":
            self._do("stop_acquisition")
            self._do("set_trigger", line.encode())
            self._do("start_acquisition")

    def _measured_delay(self) -> float:
        """The least time from a trigger to its frame's arrival: exposure, readout and transfer."""
        fired_and_stamped = []
        for attempt in range(CALIBRATION_SHOTS):
            time.sleep(attempt * CALIBRATION_STAGGER_S)
            while self._pop(0):
                pass
            fired = time.monotonic()
            self.fire()
            if not self._pop(CALIBRATION_FRAME_S):
                raise StationError("it does not answer a software trigger")
            fired_and_stamped.append((fired, self._stamped_s))
        return min(stamped + self._offset_s - fired for fired, stamped in fired_and_stamped)

    def read(self) -> Shot | None:
        if shot := self._pop(READ_S):
            return shot
        if time.monotonic() - self._pinged > PING_S:  # an unplugged camera is as silent as one that awaits a part
            self._pinged = time.monotonic()
            self._do("get_payload")
        return None

    def fire(self) -> None:
        self._do("software_trigger")

    def close(self) -> None:
        with suppress(StationError):
            self._do("stop_acquisition")
        with self._controlling:
            for handle in (self._stream, self._camera):
                if handle:
                    library().g_object_unref(handle)
            self._camera = self._stream = c_void_p()

    def _pop(self, timeout_s: float) -> Shot | None:
        aravis = library()
        buffer = c_void_p(aravis.arv_stream_timeout_pop_buffer(self._stream, c_uint64(int(timeout_s * 1e6))))
        if not buffer:
            return None
        arrived = time.monotonic()
        try:
            if aravis.arv_buffer_get_status(buffer) != SUCCESS:  # then its time cannot be trusted either
                return None
            # The quickest arrivals tie the camera's clock to ours, so a frame that was held up keeps its true time.
            stamped_s = aravis.arv_buffer_get_timestamp(buffer) / 1e9
            self._offset_s = min(self._offset_s + DRIFT * abs(stamped_s - self._stamped_s), arrived - stamped_s)
            self._stamped_s = stamped_s
            return Shot(self._pixels(buffer), stamped_s + self._offset_s - self._delay_s, arrived)
        finally:
            aravis.arv_stream_push_buffer(self._stream, buffer)

    def _pixels(self, buffer: c_void_p) -> Pixels:
        aravis, size = library(), c_size_t()
        address = aravis.arv_buffer_get_data(buffer, byref(size))
        shape = (aravis.arv_buffer_get_image_height(buffer), aravis.arv_buffer_get_image_width(buffer))
        shape += (3,) * (self._format == "RGB8")
        if size.value < math.prod(shape):
            raise StationError("its frames are shorter than their size says")
        pixels = np.frombuffer(ctypes.string_at(address, math.prod(shape)), np.uint8).reshape(shape)
        if self._format in BAYER:
            cv2 = import_opencv()
            return cv2.cvtColor(pixels, getattr(cv2, f"COLOR_Bayer{BAYER[self._format]}2RGB"))
        return pixels
