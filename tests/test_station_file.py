"""station.toml: every mistake is named before anything starts."""

import re
from importlib.resources import files

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecojet.errors import StationError
from ecojet.station.config import read_config
from helpers import ecojet
from line_helpers import write_station

SMALLEST = 'model = "m.ecojet"\n[camera]\nsource = "photos"\n'
CONTROLLER = SMALLEST + '[controller]\nport = "p"\nbelt_mm_per_s = 500\npart_mm = 30\ngate_mm = 300\n'
EVERYTHING = re.sub(r"(?m)^# (\[|\w+ = )", r"\1", files("ecojet.station").joinpath("template.toml").read_text())


def read(tmp_path, content):
    (tmp_path / "station.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_config(tmp_path / "station.toml")


def test_paths_are_relative_to_the_file_however_it_was_saved(tmp_path):
    config = read(tmp_path, SMALLEST)
    assert (config.model, config.camera.source) == (tmp_path / "m.ecojet", str(tmp_path / "photos"))
    assert (config.trigger, config.records_path, config.plc, config.mqtt) == (
        "free",
        tmp_path / "station.sqlite",
        None,
        None,
    )
    assert read(tmp_path, "\ufeff" + SMALLEST.replace("\n", "  \r\n")) == config


def test_every_commented_line_of_the_template_is_valid(tmp_path):
    config = read(tmp_path, EVERYTHING)
    assert (config.trigger, config.controller.counts_per_mm, config.mqtt.host) == ("controller", 10, "localhost")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (SMALLEST.replace("model", "modle"), "no key modle; did you mean model"),
        (SMALLEST + "pass_margin = 5", "no key camera.pass_margin"),
        (SMALLEST + "[kamera]", "did you mean camera"),
        ('model = "m"', "camera is missing"),
        ('camera = "photos"', "camera must be a table"),
        (SMALLEST + 'fps = "30"', "camera.fps must be a number, not '30'"),
        (SMALLEST + "fps = nan", "camera.fps must be a number"),
        (SMALLEST + "watch = 1", "true or false"),
        (SMALLEST + "width = true", "a whole number"),
        (SMALLEST + "width = 0", "from 1 to 32,768"),
        (SMALLEST + "fps = 1,5", "line 4"),
        (SMALLEST.replace("photos", r"C:\temp\new"), "single quotes"),
        (SMALLEST.replace("photos", "rtsp://camera"), "cannot be a URL"),
        (SMALLEST.replace(" ", "\xa0"), "no-break spaces"),
        (SMALLEST.encode("utf-16"), "save it as UTF-8"),
        ("x = " + "[" * 5000, "not valid TOML"),
        ('trigger = "plc"\n' + SMALLEST, "needs a [plc] table"),
        ('trigger = "free"\n' + CONTROLLER, "its sensor is the trigger"),
        (CONTROLLER.replace("300", "50"), "a part gets there in 100 ms"),
        (CONTROLLER.replace("= 30\n", "= 200\n"), "twice part_mm"),
        (CONTROLLER + "debounce_us = 50000", "could go unseen"),
        (CONTROLLER + "counts_per_mm = 100", "the limit is 10,000"),
        (CONTROLLER + "confirm_mm = 200", "confirm_mm must lie beyond"),
        (CONTROLLER + "sort_mm = {a = 400, b = 500, c = 600, d = 700}", "more than 3"),
        (SMALLEST + '[page]\nhost = "0.0.0.0"', "any host but loopback needs one"),
        (SMALLEST + '[page]\ntoken = "1234"', "16 or more"),
        (SMALLEST + '[plc]\njobs = {first = "a"}', "from 1 to 999"),
        ('name = "a/#"\n' + SMALLEST + '[mqtt]\nhost = "h"', "MQTT topics"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_a_mistake_is_named(content, words, tmp_path):
    with pytest.raises(StationError, match=f"station.toml: .*{re.escape(words)}"):
        read(tmp_path, content)


VALUES = [
    "0",
    "-1",
    "1e400",
    "9" * 30,
    "0.5",
    '""',
    '"\\u0000"',
    '"~nobody"',
    "[]",
    "{}",
    "{a=1}",
    "true",
    "2027-01-04",
]


@given(st.lists(st.tuples(st.integers(0, 40), st.sampled_from(VALUES)), min_size=1, max_size=2))
def test_any_value_anywhere_is_taken_or_refused_in_words(tmp_path_factory, changes):
    lines = [line for line in EVERYTHING.splitlines() if re.match(r"\[|\w", line)]
    for place, value in changes:
        lines[place % len(lines)] = re.sub("= .*", lambda _, value=value: f"= {value}", lines[place % len(lines)])
    try:
        outcome = read(tmp_path_factory.getbasetemp(), "\n".join(lines)).deadline_ms >= 1
    except StationError as error:
        outcome = "station.toml: " in str(error)
    assert outcome


def test_init_writes_a_station_that_runs_and_never_overwrites(tmp_path):
    write_station(tmp_path).unlink()
    (tmp_path / "model.ecojet").rename(tmp_path / 'a "b".ecojet')
    assert ecojet("init", cwd=tmp_path).returncode == 0
    assert read_config(tmp_path / "station.toml").model.is_file()
    assert "exists already" in ecojet("init", cwd=tmp_path).stderr
    (tmp_path / "station.toml").write_text((tmp_path / "station.toml").read_text() + "[page]\nport = 0")
    assert re.search(r"passed +1 ", ecojet("run", cwd=tmp_path).stdout)
