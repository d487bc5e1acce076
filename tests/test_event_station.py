"""A station on recordings, and on a live iterator of events."""

import io
import json
import shutil
import sqlite3
import time
from contextlib import closing
from urllib.request import urlopen

import numpy as np
import pytest
from PIL import Image

import ecojet
from ecojet.cameras.event_stream import EventStream
from ecojet.cli.main import main
from ecojet.errors import StationError
from ecojet.events import joined
from ecojet.events.recording import save_events
from ecojet.model.file import save_model
from ecojet.office.reports import correct
from ecojet.station.config import read_config
from ecojet.station.health import Health
from ecojet.station.station import Station
from ecojet.station.triggers import Trigger
from event_helpers import CLIP_US, EVENTS, moving, needs_recordings, rows_of, structured
from helpers import ROOT
from line_helpers import brightness_model, eventually, problems, rows, running

PARTS = ["good", "tall", "good", "flat", "good"]
CAMERA = """
import itertools, time
import numpy as np
from event_helpers import CLIP_US, moving, structured

def events():
    rng, started = np.random.default_rng(7), time.monotonic()
    buffer = structured(moving("good", np.random.default_rng(0)))
    for index, shape in enumerate({shapes}):
        time.sleep(max(started + {pace} * (index + 1) * CLIP_US / 1e6 - time.monotonic(), 0))
        for packet in np.array_split(structured(moving(shape, rng, 10**15 + index * CLIP_US)), 5):
            buffer[: len(packet)] = packet  # as a driver fills one buffer again and again
            yield buffer[: len(packet)]
        yield buffer[:0]
"""


def station_file(folder, model, source, top="", camera="", page="enabled = false"):
    shutil.copy(model, folder / "model.ecojet")
    text = f'model = "model.ecojet"\n{top}\n[camera]\nsource = "{source}"\n{camera}\n[page]\n{page}\n'
    (folder / "station.toml").write_text(text)
    return folder / "station.toml"


def with_camera(folder, model, shapes, pace=0, **settings):
    (folder / "camera.py").write_text(CAMERA.format(shapes=shapes, pace=pace))
    return station_file(folder, model, "camera.py", **settings)


def filmed():
    rng = np.random.default_rng(7)
    return [moving(shape, rng, 10**15 + index * CLIP_US) for index, shape in enumerate(PARTS)]


@pytest.mark.parametrize("source", ["long.npz", "clips", "camera.py"])
@pytest.mark.parametrize("model", ["vit_model", "count_model"])
def test_each_window_gets_the_verdict_that_python_gives(source, model, tmp_path, request):
    path, clips = request.getfixturevalue(model), filmed()
    save_events(joined(clips), tmp_path / "long.npz")
    (tmp_path / "clips").mkdir()
    for index, clip in enumerate(clips):
        save_events(clip, tmp_path / f"clips/{index}.npz")
    (tmp_path / "camera.py").write_text(CAMERA.format(shapes=PARTS, pace=0))
    tally = Station(read_config(station_file(tmp_path, path, source, "deadline_ms = 5000"))).run()
    verdicts = ecojet.load(path).classify_many(clips)
    assert [each.label for each in verdicts] == PARTS
    assert rows(tmp_path, "SELECT label, confidence FROM parts ORDER BY number") == [each[:2] for each in verdicts]
    assert (tally["passed"], tally["causes"]) == (3, {"bad": 2})


def test_a_corrected_reject_comes_back_as_its_events(vit_model, tmp_path):
    station = with_camera(tmp_path, vit_model, PARTS, top="deadline_ms = 5000")
    Station(read_config(station)).run()
    assert Image.open(io.BytesIO(rows(tmp_path, "SELECT png FROM pictures")[0])).mode == "RGB"
    with closing(sqlite3.connect(tmp_path / "station.sqlite")) as database:
        correct(database, 1, 2, "good", 100)
    assert main(["records", str(station), "--corrections", str(tmp_path / "fixed")]) == 0
    (exported,) = tmp_path.glob("fixed/good/*")
    assert rows_of(ecojet.read_events(exported)) == rows_of(filmed()[1])


def test_capture_saves_windows_that_training_reads(vit_model, tmp_path):
    station = with_camera(tmp_path, vit_model, PARTS, camera="window_ms = 20\nfps = 1000\nwidth = 40\nheight = 32")
    assert main(["capture", str(station), "--label", "mixed", "--parts", "1"]) == 0
    events = ecojet.read_events(next(tmp_path.glob("captured/mixed/*")))
    assert (rows_of(events) in list(map(rows_of, filmed())), events.sensor) == (True, (40, 32))


def test_a_model_that_lags_drops_windows_and_counts_each(vit_model, tmp_path, monkeypatch):
    classify = ecojet.EventModel.classify
    monkeypatch.setattr(ecojet.EventModel, "classify", lambda *given: time.sleep(0.06) or classify(*given))
    tally = Station(read_config(with_camera(tmp_path, vit_model, ["good"] * 60, 1, top="deadline_ms = 200"))).run()
    assert tally["parts"] == 60
    assert 20 < tally["causes"]["dropped"] < 58
    assert rows(tmp_path).count("dropped") == tally["causes"]["dropped"]


def test_the_page_shows_live_events_and_a_model_of_photos_cannot_take_over(vit_model, tmp_path):
    path = with_camera(tmp_path, vit_model, "itertools.repeat('good')", 1, top="threshold = 0.01", page="port = 0")
    with running(path) as station:
        url = eventually(lambda: station.page_url)
        picture = eventually(lambda: urlopen(url.rstrip("/") + "/live").read())
        assert Image.open(io.BytesIO(picture)).mode == "RGB"
        save_model(brightness_model(), tmp_path / "model.ecojet")
        eventually(lambda: "is a model of photos" in problems(station))
    assert station.tally["passed"]


@pytest.mark.parametrize(
    ("source", "top", "cause"),
    [
        ("/dev/video0", "", "a recording, a folder of them or a .py file"),
        ("empty", "", "holds no recordings"),
        ("broken.py", "", "cannot be run: ModuleNotFoundError"),
        ("other.py", "", r"needs a function events\(\)"),
        ("other.py", 'trigger = "plc"\ndeadline_ms = 20\n[plc]', "ends 20 ms after its trigger"),
        ("cut.raw", "", "cut.raw: is cut short"),
    ],
)
def test_a_source_that_cannot_work_is_refused_at_the_start(source, top, cause, vit_model, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "broken.py").write_text("import no_such_sdk")
    (tmp_path / "other.py").write_text("")
    (tmp_path / "cut.raw").write_bytes(b"% evt 2.0\n\0")
    with pytest.raises(ecojet.EcojetError, match=cause):
        Station(read_config(station_file(tmp_path, vit_model, source, top)))


def test_events_need_a_model_of_events(tmp_path):
    save_model(brightness_model(), tmp_path / "photos.ecojet")
    with pytest.raises(StationError, match="need a model of events"):
        Station(read_config(with_camera(tmp_path, tmp_path / "photos.ecojet", PARTS)))


def ticking(until=lambda: False):
    """An event every 100 us, on a clock 1,000 s ahead of the station's."""
    sent_us = round((time.monotonic() + 1000) * 1e6)
    while not until():
        time.sleep(0.002)
        t = np.arange(sent_us, (time.monotonic() + 1000) * 1e6, 100).astype(np.int64)
        sent_us += 100 * len(t)
        yield {"t": t, "x": t * 0, "y": t * 0, "p": t > 0}


def stream_of(open_stream, health, triggered=True):
    return closing(
        EventStream(open_stream, None, lambda: CLIP_US, health, deadline_s=1, triggered=triggered, skips=False)
    )


def window_at(stream, moment):
    shot = stream.shot_of(Trigger(moment, moment), moment + 1)
    return shot and shot.events


def test_a_window_starts_at_its_trigger_and_is_never_a_partial_one():
    health, stop = Health(), []
    with stream_of(lambda: ticking(lambda: stop and time.sleep(3)), health) as stream:
        assert window_at(stream, time.monotonic() - 0.5) is None  # before the camera was open
        time.sleep(0.3)
        for moment in (time.monotonic() - 0.1, time.monotonic(), time.monotonic() + 0.005):
            events = window_at(stream, moment)
            assert (len(events), events.t[0] / 1e6 - 1000) == (200, pytest.approx(moment, abs=0.002))
        stop.append(moment := time.monotonic())
        assert window_at(stream, moment) is None
        assert "sends no events" in eventually(lambda: health.problems.get("camera")).words


@pytest.mark.parametrize("fault", ["unplugged", "clock reset"])
def test_no_window_spans_a_fault_and_the_camera_is_opened_again(fault, caplog):
    clips = iter(filmed())

    def open_stream():
        first = next(clips)
        if first.t[0] > 10**15:
            yield from map(structured, (first, next(clips)))
            return
        yield structured(first[: len(first) * 3 // 4])
        if fault == "unplugged":
            raise OSError("the cable is out")
        yield structured(moving("good", np.random.default_rng(0)))

    health, windows = Health(), []
    with stream_of(open_stream, health, triggered=False) as stream:
        while not stream.exhausted:
            windows += [rows_of(shot.events)] if (shot := stream.next_shot(0.1)) else []
    assert windows == list(map(rows_of, filmed()[1:3]))
    assert ("the cable is out" if fault == "unplugged" else "its clock has jumped") in caplog.text
    assert not health.problems


@needs_recordings
def test_the_example_for_inivation_with_its_real_library_on_a_recording(tmp_path, monkeypatch, capsys):
    import dv_processing as dv

    recording = EVENTS / "formats/davis346.aedat4"

    class Camera(dv.io.MonoCameraRecording):
        def isRunning(self):
            return super().isRunning("events")

    monkeypatch.setattr(dv.io.camera, "open", lambda: Camera(str(recording)))
    source = json.dumps(str(ROOT / "examples/inivation_camera.py"))
    (tmp_path / "station.toml").write_text(f"[camera]\nsource = {source}\nwindow_ms = 10\n[page]\nenabled = false\n")
    assert main(["capture", str(tmp_path / "station.toml"), "--label", "a", "--parts", "1"]) == 0
    captured, whole = ecojet.read_events(next(tmp_path.glob("captured/a/*"))), ecojet.read_events(recording)
    assert len(captured) > 1000
    assert rows_of(captured) == rows_of(whole[(whole.t >= captured.t[0]) & (whole.t <= captured.t[-1])])
