"""A run's SQLite file: its schema, and the ways to open it."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

SCHEMA_VERSION = 1
_SCHEMA = f"""
BEGIN;
CREATE TABLE run (created_at TEXT, forked_from TEXT, config TEXT, names TEXT, status TEXT);
CREATE TABLE frame (buffer TEXT, batch TEXT);
CREATE TABLE changes (step INTEGER, key TEXT, value TEXT);
CREATE TABLE findings (code TEXT, severity TEXT, message TEXT, ids TEXT, step INTEGER);
CREATE TABLE priorities (step INTEGER PRIMARY KEY, histogram TEXT);
CREATE TABLE batches (number INTEGER PRIMARY KEY, step INTEGER, loss REAL, arrays BLOB);
CREATE TABLE metrics (name TEXT UNIQUE);
CREATE TABLE chunks (
    metric TEXT, number INTEGER, first_step INTEGER, last_step INTEGER,
    count INTEGER, total REAL, least REAL, most REAL, worst INTEGER,
    steps BLOB, readings BLOB, places BLOB
);
CREATE INDEX chunk_summaries
    ON chunks (metric, number, first_step, last_step, count, total, least, most, worst);
PRAGMA user_version = {SCHEMA_VERSION};
COMMIT;
"""


class UnreadableError(Exception):
    """A history that is damaged, or was written by a later release."""


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.as_uri()}?mode={mode}", uri=True)


def version_of(database: sqlite3.Connection, path: Path) -> int:
    """0 until the tables have been made."""
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version > SCHEMA_VERSION:
        raise UnreadableError(
            f"{path} has schema version {version}, and this Replayscope reads up to "
            f"{SCHEMA_VERSION}. Upgrade Replayscope."
        )
    return version


@contextlib.contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """One consistent view, which does not hold up the run."""
    try:
        # Not read-only, because the first reader after a crash has to recover the file.
        with contextlib.closing(_connect(path, "rw")) as database:
            database.execute("BEGIN")
            version_of(database, path)
            yield database
    except (sqlite3.Error, ValueError) as error:
        raise UnreadableError(f"{path} cannot be read: {error}.") from error


def open_to_write(path: Path) -> sqlite3.Connection:
    """For the holder of the run's lock. A commit waits neither for readers nor for the disk."""
    database = _connect(path, "rwc")
    is_new = not version_of(database, path)
    database.execute("PRAGMA journal_mode = WAL")
    database.execute("PRAGMA synchronous = NORMAL")
    if is_new:
        database.executescript(_SCHEMA)
    return database


def sync(database: sqlite3.Connection) -> None:
    """Have what was committed outlast a power cut."""
    database.execute("PRAGMA wal_checkpoint")


def close(database: sqlite3.Connection) -> None:
    """Leave one plain file if no one is reading it. That can be read even on a full disk."""
    with contextlib.suppress(sqlite3.Error):
        database.execute("PRAGMA busy_timeout = 200")
        database.execute("PRAGMA journal_mode = DELETE")
    database.close()
