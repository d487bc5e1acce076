"""Modbus against mbpoll, and MQTT against mosquitto, on loopback."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest

from ecojet.model.file import save_model
from ecojet.plc.handshake import RESULTS_KEPT, Bit, Coil, Handshake, Result
from ecojet.station.causes import Cause
from helpers import ecojet
from line_helpers import brightness_model, eventually, free_port, problems, rows, running, write_station

SLOW = "deadline_ms = 5000"  # these tests share the machine with others
ENDLESS = 'source = "photos"\nrepeat = true\nfps = 100'


class Mbpoll:
    def __init__(self):
        self.port = free_port()

    def _run(self, table, address, *rest):
        command = ["mbpoll", "-0", "-1", "-o", "5", "-p", self.port, "-t", table, "-r", address, *rest]
        return subprocess.run(list(map(str, command)), capture_output=True, text=True)

    def read(self, table=3, address=0, count=14):
        return list(map(int, re.findall(r"\]:\s+(\d+)", self._run(table, address, "-c", count, "127.0.0.1").stdout)))

    def write(self, address, value, table=0):
        assert self._run(table, int(address), "127.0.0.1", value).returncode == 0

    def bits(self):
        flags = self.read()[0]
        return {bit for bit in Bit if flags >> bit & 1}

    def inspect(self):
        """One whole handshake: whether it passes, then its number, cause and class."""
        eventually(lambda: Bit.READY in self.bits())
        self.write(Coil.TRIGGER, 1)
        eventually(lambda: {Bit.TRIGGER_TAKEN, Bit.RESULT_VALID} <= self.bits())
        self.write(Coil.TRIGGER, 0)
        block = self.read()
        assert not block[0] >> Bit.READY & 1
        self.write(Coil.ACKNOWLEDGE, 1)
        assert not {Bit.RESULT_VALID, Bit.PASS} & self.bits()
        self.write(Coil.ACKNOWLEDGE, 0)
        return bool(block[0] >> Bit.PASS & 1), *block[3:6]

    def load_job(self, number):
        self.write(0, number, table=4)
        self.write(Coil.LOAD_JOB, 1)
        outcome = eventually(lambda: {Bit.JOB_DONE, Bit.JOB_FAILED} & self.bits())
        self.write(Coil.LOAD_JOB, 0)
        return outcome


def test_a_plc_triggers_reads_acknowledges_and_selects_jobs(tmp_path):
    plc = Mbpoll()
    tables = f'[plc]\nport = {plc.port}\njobs = {{7 = "other.ecojet"}}'
    path = write_station(tmp_path, ["good", "dented", "good", "good"], f'trigger = "plc"\n{SLOW}', tables=tables)
    save_model(brightness_model(good=("dented",)), tmp_path / "other.ecojet")
    with running(path):
        eventually(lambda: plc.bits() == set())
        assert plc.read()[2:] == [0] * 12
        plc.write(Coil.ENABLE, 1)
        assert [plc.inspect(), plc.inspect()] == [(True, 1, Cause.PASSED, 2), (False, 2, Cause.BAD, 1)]
        assert [plc.load_job(8), plc.load_job(7)] == [{Bit.JOB_FAILED}, {Bit.JOB_DONE}]
        assert plc.inspect() == (False, 3, Cause.BAD, 2)
        eventually(lambda: plc.read()[7:] == [7, 0, 3, 0, 1, 0, 2])
        assert plc.read(table=1, count=len(Bit)) == [1] + [0] * (len(Bit) - 1)
        assert plc.read(address=10) == []
        assert plc.inspect() == (False, 4, Cause.BAD, 2)  # the replay ends with it


def test_shadow_is_told_to_the_plc_and_peers_that_stall_or_talk_nonsense_delay_nothing(tmp_path, rng):
    plc = Mbpoll()
    path = write_station(tmp_path, ["dented"], camera=ENDLESS, tables=f"[plc]\nport = {plc.port}")
    with running(path, shadow=True) as station, socket.create_connection(("127.0.0.1", plc.port)) as stalled:
        stalled.sendall(b"\0\1\0")
        for _ in range(20):
            with socket.create_connection(("127.0.0.1", plc.port)) as noisy:
                noisy.sendall(b"\0\1\0\0\0\6\1" + rng.bytes(rng.integers(20)))
        plc.write(Coil.ENABLE, 1)
        eventually(lambda: {Bit.SHADOW, Bit.PASS, Bit.OVERRUN} <= plc.bits())
        assert plc.read()[4] == Cause.BAD

        server, before = station._plc._server.process, station.reporter.tally()["parts"]
        server.send_signal(signal.SIGSTOP)
        eventually(lambda: station.reporter.tally()["parts"] > before + 50)
        server.kill()
        eventually(lambda: "restarting" in problems(station))
        eventually(plc.read)
        assert (
            "cannot listen" in ecojet("run", write_station(tmp_path / "b", tables=f"[plc]\nport = {plc.port}")).stderr
        )


def handshake(triggers):
    told = []
    made = Handshake(triggers, False, lambda *message: told.append(message))
    made.on_status({"state": "running", "problems": [], "job": 0, "parts": 0, "passed": 0, "rejected": 0})
    made.write_coil(Coil.ENABLE, True)
    return made, told


@pytest.mark.parametrize("answered_first", [True, False])
def test_a_plc_that_does_not_wait_is_never_shown_the_part_before(answered_first):
    plc, told = handshake(triggers=True)
    plc.write_coil(Coil.TRIGGER, True)
    passed = Result(told[0][2], 1, Cause.PASSED, 2, 999)
    if answered_first:
        plc.on_result(passed)
    plc.write_coil(Coil.TRIGGER, False)
    plc.write_coil(Coil.TRIGGER, True)
    plc.on_result(passed)
    assert [plc.bits()[bit] for bit in (Bit.RESULT_VALID, Bit.PASS, Bit.MISSED)] == [False, False, True]
    assert [message[3] for message in told] == [True, False]


def test_results_queue_in_order_until_acknowledged():
    plc, numbers = handshake(triggers=False)[0], []
    for number in range(2**16, 2**16 + RESULTS_KEPT + 1):
        plc.on_result(Result(None, number, Cause.BAD, 1, 0))
    while plc.bits()[Bit.RESULT_VALID]:
        numbers.append(plc.registers()[2:4])
        plc.write_coil(Coil.ACKNOWLEDGE, True)
        plc.write_coil(Coil.ACKNOWLEDGE, False)
    assert (numbers, plc.bits()[Bit.OVERRUN]) == ([[1, index] for index in range(RESULTS_KEPT)], True)


@contextmanager
def mosquitto(port, folder):
    """The broker, and a function that gives what a subscriber has heard."""
    (folder / "mosquitto.conf").write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\n")
    program, address = (
        shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin"),
        ["-h", "127.0.0.1", "-p", str(port)],
    )
    with subprocess.Popen([program, "-c", folder / "mosquitto.conf"]) as broker, open(folder / "heard", "w") as file:
        eventually(lambda: subprocess.run(["mosquitto_pub", *address, "-t", "up", "-r", "-m", "1"]).returncode == 0)
        with subprocess.Popen(["mosquitto_sub", *address, "-t", "#", "-v"], stdout=file) as subscriber:

            def heard(topic):
                lines = (line.split(" ", 1) for line in (folder / "heard").read_text().split("\n")[:-1])
                return [json.loads(payload) for name, payload in lines if name == topic]

            try:
                eventually(lambda: heard("up"))
                yield heard
            finally:
                subscriber.kill()
                broker.kill()


def test_two_stations_report_to_one_broker_and_a_killed_one_leaves_its_will(tmp_path):
    port = free_port()
    table = f'[mqtt]\nhost = "127.0.0.1"\nport = {port}'
    first, second = (
        write_station(tmp_path / name, top=f'name = "{name}"', camera=ENDLESS, tables=table) for name in "ab"
    )
    with (
        mosquitto(port, tmp_path) as heard,
        subprocess.Popen([sys.executable, "-m", "ecojet", "run", second]) as doomed,
    ):
        try:
            assert ecojet("run", first, "--parts", 4).returncode == 0
            eventually(lambda: heard("ecojet/a/status") and heard("ecojet/a/status")[-1]["state"] == "stopped")
            results = [(each["number"], each["passed"], each["label"]) for each in heard("ecojet/a/result")]
            assert results == [(1, True, "good"), (2, False, "dented"), (3, True, "good"), (4, False, "dented")]
            eventually(lambda: heard("ecojet/b/status"))
        finally:
            doomed.kill()
        eventually(lambda: heard("ecojet/b/status")[-1] == {"name": "b", "state": "lost"})


def test_a_broker_that_is_down_is_an_alarm_and_is_found_again(tmp_path):
    port = free_port()
    with running(
        write_station(tmp_path, camera=ENDLESS, tables=f'[mqtt]\nhost = "127.0.0.1"\nport = {port}')
    ) as station:
        eventually(lambda: "MQTT broker" in problems(station) and station.reporter.tally()["parts"] > 20)
        with mosquitto(port, tmp_path):
            eventually(lambda: "MQTT" not in problems(station))
    assert len(rows(tmp_path)) == station.tally["parts"]
