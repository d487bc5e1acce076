"""`overlay build`, with tclsh and a recording stand-in in Vivado's place. None of this is a build."""

import os
import re
import shlex
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from ecojet import EcojetError
from ecojet.model.file import save_model
from ecojet.overlay.bitstream import read_bitstream
from ecojet.overlay.design import Design
from ecojet_overlays.vivado.project import build
from helpers import ecojet
from random_models import model_within
from small_designs import ONE_LANE, STAND_IN_PATH

DESIGNS = os.environ.get("ECOJET_DESIGNS")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Written where there is no Vivado, then run by the command that it printed."""
    folder = tmp_path_factory.mktemp("overlay") / "it's [a] {folder} $x"
    done = ecojet("overlay", "build", "-o", folder, env={"PATH": ""})
    assert (done.returncode, list(folder.glob("*.bit"))) == (0, [])
    assert "no bitstream" in done.stdout
    subprocess.run(done.stdout.splitlines()[-1], shell=True, check=True, env={"PATH": STAND_IN_PATH})
    return folder


@pytest.fixture(scope="module")
def calls(project):
    found = {}
    for line in (project / "calls.tsv").read_text().splitlines():
        name, *arguments = line.split("\t")
        found.setdefault(name, []).append(arguments)
    return found


def settings_of(calls):
    words = {cell: shlex.split(pairs) for flag, pairs, cell in calls["set_property"] if flag == "-dict"}
    return {cell: dict(zip(each[::2], each[1::2], strict=True)) for cell, each in words.items()}


def core_ports(project):
    wrapper = (project / "ecojet_core.v").read_text().split(");")[0]
    return set(re.findall(r"put wire (?:\[\S+\] )?(\w+)", wrapper))


def test_the_pair_names_the_identity_that_is_in_the_verilog(project):
    bitstream = read_bitstream(project / "ecojet.bit")
    assert bitstream.timed_mhz == 100
    assert re.search(f"'d{bitstream.identity};|'h0*{bitstream.identity:x};", (project / "ecojet_core.v").read_text())


def test_every_port_of_the_core_is_connected_once(project, calls):
    pins = [pin for name in ("connect_bd_net", "connect_bd_intf_net") for pair in calls[name] for pin in pair]
    connected = [pin.removeprefix("core/") for pin in pins if pin.startswith("core/")]
    assert sorted(connected) == sorted({re.sub(r"^([sm]_axi[sl])_.*", r"\1", port) for port in core_ports(project)})


def test_the_constraints_place_every_external_pin(project, calls):
    assert calls["create_bd_port"] == [["-dir", "O", "-from", "3", "-to", "0", "leds"]]
    assert re.findall(r"PACKAGE_PIN.*\{leds\[(\d)\]\}", (project / "ecojet.xdc").read_text()) == list("0123")


@pytest.mark.skipif(not DESIGNS, reason="no public designs: run `make test DESIGNS=FOLDER`")
def test_every_ip_setting_and_pin_is_one_that_vivado_wrote_for_a_public_design(calls):
    public = [module for path in Path(DESIGNS).glob("*.hwh") for module in ElementTree.parse(path).iter("MODULE")]
    cells = {cell: vlnv for _, kind, _, vlnv, cell in calls["create_bd_cell"] if kind == "ip"}
    pins = {pin for name in ("connect_bd_net", "connect_bd_intf_net") for pair in calls[name] for pin in pair}
    assert len(cells) == 5
    for cell, vlnv in cells.items():
        alike = [module for module in public if module.get("VLNV") == vlnv]
        known = {tag: [each for module in alike for each in module.iter(tag)] for tag in ("PARAMETER", "PORT")}
        names = {each.get("NAME") for module in alike for each in module.iter()}
        ours = {pin.split("/")[1] for pin in pins if pin.startswith(f"{cell}/")}
        assert ours | {key.removeprefix("CONFIG.") for key in settings_of(calls).get(cell, {})} <= names, cell

        # No clock of a bus that we use is left open.
        for module in alike:
            for port in module.iter("PORT"):
                bus = re.sub("(?i)_?aclk$", "", port.get("NAME")).upper()
                if port.get("SIGIS") == "clk" and port.get("DIR") == "I" and any(pin.startswith(bus) for pin in ours):
                    assert port.get("NAME") in ours, (cell, port.get("NAME"))
        if cell == "ps":  # the board's own values, which loading an overlay cannot change
            values = {(f"CONFIG.{each.get('NAME')}", each.get("VALUE")) for each in known["PARAMETER"]}
            assert set(settings_of(calls)[cell].items()) <= values


def test_a_models_own_overlay_is_built_where_vivado_is_on_the_path(tmp_path, rng):
    save_model(model_within(rng, ONE_LANE.capacity)[0], tmp_path / "model")
    options = ("-o", tmp_path / "out", "--lanes", "2", "--mhz", "125")
    done = ecojet("overlay", "build", tmp_path / "model", *options, env={"PATH": STAND_IN_PATH})
    assert (done.returncode, "ecojet overlay load" in done.stdout) == (0, True)
    assert "lanes 2, channels 1" in done.stderr
    assert read_bitstream(tmp_path / "out/ecojet.bit").timed_mhz == 125


@pytest.mark.parametrize(("fault", "words"), [("timing", "timing is not met"), ("implementation", "failed")])
def test_a_failed_build_leaves_the_earlier_pair_and_no_new_one(fault, words, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("PATH", STAND_IN_PATH)
    build(ONE_LANE, tmp_path, 100)
    earlier = read_bitstream(tmp_path / "ecojet.bit")
    monkeypatch.setenv("STAND_IN_FAULT", fault)
    with pytest.raises(EcojetError, match="no new bitstream"):
        build(ONE_LANE, tmp_path, 142)
    assert words in capfd.readouterr().err
    assert read_bitstream(tmp_path / "ecojet.bit") == earlier


def test_another_projects_script_is_not_overwritten(tmp_path):
    (tmp_path / "build.tcl").write_text("puts mine")
    with pytest.raises(EcojetError, match="belongs to another project"):
        build(Design(), tmp_path, 100)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["puts mine"]
