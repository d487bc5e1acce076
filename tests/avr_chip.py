"""The firmware's real binary in simavr, as a chip for the belt."""

import ctypes
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from ecojet.backends.library_cache import load_library
from ecojet.controller.protocol import TICK_US
from ecojet_firmware.build import CLOCK_HZ, build_for_chip
from ecojet_host.demo.chip import SENT_BYTES, HostChip

ENCODER_A, ENCODER_B = 8, 16


@cache
def built():
    with tempfile.NamedTemporaryFile() as library:
        source = Path(__file__).with_name("avr") / "harness.c"
        flags = ["-O2", "-shared", "-fPIC", "-I/usr/include/simavr", "-lsimavr", "-lelf"]
        subprocess.run(["gcc", source, *flags, "-o", library.name], check=True)
        return Path(library.name).read_bytes(), build_for_chip()[0]


class AvrChip(HostChip):
    def __init__(self, sample_us=TICK_US):
        self.sample_us, self._sent = sample_us, ctypes.create_string_buffer(SENT_BYTES)
        self._library = load_library("harness", built()[0])
        self._library.data_memory.restype = ctypes.POINTER(ctypes.c_uint8)
        self.reset()

    def reset(self):
        with tempfile.NamedTemporaryFile() as elf:
            elf.write(built()[1])
            elf.flush()
            self._library.power_up(elf.name.encode(), self.sample_us * CLOCK_HZ // 10**6)
        self.memory = self._library.data_memory()
