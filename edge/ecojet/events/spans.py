"""The `start,end,label` table that lies beside a long recording."""

import csv
import math
import unicodedata
from itertools import product
from pathlib import Path
from typing import NamedTuple

from ecojet.errors import FrameError
from ecojet.events.columns import name_and_unit
from ecojet.events.formats.text import COMMENT, NUMBER, delimiter_of, open_text
from ecojet.events.recording import summarise

MAX_TABLE_BYTES = 32 * 2**20
HEADINGS = (
    ("start", "begin", "from", "starttime", "tstart"),
    ("end", "stop", "to", "endtime", "tend"),
    ("label", "class"),
)
UNITS_US = (1e6, 1e3, 1.0)
# With no unit named, the right one is that in which the last row ends within so much of the recording.
LEAST_REACH, MOST_REACH = 0.01, 2
SAME_ENOUGH = 0.1  # of the shortest span
FROM_ZERO, FROM_FIRST_EVENT = "# from zero", "# from the first event"


class Span(NamedTuple):
    start_us: int
    end_us: int
    label: str


class _Row(NamedTuple):
    start: float
    end: float
    label: str
    line: int


def read_spans(table: Path, recording: Path) -> list[Span]:
    """In order. Times are on the camera's clock or counted from the first event, whichever fits."""
    facts = summarise(recording)
    try:
        if facts.t_first_us is None or facts.t_last_us is None:
            raise FrameError(f"labels {recording.name}, which has no events")
        if table.stat().st_size > MAX_TABLE_BYTES:
            raise FrameError(f"is past the limit of {MAX_TABLE_BYTES >> 20} MiB")
        with open_text(table) as file:
            lines = file.readlines() or [""]
        rows, unit_us = _rows(lines)
        origins = {FROM_ZERO: 0, FROM_FIRST_EVENT: facts.t_first_us}
        stated = [origin for words, origin in origins.items() if lines[0].lower().startswith(words)]
        origin_us, unit_us = _clock(rows, unit_us, stated or [*origins.values()], (facts.t_first_us, facts.t_last_us))
    except (OSError, csv.Error, FrameError) as error:
        raise FrameError(f"{table}: {error}") from error
    except UnicodeDecodeError as error:
        raise FrameError(f"{table}: is not UTF-8 text; save it as UTF-8") from error
    return sorted(
        Span(origin_us + round(row.start * unit_us), origin_us + round(row.end * unit_us), row.label) for row in rows
    )


def _rows(lines: list[str]) -> tuple[list[_Row], float | None]:
    head, columns, unit_us = next(filter(None, map(_heading, enumerate(lines[:100]))), (-1, [0, 1, 2], None))
    delimiter = delimiter_of(lines[head]) or ","
    reader, rows = csv.reader(lines[head + 1 :], delimiter=delimiter, skipinitialspace=True), []
    for cells in reader:
        line, cells = head + 1 + reader.line_num, [cell.strip() for cell in cells]
        if not any(cells) or cells[0].startswith(COMMENT):
            continue
        start, end, label = (cells[column] if column < len(cells) else "" for column in columns)
        width = lines[head].count(delimiter) + 1 if head >= 0 else len(columns)
        if (
            min(label, default="") < " "
            or any(cells[width:])
            or not all(_is_time(each, delimiter) for each in (start, end))
        ):
            raise FrameError(f"line {line} is not a start, an end and a label: {lines[line - 1].strip()!r:.80}")
        times = float(start.replace(",", ".")), float(end.replace(",", "."))
        if not 0 <= times[0] < times[1] < math.inf:
            raise FrameError(f"line {line} must start at 0 or later, and before its end")
        rows.append(_Row(*times, unicodedata.normalize("NFC", label), line))
    if not rows:
        raise FrameError("has no rows of start, end and label")
    return rows, unit_us


def _is_time(cell: str, delimiter: str) -> bool:
    """In a table of commas, "1,500" could be one and a half or fifteen hundred."""
    return bool(NUMBER.fullmatch(cell)) and not cell.isalpha() and not (delimiter == "," and "," in cell)


def _heading(numbered: tuple[int, str]) -> tuple[int, list[int], float | None] | None:
    index, line = numbered
    names, units = zip(*map(name_and_unit, line.split(delimiter_of(line) or ",")), strict=True)
    columns = [column for spellings in HEADINGS for column, name in enumerate(names) if name in spellings]
    if len(columns) != len(HEADINGS):
        return None
    stated = {units[column] for column in columns[:2]} - {None}
    if len(stated) > 1:
        raise FrameError("gives its start and its end in different units")
    return index, columns, next(iter(stated), None)


def _clock(rows: list[_Row], unit_us: float | None, origins_us: list[int], facts: tuple[int, int]) -> tuple[int, float]:
    """Where the table's zero lies on the camera's clock, and its unit."""
    first_us, last_us = facts
    last, first_end = max(rows, key=lambda row: row.start), min(row.end for row in rows)
    last_end, length_us = max(row.end for row in rows), max(last_us - first_us, 1)

    def fits(origin_us: int, unit: float) -> bool:
        reach = (origin_us + last_end * unit - first_us) / length_us
        all_overlap = origin_us + first_end * unit > first_us and origin_us + last.start * unit <= last_us
        return all_overlap and (bool(unit_us) or LEAST_REACH <= reach <= MOST_REACH)

    found = [each for each in product(origins_us, (unit_us,) if unit_us else UNITS_US) if fits(*each)]
    if not found:
        raise FrameError(
            f"its times, up to {last.end:g} in line {last.line}, do not clearly fit a recording of "
            f"{length_us / 1e6:g} s; check them, and name their unit as in start_s, start_ms or start_us"
        )
    origin_us, unit = found[0]
    shortest_us = unit * min(row.end - row.start for row in rows)
    if found[-1][1] != unit or abs(found[-1][0] - origin_us) > SAME_ENOUGH * shortest_us:
        raise FrameError(
            f"the recording starts at {first_us / 1e6:g} s, and these times could count from either that or zero; "
            f"add a first line `{FROM_FIRST_EVENT}` or `{FROM_ZERO}`"
        )
    return origin_us, unit
