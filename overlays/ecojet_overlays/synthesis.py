"""A design's size and logic delay, by yosys. Vivado's counts will differ."""

import json
import logging
import re
from dataclasses import dataclass
from pathlib import Path

from ecojet.overlay.design import Design
from ecojet.tools import ToolError
from ecojet_overlays.export import MODULE_NAME, verilog
from ecojet_overlays.identity import identity_of
from ecojet_overlays.yosys import run_yosys

log = logging.getLogger(__name__)

LUTS_IN = {
    **dict.fromkeys((*(f"LUT{inputs}" for inputs in range(1, 7)), "INV", "SRL16E", "SRLC32E"), 1),
    **dict.fromkeys(("RAM32X1S", "RAM64X1S"), 1),
    **dict.fromkeys(("RAM32X1D", "RAM64X1D", "RAM128X1S"), 2),
    **dict.fromkeys(("RAM32M", "RAM64M", "RAM128X1D", "RAM256X1S"), 4),
}
FLIP_FLOPS = ("FDRE", "FDSE")
BLOCK_RAMS_IN = {"RAMB18E1": 0.5, "RAMB36E1": 1}
OTHERS = ("CARRY4", "DSP48E1", "MUXF7", "MUXF8", "$scopeinfo")


@dataclass(frozen=True)
class Size:
    luts: int
    """Those used as memory too."""
    ffs: int
    brams: float
    dsps: int
    carry_sites: int
    """The LUT sites under carry chains. Most of those LUTs are in use, and counted."""
    logic_delay_ns: float
    logic_depth: int
    """The cells between the two ends of the slowest path."""


def synthesise(design: Design) -> Size:
    log.info("synthesising with yosys, which takes a few minutes")
    # Yosys' last step would drop the delays of flip-flops and carry chains.
    script = f"read_verilog core.v; synth_xilinx -family xc7 -top {MODULE_NAME} -flatten -noiopad -noclkbuf -run :check"
    script += "; tee -q -o stat.json stat -json; techmap -map timed_lutram.v; tee -q -o sta.txt sta"
    twins = Path(__file__).with_name("timed_lutram.v")
    inputs = {"core.v": verilog(design, identity_of(design)), twins.name: twins.read_text()}
    return read_reports(*run_yosys(script, inputs, "stat.json", "sta.txt"))


def read_reports(statistics: str, timing: str) -> Size:
    cells = json.loads(statistics)["design"]["num_cells_by_type"]
    if unknown := sorted(set(cells) - {*LUTS_IN, *FLIP_FLOPS, *BLOCK_RAMS_IN, *OTHERS}):
        raise ToolError(f"yosys made cells that ecojet cannot count: {', '.join(unknown)}")
    arrival = re.search(r"Latest arrival time in '\w+' is (\d+)", timing)
    if not arrival or "has no timing arcs" in timing:
        raise ToolError("yosys could not time every cell")
    return Size(
        luts=sum(cells.get(name, 0) * luts for name, luts in LUTS_IN.items()),
        ffs=sum(cells.get(name, 0) for name in FLIP_FLOPS),
        brams=sum(cells.get(name, 0) * rams for name, rams in BLOCK_RAMS_IN.items()),
        dsps=cells.get("DSP48E1", 0),
        carry_sites=4 * cells.get("CARRY4", 0),
        logic_delay_ns=int(arrival[1]) / 1000,
        logic_depth=len(re.findall(r"\(\w+\.\w+->\w+\)", timing)) - 1,
    )
