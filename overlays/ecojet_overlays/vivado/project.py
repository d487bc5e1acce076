"""`ecojet overlay build`: the project's files, and Vivado's run over them."""

import logging
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from ecojet.errors import EcojetError
from ecojet.files import PathLike, write_atomically
from ecojet.overlay.bitstream import design_name, read_bitstream
from ecojet.overlay.design import CLOCK_DIVISORS, PLL_MHZ, Design
from ecojet.overlay.protocol import CORE_CELL, DMA_CELL, MAX_TRANSFER_BYTES
from ecojet_overlays.chip import require_room
from ecojet_overlays.export import MODULE_NAME, verilog
from ecojet_overlays.identity import identity_of

log = logging.getLogger(__name__)

SCRIPT, CONSTRAINTS, BITSTREAM = "build.tcl", "ecojet.xdc", "ecojet.bit"
FIRST_LINE = "# Written by `ecojet overlay build`."
VIVADO = ("vivado", "-mode", "batch", "-source", SCRIPT)


def build(design: Design, output: PathLike, mhz: int) -> str:
    """What to do next, in words."""
    folder = Path(output)
    identity = write_project(design, folder, mhz)
    if not shutil.which(VIVADO[0]):
        return (
            f"Wrote the project, but no bitstream: Vivado is not on PATH. Where Vivado 2022.1 (for PYNQ 3.0) or 2024.1 "
            f"(for 3.1) is, run:\n  cd {shlex.quote(str(folder))} && {shlex.join(VIVADO)}"
        )
    log.info("running Vivado")
    if subprocess.run(VIVADO, cwd=folder, stdin=subprocess.DEVNULL, stdout=sys.stderr).returncode:
        raise EcojetError(f"Vivado made no new bitstream; its last error is above, and in {folder / 'vivado.log'}")
    if read_bitstream(folder / BITSTREAM).identity != identity:
        raise EcojetError(f"{folder / BITSTREAM}: is left from an earlier build; Vivado wrote no new one")
    return (
        f"Wrote {folder / BITSTREAM} and its .hwh. Copy both to the board, and run:\n  ecojet overlay load {BITSTREAM}"
    )


def write_project(design: Design, folder: Path, mhz: int) -> int:
    require_room(design)
    script = folder / SCRIPT
    if script.is_file() and not script.read_bytes().startswith(FIRST_LINE.encode()):
        raise EcojetError(f"{script}: belongs to another project, and would be overwritten; name another folder")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise EcojetError(f"{folder}: cannot be made a folder: {error.strerror}") from error

    identity, template = identity_of(design, mhz), Path(__file__).with_name
    settings = {
        "design": design_name(identity),
        "module": MODULE_NAME,
        "core": CORE_CELL,
        "dma": DMA_CELL,
        "length_bits": MAX_TRANSFER_BYTES.bit_length(),
        "clock_mhz": f"{PLL_MHZ / CLOCK_DIVISORS[mhz]:g}",
    }
    log.info("writing an overlay with %s", design)
    lines = [FIRST_LINE, f"# {design}", *(f"set {name} {value}" for name, value in settings.items())]
    files = {
        f"{MODULE_NAME}.v": verilog(design, identity),
        CONSTRAINTS: template(CONSTRAINTS).read_text(),
        SCRIPT: "\n".join([*lines, "", template(SCRIPT).read_text()]),
    }
    for name, text in files.items():
        write_atomically(folder / name, text.encode())
    return identity
