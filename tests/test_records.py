"""The records: what survives a kill, the cap, and `ecojet records`."""

import csv
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest

from ecojet.cli.records import moment
from ecojet.errors import StationError
from ecojet.office.database import reading
from ecojet.office.recorder import Recorder
from ecojet.office.reports import correct, summary
from ecojet.office.settings import OfficeSettings
from ecojet.station.causes import Cause, Part
from ecojet.station.config import read_config
from helpers import ROOT, ecojet
from line_helpers import eventually, rows, write_station


def recorder_in(folder, tables=""):
    config, told = read_config(write_station(folder, tables=tables)), []
    return Recorder(
        config.records_path, OfficeSettings(config, "sorting", None), lambda *words: told.append(words)
    ), told


def part(number, cause=Cause.PASSED, label="good", file=None, at=None):
    return Part(number, at or time.time(), cause, label, 0.9, "c" * 64, "native", 50, file)


@pytest.mark.realtime
def test_kill_9_of_every_process_loses_under_a_second(tmp_path):
    path = write_station(tmp_path, camera='source = "photos"\nrepeat = true\nfps = 200')
    with subprocess.Popen([sys.executable, "-m", "ecojet", "run", path]) as station:
        eventually(lambda: json.loads(ecojet("records", path, "--json").stdout or "{}").get("parts", 0) > 100, 60)
        children = "".join(each.read_text() for each in Path(f"/proc/{station.pid}/task").glob("*/children"))
        for process in (*map(int, children.split()), station.pid):
            os.kill(process, signal.SIGKILL)
        killed = time.time()
    assert rows(tmp_path, "PRAGMA integrity_check") == ["ok"]
    ((count, last, latest),) = rows(tmp_path, "SELECT count(*), max(number), max(time) FROM parts")
    assert count == last
    assert latest > killed - 1
    assert json.loads(ecojet("run", path, "--parts", 5, "--json").stdout)["parts"] == len(rows(tmp_path)) - count


def test_the_file_stays_within_its_cap_and_every_part_is_still_counted(tmp_path, rng):
    recorder, told = recorder_in(tmp_path, "[records]\nmax_mb = 16")
    largest, count = 0, 150_000
    for number in range(1, count + 1):
        recorder.add_part(part(number, Cause.BAD if number % 250 == 0 else Cause.PASSED))
        if number % 250 == 0:
            recorder.add_picture(number, rng.bytes(50_000))
        if number % 1000 == 0:
            recorder.commit()
            largest = max(largest, sum(each.stat().st_size for each in tmp_path.glob("station.sqlite*")))
        if number == 1000:
            with reading(tmp_path / "station.sqlite") as database:
                correct(database, 1, 250, "good", 16)
    recorder.close()
    with reading(tmp_path / "station.sqlite") as database:
        facts = summary(database, 0, time.time())
    assert 8e6 < largest <= 16e6
    assert (facts["parts"] + facts["dropped_by_cap"], facts["parts"] > 10_000, told) == (
        count,
        True,
        [("unrecorded", 0)],
    )
    assert rows(tmp_path, "SELECT max(number), count(*) > 50 FROM pictures") == [(count, 1)]
    assert rows(tmp_path, "SELECT number FROM corrections") == [250]


def test_a_full_disk_raises_an_alarm_and_loses_no_part_if_room_is_made(tmp_path):
    recorder, told = recorder_in(tmp_path)
    recorder.commit()
    recorder._database.execute("PRAGMA max_page_count = 1")
    for number in range(1, 1001):
        recorder.add_part(part(number))
    recorder.commit()
    assert "disk is full" in told[-1][2]
    recorder.commit()  # on a new connection, which has no such limit
    assert (told[-1], len(rows(tmp_path))) == (("alarm", "records", None), 1000)


def test_a_shift_is_summed_and_exported_with_its_text_kept_as_text(tmp_path):
    recorder, _ = recorder_in(tmp_path)
    recorder.add_part(part(1, at=time.time() - 9 * 3600))
    recorder.add_part(part(2))
    recorder.add_part(part(3, Cause.BAD, "=cmd|' /c calc'!A0", '@a,"b"\n.png'))
    recorder.add_part(part(4))
    recorder.commit()
    recorder.add_part(part(4, Cause.PURGED))
    recorder.close()
    facts = json.loads(ecojet("records", "--json", "--csv", "shift.csv", cwd=tmp_path).stdout)
    assert (facts["parts"], facts["passed"], facts["causes"]) == (3, 1, {"bad": 1, "purged": 1})
    with open(tmp_path / "shift.csv", newline="") as file:
        exported = list(csv.DictReader(file))
    assert [row["number"] for row in exported] == ["2", "3", "4"]
    assert (exported[1]["label"], exported[1]["file"]) == ("'=cmd|' /c calc'!A0", '\'@a,"b"\n.png')
    assert "2 (50.0%)" in ecojet("records", "station.sqlite", "--since", "all", cwd=tmp_path).stdout
    assert "would be overwritten" in ecojet("records", "--csv", "station.sqlite", cwd=tmp_path).stderr


def test_a_night_shift_runs_over_midnight():
    start = moment("22:00")
    assert 0 <= time.time() - start <= 25 * 3600
    assert datetime.fromtimestamp(moment("6:00", after=start)).hour == 6
    assert 7 * 3600 <= moment("6:00", after=start) - start <= 9 * 3600
    with pytest.raises(StationError, match="2027-01-04"):
        moment("01/02/2027")


def test_another_programs_database_and_a_newer_format_are_left_alone(tmp_path):
    path = write_station(tmp_path)
    for script, words in (
        ("CREATE TABLE theirs (x)", "another program's"),
        ("DROP TABLE theirs; PRAGMA user_version = 2", "newer"),
    ):
        with closing(sqlite3.connect(tmp_path / "station.sqlite")) as database:
            database.executescript(script)
        before = (tmp_path / "station.sqlite").read_bytes()
        assert words in ecojet("run", path).stderr
        assert (tmp_path / "station.sqlite").read_bytes() == before


def test_stored_records_and_a_station_file_of_format_1_open_and_grow(tmp_path):
    write_station(tmp_path)
    for name in ("station.sqlite", "station.toml"):
        shutil.copy(ROOT / "tests/stored/line-1" / name, tmp_path)
    assert ecojet("run", cwd=tmp_path).returncode == 0
    facts = json.loads(ecojet("records", "--since", "all", "--corrections", "fixed", "--json", cwd=tmp_path).stdout)
    assert (facts["parts"], facts["passed"], facts["corrections"], len(list(tmp_path.glob("fixed/good/*.png")))) == (
        4,
        2,
        1,
        1,
    )
