"""The firmware into a file for the chip, or into a library for the simulated belt."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ecojet.errors import EcojetError
from ecojet.tools import require_programs, run_tool
from ecojet_firmware.header import protocol_header

SOURCES = Path(__file__).parent
CHIP, CLOCK_HZ = "atmega328p", 16_000_000
BOOTLOADER_BAUDS = {"uno": 115_200, "nano": 115_200, "nano-old": 57_600}


def _compile(compiler: Sequence[str], port: str, folder: Path) -> Path:
    (folder / "protocol.h").write_text(protocol_header())
    sources = [str(SOURCES / name) for name in ("tracker.c", "link.c", port)]
    run_tool(compiler[0], [*compiler, "-std=gnu11", "-O2", "-Wall", "-Werror", "-I.", *sources, "-o", "built"], folder)
    return folder / "built"


def build_for_chip() -> tuple[bytes, bytes]:
    """As ELF, and as the Intel HEX that a bootloader takes."""
    require_programs("building the firmware", {"avr-gcc": "gcc-avr avr-libc"})
    with tempfile.TemporaryDirectory(prefix="ecojet-") as name:
        folder = Path(name)
        elf = _compile(["avr-gcc", f"-mmcu={CHIP}", f"-DF_CPU={CLOCK_HZ}UL", "-flto"], "atmega328p.c", folder)
        run_tool("avr-objcopy", ["avr-objcopy", "-O", "ihex", "-R", ".eeprom", elf.name, "built.hex"], folder)
        return elf.read_bytes(), (folder / "built.hex").read_bytes()


def build_for_belt() -> bytes:
    import ziglang

    with tempfile.TemporaryDirectory(prefix="ecojet-") as name:
        compiler = [sys.executable, "-m", ziglang.__name__, "cc", "-shared", "-fPIC", "-s"]
        return _compile(compiler, "simulated.c", Path(name)).read_bytes()


def flash(port: str, board: str) -> None:
    require_programs("flashing the firmware", {"avrdude": "avrdude"})
    with tempfile.TemporaryDirectory(prefix="ecojet-") as folder:
        Path(folder, "firmware.hex").write_bytes(build_for_chip()[1])
        options = ["-p", CHIP, "-c", "arduino", "-P", port, "-b", str(BOOTLOADER_BAUDS[board]), "-D"]
        if subprocess.run(["avrdude", *options, "-U", "flash:w:firmware.hex:i"], cwd=folder).returncode:
            raise EcojetError(f"avrdude could not flash {port}; an older Nano needs --board nano-old")
