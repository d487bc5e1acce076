"""The accelerator's registers, and the packets on its two streams."""

from dataclasses import fields
from enum import IntEnum, IntFlag
from typing import NamedTuple

from ecojet.model.capacity import Capacity

MAGIC = int.from_bytes(b"ECOJ", "big")
REVISION = 2
"""Of everything in this package that the gateware is generated from."""

CORE_CELL, DMA_CELL = "core", "dma"
DESIGN_PREFIX = "ecojet_"
"""The block design's name is this and the design's identity in hex. Vivado copies it into the .bit and the .hwh."""
MAX_TRANSFER_BYTES = 2**26 - 1


class Status(IntFlag):
    LOADED = 1
    BUSY = 2
    REFUSED = 4


class Register(NamedTuple):
    offset: int
    meaning: str


_MEANINGS = {
    "magic": f"{MAGIC:#x}, which spells ECOJ",
    "revision": f"{REVISION}: the version of these registers, packets and tables",
    "identity": "a hash of the gateware, as in the block design's name",
    "control": "write 1 to drop the model and every frame in flight; the only register that is written",
    "status": "bit 0: a model is loaded; 1: a packet or frame is under way; 2: the last packet was refused",
    "model": "the checksum of the last model packet",
    "frames": "results given since the last reset",
    "clocks": "clocks since the last reset",
    "lanes": "working pixels a clock",
    **{field.name: f"capacity: {field.name.replace('_', ' ')}" for field in fields(Capacity)},
}
REGISTERS = {name: Register(4 * index, meaning) for index, (name, meaning) in enumerate(_MEANINGS.items())}
REGISTER_SPAN = 4096


class Packet(IntEnum):
    MODEL = 0xEC01
    FRAMES = 0xEC02


HEADER = {"kind": range(2**16), "count": range(2**16), "tag": range(2**32)}
"""A packet's first beat. Frames: how many, and the first one's serial number. A model: the tag is its checksum."""

SECTION = {"table": range(2**8), "last_beat": range(2**8), "last_row": range(2**32)}
"""In a model packet, the beat before each table's rows."""

RESULT_HEAD = ("serial", "model", "faults")
"""A result is these 32-bit words, the scores, and the familiarity excess."""


class Fault(IntFlag):
    SHORT = 1
    LONG = 2
