"""iniVation's AEDAT4 and Event Stream, through faery."""

import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from ecojet.errors import FrameError
from ecojet.events import Events, Size
from ecojet.events.columns import Reader
from ecojet.events.formats import decoder

AEDAT4 = b"#!AER-DAT4.0\r\n"
MAX_HEADER_BYTES = 2**22


def read_aedat(path: Path) -> Iterator[Events]:
    with open(path, "rb") as file:
        if file.read(len(AEDAT4)) != AEDAT4:
            raise FrameError("is not AEDAT version 4; iniVation's DV converts the older ones")
        _check_lengths(file)
    with decoder("faery").aedat.Decoder(path) as packets:
        tracks = [track for track in packets.tracks() if track.data_type == "events"]
        if len(tracks) != 1:
            raise FrameError(f"holds the events of {len(tracks)} cameras, where one is needed")
        reader = Reader(Size(*tracks[0].dimensions), unit_us=1)
        yield from (reader.read(packet) for track, packet in packets if track.id == tracks[0].id)


def _check_lengths(file: BinaryIO) -> None:
    """faery trusts the header's offsets and each packet's length, and a wrong one would abort the process."""
    (length,), size = struct.unpack("<I", file.read(4)), os.fstat(file.fileno()).st_size
    header = file.read(min(length, MAX_HEADER_BYTES))

    def number(form: str, place: int) -> int:
        return struct.unpack(f"<{form}", header[place : place + struct.calcsize(form)] if place >= 0 else b"")[0]

    table = number("I", 0)  # a FlatBuffer of the compression, where the packets end, and a description in XML
    fields = table - number("i", table)
    compression, end, description = (number("H", fields + 4 + 2 * index) for index in range(3))
    number("i", table + compression)
    text = table + description + number("I", table + description)
    struct.unpack_from(f"{number('I', text)}s", header, text + 4)[0].decode()
    packets_end = number("q", table + end) if end else -1
    while len(packet := file.read(8)) == 8 and file.tell() - 8 != packets_end:
        if file.seek(struct.unpack("<II", packet)[1], os.SEEK_CUR) > size:
            raise FrameError("is damaged or cut short: a packet runs past its end")
    if len(header) < length:
        raise FrameError("is damaged or cut short: its header runs past its end")


def read_event_stream(path: Path) -> Iterator[Events]:
    stream = decoder("faery").events_stream_from_file(path, file_type="es")  # it turns y the right way up
    yield from map(Reader(Size(*stream.dimensions()), unit_us=1).read, stream)
