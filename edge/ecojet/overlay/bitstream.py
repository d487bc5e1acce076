"""A .bit with its .hwh, and the one pair that is installed on this board."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from ecojet.errors import BackendError
from ecojet.files import PathLike, unreadable_reason, write_atomically
from ecojet.overlay.protocol import DESIGN_PREFIX

HEADER_BYTES = 256
MAX_FILE_BYTES = 32 * 2**20  # the xc7z020's bitstream is 4 MB
CURRENT = "current.bit"
_DESIGN_NAME = re.compile(f"{DESIGN_PREFIX}([0-9a-f]{{8}})")


@dataclass(frozen=True)
class Bitstream:
    path: Path
    identity: int
    timed_mhz: float
    """The clock at which Vivado found its timing met."""


def design_name(identity: int) -> str:
    return f"{DESIGN_PREFIX}{identity:08x}"


def read_bitstream(path: PathLike) -> Bitstream:
    """Checked before flashing: reading a register that another design lacks would hang the whole board."""
    bit = Path(path)
    if bit.suffix != ".bit":
        raise BackendError(f"{bit}: is not a .bit file; `ecojet overlay build` makes one")
    hwh = bit.with_suffix(".hwh")
    for file in (bit, hwh):
        if reason := unreadable_reason(file):
            raise BackendError(f"{file}: {reason}" + ("; it belongs beside the .bit" if file == hwh else ""))
        if file.stat().st_size > MAX_FILE_BYTES:
            raise BackendError(f"{file}: is over {MAX_FILE_BYTES >> 20} MB, too large for an overlay")
    with open(bit, "rb") as stream:
        named = _DESIGN_NAME.search(stream.read(HEADER_BYTES).decode("latin-1"))
    if not named:
        raise BackendError(f"{bit}: is not an ecojet overlay; `ecojet overlay build` makes one")
    name, timed_mhz = _described(hwh)
    if name != named[0]:
        raise BackendError(f"{hwh}: describes {name!r:.40}, but the .bit beside it is {named[0]!r}; copy both again")
    return Bitstream(bit.absolute(), int(named[1], 16), timed_mhz)


def _described(hwh: Path) -> tuple[str, float]:
    try:
        root = ElementTree.parse(hwh)
        (system,), (clock,) = root.findall("SYSTEMINFO"), root.findall(".//PARAMETER[@NAME='PCW_CLK0_FREQ']")
        name, mhz = system.attrib["NAME"], int(clock.attrib["VALUE"]) / 1e6
    except (ElementTree.ParseError, ValueError, LookupError, OverflowError) as error:
        raise BackendError(f"{hwh}: is damaged, or is not Vivado's description of a Zynq design") from error
    if not 1 <= mhz <= 250:
        raise BackendError(f"{hwh}: gives the fabric a clock of {mhz:g} MHz, which the board cannot")
    return name, mhz


def overlay_folder() -> Path:
    return Path(os.environ.get("ECOJET_OVERLAY") or "/var/lib/ecojet/overlay").absolute()


def installed_bitstream() -> Bitstream:
    link = overlay_folder() / CURRENT
    if not os.path.lexists(link):
        raise BackendError("no overlay is installed; run `ecojet overlay load FILE.bit`")
    return read_bitstream(os.path.realpath(link))


def install(bitstream: Bitstream) -> None:
    """A link names the pair, so a power cut leaves either the earlier one or the new one."""
    folder, stem = overlay_folder(), design_name(bitstream.identity)
    for suffix in (".bit", ".hwh"):
        write_atomically(folder / (stem + suffix), bitstream.path.with_suffix(suffix).read_bytes())
    link = folder / f".{CURRENT}"
    link.unlink(missing_ok=True)
    link.symlink_to(f"{stem}.bit")
    link.replace(folder / CURRENT)
