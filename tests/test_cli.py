"""The commands, run as users run them."""

import json
import os
import shutil

import numpy as np
import pytest
from PIL import Image

from ecojet import load, read_photo
from helpers import ecojet

HOST_LIBRARIES = {"ecojet_host", "halide", "lightgbm", "sklearn", "scipy", "cv2", "matplotlib", "jinja2", "tqdm"}


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_classify_gives_the_librarys_verdicts_on_either_back_end(caps, caps_model):
    photos, model = sorted(caps.glob("test/*/*"))[::9], load(caps_model)
    for backend in ("native", "numpy"):
        done = ecojet("classify", caps_model, *photos, "--json", "--backend", backend)
        expected = [
            {"file": str(path), **model.classify(read_photo(path))._asdict(), "backend": backend} for path in photos
        ]
        assert (done.returncode, lines(done)) == (0, json.loads(json.dumps(expected)))


def test_a_bad_file_does_not_stop_the_others(caps, caps_model, tmp_path):
    photo = caps / "test/good/0030.png"
    Image.open(photo).convert("L").save(tmp_path / "grey.png")
    os.mkfifo(tmp_path / "pipe.png")
    (tmp_path / "no photos").mkdir()
    bad = [tmp_path / name for name in ("missing.png", "grey.png", "pipe.png", "no photos")]
    done = ecojet("classify", caps_model, *bad, photo, "--json")
    assert done.returncode == 1
    assert [sorted(line) for line in lines(done)[:-1]] == [["error", "file"]] * len(bad)
    assert "grey.png: is grey, but the model was trained on colour" in lines(done)[1]["error"]
    assert lines(done)[-1]["label"] == "good"


def test_any_name_stays_on_its_own_line(caps, caps_model, tmp_path):
    for name in ("部品 1.PNG", "two\nlines\x1b[2J.png", os.fsdecode(b"latin-\xe9.png")):
        shutil.copy(caps / "test/chipped/0000.png", tmp_path / name)
    done = ecojet("classify", caps_model, tmp_path, env={"PYTHONIOENCODING": "ascii"})
    assert [line.endswith("REJECT") for line in done.stdout.splitlines()] == [True] * 3
    assert "\x1b" not in done.stdout
    assert {line["file"] for line in lines(ecojet("classify", caps_model, tmp_path, "--json"))} == set(
        map(str, tmp_path.iterdir())
    )


def test_classify_imports_no_host_library(caps, caps_model):
    at_exit = "import atexit; atexit.register(lambda: print(*sys.modules))"
    done = ecojet("classify", caps_model, caps / "test/good/0030.png", before=at_exit)
    assert "using native" in done.stderr
    assert "numpy" in done.stdout.split()
    assert not HOST_LIBRARIES & set(done.stdout.split())


def test_evaluate_takes_the_test_folder(caps, caps_model):
    (summary,) = lines(ecojet("evaluate", caps_model, caps, "--json"))
    assert summary["count"] == 120
    assert summary["accuracy"] == np.trace([list(row.values()) for row in summary["confusion"].values()]) / 120
    assert summary["accuracy"] >= 0.95
    assert {"unfamiliar", "escapes", "false_rejects", "auroc"} <= summary.keys()
    assert "at 95% confidence" in ecojet("evaluate", caps_model, caps).stdout


def test_evaluate_never_drops_a_photo(caps, caps_model, tmp_path):
    shutil.copytree(caps / "test/good", tmp_path / "good")
    (tmp_path / "good/lost.jpg").touch()
    done = ecojet("evaluate", caps_model, tmp_path, "--json")
    assert (done.returncode, done.stdout) == (1, "")
    assert "lost.jpg: is empty" in done.stderr


def test_info(caps_model):
    (facts,) = lines(ecojet("info", caps_model, "--json"))
    assert (facts["kind"], facts["width"], facts["height"], facts["good"]) == ("jets", 64, 48, ["good"])
    assert facts["checksum"] in ecojet("info", caps_model).stdout


def test_bench_compares_equal_scores(caps_model):
    (case,) = lines(ecojet("bench", caps_model, "--json"))[0]["cases"]
    assert case["ratio"] == pytest.approx(case["peer_us"] / case["classify_us"], rel=0.05)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["train", "{caps}", "-o", "{caps}"], "it is a folder"),
        (["train", "{caps}", "-o", "{caps}/nowhere/model"], "there is no folder"),
        (["train", "{caps}", "-o", "{caps}/train/good/0075.png"], "would be overwritten"),
        (["train", "{caps}", "-o", "m", "--max-escapes", "0.5"], "0.5% or 50%"),
        (["train", "{caps}", "-o", "m", "--crop", "1,2,3"], "four whole numbers"),
        (["evaluate", "{model}", "{caps}", "--report", "{model}"], "would be overwritten"),
        (["classify", "{caps}/test/good/0030.png", "{model}"], "not an ecojet model"),
        (["classify", "{model}", "{caps}", "--backend", "fpga"], "pynq is not installed"),
        (["demo", "-o", "{caps}"], "is not empty"),
    ],
)
def test_a_mistake_gets_its_cause(arguments, cause, caps, caps_model):
    done = ecojet(*(argument.format(caps=caps, model=caps_model) for argument in arguments))
    assert done.returncode in (1, 2)
    assert cause in done.stderr
