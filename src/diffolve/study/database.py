"""The SQLite file under a study's store: its schema, its format's version, and its connections.

It uses SQLite's rollback journal, since a write-ahead log does not work on a network file system.
With that journal a reader blocks the writer, so transactions must be short, and a statement that
finds the file locked waits for as long as it takes.
"""

import contextlib
import itertools
import logging
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from diffolve.errors import ConfigError
from diffolve.study.migrations import store_1_to_2, store_2_to_3

FORMAT_VERSION = 3
APPLICATION_ID = int.from_bytes(b"dfst")
_SILENT_ATTEMPTS = 3  # each waits for a second, and Ctrl-C gets through between them
_SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
CREATE TABLE study (id INTEGER PRIMARY KEY CHECK (id = 1), layout TEXT NOT NULL);
CREATE TABLE runs (
    key TEXT PRIMARY KEY, problem TEXT NOT NULL, variant TEXT NOT NULL,
    replicate INTEGER NOT NULL, seed INTEGER NOT NULL, config TEXT NOT NULL, versions TEXT NOT NULL,
    fun REAL, violation REAL, feasible INTEGER NOT NULL, nfev INTEGER NOT NULL,
    seconds REAL NOT NULL, stop_reason TEXT, error TEXT, x BLOB NOT NULL, trace BLOB NOT NULL
);
CREATE TABLE witnesses (key TEXT PRIMARY KEY, identity TEXT, count INTEGER, points BLOB);
CREATE TABLE traces (key TEXT PRIMARY KEY, names TEXT NOT NULL, numbers BLOB NOT NULL);
CREATE TABLE fronts (key TEXT PRIMARY KEY, width INTEGER NOT NULL, fronts BLOB NOT NULL);
CREATE TABLE snapshots (key TEXT PRIMARY KEY, snapshots BLOB NOT NULL);
CREATE TABLE origins (
    key TEXT PRIMARY KEY, problem_identity TEXT NOT NULL, variant_identity TEXT NOT NULL,
    confirmed TEXT NOT NULL
);
CREATE INDEX origins_by_problem ON origins (problem_identity);
CREATE INDEX origins_by_variant ON origins (variant_identity)
"""
_MIGRATIONS = {1: store_1_to_2.STATEMENTS, 2: store_2_to_3.STATEMENTS}


def upgrade(connection: sqlite3.Connection, version: int) -> None:
    """Bring a new file, or a store of an earlier format, to today's in one transaction."""
    if version == FORMAT_VERSION:
        return
    steps = _SCHEMA.split(";")
    if version:
        steps = [step for old in range(version, FORMAT_VERSION) for step in _MIGRATIONS[old]]
    for step in ["BEGIN EXCLUSIVE", *steps, f"PRAGMA user_version = {FORMAT_VERSION}", "COMMIT"]:
        execute(connection, step)


def execute(connection: sqlite3.Connection, query: str, *values: Any) -> list[Any]:
    attempts = itertools.count(1)
    while True:
        try:
            return connection.execute(query, values).fetchall()
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
        if next(attempts) == _SILENT_ATTEMPTS:
            logging.getLogger(__name__).warning("Waiting for a program that locks the store.")
        time.sleep(0.01)  # SQLite does not wait before it refuses a change of journal


@contextlib.contextmanager
def connected(path: Path | str, timeout: float = 1) -> Iterator[sqlite3.Connection]:
    try:
        with contextlib.closing(
            sqlite3.connect(path, timeout=timeout, isolation_level=None)
        ) as connection:
            yield connection
    except sqlite3.DatabaseError as error:
        raise ConfigError(f"cannot use {path}: {error}") from error


def format_of(connection: sqlite3.Connection, path: Path) -> int:
    """The version of a store's format, or 0 for a new file. Any other file is refused."""
    ((owner, version, tables),) = execute(
        connection,
        "SELECT *, (SELECT count(*) FROM sqlite_master) "
        "FROM pragma_application_id, pragma_user_version",
    )
    if (owner, version, tables) == (0, 0, 0):
        return 0
    if owner != APPLICATION_ID:
        raise ConfigError(f"{path} is a database, but not the store of a study")
    if not 1 <= version <= FORMAT_VERSION:
        raise ConfigError(
            f"{path} has format {version}, and this diffolve reads up to {FORMAT_VERSION}; "
            "upgrade diffolve"
        )
    return int(version)
