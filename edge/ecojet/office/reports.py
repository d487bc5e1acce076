"""Reading the records: a shift's sums, CSV, and the operator's corrections."""

import csv
import sqlite3
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, TextIO

from ecojet.errors import StationError
from ecojet.files import write_atomically
from ecojet.office.database import value_of
from ecojet.office.pictures import folder_name, training_file_in
from ecojet.station.causes import Cause

ROWS_A_READ = 5000
COLUMNS = (
    "time",
    "run",
    "number",
    "passed",
    "cause",
    "label",
    "confidence",
    "model",
    "backend",
    "latency_us",
    "file",
    "shadow",
)
CORRECTIONS_SHARE = 0.25


def parts_between(database: sqlite3.Connection, since: float, until: float) -> Iterator[sqlite3.Row]:
    """In short reads: a long one would keep a running station from folding its log into the file."""
    query = (
        f"SELECT {', '.join(COLUMNS)} FROM parts JOIN runs USING (run) "
        "WHERE (time, run, number) > (?, ?, ?) AND time < ? ORDER BY time, run, number LIMIT ?"
    )
    after = (since, 0, 0)
    while rows := database.execute(query, (*after, until, ROWS_A_READ)).fetchall():
        yield from rows
        after = tuple(rows[-1])[:3]


def summary(database: sqlite3.Connection, since: float, until: float) -> dict[str, Any]:
    kinds: Counter[tuple[str, str | None, int]] = Counter()
    latencies_us: Counter[int] = Counter()
    for _, _, _, _, cause, label, _, _, _, latency_us, _, shadow in parts_between(database, since, until):
        kinds[cause, label, shadow] += 1
        latencies_us[latency_us] += label is not None
    causes: Counter[str] = Counter()
    labels: Counter[str] = Counter()
    for (cause, label, _), count in kinds.items():
        causes[cause] += count
        labels.update({label: count} if label else {})
    parts, passed = causes.total(), causes.pop(Cause.PASSED.key, 0)
    return {
        "parts": parts,
        "passed": passed,
        "rejected": parts - passed,
        "yield": passed / parts if parts else None,
        "causes": dict(causes.most_common()),
        "labels": dict(labels.most_common()),
        "in_shadow": sum(count for (_, _, shadow), count in kinds.items() if shadow),
        "latency_p99_us": _percentile(latencies_us, 0.99),
        "dropped_by_cap": int(value_of(database, "SELECT total(count) FROM dropped")),
    }


def _percentile(counts: Counter[int], share: float) -> int | None:
    left = share * counts.total()
    for value, count in sorted(counts.items()):
        left -= count
        if count and left <= 0:
            return value
    return None


def write_csv(database: sqlite3.Connection, since: float, until: float, file: TextIO) -> None:
    writer = csv.writer(file)
    writer.writerow(COLUMNS)
    for at, *rest in parts_between(database, since, until):
        writer.writerow([local_time(at, "milliseconds"), *map(_inert, rest)])


def local_time(at: float, precision: str = "seconds") -> str:
    return datetime.fromtimestamp(at).astimezone().isoformat(timespec=precision)


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def correct(database: sqlite3.Connection, run: int, number: int, label: str, max_mb: int) -> str:
    """The picture is copied, so that it outlasts the cap."""
    name = folder_name(label)
    if value_of(database, "SELECT total(length(png)) FROM corrections") > CORRECTIONS_SHARE * max_mb * 10**6:
        raise StationError("corrections fill a quarter of the records; raise records.max_mb")
    with database:
        copy = (
            "INSERT OR REPLACE INTO corrections SELECT run, number, ?, png FROM pictures WHERE run = ? AND number = ?"
        )
        if not database.execute(copy, (name, run, number)).rowcount:
            raise StationError("that part's picture is no longer kept")
    return name


def export_corrections(database: sqlite3.Connection, folder: Path) -> int:
    """One subfolder a class. A picture whose label was changed since an earlier export moves."""
    keys = database.execute(
        "SELECT corrections.rowid, key, number, label FROM corrections JOIN runs USING (run)"
    ).fetchall()
    for rowid, key, number, label in keys:
        suffix, content = training_file_in(value_of(database, "SELECT png FROM corrections WHERE rowid = ?", rowid))
        path = folder / folder_name(label) / f"{key}-{number}{suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content)
        remove_earlier_labels(path)
    return len(keys)


def remove_earlier_labels(path: Path) -> None:
    """The same picture in the other classes' folders."""
    for earlier in (folder / path.name for folder in path.parents[1].iterdir()):
        if earlier.is_file() and not earlier.samefile(path) and earlier.read_bytes() == path.read_bytes():
            earlier.unlink()
