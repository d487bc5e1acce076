"""The `fpga` back end and its fallback, through the real pynq library."""

import fcntl
import json
import logging
import multiprocessing
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pynq
import pytest
from PIL import Image

from ecojet import BackendError, Model
from ecojet.backends import fallback
from ecojet.cli.main import main
from ecojet.model.file import save_model
from ecojet.overlay import driver
from ecojet.overlay.bitstream import installed_bitstream, overlay_folder
from random_models import model_within, random_model
from small_designs import EIGHT_LANES


def case(seed):
    """A small model, frames, and the reference's verdicts."""
    rng = np.random.default_rng(seed)
    while True:
        definition, frames = model_within(rng, EIGHT_LANES.capacity, anomaly=False)
        verdicts = Model(definition, "numpy").classify_many(frames)
        if frames[0].nbytes < 6000 and len(set(verdicts[:4])) == 4:
            return definition, frames, verdicts


def warnings_in(caplog):
    return [record.getMessage() for record in caplog.records if record.levelno == logging.WARNING]


def wait_for_retry():
    for thread in threading.enumerate():
        if thread.name == "ecojet-fpga-retry":
            thread.join()


def test_load_flashes_tests_and_installs(bare_board, built, capsys):
    assert main(["overlay", "load", str(built)]) == 0
    assert "12 frames gave the reference's scores" in capsys.readouterr().out
    assert installed_bitstream().path.read_bytes() == built.read_bytes()
    assert pynq.Clocks.fclk0_mhz == 100  # the .hwh's own divisors would give 62.5


def test_an_overlay_that_fails_its_self_test_is_not_installed(bare_board, built, capsys):
    bare_board.overrides = {"sigma": 1, "delta": 3}
    assert main(["overlay", "load", str(built)]) == 1
    assert "failed its self-test" in capsys.readouterr().err
    with pytest.raises(BackendError, match="no overlay is installed"):
        installed_bitstream()


def test_classify_uses_the_fpga(board, tmp_path, capsys):
    definition, frames, verdicts = case(0)
    save_model(definition, tmp_path / "model")
    Image.fromarray(frames[0]).save(tmp_path / "frame.png")
    capsys.readouterr()
    assert main(["classify", str(tmp_path / "model"), str(tmp_path / "frame.png"), "--json"]) == 0
    line = json.loads(capsys.readouterr().out)
    assert (line["backend"], tuple(line["scores"])) == ("fpga", verdicts[0].scores)


@pytest.mark.parametrize("container", [list, np.array])
def test_a_batch_is_one_transfer(board, container):
    definition, frames, verdicts = case(1)
    model = Model(definition, "fpga")
    board.sent.clear()
    assert model.classify_many(container(frames)) == verdicts
    assert len(board.sent) == 1


def test_a_long_batch_keeps_two_buffers_in_flight(board, monkeypatch):
    definition, frames, verdicts = case(2)
    monkeypatch.setattr(driver, "TRANSFER_BYTES", 3 * frames[0].nbytes)
    model = Model(definition, "fpga")
    board.sent.clear()
    board.staged_in_flight = 0
    assert model.classify_many(frames) == verdicts
    assert board.staged_in_flight == len(board.sent) - 1 >= 4


def test_models_and_threads_share_one_flashing(board):
    cases = [case(seed) for seed in (3, 4)]
    models = [Model(definition, "fpga") for definition, _, _ in cases]
    jobs = [
        (model, *each) for model, (_, *pairs) in zip(models, cases, strict=True) for each in zip(*pairs, strict=True)
    ]
    jobs = jobs[::2] + jobs[1::2]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda job: job[0].classify(job[1]), jobs)) == [job[2] for job in jobs]
    assert board.flashes == 1


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("hang", "did not finish within"),
        ("error", "reported an error"),
        ("short", "arrived short"),
        ("long", "arrived long"),
        ("lost answer", "another frame"),
    ],
)
def test_a_failure_mid_run_loses_no_frame_and_the_fpga_comes_back(board, fault, words, monkeypatch, caplog):
    monkeypatch.setattr(fallback, "FIRST_WAIT_S", 0)
    definition, frames, verdicts = case(5)
    model = Model(definition)
    board.faults = [None, fault]
    seen = []
    for frame, verdict in zip(frames[:5], verdicts, strict=False):
        assert model.classify(frame) == verdict
        wait_for_retry()
        seen.append(model.backend == "fpga")
    assert seen == [True, False, True, True, True]
    failed, restored = warnings_in(caplog)
    assert words in failed
    assert "in use again" in restored
    assert board.flashes == 2


def test_a_failure_in_the_middle_of_a_batch_loses_no_frame(board, monkeypatch):
    definition, frames, verdicts = case(2)
    monkeypatch.setattr(driver, "TRANSFER_BYTES", 3 * frames[0].nbytes)
    model = Model(definition)
    board.faults = [None, None, "hang"]
    assert model.classify_many(frames) == verdicts
    assert model.backend != "fpga"


def test_an_fpga_that_stays_broken_is_tried_ever_less_often(board, monkeypatch, caplog):
    monkeypatch.setattr(fallback, "FIRST_WAIT_S", 1e-6)
    definition, frames, verdicts = case(5)
    model = Model(definition)
    board.broken = True
    for frame, verdict in zip(frames[:3], verdicts, strict=False):
        assert model.classify(frame) == verdict
        wait_for_retry()
    assert [line.split(" in ")[-1] for line in warnings_in(caplog)] == ["1e-06 s", "2e-06 s", "4e-06 s"]


@pytest.mark.parametrize(("fault", "error"), [("hang", BackendError), ("interrupt", KeyboardInterrupt)])
def test_fpga_by_name_raises_and_then_starts_afresh(board, fault, error):
    definition, frames, verdicts = case(6)
    model = Model(definition, "fpga")
    board.faults = [fault]
    with pytest.raises(error):
        model.classify(frames[0])
    assert (model.classify(frames[1]), model.backend) == (verdicts[1], "fpga")


def test_a_forked_process_leaves_the_fpga_to_its_parent(board):
    definition, frames, verdicts = case(7)
    model, context = Model(definition), multiprocessing.get_context("fork")
    queue = context.SimpleQueue()
    child = context.Process(target=lambda: queue.put((model.classify(frames[0]), model.backend)))
    child.start()
    assert queue.get() == (verdicts[0], "numpy")
    child.join()
    assert model.backend == "fpga"


def installed(suffix):
    return installed_bitstream().path.with_suffix(suffix)


def edit(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))


def held_by_another_process():
    fcntl.flock(os.open(overlay_folder(), os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)


OBSTACLES = {
    "needs root": lambda board, patch: patch.setattr(os, "geteuid", lambda: 1000),
    "no overlay is installed": lambda board, patch: shutil.rmtree(overlay_folder()),
    "belongs beside the .bit": lambda board, patch: installed(".hwh").unlink(),
    "copy both again": lambda board, patch: edit(installed(".hwh"), b"NAME='ecojet_", b"NAME='ecojet_0"),
    "is not an ecojet overlay": lambda board, patch: edit(installed(".bit"), b"ecojet_", b"other__"),
    "Invalid length": lambda board, patch: os.truncate(installed(".bit"), installed(".bit").stat().st_size - 1),
    "moves only 16383 bytes": lambda board, patch: edit(installed(".hwh"), b"width' VALUE='26", b"width' VALUE='14"),
    "what is in the FPGA is not": lambda board, patch: board.overrides.update(identity=1),
    "does not answer as ecojet's": lambda board, patch: board.overrides.update(magic=0),
    "build it again": lambda board, patch: board.overrides.update(revision=0),
    "failed its self-test": lambda board, patch: board.overrides.update(sigma=3, delta=3),
    "did not arrive whole": lambda board, patch: board.faults.append("flipped bit"),
    "contiguous memory": lambda board, patch: setattr(board, "out_of_memory", True),
    "another process is using": lambda board, patch: held_by_another_process(),
}


@pytest.mark.parametrize("words", OBSTACLES)
def test_each_obstacle_gives_the_cpu_and_one_line(board, words, monkeypatch, caplog):
    definition, frames, verdicts = case(8)
    OBSTACLES[words](board, monkeypatch)
    model = Model(definition)
    assert (model.backend, model.classify(frames[0])) == ("numpy", verdicts[0])
    (line,) = warnings_in(caplog)
    assert words in line
    assert words in model.backend_reason
    assert "\n" not in line


def test_a_model_that_is_too_large_gives_the_cpu(board, rng):
    definition = random_model(rng, jets=case(8)[0].jets * 4, geometry=case(8)[0].geometry)[0]
    assert "too large for the overlay (jets: " in Model(definition).backend_reason
    with pytest.raises(BackendError, match="too large"):
        Model(definition, "fpga")


def test_pynq_with_no_board_gives_the_cpu(board, tmp_path):
    definition, frames, _ = case(0)
    save_model(definition, tmp_path / "model")
    Image.fromarray(frames[0]).save(tmp_path / "frame.png")
    script = "import os, sys; os.geteuid = lambda: 0; from ecojet.cli.main import main; sys.exit(main())"
    command = [sys.executable, "-c", script, "classify", "model", "frame.png", "--json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert json.loads(done.stdout)["backend"] == "numpy"
    assert "pynq finds no board" in done.stderr
    assert done.stderr.count("\n") == 1


@pytest.mark.skipif(not os.environ.get("ECOJET_DESIGNS"), reason="no public designs: run `make test DESIGNS=FOLDER`")
def test_another_designs_description_is_never_flashed(bare_board, built, tmp_path, capsys):
    shutil.copy(built, tmp_path / "mixed.bit")
    (tmp_path / "mixed.hwh").symlink_to(Path(os.environ["ECOJET_DESIGNS"], "resizer.hwh"))
    assert main(["overlay", "load", str(tmp_path / "mixed.bit")]) == 1
    assert ("describes 'resizer'" in capsys.readouterr().err, bare_board.flashes) == (True, 0)


def test_the_doctor_checks_the_fpga_and_leaves_it_to_a_process_that_has_it(bare_board, built, capsys, monkeypatch):
    def checks():
        capsys.readouterr()
        main(["doctor", "--json"])
        return {each["name"]: (each["ok"], each["detail"]) for each in json.loads(capsys.readouterr().out)["checks"]}

    assert (checks()["pynq"], checks()["overlay"][0], checks()["clock"][0]) == ((True, "3.1.2"), False, False)
    monkeypatch.setattr("ecojet.overlay.exercise.exercise", lambda _: 0)
    assert main(["overlay", "load", str(built)]) == 0
    assert checks()["clock"] == (True, "the overlay runs at 100 MHz")
    holder = Model(case(0)[0], "fpga")
    assert ("a running station has the FPGA" in checks()["clock"][1], holder.backend) == (True, "fpga")
