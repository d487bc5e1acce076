"""Live cameras: matching frames to parts, Aravis' own fake camera, and a stand-in for a USB camera."""

import queue
import time
from contextlib import closing
from functools import partial

import cv2
import numpy as np
import pytest

from ecojet.cameras import Shot, aravis, live
from ecojet.cameras.live import LiveCamera
from ecojet.cameras.opencv import UsbCamera
from ecojet.errors import StationError
from ecojet.station.causes import Cause
from ecojet.station.config import CameraConfig
from ecojet.station.health import Health
from ecojet.station.triggers import Trigger
from line_helpers import eventually, picture, problems, rows, running, write_station

GAP_S = 0.01


class Scripted:
    def __init__(self):
        self.shots = queue.SimpleQueue()

    def read(self):
        try:
            shot = self.shots.get(timeout=0.01)
        except queue.Empty:
            return None
        if isinstance(shot, Exception):
            raise shot
        return shot

    def close(self):
        pass


def matched(trigger_kind, exposures, parts):
    """For parts and exposures at these multiples of the gap, each part's frame."""
    device = Scripted()
    with closing(LiveCamera(lambda: device, "wire", Health())) as camera:
        camera._trigger, start = trigger_kind, time.monotonic()
        for index, at in enumerate(exposures):
            device.shots.put(Shot(picture("good", index), start + at * GAP_S, start, str(index)))
        eventually(lambda: len(camera._waiting) == len(exposures))
        triggers = [
            Trigger(start + at * GAP_S, start + at * GAP_S, GAP_S, None, start + (at - 1) * GAP_S) for at in parts
        ]
        return [shot and int(shot.file) for shot in (camera.shot_of(each, 0) for each in triggers)]


@pytest.mark.parametrize(
    ("exposures", "expected"),
    [
        ([0, 2, 4, 6], [0, 1, 2, 3]),
        ([0.3, 1.7, 4.3, 5.7], [0, 1, 2, 3]),
        ([0, 1, 2, 3, 3.1, 4, 6], [0, 2, 5, 6]),
        ([0, 4, 6], [0, None, None, 2]),
        ([0, 3.9, 4, 6], [0, None, None, 3]),
    ],
    ids=["in step", "jitter", "extra frames", "a dropped frame", "a frame that is late by a part"],
)
def test_a_triggered_frame_goes_to_its_own_part_or_to_none(exposures, expected):
    assert matched("wire", exposures, [0, 2, 4, 6]) == expected


def test_a_streaming_camera_never_gives_a_frame_from_before_the_part():
    assert matched(None, [-3, -0.1, 0.2, 0.6, 1.9, 3.1, 4.5], [0, 2, 4]) == [2, None, 6]


def test_a_camera_that_repeats_itself_or_vanishes_is_a_fault_and_is_reopened(monkeypatch):
    monkeypatch.setattr(live, "REOPEN_S", 0.2)
    device, health, opened = Scripted(), Health(), []
    with closing(LiveCamera(lambda: opened.append(1) or device, "wire", health)) as camera:
        for seed in (0, 1, 0):
            device.shots.put(Shot(picture("good", seed), 0, 0))
        assert [camera.next_shot(5).flaw for _ in range(3)] == [None, None, Cause.FROZEN]
        device.shots.put(StationError("it was unplugged"))
        eventually(lambda: health.faults() == ["camera"])
        eventually(lambda: len(opened) == 2 and not health.faults())


@pytest.fixture
def fake_camera():
    """In this process. With its real interfaces off, Aravis sends nothing to any network."""
    library = aravis.library()
    for name in (b"GigEVision", b"USB3Vision"):
        library.arv_disable_interface(name)
    library.arv_enable_interface(b"Fake")
    return partial(CameraConfig, "aravis:Fake_1", exposure_us=5000, width=64, height=48, line="Line0")


@pytest.mark.parametrize(("name", "shape"), [("Mono8", (48, 64)), ("RGB8", (48, 64, 3)), ("BayerRG8", (48, 64, 3))])
def test_aravis_gives_frames_with_the_settings_fixed(name, shape, fake_camera):
    with closing(aravis.GenicamCamera(fake_camera(format=name, gain=2), None)) as camera:
        assert eventually(camera.read).pixels.shape == shape
        assert camera._do("get_integer", b"GainRaw") == 2


@pytest.mark.realtime
def test_aravis_frames_go_to_the_triggers_that_exposed_them(fake_camera):
    """In trigger mode the fake camera acts as if its line pulsed at each multiple of 40 ms."""
    with closing(LiveCamera(partial(aravis.GenicamCamera, fake_camera(), "wire"), "wire", Health())) as camera:
        pulse = time.monotonic() + 0.04 - time.time() % 0.04
        parts = [pulse + 0.12 * index for index in range(1, 9)]  # two extra frames between each two parts
        shots = [camera.shot_of(Trigger(at, at, 0.03, None, at - 0.12), at + 1) for at in parts]
    errors = [abs(shot.exposed - at) for shot, at in zip(shots, parts, strict=True) if shot]
    assert len(errors) >= 4
    assert max(errors) < 0.03


def test_a_station_runs_free_on_aravis_and_waits_for_a_camera_that_is_not_there(fake_camera, tmp_path):
    camera = 'source = "aravis:{}"\nexposure_us = 5000\nwidth = 64\nheight = 64'
    with running(write_station(tmp_path, camera=camera.format("Fake_1"))) as station:
        eventually(lambda: station.reporter.tally()["parts"] >= 5)
    assert len(rows(tmp_path, "SELECT label FROM parts WHERE label NOT NULL")) >= 5
    with running(write_station(tmp_path, camera=camera.format("Nothing"))) as station:
        assert "'Nothing' not found" in problems(station)


class V4l2Capture:
    """OpenCV's V4L2 capture, as far as it is used. Like a driver, it clamps a setting rather than refusing it."""

    age_s = 0.002

    def __init__(self, source, api):
        assert api == cv2.CAP_V4L2
        self.settings = {cv2.CAP_PROP_AUTO_EXPOSURE: 3, cv2.CAP_PROP_AUTO_WB: 1}

    def set(self, key, value):
        self.settings[key] = min(value, 640) if key == cv2.CAP_PROP_FRAME_WIDTH else value

    def get(self, key):
        return 1000 * (time.monotonic() - self.age_s) if key == cv2.CAP_PROP_POS_MSEC else self.settings[key]

    def retrieve(self):
        return True, np.full((4, 4, 3), (1, 2, 3), np.uint8)

    isOpened = grab = release = lambda self: True


def test_a_usb_camera_is_fixed_read_back_and_dated_by_its_driver(monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", V4l2Capture)
    config = partial(CameraConfig, "/dev/video0", exposure_us=10_000, format="MJPG", height=480)
    camera = UsbCamera(config(width=640))
    settings = [
        camera._capture.get(key) for key in (cv2.CAP_PROP_AUTO_EXPOSURE, cv2.CAP_PROP_EXPOSURE, cv2.CAP_PROP_AUTO_WB)
    ]
    shot = camera.read()
    assert (settings, shot.pixels[0, 0].tolist()) == ([1, 100, 0], [3, 2, 1])
    assert shot.arrived - shot.exposed == pytest.approx(0.012, abs=0.005)
    with pytest.raises(StationError, match="does not take its width"):
        UsbCamera(config(width=1920))
    camera._capture.age_s = 1e6
    with pytest.raises(StationError, match="system's time"):
        camera.read()
