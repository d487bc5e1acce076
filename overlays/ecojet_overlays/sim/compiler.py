"""Gateware into a shared library, kept in the cache."""

import ctypes
import logging
import tempfile
from functools import cache
from pathlib import Path

from ecojet.backends.library_cache import cached_library, library_path
from ecojet.overlay.design import Design
from ecojet.parallel import usable_cores
from ecojet.plugins import needing_extra
from ecojet.tools import require_programs, run_tool
from ecojet_overlays.identity import fingerprint, identity_of
from ecojet_overlays.yosys import run_yosys

log = logging.getLogger(__name__)

HARNESS = Path(__file__).with_name("harness.cc")


@cache
def simulator_library(design: Design) -> ctypes.CDLL:
    def compiled() -> bytes:
        with needing_extra("compiling the gateware"):
            return _compile(design)

    return cached_library("simulator", library_path("simulator", fingerprint(design, HARNESS.read_bytes())), compiled)


def _compile(design: Design) -> bytes:
    from ecojet_overlays.export import MODULE_NAME, verilog  # only a miss needs Amaranth

    require_programs("compiling the gateware", {name: name for name in ("verilator", "g++", "make")})
    log.info("compiling the gateware, which takes about a minute; it is kept for next time")
    # With its enables found and one driver for each wire, Verilator skips idle stages and is several times as fast.
    tidy = (
        f"hierarchy -top {MODULE_NAME}; proc; flatten; opt; wreduce; opt_clean -purge; splitnets -driver; clean -purge"
    )
    script = f"read_verilog core.v; {tidy}; write_verilog -noattr flat.v"
    (flat,) = run_yosys(script, {"core.v": verilog(design, identity_of(design))}, "flat.v")
    with tempfile.TemporaryDirectory(prefix="ecojet-") as name:
        folder = Path(name)
        (folder / "flat.v").write_text(flat)
        (folder / HARNESS.name).write_bytes(HARNESS.read_bytes())
        options = "--cc flat.v --prefix Vcore -O3 -Wno-fatal -Wno-lint --x-assign fast --x-initial 0"
        options += f" --exe {HARNESS.name} -CFLAGS -fPIC -LDFLAGS -shared -o core.so --build -j {usable_cores()}"
        run_tool("verilator", ["verilator", *options.split(), "-MAKEFLAGS", "OPT_FAST=-O1"], folder)
        return (folder / "obj_dir/core.so").read_bytes()
