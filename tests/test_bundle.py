"""Bundles on this machine's own kind, the notebook, and what `pull` accepts."""

import io
import json
import shutil
import subprocess
import sys
import tarfile

import nbformat
import pytest
import tomli
from nbclient import NotebookClient

from ecojet import EcojetError
from ecojet.cli.main import main
from ecojet.machine import MACHINE
from ecojet_host.deploy.pull import unpack
from ecojet_host.deploy.station_parts import station_parts
from helpers import ROOT
from line_helpers import write_station

PYTHON = f"{sys.version_info[0]}.{sys.version_info[1]}"


def unpacked(folder, given, python=PYTHON):
    options = ["--target", MACHINE, "--python", python, "-o", str(folder / "b.tar.gz")]
    assert main(["bundle", str(given), *options]) == 0
    subprocess.run(["tar", "-xf", "b.tar.gz"], cwd=folder, check=True)
    return folder / "ecojet-bundle"


def install(bundle, folder, python=sys.executable):
    done = subprocess.run([python, bundle / "install", "--folder", folder], capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return done.returncode, done.stdout + done.stderr


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    return write_station(tmp_path_factory.mktemp("line")).parent


@pytest.fixture(scope="module")
def bundle(line):
    (line / "ecojet-controller.hex").write_text(":00000001FF\n")
    return unpacked(line, line / "model.ecojet")


def test_it_installs_on_a_python_with_nothing_and_the_notebook_runs(bundle, line, tmp_path, monkeypatch):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    status, words = install(bundle, tmp_path / "ecojet", tmp_path / "bare/bin/python")
    assert (status, "exactly the host's" in words) == (0, True), words
    assert list(tmp_path.glob("bare/lib/*/site-packages/*")) == []
    assert (tmp_path / "ecojet/current/firmware/ecojet-controller.hex").exists()
    classify = [tmp_path / "ecojet/current/bin/ecojet", "classify", line / "model.ecojet", line / "photos/00000.png"]
    verdict = json.loads(subprocess.check_output([*classify, "--json"], env={}))
    assert (verdict["label"], verdict["backend"]) == ("good", "native")

    monkeypatch.setenv("ECOJET_FOLDER", str(tmp_path / "ecojet"))
    notebook = nbformat.read(ROOT / "examples/on_the_board.ipynb", 4)
    notebook.cells.append(nbformat.v4.new_code_cell("print(ecojet.__file__)"))
    NotebookClient(notebook, resources={"metadata": {"path": line}}).execute()
    printed = "".join(output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", ()))
    assert all(each in printed for each in ("00000.png good", "00001.png dented", "the same: True", "current/runtime"))


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("model-0/model.ecojet", lambda content: content[:-1], "model.ecojet did not arrive whole"),
        ("manifest.json", lambda content: content[:100], "manifest.json: is missing or damaged"),
        ("manifest.json", lambda content: content.replace(MACHINE.encode(), b"armv7l", 1), "this bundle is for armv7l"),
        ("manifest.json", lambda content: content.replace(f': "{PYTHON}"'.encode(), b': "3.99"'), f"--python {PYTHON}"),
    ],
)
def test_a_bundle_that_cannot_serve_is_refused_and_leaves_no_release(file, change, cause, bundle, tmp_path):
    copy = shutil.copytree(bundle, tmp_path / "copy")
    (copy / file).write_bytes(change((copy / file).read_bytes()))
    status, words = install(copy, tmp_path / "ecojet")
    assert (status, cause in words) == (1, True), words
    assert not list(tmp_path.glob("ecojet/*/*"))


def test_it_keeps_out_of_a_folder_that_holds_other_things(bundle, tmp_path):
    (tmp_path / "notes").write_text("mine")
    assert "holds other things" in install(bundle, tmp_path)[1]
    assert [path.name for path in tmp_path.iterdir()] == ["notes"]


def test_relative_paths_go_along_and_absolute_ones_are_the_boards(tmp_path):
    tables = '[plc.jobs]\n2 = "model.ecojet"\n[mqtt]\nhost = "h"\nca_file = "ca.pem"\n[records]\npath = "../r.sqlite"'
    found = station_parts(write_station(tmp_path, tables=tables))
    table = tomli.loads(found.parts["station"]["station.toml"].decode())
    assert (table["camera"]["source"], table["plc"]["jobs"]["2"]) == (
        "../running/source",
        "../running/model-2/model.ecojet",
    )
    assert (table["records"], list(found.parts["source"]), list(found.models)) == (
        {},
        ["00000.png", "00001.png"],
        [0, 2],
    )
    assert found.parts["station"]["ca.pem"] == tmp_path / "ca.pem"
    live = station_parts(write_station(tmp_path, camera='source = "/dev/video0"'))
    assert ("source" in live.parts, b'"/dev/video0"' in live.parts["station"]["station.toml"]) == (False, True)


@pytest.mark.parametrize(
    "name", ["captured/../a.png", "/etc/a.png", "captured/good/../../a.png", "captured/good/.rc", "link"]
)
def test_pull_writes_only_photos_in_class_folders(name, tmp_path):
    entry = tarfile.TarInfo(name if name != "link" else "captured/good/a.png")
    entry.type, entry.linkname = (tarfile.SYMTYPE, "/tmp") if name == "link" else (tarfile.REGTYPE, "")
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w") as archive:
        archive.addfile(entry, io.BytesIO())
    (tmp_path / "pulled").mkdir()
    with pytest.raises(EcojetError):
        unpack(io.BytesIO(stream.getvalue()), tmp_path / "pulled")
    assert [path.name for path in tmp_path.rglob("*")] == ["pulled"]
