"""A real station behind a pseudo-terminal, on a belt that knows where each part really went."""

import itertools
import json
import os
import resource
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import faulty_line
from avr_chip import AvrChip
from ecojet import load
from ecojet.controller import protocol
from ecojet.controller.clock import TICK_S, WRAP, ClockBounds
from ecojet.station.config import read_config
from ecojet_host.demo import belt_camera
from ecojet_host.demo.belt import Belt
from ecojet_host.demo.chip import HostChip
from ecojet_host.demo.conveyor import run_line
from line_helpers import eventually, free_port, picture, problems, rows, running, write_station

pytestmark = pytest.mark.realtime

FAULTY_PARTS = int(os.environ.get("ECOJET_FAULTY_PARTS", 8000))
KINDS = np.random.default_rng(0).choice(["good", "dented"], 997)


def line_in(folder, parts_per_s, tables="", **options):
    """Parts are half as long as their spacing, and take 150 ms to the gate."""
    geometry = f"belt_mm_per_s = 1000\npart_mm = {500 / parts_per_s}\ngate_mm = 150\ndebounce_us = 50\nstrobe_us = 100"
    geometry += "\nreject_run = 0"  # nobody is there to clear that fault
    path = write_station(folder, tables=f'[controller]\nport = "port"\n{geometry}\n{tables}', **options)
    np.save(folder / "pictures.npy", [picture(kind, index) for index, kind in enumerate(KINDS)])
    load(folder / "model.ecojet")  # compiles its kernel before the belt starts
    return read_config(path)


def is_good(part):
    return KINDS[part.number % len(KINDS)] == "good"


def test_the_real_binary_sorts_200_parts_a_second_with_the_real_station(tmp_path):
    binned = []
    with closing(Belt(AvrChip(), line_in(tmp_path, 200), 200, tmp_path)) as belt:
        belt.binned, belt.to_feed = binned.append, 1000
        tally = run_line(belt, [sys.executable, "-m", belt_camera.__name__, tmp_path])
    passed = [part.number for part in binned if part.passed]
    print(tally, len(passed), "passed of", sum(map(is_good, binned)), "good")
    assert all(is_good(part) for part in binned if part.passed)
    assert len(passed) > 0.5 * sum(map(is_good, binned))  # a busy machine makes verdicts late, which is safe
    assert (tally["parts"], tally["passed"]) == (1000, len(passed))
    assert rows(tmp_path, "SELECT file FROM parts WHERE passed ORDER BY number") == [f"part {each}" for each in passed]


class Saboteur:
    """Each fault lasts a while, and then the line has a while to recover."""

    def __init__(self, belt, folder):
        self.belt, self.folder, self.log = belt, folder, (folder / "log").open("a")
        self.station = self.start()

    def start(self):
        command = [sys.executable, faulty_line.__file__, self.folder]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.log)

    def run_for(self, seconds):
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            self.belt.step()

    def until_ready(self):
        until = time.monotonic() + 60
        self.run_for(0.05)
        while not self.belt.ready:
            assert time.monotonic() < until, (self.folder / "log").read_text()
            self.belt.step()

    def office(self):
        children = Path(f"/proc/{self.station.pid}/task").glob("*/children")
        return int("".join(path.read_text() for path in children).split()[0])

    def strike(self, fault):
        belt = self.belt
        if fault == "controller reset":
            belt.chip.reset()
        elif fault == "port replugged":
            belt.unplug()
            belt.plug_in()
        elif fault == "station killed":
            self.station.kill()
            self.station.communicate()
            self.run_for(0.6)
            self.station = self.start()
        elif fault == "station frozen":
            self.station.send_signal(signal.SIGSTOP)
            self.run_for(0.3)
            self.station.send_signal(signal.SIGCONT)
        elif fault == "office killed":
            os.kill(self.office(), signal.SIGKILL)
            self.run_for(1.5)
        elif fault == "disk full":
            resource.prlimit(office := self.office(), resource.RLIMIT_FSIZE, (0, -1))
            self.run_for(1)
            resource.prlimit(office, resource.RLIMIT_FSIZE, (-1, -1))
        else:
            belt.fault = fault
            self.run_for(0.5)
            belt.fault = None
        self.until_ready()
        self.run_for(0.6)


def test_no_fault_passes_a_part_without_its_own_good_verdict(tmp_path):
    """Throughout, the wall clock jumps by days, the FPGA hangs now and then, and the broker is down."""
    faults = [*faulty_line.CAMERA_FAULTS, "serial noise", "cable cut", "controller reset", "port replugged"]
    faults += ["station frozen", "disk full", "office killed", "station killed"]
    config = line_in(tmp_path, 400, f'[mqtt]\nhost = "127.0.0.1"\nport = {free_port()}')
    bins, struck = Counter(), []
    with closing(faulty_line.FaultyBelt(HostChip(), config, 400, tmp_path)) as belt:
        belt.binned = lambda part: bins.update([(is_good(part) and part.exposed, part.passed)])
        saboteur = Saboteur(belt, tmp_path)
        saboteur.until_ready()
        belt.waits_for_ready = False
        saboteur.run_for(0.5)
        for fault in itertools.cycle(faults):
            if len(struck) >= len(faults) and belt.fed >= FAULTY_PARTS:
                break
            saboteur.strike(fault)
            struck.append(fault)
        before, belt.to_feed = bins[True, True], belt.fed + 400
        while not belt.finished:
            belt.step()
        saboteur.station.communicate()

    causes = Counter(rows(tmp_path))
    print(f"{belt.fed} parts, {len(struck)} faults; (good and photographed, passed): {dict(bins)}; {dict(causes)}")
    assert bins[False, True] == 0
    assert bins[True, True] > before > 0.1 * belt.fed
    assert {"no_frame", "frozen", "link"} <= causes.keys()
    assert rows(tmp_path, "PRAGMA integrity_check") == ["ok"]
    log = (tmp_path / "log").read_text()
    assert "Traceback" not in log, log
    for words in ("camera is not working", "has restarted", "FPGA failed", "cannot be written", "MQTT broker"):
        assert words in log


def stepping(belt, condition):
    return eventually(lambda: [belt.step() for _ in range(20)] and condition())


def test_a_replayed_folder_follows_the_sensor_and_shadow_ejects_nothing(tmp_path):
    binned, kinds = [], ["good", "dented"] * 10
    config = line_in(tmp_path, 50, kinds=kinds, top="deadline_ms = 130")
    with closing(Belt(HostChip(), config, 50, tmp_path)) as belt, running(tmp_path / "station.toml", shadow=True):
        belt.binned, belt.to_feed = binned.append, len(kinds)
        stepping(belt, lambda: belt.finished)
    assert [part.passed for part in binned] == [True] * len(kinds)
    assert rows(tmp_path, "SELECT label FROM parts ORDER BY number") == kinds
    assert rows(tmp_path, "SELECT shadow FROM runs") == [1]


def test_a_missing_port_or_another_protocol_is_a_fault_in_words(tmp_path, monkeypatch):
    config = line_in(tmp_path, 50)
    with running(tmp_path / "station.toml") as station:
        eventually(lambda: "No such file" in problems(station))
        with closing(Belt(HostChip(), config, 50, tmp_path)) as belt:
            belt.to_feed = 0
            stepping(belt, lambda: belt.ready)
            assert problems(station) == json.dumps([])
            monkeypatch.setattr(protocol, "VERSION", 2)
            stepping(belt, lambda: "ecojet firmware flash" in problems(station) and not belt.ready)


@pytest.mark.parametrize("seed", range(5))
def test_the_clocks_bounds_hold_under_drift_delay_and_wrapping(seed):
    rng = np.random.default_rng(seed)
    rate = rng.uniform(0.995, 1.005) / TICK_S

    def ticks(at):
        return int(at * rate - 100_000) % WRAP

    bounds = ClockBounds(ticks(0))
    for asked in np.arange(0, 10, 0.02):
        out, back = rng.exponential(0.002 if asked < 8 else 0.05, 2)
        bounds.observe(ticks(asked + out), asked, asked + out + back)
        moment = asked + rng.uniform(-0.05, 0.05)
        low, high = bounds.between(ticks(moment))
        assert low - TICK_S <= moment <= high + TICK_S
        assert high - low < 0.006 or not 1 < asked < 8
