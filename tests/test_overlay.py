"""Packets, bitstream files and `overlay check`: all that needs no simulator."""

import hashlib
import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecojet import BackendError, load
from ecojet.model.capacity import STOCK
from ecojet.model.file import save_model
from ecojet.model.geometry import Box, FrameFormat, Geometry
from ecojet.model.jet import Jet
from ecojet.overlay.bitstream import read_bitstream
from ecojet.overlay.design import LANES, Design
from ecojet.overlay.exercise import made_up_model
from ecojet.overlay.packing import pack_rows
from ecojet.overlay.program import Program
from ecojet.overlay.protocol import HEADER, REGISTERS, RESULT_HEAD, REVISION, SECTION
from ecojet.overlay.tables import bits_of, table_layouts
from ecojet.tools import ToolError
from ecojet_overlays.register_map import page
from ecojet_overlays.synthesis import read_reports
from helpers import ROOT, ecojet
from random_models import random_geometry, random_model

BIT = b"\0\x09header\0ecojet_0123abcd_wrapper;UserID=0XFFFFFFFF\0"
HWH = b"""<?xml version="1.0" encoding="UTF-8"?><EDKSYSTEM><SYSTEMINFO NAME="ecojet_0123abcd"/>
<MODULES><MODULE><PARAMETER NAME="PCW_CLK0_FREQ" VALUE="100000000"/></MODULE></MODULES></EDKSYSTEM>"""


@given(st.data())
def test_fields_are_packed_side_by_side_across_beats(data):
    bounds = data.draw(st.lists(st.tuples(st.booleans(), st.integers(1, 2**32)), min_size=1, max_size=9))
    fields = {str(index): range(-signed * stop, stop) for index, (signed, stop) in enumerate(bounds)}
    values = {name: data.draw(st.integers(each[0], each[-1])) for name, each in fields.items()}
    packed = int.from_bytes(pack_rows(fields, values).tobytes(), "little")
    for name, allowed in fields.items():
        packed, field = divmod(packed, 1 << bits_of(allowed))
        assert field == values[name] % (1 << bits_of(allowed))
    assert packed == 0


@pytest.mark.parametrize("seed", range(40))
def test_any_model_fits_the_overlay_that_is_sized_for_it(seed):
    rng = np.random.default_rng(seed)
    model = random_model(rng, points=seed % 2, grouped=seed % 3 == 0, anomaly=seed % 7 == 0, units=seed % 5)[0]
    for lanes in LANES:
        design = Design.sized_for(model, lanes)
        assert len(Program(model, design).packet) > 1
        assert design.capacity.exceeded_by(made_up_model(design.capacity, 1, 1, seed)) == []


def test_the_revision_changes_with_the_interface():
    """A board keeps its overlay while ecojet is upgraded. If this fails, raise REVISION and record the new digest."""
    interface = repr(
        ([*REGISTERS], HEADER, SECTION, RESULT_HEAD, table_layouts(Design()), table_layouts(Design(lanes=8)))
    )
    assert (REVISION, hashlib.sha256(interface.encode()).hexdigest()[:12]) == (2, "cb28f3819004")


def test_the_register_map_in_the_manual_is_current():
    assert (ROOT / "docs/registers.md").read_text() == page() + "\n"


def pair(folder, bit=BIT, hwh=HWH):
    (folder / "a.bit").write_bytes(bit)
    (folder / "a.hwh").write_bytes(hwh)
    return folder / "a.bit"


@pytest.mark.parametrize("hwh", [HWH, b"\xef\xbb\xbf" + HWH, HWH.replace(b"\n", b"\r\n")])
def test_a_pair_as_vivado_writes_it_on_any_system(hwh, tmp_path):
    bitstream = read_bitstream(pair(tmp_path, hwh=hwh))
    assert (bitstream.identity, bitstream.timed_mhz) == (0x0123ABCD, 100)


@given(
    st.integers(0, len(HWH)), st.integers(0, 12), st.binary(max_size=8) | st.sampled_from([b"9" * 400, b"-", b"&a;"])
)
def test_a_damaged_description_is_read_or_refused_in_words(tmp_path_factory, start, length, inserted):
    path = pair(tmp_path_factory.getbasetemp(), hwh=HWH[:start] + inserted + HWH[start + length :])
    try:
        outcome = read_bitstream(path).identity == 0x0123ABCD
    except BackendError as error:
        outcome = str(error).startswith(str(path.with_suffix(".hwh")))
    assert outcome


@pytest.mark.parametrize(
    ("name", "words"),
    [("a.bit", "pynq is not installed"), ("a.hwh", "is not a .bit file"), ("missing.bit", "No such file")],
)
def test_load_away_from_a_board(name, words, tmp_path):
    pair(tmp_path)
    done = ecojet("overlay", "load", tmp_path / name)
    assert (done.returncode, words in done.stderr) == (1, True)


def test_auto_says_in_one_line_why_it_is_not_the_fpga(caps, caps_model):
    assert "pynq is not installed" in load(caps_model).backend_reason
    (line,) = ecojet("classify", caps_model, caps / "test/good/0030.png").stderr.splitlines()
    assert line.startswith("note: using native")
    assert "pynq is not installed" in line


def test_a_trained_colour_model_fits_and_runs_at_the_ports_pace(caps_model):
    facts = json.loads(ecojet("overlay", "check", caps_model, "--json").stdout)
    assert (facts["fits"], facts["clocks_per_frame"] >= 64 * 48 * 3 // 8) == (True, True)
    assert "(estimated)" in ecojet("overlay", "check", caps_model).stdout


def test_check_says_what_to_shrink(rng, tmp_path):
    model = random_model(rng, random_geometry(rng, cells=8), jets=(Jet(0, 2, 0, 0, 0),) * 13, depth=5)[0]
    save_model(model, tmp_path / "model")
    facts = json.loads(ecojet("overlay", "check", tmp_path / "model", "--json").stdout)
    assert (facts["fits"], facts["clocks_per_frame"] > 0) == (False, True)
    assert "jets: 13, where it holds 12; train with --jets 12" in facts["shrink"][0]
    assert any("--max-delta 1" in line for line in facts["shrink"])


def test_a_model_that_no_overlay_can_hold_is_refused_at_once(tmp_path):
    save_model(made_up_model(replace(STOCK, depth=10), 1, 1, 0), tmp_path / "model")
    assert "cannot be made: its tables alone" in ecojet("overlay", "check", tmp_path / "model").stdout
    done = ecojet("overlay", "build", tmp_path / "model", "-o", tmp_path / "out")
    assert (done.returncode, "cannot fit the xc7z020" in done.stderr, (tmp_path / "out").exists()) == (1, True, False)


def test_a_frame_too_large_for_the_dma_is_refused():
    geometry = Geometry(FrameFormat(4096, 4096, 3), Box(0, 0, 256, 32), 1, 32, 4)
    with pytest.raises(BackendError, match="frame bytes: 50331648"):
        Program(replace(made_up_model(STOCK, 1, 1, 0), geometry=geometry), Design())


def test_synthesis_counts_memories_as_luts_and_never_skips_a_cell():
    def statistics(**cells):
        return json.dumps({"design": {"num_cells_by_type": cells}})

    timing = "Latest arrival time in 'top' is 2171:\n 2171 c (CARRY4.S->O)\n 900 b (LUT2.I0->O)\n 303 a (FDRE.C->Q)"
    size = read_reports(statistics(LUT2=3, RAM32M=2, RAMB18E1=3, FDRE=5), timing)
    assert (size.luts, size.brams, size.ffs, size.logic_delay_ns, size.logic_depth) == (11, 1.5, 5, 2.171, 2)
    with pytest.raises(ToolError, match="RAM16X1S"):
        read_reports(statistics(RAM16X1S=1), timing)
    with pytest.raises(ToolError, match="could not time"):
        read_reports(statistics(LUT2=1), "Warning: Module 'RAM64X1S' has no timing arcs!\n" + timing)
