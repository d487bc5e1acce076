"""Rows of fields into 64-bit beats, and tables into a model packet."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecojet.overlay.design import Design
from ecojet.overlay.protocol import HEADER, SECTION, Packet
from ecojet.overlay.tables import BEAT_BITS, TableLayout, bits_of, table_layouts

Beats = NDArray[np.uint64]
Columns = Mapping[str, Any]
"""For each field, a value for each row, or one for all."""


def pack_rows(fields: dict[str, range], columns: Columns) -> Beats:
    values = np.broadcast_arrays(*(np.atleast_1d(np.asarray(columns[name], np.int64)) for name in fields))
    beats = np.zeros((len(values[0]), TableLayout(1, fields).beats + 1), np.uint64)
    offset = 0
    for (name, allowed), column in zip(fields.items(), values, strict=True):
        if column.min() < allowed[0] or column.max() > allowed[-1]:
            raise OverflowError(f"the field {name} holds {allowed}, not {column.min()} to {column.max()}")
        bits, (beat, shift) = bits_of(allowed), divmod(offset, BEAT_BITS)
        raw = (column & ((1 << bits) - 1)).astype(np.uint64)
        beats[:, beat] |= raw << np.uint64(shift)
        if shift + bits > BEAT_BITS:
            beats[:, beat + 1] |= raw >> np.uint64(BEAT_BITS - shift)
        offset += bits
    return beats[:, :-1]


def header(kind: Packet, count: int, tag: int) -> int:
    """Plain integers: this one runs for every transfer."""
    beat = 0
    for value, allowed in zip((tag, count, kind), reversed(HEADER.values()), strict=True):
        beat = beat * allowed.stop + value
    return beat


def checksum(beats: Beats) -> int:
    """Fletcher's two sums, of each beat's halves combined. A beat counts an odd number of times, so no bit is lost."""
    halves = beats.view(np.uint32)
    running = np.cumsum(halves[0::2] ^ halves[1::2], dtype=np.uint32)
    return (int(running[-1]) + 2 * int(running.sum(dtype=np.uint32))) % 2**32


def model_packet(design: Design, tables: Mapping[str, Columns]) -> Beats:
    sections = []
    for number, (name, layout) in enumerate(table_layouts(design).items()):
        rows = pack_rows(layout.fields, tables[name])
        if len(rows) > layout.depth:
            raise OverflowError(f"the table {name} holds {layout.depth} rows, not {len(rows)}")
        start = pack_rows(SECTION, {"table": number, "last_beat": layout.beats - 1, "last_row": len(rows) - 1})
        sections += [start.ravel(), rows.ravel()]
    body = np.concatenate(sections)
    return np.concatenate([np.array([header(Packet.MODEL, 0, checksum(body))], np.uint64), body])
