"""Writes the records in batches, and keeps the file within its cap by dropping the oldest."""

import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ecojet.errors import StationError
from ecojet.office.database import SCHEMA, connect, value_of
from ecojet.office.settings import OfficeSettings
from ecojet.station.causes import Cause, Part

COMMIT_S = 0.4  # with the station's own batching, a kill loses under a second
MAX_UNWRITTEN = 100_000
MAX_WAITING_PICTURE_BYTES = 2**20
JOURNAL_BYTES = 6 * 2**20
"""Of the cap, for the write-ahead log and for one batch."""
SMALL_JOURNAL = "PRAGMA journal_size_limit = 0; PRAGMA wal_autocheckpoint = 256; PRAGMA secure_delete = OFF;"
PARTS_A_WRITE, PARTS_A_DROP, PICTURES_A_DROP, MODELS_KEPT = 2000, 2000, 8, 8


class Recorder:
    """What cannot be written is kept and tried again, so a disk that is full for a while loses only pictures."""

    def __init__(self, path: Path, settings: OfficeSettings, tell: Callable[..., None]) -> None:
        self._path, self._settings, self._tell = path, settings, tell
        self._budget = settings.config.records.max_mb * 10**6 - JOURNAL_BYTES
        self._database: sqlite3.Connection | None = None
        self._parts: dict[int, Part] = {}
        self._pictures: list[tuple[int, bytes]] = []
        self._models: dict[str, bytes] = {}
        self._run = self._picture_bytes = self._lost = 0
        self._due, self._failure = 0.0, ""

    def add_part(self, part: Part) -> None:
        if len(self._parts) < MAX_UNWRITTEN or part.number in self._parts:
            self._parts[part.number] = part
        else:
            self._lost += 1

    def add_picture(self, number: int, png: bytes) -> None:
        self._pictures.append((number, png))
        if sum(len(each) for _, each in self._pictures) > MAX_WAITING_PICTURE_BYTES:
            self.commit()

    def add_model(self, checksum: str, file: bytes) -> None:
        self._models[checksum] = file

    def commit_if_due(self) -> None:
        if time.monotonic() >= self._due and (self._parts or self._pictures or not self._database):
            self.commit()

    def commit(self) -> None:
        self._due, failure = time.monotonic() + COMMIT_S, ""
        try:
            database = self._database or self._opened()
            while self._parts or self._pictures or self._models:
                batch = list(islice(self._parts.values(), PARTS_A_WRITE))
                with database:
                    self._write(database, batch)
                for part in batch:
                    del self._parts[part.number]
                self._pictures, self._models = [], {}
                self._trim(database)
        except (sqlite3.Error, OSError, StationError) as error:
            failure = f"The records cannot be written ({error}). Sorting goes on. Free some space on the disk."
            self._disconnect()
        self._pictures = []
        if failure != self._failure:
            self._tell("alarm", "records", failure or None)
        self._failure = failure

    def close(self) -> None:
        self.commit()
        self._disconnect()
        self._tell("unrecorded", self._lost + len(self._parts))

    def _disconnect(self) -> None:
        database, self._database = self._database, None
        if database:
            with suppress(sqlite3.Error):
                database.close()

    def _opened(self) -> sqlite3.Connection:
        self._path.touch()
        database = self._database = connect(self._path)
        database.executescript(SCHEMA + SMALL_JOURNAL)
        settings = self._settings
        with database:
            run = (settings.run_key, settings.config.name, time.time(), settings.mode == "shadow")
            database.execute("INSERT OR IGNORE INTO runs VALUES (NULL, ?, ?, ?, ?)", run)
        self._run = value_of(database, "SELECT run FROM runs WHERE key = ?", settings.run_key)
        self._picture_bytes = value_of(database, "SELECT total(length(png)) FROM pictures")
        return database

    def _write(self, database: sqlite3.Connection, parts: list[Part]) -> None:
        rows = ((self._run, number, at, cause == Cause.PASSED, cause.key, *rest) for number, at, cause, *rest in parts)
        database.executemany("INSERT OR REPLACE INTO parts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
        database.executemany(
            "INSERT OR IGNORE INTO pictures VALUES (?, ?, ?)", ((self._run, *each) for each in self._pictures)
        )
        self._picture_bytes += sum(len(png) for _, png in self._pictures)
        if self._models:
            database.executemany("INSERT OR REPLACE INTO models VALUES (?, ?)", self._models.items())
            database.execute("DELETE FROM models WHERE rowid <= (SELECT max(rowid) FROM models) - ?", [MODELS_KEPT])

    def _trim(self, database: sqlite3.Connection) -> None:
        """Pictures go first while they are over half of the file. The operator's corrections never go."""
        page_bytes, until = value_of(database, "PRAGMA page_size"), time.monotonic() + COMMIT_S
        while (
            value_of(database, "PRAGMA page_count") - value_of(database, "PRAGMA freelist_count")
        ) * page_bytes > self._budget:
            with database:
                dropped = 2 * self._picture_bytes < self._budget and self._drop_parts(database)
                if not (dropped or self._drop_pictures(database)) or time.monotonic() > until:
                    break
        if (
            value_of(database, "PRAGMA page_count") * page_bytes > self._budget + JOURNAL_BYTES // 2
        ):  # the cap was lowered
            database.executescript("PRAGMA incremental_vacuum(1000)")

    def _drop_pictures(self, database: sqlite3.Connection) -> bool:
        oldest = database.execute(
            "SELECT rowid, length(png) FROM pictures ORDER BY rowid LIMIT ?", [PICTURES_A_DROP]
        ).fetchall()
        database.executemany("DELETE FROM pictures WHERE rowid = ?", (row[:1] for row in oldest))
        self._picture_bytes -= sum(size for _, size in oldest)
        return bool(oldest)

    def _drop_parts(self, database: sqlite3.Connection) -> bool:
        """They stay counted by cause."""
        last = database.execute(
            "SELECT run, number FROM parts ORDER BY 1, 2 LIMIT 1 OFFSET ?", [PARTS_A_DROP]
        ).fetchone()
        if not last:
            return False
        older = "WHERE (run, number) < (?, ?)"
        database.execute(
            f"INSERT INTO dropped SELECT cause, count(*) FROM parts {older} GROUP BY cause "
            "ON CONFLICT (cause) DO UPDATE SET count = count + excluded.count",
            last,
        )
        self._picture_bytes -= value_of(database, f"SELECT total(length(png)) FROM pictures {older}", *last)
        for table in ("parts", "pictures"):
            database.execute(f"DELETE FROM {table} {older}", last)
        return True
