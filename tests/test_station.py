"""`ecojet run` and `capture` on files: verdicts, causes, stopping, and changing the model."""

import json
import signal
import subprocess
import sys
import time
from importlib.util import find_spec

import cv2
import numpy as np
import pytest
from PIL import Image

from ecojet import read_photo
from ecojet.model.file import model_checksum, save_model
from ecojet.station.health import Counts, Drift
from helpers import ecojet
from line_helpers import LEVELS, SIDE, brightness_model, eventually, picture, problems, rows, running, write_station

ENDLESS = 'source = "photos"\nrepeat = true\nfps = 200'


def test_the_smallest_station_replays_a_folder_once_and_counts_each_cause(tmp_path):
    path = write_station(tmp_path / "line", ["good", "dented", "strange", "weak", "good"], top="pass_margin = 500")
    (path.parent / "photos/00004.png").write_bytes(b"no picture")
    done = ecojet("run", path, "--json", cwd="/")
    causes = ["passed", "bad", "unfamiliar", "margin", "bad_frame"]
    tally = json.loads(done.stdout)
    assert (tally["parts"], tally["passed"], tally["rejected"], tally["causes"]) == (
        5,
        1,
        4,
        dict.fromkeys(causes[1:], 1),
    )
    assert "00004.png" in done.stderr
    assert rows(path.parent) == causes
    assert rows(path.parent, "SELECT DISTINCT model, backend FROM parts") == [
        (model_checksum(brightness_model()), "native" if find_spec("halide") else "numpy")
    ]
    assert rows(path.parent, "SELECT number FROM pictures") == [2, 3, 4]


def test_the_pass_margin_cannot_be_loosened(tmp_path):
    done = ecojet("run", write_station(tmp_path, ["weak"], top="pass_margin = 0"), "--parts", 1)
    assert "can only tighten" in done.stderr


def test_a_video_is_replayed_in_rgb(tmp_path):
    path = write_station(tmp_path, camera='source = "line.avi"')
    save_model(brightness_model(channels=3), tmp_path / "model.ecojet")
    video = cv2.VideoWriter(str(tmp_path / "line.avi"), cv2.VideoWriter_fourcc(*"FFV1"), 10, (SIDE, SIDE))
    for blue_green_red in ((150, 150, 150), (0, 30, 200), (150, 150, 150)):
        video.write(np.full((SIDE, SIDE, 3), blue_green_red, np.uint8))
    video.release()
    assert json.loads(ecojet("run", path, "--json").stdout)["causes"] == {"bad": 1}
    (tmp_path / "kept.png").write_bytes(rows(tmp_path, "SELECT png FROM pictures")[0])
    assert read_photo(tmp_path / "kept.png")[0, 0].tolist() == [200, 30, 0]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"camera": 'source = "nowhere"'}, "No such file"),
        ({"camera": 'source = "model.ecojet"'}, "is not a video"),
        ({"camera": 'source = "/dev/video0"'}, "exposure_us is missing"),
        ({"kinds": []}, "holds no photos"),
        ({"tables": '[records]\npath = "model.ecojet"'}, "is not a records file"),
        ({"tables": '[records]\npath = "no/such.sqlite"'}, "no such folder"),
        ({"tables": '[plc]\njobs = {1 = "gone.ecojet"}'}, "gone.ecojet"),
    ],
)
def test_what_cannot_work_is_refused_at_the_start(options, words, tmp_path):
    done = ecojet("run", write_station(tmp_path, **options), timeout=60)
    assert (done.returncode, done.stdout, words in done.stderr) == (1, "", True), done.stderr


def test_a_watched_folder_waits_for_a_file_that_is_still_being_written(tmp_path):
    path = write_station(tmp_path, ["good"], camera='source = "photos"\nwatch = true')
    content = (tmp_path / "photos/00000.png").read_bytes()
    with running(path) as station, open(tmp_path / "photos/new.png", "wb", buffering=0) as file:
        file.write(content[:500])
        time.sleep(0.3)
        file.write(content[500:])
        eventually(lambda: station.reporter.tally()["parts"] == 2)
        (tmp_path / "photos").rename(tmp_path / "away")
        eventually(lambda: "watched folder" in problems(station))
    assert rows(tmp_path, "SELECT file, cause FROM parts") == [("00000.png", "passed"), ("new.png", "passed")]


def test_a_new_model_takes_over_between_two_parts_and_a_bad_one_never_does(tmp_path):
    path, model_path = write_station(tmp_path, camera=ENDLESS), tmp_path / "model.ecojet"
    new = brightness_model(labels=("chipped", "good"))
    with running(path) as station:
        model_path.write_bytes(model_path.read_bytes()[:100])
        eventually(lambda: "refused" in problems(station))
        for model, words in (
            (brightness_model(good=()), "no good class"),
            (brightness_model(channels=3), "does not suit"),
        ):
            save_model(model, model_path)
            eventually(lambda words=words: words in problems(station))
        save_model(new, model_path)
        eventually(lambda: "refused" not in problems(station))
        swapped_at = station.reporter.tally()["parts"]
        eventually(lambda: station.reporter.tally()["parts"] > swapped_at + 4)
    used = rows(tmp_path, "SELECT model, label FROM parts WHERE NOT passed GROUP BY 1, 2 ORDER BY min(number)")
    assert used == [(model_checksum(brightness_model()), "dented"), (model_checksum(new), "chipped")]
    assert rows(tmp_path, "SELECT count(*), max(number) FROM parts") == [(station.tally["parts"],) * 2]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_with_its_tally_and_a_second_station_is_refused(number, tmp_path):
    path = write_station(tmp_path, camera=ENDLESS)
    with subprocess.Popen([sys.executable, "-m", "ecojet", "run", path, "--json"], stdout=subprocess.PIPE) as station:
        eventually(lambda: json.loads(ecojet("records", path, "--json").stdout or "{}").get("parts"), 60)
        assert "another station is running" in ecojet("run", path).stderr
        station.send_signal(number)
        assert (json.loads(station.communicate()[0])["parts"], station.returncode) == (len(rows(tmp_path)), 0)


def test_capture_needs_no_model_and_saves_the_very_pixels(tmp_path):
    path = write_station(tmp_path, list(LEVELS))
    (tmp_path / "model.ecojet").unlink()
    for _ in range(2):
        assert (
            json.loads(ecojet("capture", "--label", "ölig", "--parts", 3, "--json", cwd=tmp_path).stdout)["saved"] == 3
        )
    saved = sorted(np.asarray(Image.open(each)).tobytes() for each in tmp_path.glob("captured/ölig/*.png"))
    assert saved == sorted(picture(kind, index).tobytes() for index, kind in list(enumerate(LEVELS))[:3] * 2)
    assert "cannot name a class" in ecojet("capture", path, "--label", "../up").stderr
    assert not (tmp_path / "station.sqlite").exists()


@pytest.mark.parametrize(
    ("unfamiliar", "rejected", "words"), [(0, 0.1, None), (0.2, 0.2, "unlike"), (0, 0.3, "climbed")]
)
def test_drift_is_raised_by_a_climb_and_not_by_chance(unfamiliar, rejected, words, rng):
    drift, counts, alarms = Drift(Counts(0, 0, 0)), np.zeros(3, int), []
    for step in range(1000):
        shares = (unfamiliar, rejected) if step >= 950 else (0, 0.1)
        counts += [10, *rng.binomial(10, shares)]
        alarms.append(drift.update(Counts(*counts.tolist())))
    assert not any(alarms[:950])
    assert words in alarms[-1] if words else not any(alarms)
