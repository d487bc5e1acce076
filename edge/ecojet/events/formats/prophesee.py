"""Prophesee's .raw (EVT2, EVT3) and .dat, after their shared header of lines that start with %."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ecojet.errors import FrameError
from ecojet.events import MAX_SENSOR_SIDE, Events, Size
from ecojet.events.columns import Reader
from ecojet.events.formats import PIECE_EVENTS, decoder

MAX_HEADER_LINES, MAX_LINE_BYTES = 1000, 4096
ANY_SENSOR = (MAX_SENSOR_SIDE, MAX_SENSOR_SIDE)
WORD_BYTES = {"2": 4, "3": 2}
DAT_EVENT_TYPES = (0x00, 0x0C)  # the older and the newer name for changes of contrast
DAT_RECORD = np.dtype([("t", "<u4"), ("word", "<u4")])


def read_raw(path: Path) -> Iterator[Events]:
    with open(path, "rb") as file:
        header = _header(file)
        stated = re.search(r"^% *(?:evt |format evt)(\d)\.?(\d?)", header, re.MULTILINE)
        if not stated:
            raise FrameError("has no header that names its encoding, so it is not a Prophesee recording")
        version, minor = stated.groups()
        if version not in WORD_BYTES or minor not in ("", "0"):
            raise FrameError(f"is EVT{version}.{minor or 0}; only EVT2 and EVT3 are read, so export it as .dat")
        _require_whole(path, file, WORD_BYTES[version])
        reader = Reader(_sensor(header), unit_us=1)
        if version == "2":
            with decoder("faery").evt.Decoder(path, ANY_SENSOR, "evt2") as packets:
                yield from (reader.read(packet["events"]) for packet in packets if "events" in packet)
        else:  # faery's times are a few microseconds off in EVT3
            stream = decoder("evt3").Decoder(*ANY_SENSOR)
            while content := file.read(PIECE_EVENTS):
                piece = stream.feed(content)
                yield reader.columns((piece.t, piece.x, piece.y, piece.p))


def read_dat(path: Path) -> Iterator[Events]:
    """Read here because faery refuses event type 0, and has no armv7 wheel."""
    with open(path, "rb") as file:
        header, kind = _header(file), file.read(2)
        if not re.search(r"^% *version 2\b", header, re.MULTILINE):
            raise FrameError("has no `% Version 2` in its header, so it is not a Prophesee .dat that can be read")
        if len(kind) < 2 or kind[0] not in DAT_EVENT_TYPES or kind[1] != DAT_RECORD.itemsize:
            raise FrameError("holds something other than pixel events, such as triggers")
        _require_whole(path, file, DAT_RECORD.itemsize)
        reader, previous = Reader(_sensor(header), unit_us=1), None
        while len(records := np.frombuffer(file.read(PIECE_EVENTS * DAT_RECORD.itemsize), DAT_RECORD)):
            stamps, word = records["t"], records["word"]
            previous = int(stamps[0]) if previous is None else previous
            # The clock wraps after 71 minutes, and so do these signed steps.
            steps = np.diff(stamps, prepend=np.uint32(previous % 2**32)).view(np.int32)
            t = previous + np.cumsum(steps, dtype=np.int64)
            previous = int(t[-1])
            yield reader.columns((t, word & 0x3FFF, word >> 14 & 0x3FFF, word >> 28))


def _header(file: BinaryIO) -> str:
    """In lower case. The file is left at the first byte after it."""
    lines: list[bytes] = []
    while len(lines) < MAX_HEADER_LINES and (not lines or lines[-1].strip() != b"% end"):
        start, line = file.tell(), file.readline(MAX_LINE_BYTES)
        if not re.fullmatch(rb"%( [^\x00-\x08]*|[ -~]{4,}|)\r?\n", line):  # the data may start with a % too
            file.seek(start)
            break
        lines.append(line)
    return b"".join(lines).decode("latin-1").lower()


def _sensor(header: str) -> Size | None:
    if geometry := re.search(r"^% *geometry (\d{1,9})x(\d{1,9})", header, re.MULTILINE):
        return Size(int(geometry[1]), int(geometry[2]))
    width, height = (re.search(rf"(?:^% *|;){side}[ =](\d{{1,9}})", header, re.MULTILINE) for side in Size._fields)
    return Size(int(width[1]), int(height[1])) if width and height else None


def _require_whole(path: Path, file: BinaryIO, record_bytes: int) -> None:
    if extra := (path.stat().st_size - file.tell()) % record_bytes:
        raise FrameError(f"is cut short: it ends with {extra} of an event's {record_bytes} bytes")
