"""Each line is fine, or names its fix. The FPGA's lines are tested in tests/board."""

import json
import shutil
import sys
import threading
from contextlib import closing

import pytest

from avr_chip import AvrChip
from ecojet.cli.main import main
from ecojet.station.config import read_config
from ecojet_host.demo.belt import Belt
from line_helpers import running, write_station

NAMES = {
    "board",
    "pynq",
    "overlay",
    "clock",
    "memory for DMA",
    "camera",
    "controller",
    "kernel",
    "event runtime",
    "disk",
}
CONTROLLER = '[controller]\nport = "controller"\nbelt_mm_per_s = 500\npart_mm = 30\ngate_mm = 300'


@pytest.fixture
def doctor(capsys):
    def checks(*station):
        status = main(["doctor", *map(str, station), "--json"])
        report = json.loads(capsys.readouterr().out)
        assert (status, report["ok"]) in ((0, True), (1, False))
        assert all(each["ok"] != bool(each["fix"]) for each in report["checks"])
        return {each["name"]: (each["ok"], each["detail"]) for each in report["checks"]}

    return checks


def failing(checks):
    return {name: detail for name, (ok, detail) in checks.items() if not ok}


def test_a_sound_station_with_the_real_firmware(doctor, tmp_path):
    station, done = write_station(tmp_path, tables=CONTROLLER), threading.Event()
    with closing(Belt(AvrChip(), read_config(station), 1, tmp_path)) as belt:
        turning = threading.Thread(target=lambda: [belt.step() for _ in iter(done.is_set, True)])
        turning.start()
        checks = doctor(station)
        done.set()
        turning.join()
    assert (checks.keys() >= NAMES, failing(checks)) == (True, {})
    assert (checks["camera"][1], "protocol 1" in checks["controller"][1]) == ("32x32 grey", True)


def test_each_fault_is_named(doctor, tmp_path, monkeypatch, vit_model, capsys):
    camera = 'source = "/dev/video99"\nexposure_us = 500'
    station = write_station(tmp_path, camera=camera, tables=f"{CONTROLLER}\n[records]\nmax_mb = 1000000")
    monkeypatch.setenv("ECOJET_CACHE", str(tmp_path / "empty"))
    monkeypatch.setitem(sys.modules, "ecojet_host.kernels.compiler", None)
    nearly_full = shutil.disk_usage("/")._replace(free=10**9)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: nearly_full)
    assert failing(doctor(station)).keys() == {"camera", "controller", "kernel", "disk"}
    shutil.copy(vit_model, tmp_path / "model.ecojet")
    for runtime in ("onnxruntime", "ai_edge_litert.interpreter"):
        monkeypatch.setitem(sys.modules, runtime, None)
    assert "onnxruntime is not installed" in failing(doctor(station))["event runtime"]
    assert main(["doctor", str(station)]) == 1
    assert "-> check its cable" in capsys.readouterr().out


def test_it_takes_nothing_from_a_running_station_and_needs_no_station_file(doctor, tmp_path, monkeypatch):
    with running(station := write_station(tmp_path, camera='source = "photos"\nrepeat = true\nfps = 50')):
        assert "the running station has it" in doctor(station)["camera"][1]
    monkeypatch.chdir(tmp_path / "photos")
    assert doctor().keys() >= NAMES


@pytest.mark.parametrize("password", ['"hunter2hunter2"', "2718281828", '["hunter2hunter2"]'])
def test_no_secret_is_in_the_report(password, doctor, tmp_path):
    (tmp_path / "camera.py").write_text('raise OSError("hunter2hunter2 and a-token-of-some-length were refused")')
    tables, page = f'[mqtt]\nhost = "h"\npassword = {password}', 'token = "a-token-of-some-length"'
    checks = doctor(write_station(tmp_path, camera='source = "camera.py"\nwindow_ms = 5', tables=tables, page=page))
    assert failing(checks)
    assert not any(secret in str(checks) for secret in ("hunter2", "2718281828", "a-token"))
