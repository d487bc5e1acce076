"""Events as text, a line each: with or without a heading, and as spreadsheets save it."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np

from ecojet.errors import FrameError
from ecojet.events import Events, Size
from ecojet.events.columns import SPELLINGS, Column, Layout, Reader, name_and_unit, named_layout

MAX_PREAMBLE_LINES, MAX_LINE = 100, 4096
PIECE_CHARACTERS = 2**22
COMMENT = "# "  # with the space, or a spreadsheet's #VALUE! would be one
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|true|false", re.IGNORECASE | re.ASCII)
ROUNDED_BY_A_SPREADSHEET = re.compile(r"\d([.,]\d{1,7})?E\+(09|1\d)")


def open_text(path: Path) -> TextIO:
    return open(path, encoding="utf-8-sig")


def delimiter_of(line: str) -> str | None:
    """None is any run of spaces. Beside a semicolon or a tab, a comma is a decimal point."""
    return next((each for each in ";\t|," if each in line.strip()), None)


def cells_of(line: str, delimiter: str | None) -> list[str]:
    return [cell.strip() for cell in line.replace('"', "").split(delimiter)]


def numbers_in(line: str) -> int:
    cells = () if line.lstrip().startswith(COMMENT) else cells_of(line, delimiter_of(line))
    return sum(bool(NUMBER.fullmatch(cell)) for cell in cells)


def holds_events(path: Path) -> bool:
    """Tells recordings from the notes that lie among them. One that cannot be read counts, and so gets its error."""
    try:
        with open(path, encoding="utf-8-sig", errors="ignore") as file:
            lines = file.read(4 * MAX_LINE).replace("\0", "").splitlines()
    except OSError:
        return True
    return not lines or max(map(numbers_in, lines)) >= len(SPELLINGS)


@dataclass(frozen=True)
class _Table:
    delimiter: str | None
    width: int
    layout: Layout | None

    def parsed(self, text: str) -> Column:
        text = text.replace('"', "").lower().replace("true", "1").replace("false", "0")
        text = text if self.delimiter == "," else text.replace(",", ".")
        if self.delimiter and self.delimiter * (self.width - 1) in text:
            text = re.sub(f"(?m)^[ {self.delimiter}]*$", "", text)
        text = re.sub(f"(?m)^[ \t]*{COMMENT}.*", "", text) if COMMENT in text else text
        if not text.strip():
            return np.empty((0, len(SPELLINGS)))
        columns = self.layout.keys if self.layout else range(len(SPELLINGS))
        return np.loadtxt(io.StringIO(text), comments=None, delimiter=self.delimiter, usecols=columns, ndmin=2)


def read_text(path: Path) -> Iterator[Events]:
    try:
        with open_text(path) as file:
            preamble, text = _preamble(file)
            table, line_number = _table(preamble, text), len(preamble) + 1
            reader = Reader(_sensor(preamble), table.layout.unit_us if table.layout else None)
            while text := text + file.read(PIECE_CHARACTERS) + file.readline(MAX_LINE):
                rows = _rows(table, text, line_number)
                yield reader.columns(list(rows.T)) if table.layout else reader.read(rows)
                text, line_number = "", line_number + text.count("\n")
    except UnicodeDecodeError as error:
        raise FrameError("is not UTF-8 text; save it as UTF-8") from error


def _preamble(file: TextIO) -> tuple[list[str], str]:
    """The lines before the first event, and that event's."""
    lines: list[str] = []
    while len(lines) < MAX_PREAMBLE_LINES and (line := file.readline(MAX_LINE)):
        if numbers_in(line) >= len(SPELLINGS):
            return lines, line
        if numbers_in(line) == len(SPELLINGS) - 1:
            raise FrameError(f"line {len(lines) + 1} is not an event of t, x, y and polarity: {line.strip()!r:.80}")
        lines.append(line)
    raise FrameError("has no line of four numbers near its start; events are t, x, y and polarity")


def _table(preamble: list[str], first_row: str) -> _Table:
    delimiter = delimiter_of(first_row)
    cells = cells_of(first_row.rstrip(f"{delimiter or ''} \n"), delimiter)
    if rounded := next(filter(ROUNDED_BY_A_SPREADSHEET.fullmatch, cells), None):
        raise FrameError(f"has times such as {rounded}, which a spreadsheet has rounded; use the original file")
    for line in reversed(preamble):
        heading = re.sub(r"\s+(?=[\[(])", "", line.strip("#% \n"))  # so that `t (ms)` is one cell
        names = cells_of(heading.rstrip(",;\t|"), delimiter_of(heading) and (delimiter or delimiter_of(heading)))
        if sum(any(name_and_unit(name)[0] in each for each in SPELLINGS.values()) for name in names) >= 2:
            layout = named_layout(tuple(names))
            if len(cells) > len(names):
                raise FrameError(f"has {len(names)} headings, but {len(cells)} values in line {len(preamble) + 1}")
            return _Table(delimiter, len(cells), layout._replace(keys=tuple(map(names.index, layout.keys))))
    if len(cells) != len(SPELLINGS):
        raise FrameError(f"has {len(cells)} columns and no heading; name the columns t, x, y and p in a first line")
    return _Table(delimiter, len(cells), None)


def _sensor(preamble: list[str]) -> Size | None:
    """Some tools write the width and height alone on the first line."""
    size = re.fullmatch(r"\s*(\d{1,4})[ ,;x\t]+(\d{1,4})[,;\s]*", preamble[0]) if preamble else None
    return Size(int(size[1]), int(size[2])) if size else None


def _rows(table: _Table, text: str, line_number: int) -> Column:
    try:
        return table.parsed(text)
    except (ValueError, IndexError) as error:
        lines = text.removesuffix("\n").split("\n")
        if len(lines) == 1:
            raise FrameError(f"line {line_number} is not an event: {lines[0]!r:.80}") from error
    half = len(lines) // 2  # numpy's own count of rows skips blank lines, so the bad one is found by halving
    halves = (lines[:half], line_number), (lines[half:], line_number + half)
    return np.concatenate([_rows(table, "\n".join(part) + "\n", number) for part, number in halves])
