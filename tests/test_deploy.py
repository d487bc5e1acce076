"""`ecojet deploy` and `pull`, against a real sshd and a real systemd."""

import json
import shutil
import signal
import sqlite3
import subprocess
import threading
import time
from contextlib import closing

import pytest

from ecojet.model.file import model_checksum, save_model
from ecojet.office.reports import correct
from helpers import ecojet
from line_helpers import brightness_model, eventually, free_port, rows, write_station
from loopback_board import CAN_RUN, USER, LoopbackBoard

pytestmark = pytest.mark.skipif(not CAN_RUN, reason="a systemd of its own needs root, and control groups to write to")

FIRST, SECOND = brightness_model(), brightness_model(("scratched", "good"))
TOKEN = "a-token-of-some-length"


@pytest.fixture(scope="module")
def board():
    with closing(LoopbackBoard()) as board:
        yield board


@pytest.fixture(scope="module")
def station(tmp_path_factory):
    camera = 'source = "photos"\nrepeat = true\nfps = 20'
    return write_station(
        tmp_path_factory.mktemp("it's a line"), camera=camera, page=f'port = {free_port()}\ntoken = "{TOKEN}"'
    )


def deploy(board, station, *options):
    done = ecojet(
        "deploy", station, board.address, "--folder", board.folder, "--user", USER, *options, env=board.host_environment
    )
    return done.returncode, done.stdout + done.stderr


def on_board(board, command):
    line = f"cd {board.folder}/data && {board.folder}/running/bin/ecojet {command}"
    return subprocess.run([board.home / "client/ssh", board.address, line], capture_output=True, text=True)


def named(station, name):
    """A change that needs a restart, and shows in the records."""
    text = station.read_text().splitlines()
    station.write_text("\n".join([f'name = "{name}"', *(line for line in text if not line.startswith("name"))]))
    return station


def sorting(board):
    """The name and the model with which parts are being sorted now."""
    data, since = board.folder / "data", time.time()
    query = f"SELECT station, model FROM parts JOIN runs USING (run) WHERE time > {since} LIMIT 1"
    assert rows(data, "PRAGMA integrity_check") == ["ok"]
    return eventually(lambda: rows(data, query), 60)[0]


@pytest.fixture
def deployed(board, station):
    """Whichever test ran before."""
    save_model(FIRST, station.with_name("model.ecojet"))
    running = board.service("StatusText")
    if "first" not in station.read_text() or f"{model_checksum(FIRST):.12}" not in running:
        status, words = deploy(board, named(station, "first"))
        assert status == 0, words
    return "first", model_checksum(FIRST)


def test_before_there_is_a_model_it_installs_for_capture(board, station, tmp_path):
    station.with_name("model.ecojet").unlink()
    status, words = deploy(board, station)
    assert (status, "capture --label good" in words, board.service("LoadState")) == (0, True, "not-found"), words
    assert on_board(board, "capture --label good --parts 3").returncode == 0
    for new in (3, 0):
        pulled = ecojet("pull", board.address, "-o", tmp_path, "--folder", board.folder, env=board.host_environment)
        assert (len(list(tmp_path.glob("good/*.png"))), "good" in pulled.stdout) == (3, bool(new))


def test_one_command_gives_a_service_that_is_not_root_and_outlives_crashes_and_boots(board, station):
    save_model(FIRST, station.with_name("model.ecojet"))
    status, words = deploy(board, named(station, "first"))
    assert status == 0, words
    assert "on native are exactly the host's" in words
    assert f"running, with model {model_checksum(FIRST):.12} on native" in words
    assert sorting(board) == ("first", model_checksum(FIRST))
    assert subprocess.check_output(["ps", "-o", "user=", "-p", board.service("MainPID")], text=True).strip() == USER
    checked = subprocess.run(
        ["systemd-analyze", "verify", board.folder / "ecojet.service"], capture_output=True, text=True
    )
    assert (checked.returncode, "ecojet" in checked.stderr) == (0, False), checked.stderr
    assert (board.folder / "current/station").resolve().stat().st_mode & 0o077 == 0
    assert list((board.home / "tmp").iterdir()) == []

    doctor = on_board(board, "doctor --json")
    assert (doctor.returncode, TOKEN in doctor.stdout) == (0, False), doctor.stdout
    assert "on native" in {each["name"]: each["detail"] for each in json.loads(doctor.stdout)["checks"]}["station"]

    parts = len(rows(board.folder / "data"))
    board.kill("activate.py run")
    sorting(board)
    board.cut_power()
    board.boot()
    assert sorting(board) == ("first", model_checksum(FIRST))
    assert (len(rows(board.folder / "data")) > parts, len(rows(board.folder / "data", "SELECT run FROM runs"))) == (
        True,
        3,
    )


def test_a_new_model_is_all_that_is_sent_and_the_line_does_not_stop(board, station, deployed):
    pid = board.service("MainPID")
    save_model(SECOND, station.with_name("model.ecojet"))
    assert " MB: model-0\n" in deploy(board, station)[1]
    assert sorting(board) == ("first", model_checksum(SECOND))
    assert deploy(board, station, "--rollback")[0] == 0
    assert sorting(board) == deployed

    current = (board.folder / "current").resolve()
    save_model(brightness_model(good=()), station.with_name("model.ecojet"))
    status, words = deploy(board, station)
    assert (status, "would pass bad parts" in words) == (1, True)
    station.with_name("model.ecojet").unlink()
    status, words = deploy(board, station)
    assert (status, "would stop the line" in words) == (1, True)
    assert (sorting(board), board.service("MainPID"), (board.folder / "current").resolve()) == (deployed, pid, current)


def test_a_version_that_does_not_start_gives_way_to_the_earlier_one(board, station, deployed, tmp_path):
    broken = shutil.copytree(station.parent, tmp_path / "broken") / station.name
    broken.write_text(broken.read_text().replace('"photos"', '"/no/such/folder"'))
    status, words = deploy(board, named(broken, "broken"))
    assert (status, "the earlier one runs again" in words, sorting(board)) == (1, True, deployed), words


def test_scores_that_are_not_the_hosts_stop_the_deploy(board, station, deployed):
    skewing = (
        "from ecojet_host.deploy import bundle; honest = bundle.answers\n"
        "bundle.answers = lambda *given: ([[0], *honest(*given)[0][1:]], '')"
    )
    pid, options = board.service("MainPID"), ("--folder", board.folder, "--user", USER)
    done = ecojet("deploy", station, board.address, *options, before=skewing, env=board.host_environment)
    assert (done.returncode, "are not the host's" in done.stderr, board.service("MainPID")) == (1, True, pid)


@pytest.mark.parametrize(
    "step",
    [
        "probe",
        "tar -xmzf",
        "activate.py verify",
        "systemctl --user enable",
        "before-start",
        "activate.py run",
        "after-start",
    ],
)
def test_a_cut_at_any_step_leaves_a_whole_version_running(step, board, station, deployed, tmp_path):
    """The power goes; or, while the board only receives, the connection."""
    second = named(shutil.copytree(station.parent, tmp_path / "second") / station.name, "second")
    known, parts, ended = set(board.processes()), len(rows(board.folder / "data")), []
    deploying = threading.Thread(target=lambda: ended.append(deploy(board, second)))
    deploying.start()
    while not any(step in command for pid, command in board.processes().items() if pid not in known):
        assert not ended, f"the deploy ended before that step was seen: {ended}"
    if step in ("probe", "tar -xmzf"):
        board.kill("sshd: root")
    else:
        board.cut_power()
        board.boot()
    deploying.join()
    assert ended[0][0] == 1
    assert sorting(board) in [deployed] + [("second", deployed[1])] * (step == "after-start")
    assert len(rows(board.folder / "data")) >= parts
    if sorting(board) != deployed:
        assert deploy(board, station, "--rollback")[0] == 0


def test_the_watchdog_restarts_a_station_that_hangs(board, deployed):
    override = board.home / "config/systemd/user/ecojet.service.d/quick.conf"
    override.parent.mkdir()
    override.write_text("[Service]\nWatchdogSec=2\nWatchdogSignal=KILL\n")
    board.systemctl("daemon-reload")
    board.systemctl("restart", "ecojet")
    pid = board.service("MainPID")
    time.sleep(3)
    assert board.service("MainPID") == pid
    board.kill("activate.py run", signal.SIGSTOP)
    eventually(lambda: board.service("MainPID") not in (pid, "0"), 40)
    override.unlink()
    board.systemctl("daemon-reload")
    assert sorting(board) == deployed


def test_pull_brings_corrections_and_follows_a_changed_label(board, deployed, tmp_path):
    run, number = eventually(lambda: rows(board.folder / "data", "SELECT run, number FROM pictures LIMIT 1"))[0]
    for label in ("good", "bent pin"):
        with closing(sqlite3.connect(board.folder / "data/station.sqlite")) as database:
            correct(database, run, number, label, 100)
        assert (
            ecojet(
                "pull", board.address, "-o", tmp_path, "--folder", board.folder, env=board.host_environment
            ).returncode
            == 0
        )
        assert [path.parent.name for path in tmp_path.glob(f"*/*-{number}.png")] == [label]


def test_an_unknown_host_key_is_refused(board, station):
    known = (board.home / "known_hosts").read_text()
    (board.home / "known_hosts").write_text("")
    status, words = deploy(board, station)
    (board.home / "known_hosts").write_text(known)
    assert (status, "Host key verification failed" in words) == (1, True)
