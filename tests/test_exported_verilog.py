"""The very text that Vivado is given, through tools that share nothing with the simulator."""

import re
from dataclasses import replace

import pytest
from cocotb_tools.runner import get_results, get_runner

from axi_bench import DESIGN, IDENTITY
from ecojet_overlays.export import MODULE_NAME, verilog


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    path = tmp_path_factory.mktemp("verilog") / "core.v"
    path.write_text(verilog(DESIGN, IDENTITY))
    return path


def test_the_axi_ports_with_cocotbext_axi(exported):
    runner, where = get_runner("icarus"), {"hdl_toplevel": MODULE_NAME, "build_dir": exported.parent / "build"}
    runner.build(sources=[exported], timescale=("1ns", "1ps"), build_args=["-g2005"], **where)
    assert get_results(runner.test(test_module="axi_bench", **where)) == (2, 0)


def test_only_the_network_multiplies(exported):
    def operators(text):
        return set(re.findall(r" ([-+*/%]) ", re.sub(r"/\*.*?\*/", "", text)))

    assert operators(exported.read_text()) == {"+", "-", "*"}
    no_network = replace(DESIGN.capacity, jets=2, pooled_jets=2, units=0, rebuilding_units=0)
    assert operators(verilog(replace(DESIGN, capacity=no_network), IDENTITY)) == {"+", "-"}
