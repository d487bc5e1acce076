"""Gateware into a shared library, kept in the cache."""

import ctypes
import logging
import tempfile
from functools import cache
from pathlib import Path

from ecojet.backends.library_cache import cached_library, library_path
from ecojet.overlay.design import Design
from ecojet.parallel import usable_cores
from ecojet.plugins import needing_host_extra
from ecojet_overlays.export import MODULE_NAME, fingerprint, identity_of, verilog
from ecojet_overlays.tools import require_programs, run_tool, run_yosys

log = logging.getLogger(__name__)

HARNESS = Path(__file__).with_name("harness.cc")


@cache
def simulator_library(design: Design) -> ctypes.CDLL:
    path = library_path("simulator", fingerprint(design, HARNESS.read_bytes()))
    return cached_library("simulator", path, lambda: _compiled(design))


def _compiled(design: Design) -> bytes:
    require_programs("compiling the gateware", "verilator", "g++", "make")
    log.info("compiling the gateware, which takes a minute or two; it is kept for next time")
    with tempfile.TemporaryDirectory(prefix="ecojet-") as name, needing_host_extra("compiling the gateware"):
        folder = Path(name)
        (folder / "core.v").write_text(verilog(design, identity_of(design)))
        (folder / HARNESS.name).write_bytes(HARNESS.read_bytes())
        # Flattened, with its enables found, it simulates several times as fast.
        tidy = f"hierarchy -top {MODULE_NAME}; proc; flatten; opt; opt_clean -purge"
        run_yosys(f"read_verilog core.v; {tidy}; write_verilog -noattr flat.v", folder)
        options = "--cc flat.v --prefix Vcore -O3 -Wno-fatal -Wno-lint --x-assign fast --x-initial 0"
        options += f" --exe {HARNESS.name} -CFLAGS -fPIC -LDFLAGS -shared -o core.so --build -j {usable_cores()}"
        run_tool("verilator", ["verilator", *options.split(), "-MAKEFLAGS", "OPT_FAST=-O2"], folder)
        return (folder / "obj_dir/core.so").read_bytes()
