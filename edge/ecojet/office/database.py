"""The records file: its tables, and opening it."""

import fcntl
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from ecojet.errors import StationError

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"ECOR", "big")
BUSY_S = 5

SCHEMA = f"""
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS runs (run INTEGER PRIMARY KEY, key TEXT UNIQUE, station TEXT, started REAL, shadow INTEGER);
CREATE TABLE IF NOT EXISTS parts (
    run INTEGER, number INTEGER, time REAL, passed INTEGER, cause TEXT, label TEXT, confidence REAL, model TEXT,
    backend TEXT, latency_us INTEGER, file TEXT, PRIMARY KEY (run, number)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS parts_by_time ON parts (time);
CREATE TABLE IF NOT EXISTS pictures (run INTEGER, number INTEGER, png BLOB, UNIQUE (run, number));
CREATE TABLE IF NOT EXISTS corrections (run INTEGER, number INTEGER, label TEXT, png BLOB, UNIQUE (run, number));
CREATE TABLE IF NOT EXISTS models (checksum TEXT UNIQUE, file BLOB);
CREATE TABLE IF NOT EXISTS dropped (cause TEXT PRIMARY KEY, count INTEGER);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


def value_of(database: sqlite3.Connection, query: str, *values: object) -> Any:
    return database.execute(query, values).fetchone()[0]


def connect(path: Path) -> sqlite3.Connection:
    """To a file that exists. An empty one is a database that is yet to be made."""
    database = sqlite3.connect(f"{path.as_uri()}?mode=rw", BUSY_S, uri=True)
    try:
        identity, version = (value_of(database, f"PRAGMA {name}") for name in ("application_id", "user_version"))
        if identity != APPLICATION_ID and value_of(database, "SELECT count(*) FROM sqlite_master"):
            raise StationError(f"{path}: is another program's database; name another file in records.path")
        if version > FORMAT_VERSION:
            raise StationError(f"{path}: is in records format {version}, newer than this ecojet reads; upgrade it")
    except (sqlite3.Error, StationError):
        database.close()
        raise
    return database


@contextmanager
def claim(path: Path) -> Iterator[None]:
    """Refuses a file that is not ours to write. A disk that is full or read-only is left to raise its alarm."""
    if path.is_dir() or not path.parent.is_dir():
        raise StationError(
            f"{path}: cannot hold the records: " + ("it is a folder" if path.is_dir() else "no such folder")
        )
    with ExitStack() as held:
        try:
            with suppress(sqlite3.OperationalError):
                connect(path).close()
            fcntl.flock(held.enter_context(open(path, "ab")), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StationError(f"{path}: another station is running with these records") from None
        except sqlite3.DatabaseError as error:
            raise StationError(f"{path}: is not a records file, or is damaged ({error}); move it away") from error
        except OSError:
            pass
        yield


def is_claimed(path: Path) -> bool:
    """Whether a station is running with these records."""
    try:
        with open(path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    if not (path.is_file() and path.stat().st_size):
        raise StationError(f"{path}: there are no records yet")
    try:
        with closing(connect(path)) as database:
            database.row_factory = sqlite3.Row
            yield database
    except sqlite3.Error as error:
        raise StationError(f"{path}: cannot be used: {error}") from error
