"""The board itself, and its FPGA."""

import os
import platform
import re
import shutil
import time
from contextlib import suppress
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import PIL

from ecojet.doctor import Finding
from ecojet.errors import BackendError
from ecojet.overlay.bitstream import design_name, installed_bitstream
from ecojet.overlay.board import Board, BusyError
from ecojet.overlay.driver import TRANSFER_BYTES, Accelerator

DEVICE_TREE, MEMORY = Path("/proc/device-tree"), Path("/proc/meminfo")
RELEASED = time.mktime((2027, 1, 1, 0, 0, 0, 0, 0, 0))
NO_FPGA = Finding("not needed: this is no Zynq")
DMA_BYTES = 5 * TRANSFER_BYTES  # the driver's four buffers, and room for their headers
SPARE_BYTES = 100 * 10**6


def _device_tree(name: str) -> str:
    with suppress(OSError):
        return (DEVICE_TREE / name).read_text(errors="replace").replace("\0", " ").strip()
    return ""


def board() -> Finding:
    kind = f"{_device_tree('model') or platform.system()} on {platform.machine()}, {os.cpu_count()} cores"
    versions = f"Python {platform.python_version()}, numpy {np.__version__}, Pillow {PIL.__version__}"
    return Finding(f"{kind}; {versions}", None if platform.system() == "Linux" else "a station needs Linux")


def date() -> Finding:
    fix = "records will carry wrong times; give the board a time server, or run `sudo date --set` after each boot"
    return Finding(time.strftime("%Y-%m-%d %H:%M %Z"), fix if time.time() < RELEASED else None)


def disk(records: Path, cap_bytes: int) -> Finding:
    if not records.parent.is_dir():
        return Finding(f"there is no folder {records.parent}", "make it, or change records.path")
    free, held = shutil.disk_usage(records.parent).free, records.stat().st_size if records.exists() else 0
    detail = f"{free / 1e6:,.0f} MB free in {records.parent}"
    if not os.access(records.parent, os.W_OK):
        return Finding(f"{detail}, which you cannot write", "run this as the station's user, or check the SD card")
    fix = "free some space, or lower records.max_mb: the records can outgrow the disk"
    return Finding(detail, fix if free + held < cap_bytes + SPARE_BYTES else None)


class Fpga:
    def __init__(self) -> None:
        self._expected = "xlnx,zynq-7000" in _device_tree("compatible") or bool(find_spec("pynq"))

    def pynq(self) -> Finding:
        if not self._expected:
            return NO_FPGA
        if not find_spec("pynq"):
            return Finding("not installed in this Python", "use PYNQ's own: /usr/local/share/pynq-venv/bin/python3")
        version = metadata.version("pynq")
        return Finding(version, None if version.startswith("3.") else "ecojet is written for PYNQ 3.0 and 3.1")

    def overlay(self) -> Finding:
        if not self._expected:
            return NO_FPGA
        try:
            bitstream = installed_bitstream()
        except BackendError as error:
            return Finding(str(error), "`ecojet overlay build -o overlay` beside the station file, and deploy again")
        return Finding(f"{design_name(bitstream.identity)}, timed at {bitstream.timed_mhz:.4g} MHz")

    def clock(self) -> Finding:
        """It flashes the FPGA, unless a station has that."""
        if not self._expected:
            return NO_FPGA
        if self.pynq().fix or self.overlay().fix:
            return Finding("not checked", "first mend pynq or the overlay")
        try:
            Accelerator(fabric := Board(installed_bitstream))
        except BusyError:
            return Finding("a running station has the FPGA, and checked its clock")
        except BackendError as error:
            return Finding(
                str(error), "run this with sudo" if os.geteuid() else "build the overlay again with --mhz 50"
            )
        return Finding(f"the overlay runs at {fabric.clock_mhz:.4g} MHz")

    def memory_for_dma(self) -> Finding:
        if not self._expected:
            return NO_FPGA
        found = re.search(r"CmaFree: +(\d+)", MEMORY.read_text())
        free = 1024 * int(found[1]) if found else 0
        fix = "stop the notebooks and other programs that hold pynq buffers, or reboot"
        return Finding(f"{free >> 20} MiB free", fix if free < DMA_BYTES else None)
