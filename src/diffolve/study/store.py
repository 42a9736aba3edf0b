"""`study.sqlite`: every finished run, and the layout of the latest study.

The store uses SQLite's rollback journal, since a write-ahead log does not work on a network file
system. There a reader blocks the writer, so transactions are short, and a statement
that finds the file locked waits for as long as it takes. Readers need no snapshot: a layout names
its runs by key, and a run that is missing is left out. No run is ever removed.
"""

import contextlib
import itertools
import json
import logging
import sqlite3
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from diffolve.authoring.arrays import Floats
from diffolve.errors import ConfigError
from diffolve.study.history import SHARES
from diffolve.study.layout import Layout, to_json

FILE_NAME = "study.sqlite"
_LOCK_NAME = "study.lock"
FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"dfst")
_FLOATS = np.dtype("<f8")
_SHORT_FLOATS = np.dtype("<f4")
_SILENT_ATTEMPTS = 3  # of a second each, between which Ctrl-C gets through
_FORMAT_1 = f"""
BEGIN EXCLUSIVE;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = 1;
CREATE TABLE study (id INTEGER PRIMARY KEY CHECK (id = 1), layout TEXT NOT NULL);
CREATE TABLE runs (
    key TEXT PRIMARY KEY, problem TEXT NOT NULL, variant TEXT NOT NULL,
    replicate INTEGER NOT NULL, seed INTEGER NOT NULL, config TEXT NOT NULL, versions TEXT NOT NULL,
    fun REAL, violation REAL, feasible INTEGER NOT NULL, nfev INTEGER NOT NULL,
    seconds REAL NOT NULL, stop_reason TEXT, error TEXT, x BLOB NOT NULL, trace BLOB NOT NULL
);
COMMIT;
"""
_NEW_IN_FORMAT_2 = (
    "witnesses (key TEXT PRIMARY KEY, identity TEXT, count INTEGER, points BLOB)",
    "traces (key TEXT PRIMARY KEY, names TEXT NOT NULL, numbers BLOB NOT NULL)",
    "fronts (key TEXT PRIMARY KEY, width INTEGER NOT NULL, fronts BLOB NOT NULL)",
)


@attrs.frozen(eq=False, kw_only=True)
class RunRecord:
    """What a run found. Values have the user's sign, and are None if the run failed."""

    fun: float | None = None
    violation: float | None = None
    feasible: bool = False
    nfev: int = 0
    seconds: float = 0.0
    stop_reason: str | None = None
    error: str | None = None
    x: Floats = attrs.field(factory=lambda: np.empty(0))
    trace: Floats = attrs.field(factory=lambda: np.empty((0, 2)))
    """Rows of (evaluations, best feasible value)."""
    witnesses: Floats = attrs.field(factory=lambda: np.empty((0, 0)))
    """Rows of a point, its value and its constraint values: the best point, and then others."""
    traces: dict[str, Floats] = attrs.field(factory=dict)
    """What the algorithm reported, at the steps of `SHARES`."""
    fronts: Floats = attrs.field(factory=lambda: np.empty((0, 0)))
    """With several objectives: rows of (evaluations, objectives), for the front at a few moments.
    `fun` is then 0, or -inf if no point had values, until the analysis scores the run."""


_RECORD_COLUMNS = [
    name for name in attrs.fields_dict(RunRecord) if name not in ("witnesses", "traces", "fronts")
]


class Store:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def layout(self) -> Layout | None:
        rows = self.query("SELECT layout FROM study")
        return Layout.from_dict(json.loads(rows[0][0])) if rows else None

    def set_layout(self, layout: Layout) -> None:
        text = to_json(attrs.asdict(layout))
        self.query("INSERT OR REPLACE INTO study VALUES (1, ?)", text)

    def keys(self, *, with_failed: bool = True) -> set[str]:
        """A run has failed if it raised, or if it found no value."""
        query = "SELECT key FROM runs WHERE ? OR feasible OR abs(fun) < ?"
        return {key for (key,) in self.query(query, with_failed, np.inf)}

    def add(self, runs: Iterable[tuple[dict[str, Any], RunRecord]]) -> None:
        """Commit these runs, each with its `Plan.columns`, in one wait for the disk."""
        with self._transaction():
            for columns, outcome in runs:
                self._insert(columns | attrs.asdict(outcome, recurse=False), outcome)

    def _insert(self, row: dict[str, Any], outcome: RunRecord) -> None:
        for name in ("x", "trace", "witnesses", "fronts"):
            row[name] = row[name].astype(_FLOATS).tobytes()
        witnesses = row["key"], row.pop("identity"), len(outcome.witnesses), row.pop("witnesses")
        fronts = row["key"], outcome.fronts.shape[1], row.pop("fronts")
        with np.errstate(over="ignore"):
            numbers = np.array([*row.pop("traces").values()], _SHORT_FLOATS).tobytes()
        traces = row["key"], json.dumps([*outcome.traces]), numbers
        marks = ", ".join("?" * len(row))
        query = f"INSERT OR REPLACE INTO runs ({', '.join(row)}) VALUES ({marks})"
        self.query(query, *row.values())
        self.query("INSERT OR REPLACE INTO witnesses VALUES (?, ?, ?, ?)", *witnesses)
        self.query("INSERT OR REPLACE INTO traces VALUES (?, ?, ?)", *traces)
        if outcome.fronts.size:
            self.query("INSERT OR REPLACE INTO fronts VALUES (?, ?, ?)", *fronts)

    def witnessed(self) -> dict[str, list[tuple[str, float | None]]]:
        """For each problem's identity, the key and value of its runs that have witnesses."""
        query = "SELECT identity, key, fun FROM witnesses JOIN runs USING (key) WHERE count"
        found: dict[str, list[tuple[str, float | None]]] = {}
        for identity, key, fun in self.query(f"{query} ORDER BY witnesses.rowid"):
            found.setdefault(identity, []).append((key, fun))
        return found

    def witnesses(self, key: str) -> tuple[int, Floats]:
        """A run's seed, and its `RunRecord.witnesses`."""
        query = "SELECT seed, count, points FROM witnesses JOIN runs USING (key) WHERE key = ?"
        ((seed, count, points),) = self.query(query, key)
        return seed, np.frombuffer(points, _FLOATS).reshape(count, -1)

    def set_aside(self, keys: Iterable[str]) -> None:
        """Keep these runs under keys that no study asks for."""
        with self._transaction():
            for key in keys:
                self.query("UPDATE runs SET key = key || ' doubted ' || rowid WHERE key = ?", key)

    def query(self, query: str, *values: Any) -> list[Any]:
        return _execute(self._connection, query, *values)

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._connection:  # rolls back after an exception
            self.query("BEGIN IMMEDIATE")
            yield
            self.query("COMMIT")

    def find(self, key: str) -> tuple[int, RunRecord] | None:
        """The seed and outcome of a run, if it is stored."""
        columns = f"seed, names, numbers, width, fronts, {', '.join(_RECORD_COLUMNS)}"
        tables = "runs LEFT JOIN traces USING (key) LEFT JOIN fronts USING (key)"
        rows = self.query(f"SELECT {columns} FROM {tables} WHERE key = ?", key)
        if not rows:
            return None
        ((seed, names, numbers, width, fronts, *row),) = rows
        fields = dict(zip(_RECORD_COLUMNS, row, strict=True))
        if numbers:
            table = np.frombuffer(numbers, _SHORT_FLOATS).reshape(-1, len(SHARES))
            fields["traces"] = dict(zip(map(sys.intern, json.loads(names)), table, strict=True))
        if fronts:
            fields["fronts"] = np.frombuffer(fronts, _FLOATS).reshape(-1, width)
        fields["feasible"] = bool(fields["feasible"])
        fields["x"] = np.frombuffer(fields["x"], _FLOATS)
        fields["trace"] = np.frombuffer(fields["trace"], _FLOATS).reshape(-1, 2)
        return seed, RunRecord(**fields)


def holds_other_files(folder: Path) -> bool:
    """Whether the folder has files, though no study has run in it."""
    names = {path.name for path in folder.glob("*")}
    return bool(names) and names.isdisjoint((FILE_NAME, _LOCK_NAME))


@contextlib.contextmanager
def reading(folder: Path) -> Iterator[Store]:
    """The store, also while a study writes to it."""
    path = folder / FILE_NAME
    if not path.is_file():
        raise ConfigError(f"{folder} holds no study: it has no {FILE_NAME}")
    with _connected(path) as connection:
        version = _format_of(connection, path)
        if not version:
            raise ConfigError(f"{path} is empty")
        for table in _NEW_IN_FORMAT_2 if version == 1 else ():  # a reader changes no file
            _execute(connection, f"CREATE TEMP TABLE {table}")
        yield Store(connection)


@contextlib.contextmanager
def writing(folder: Path) -> Iterator[Store]:
    """The store, made if need be, for this process alone."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigError(f"cannot make the folder {folder}: {error.strerror}") from None
    path = folder / FILE_NAME
    with _connected(folder / _LOCK_NAME, timeout=0) as lock:
        # SQLite's lock works on every system, and ends with the process that holds it.
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise ConfigError(f"another study is running in {folder}") from None
        with _connected(path) as connection:
            version = _format_of(connection, path)
            if not version:
                for statement in _FORMAT_1.split(";"):
                    _execute(connection, statement)
            # Version 0.1.0 left a write-ahead log when it was killed. This takes its runs in.
            _execute(connection, "PRAGMA journal_mode = DELETE")
            if version < 2:
                _migrate_to_format_2(connection)
            yield Store(connection)


def _migrate_to_format_2(connection: sqlite3.Connection) -> None:
    """It only adds tables. `running.migration` decides which of the runs a study may use."""
    tables = [f"CREATE TABLE IF NOT EXISTS {table}" for table in _NEW_IN_FORMAT_2]
    for statement in ["BEGIN EXCLUSIVE", *tables, "PRAGMA user_version = 2", "COMMIT"]:
        _execute(connection, statement)


def _execute(connection: sqlite3.Connection, query: str, *values: Any) -> list[Any]:
    attempts = itertools.count(1)
    while True:
        try:
            return connection.execute(query, values).fetchall()
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
        if next(attempts) == _SILENT_ATTEMPTS:
            logging.getLogger(__name__).warning("Waiting for a program that locks %s.", FILE_NAME)
        time.sleep(0.01)  # a change of journal is refused at once


@contextlib.contextmanager
def _connected(path: Path, timeout: float = 1) -> Iterator[sqlite3.Connection]:
    try:
        with contextlib.closing(
            sqlite3.connect(path, timeout=timeout, isolation_level=None)
        ) as connection:
            yield connection
    except sqlite3.DatabaseError as error:
        raise ConfigError(f"cannot use {path}: {error}") from error


def _format_of(connection: sqlite3.Connection, path: Path) -> int:
    """0 for a new file. Refuses, unchanged, any that is not a store in a known format."""
    ((owner, version, tables),) = _execute(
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
