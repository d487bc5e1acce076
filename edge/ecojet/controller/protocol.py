"""The serial protocol. A frame is: version, kind, session, the kind's fields, CRC-32; delimited as in SLIP."""

import struct
import zlib
from enum import IntEnum, IntFlag
from typing import NamedTuple

VERSION = 1
BAUD = 500_000  # a 16 MHz clock divides to it exactly
TICK_US = 50
RING_PARTS = 128
SORT_GATES = 3
HEARTBEAT_LOST_MS = 500
IDLE_STATUS_MS = 100
STOPPED_AFTER_MS = 2000
TEST_PULSE_MS = 100
FATES_REMEMBERED = 32

END, ESCAPE, ESCAPED_END, ESCAPED_ESCAPE = 0xC0, 0xDB, 0xDC, 0xDD
MAX_FRAME_BYTES = 64


class Kind(IntEnum):
    CONFIGURE = 1
    VERDICT = 2
    HEARTBEAT = 3
    TEST_FIRE = 4
    CLEAR = 5
    STATUS = 6
    PART = 7
    FATE = 8


FIELDS: dict[Kind, dict[str, str]] = {
    # Distances are from the sensor, in encoder counts or else in ticks; 0 is a gate or sensor that is not there.
    Kind.CONFIGURE: {
        "mode": "B",
        **dict.fromkeys(("gate", *(f"sort_{gate}" for gate in range(SORT_GATES)), "confirm"), "I"),
        **dict.fromkeys(("pulse", "longest_part", "gap_ticks"), "I"),
        **dict.fromkeys(("debounce_ticks", "camera_ticks", "reject_run"), "H"),
    },
    Kind.VERDICT: {"tag": "I", "route": "B"},
    Kind.HEARTBEAT: {"stamp": "I", "healthy": "B"},
    Kind.TEST_FIRE: {"outputs": "B"},
    Kind.CLEAR: {},
    # `stamp` is that of the heartbeat being answered, or 0. `untracked` counts parts that found the ring full.
    Kind.STATUS: {"clock": "I", "stamp": "I", "next_tag": "I", "untracked": "H", "faults": "B", "stopped": "B"},
    Kind.PART: {"tag": "I", "clock": "I", "crowded": "B"},
    # Bit n of `passes` is whether the part n tags earlier passed, so a lost message is made good by the next.
    Kind.FATE: {"tag": "I", "outcome": "B", "passes": "I"},
}


class Mode(IntFlag):
    ENCODER = 1
    QUADRATURE = 2
    SHADOW = 4


class Route(IntEnum):
    REJECT = 1
    PASS = 2
    FIRST_SORT_GATE = 3


class Outcome(IntEnum):
    PASSED = 0
    REJECTED = 1
    UNANSWERED = 2
    CROWDED = 3
    PURGED = 4


class Fault(IntFlag):
    """Any of them drops READY. Those from OVERFLOW on stay until they are cleared."""

    UNCONFIGURED = 1
    STATION = 2
    INPUT = 4
    OVERFLOW = 8
    UNCONFIRMED = 16
    REJECT_RUN = 32
    ENCODER = 64


class Input(IntFlag):
    SENSOR = 1
    CONFIRM = 2
    HEALTHY = 4


class Output(IntFlag):
    REJECT = 1
    ACCEPT = 2
    CAMERA = 4
    STROBE = 8
    READY = 16
    FIRST_SORT_GATE = 32


class Message(NamedTuple):
    kind: Kind
    session: int
    fields: dict[str, int]


HEAD, CRC = struct.Struct("<BBI"), struct.Struct("<I")
_BODIES = {kind: struct.Struct("<" + "".join(fields.values())) for kind, fields in FIELDS.items()}
_END, _ESCAPE = bytes([END]), bytes([ESCAPE])
_ESCAPED_END, _ESCAPED_ESCAPE = bytes([ESCAPE, ESCAPED_END]), bytes([ESCAPE, ESCAPED_ESCAPE])


def encode(kind: Kind, session: int, **fields: int) -> bytes:
    """A delimiter leads as well, so that noise before a frame cannot spoil it."""
    frame = HEAD.pack(VERSION, kind, session) + _BODIES[kind].pack(*(fields[name] for name in FIELDS[kind]))
    frame += CRC.pack(zlib.crc32(frame))
    return _END + frame.replace(_ESCAPE, _ESCAPED_ESCAPE).replace(_END, _ESCAPED_END) + _END


class Decoder:
    def __init__(self) -> None:
        self._unended = b""
        self.damaged = 0
        self.other_version: int | None = None

    def feed(self, received: bytes) -> list[Message]:
        *frames, unended = (self._unended + received).split(_END)
        self._unended = unended[: 2 * MAX_FRAME_BYTES]
        return [message for frame in frames if frame and (message := self._decode(frame))]

    def _decode(self, escaped: bytes) -> Message | None:
        frame = escaped.replace(_ESCAPED_END, _END).replace(_ESCAPED_ESCAPE, _ESCAPE)
        content, crc = frame[: -CRC.size], frame[-CRC.size :]
        if len(content) >= HEAD.size and CRC.pack(zlib.crc32(content)) == crc:
            version, kind, session = HEAD.unpack_from(content)
            self.other_version = None if version == VERSION else version
            body = _BODIES.get(kind)
            if version == VERSION and body and len(content) == HEAD.size + body.size:
                return Message(
                    Kind(kind), session, dict(zip(FIELDS[kind], body.unpack_from(content, HEAD.size), strict=True))
                )
        self.damaged += 1
        return None
