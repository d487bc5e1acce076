"""The package as users install it, run outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import pytest

from ecojet_host.demo.parts import render_set
from helpers import ROOT, save_folder
from line_helpers import write_station


def run(*command, cwd, check=True):
    environment = {**os.environ, "ECOJET_CACHE": str(cwd / "cache")}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert not (check and done.returncode), done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A fresh repository of the files as they are now, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("edge", "firmware", "host", "overlays"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__", "*.egg-info"))
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "All", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", repository, cwd=folder)
    return next(folder.glob("*.whl"))


def environment_with(requirement, folder, *options):
    run(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=folder)
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        folder / "venv/bin/python",
        "install",
        *options,
        requirement,
        cwd=folder,
    )
    return folder / "venv/bin/ecojet"


def test_the_wheel_holds_every_source_file(wheel, repository):
    sources = [
        path for top in ("edge", "firmware", "host", "overlays") for path in (repository / top).glob("ecojet*/**/*.*")
    ]
    expected = {"/".join(path.relative_to(repository).parts[1:]) for path in sources if "egg-info" not in str(path)}
    assert expected <= set(zipfile.ZipFile(wheel).namelist())


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_main_job_runs_from_an_install(source, wheel, repository, tmp_path):
    command = environment_with(wheel if source == "wheel" else f"git+file://{repository}", tmp_path, "--no-deps")
    # Borrows the host's libraries rather than unpacking a gigabyte again. A plain path does not
    # run the checkout's own .pth file, so ecojet can only come from this install.
    next(tmp_path.glob("venv/lib/*/site-packages")).joinpath("libraries.pth").write_text(sysconfig.get_path("purelib"))
    save_folder(tmp_path / "photos", *render_set(4, 0, 32, 24))
    run(command, "train", "photos", "-o", "model", "--method", "eco", "--jets", "2", cwd=tmp_path)
    assert (
        json.loads(
            run(command, "evaluate", "model", "photos", "--json", "--report", "report.html", cwd=tmp_path).stdout
        )["backend"]
        == "native"
    )
    assert "Confusion matrix" in (tmp_path / "report.html").read_text()


def test_the_base_install_classifies_and_names_the_extra_that_training_needs(wheel, caps, caps_model, tmp_path):
    command = environment_with(wheel, tmp_path)
    classify = (command, "classify", caps_model, caps / "test/good/0030.png", "--json")
    on_numpy = run(*classify, cwd=tmp_path)
    assert json.loads(on_numpy.stdout)["label"] == "good"
    assert "[host]" in on_numpy.stderr

    shutil.copytree(os.environ["ECOJET_CACHE"], tmp_path / "cache")
    assert run(*classify, cwd=tmp_path).stdout == on_numpy.stdout.replace('"numpy"', '"native"')
    station = write_station(tmp_path / "line", page="port = 0")
    assert json.loads(run(command, "run", station, "--json", cwd=tmp_path).stdout)["passed"] == 1
    assert "train" in run(command, "--help", cwd=tmp_path).stdout
    refused = run(command, "train", caps, "-o", "model", cwd=tmp_path, check=False)
    assert (refused.returncode, "[host]" in refused.stderr, "Traceback" in refused.stderr) == (1, True, False)


def test_the_demo(tmp_path):
    output = run(sys.executable, "-m", "ecojet", "demo", "-o", "kept", "--parts", "100", cwd=tmp_path).stdout
    assert all(words in output for words in ("parts are synthetic", "accuracy", "us a frame", "reject bin"))
    bins = {row.split()[0]: list(map(int, row.split()[1:])) for row in output.split("reject bin\n")[1].splitlines()[:4]}
    assert sum(map(sum, bins.values())) == 100
    assert bins["good"][0] > 50
    assert sum(bins[label][0] for label in bins.keys() - {"good"}) <= 2
    assert {path.name for path in (tmp_path / "kept").iterdir()} == {"photos", "caps.ecojet", "report.html"}
