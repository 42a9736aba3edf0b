"""`study.sqlite`: every finished run, and the layout of the latest study.

Readers need no snapshot: a layout names its runs by key, and a run that is missing is left out. No
run is ever removed. One that is set aside gets a suffix to its key, which begins with a space, so
that no study asks for it.
"""

import contextlib
import itertools
import json
import sqlite3
import sys
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import attrs
import numpy as np

from diffolve.authoring.arrays import Floats
from diffolve.errors import ConfigError
from diffolve.study import database
from diffolve.study.history import SHARES
from diffolve.study.layout import Layout, to_json
from diffolve.study.migrations import store_1_to_2, store_2_to_3

FILE_NAME = "study.sqlite"
_LOCK_NAME = "study.lock"
NEVER_CONFIRMED = ""
"""The `StoredRun.confirmed` of a run that was copied from the store of an earlier release."""
_TEMPORARY = ""  # SQLite's name for a file that it deletes when it is closed
_FLOATS = np.dtype("<f8")
_SHORT_FLOATS = np.dtype("<f4")
_TABLES_OF_RUNS = ("runs", "witnesses", "traces", "fronts", "snapshots", "origins")
_IS_IN_USE = "key NOT LIKE '% %'"
_HAS_FAILED = "NOT (feasible OR coalesce(abs(fun) < 1e999, FALSE))"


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
    snapshots: Floats = attrs.field(factory=lambda: np.empty((0, 2)))
    """Such rows for exactly the moments that `history.BestAtShares` notes, up to the run's end."""
    witnesses: Floats = attrs.field(factory=lambda: np.empty((0, 0)))
    """Rows of a point, its value and its constraint values: the best point, the first two, and
    one that breaks a constraint."""
    traces: dict[str, Floats] = attrs.field(factory=dict)
    """The numbers that the algorithm reported, by name, at each of `history.SHARES`."""
    fronts: Floats = attrs.field(factory=lambda: np.empty((0, 0)))
    """With several objectives: rows of (evaluations, objectives), for the front at a few moments.
    `fun` is then 0, or -inf if no point had values, until the analysis scores the run."""

    def value_after(self, evaluations: int, worst: float) -> float | None:
        """The best feasible value by then, or `worst` without one. None if it was not noted."""
        if not self.feasible:
            return worst
        if evaluations >= self.nfev:
            return self.fun
        return next((value for nfev, value in self.snapshots.tolist() if nfev == evaluations), None)

    @property
    def failed(self) -> bool:
        """True if the run raised, or found no value."""
        return not self.feasible and (self.fun is None or not np.isfinite(self.fun))


class StoredRun(NamedTuple):
    """What a study knows of a stored run when it decides whether to use it."""

    key: str
    problem: str
    """The identity of its problem."""
    confirmed: str
    """The versions under which it was done, or last confirmed by a repeat."""
    replicate: int
    seed: int
    fun: float | None
    violation: float | None
    nfev: int
    seconds: float
    failed: bool
    has_witnesses: bool


_RECORD_COLUMNS = [name for name in attrs.fields_dict(RunRecord) if name not in _TABLES_OF_RUNS]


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
        """The keys of all runs or, without `with_failed`, of those that found a value."""
        query = f"SELECT key FROM runs WHERE ? OR NOT {_HAS_FAILED}"
        return {key for (key,) in self.query(query, with_failed)}

    def add(self, runs: Iterable[tuple[dict[str, Any], RunRecord]]) -> None:
        """Commit these runs, each with its `Trial.columns`, in one wait for the disk."""
        with self.transaction():
            for columns, record in runs:
                self._insert(columns, record)

    def _insert(self, columns: dict[str, Any], record: RunRecord) -> None:
        row = columns | {name: getattr(record, name) for name in _RECORD_COLUMNS}
        row |= {"x": _blob(record.x), "trace": _blob(record.trace)}
        key, problem = row["key"], row.pop("problem_identity")
        self._put("origins", key, problem, row.pop("variant_identity"), row.pop("confirmed"))
        marks = ", ".join("?" * len(row))
        query = f"INSERT OR REPLACE INTO runs ({', '.join(row)}) VALUES ({marks})"
        self.query(query, *row.values())
        self.set_witnesses(key, problem, record.witnesses)
        with np.errstate(over="ignore"):
            numbers = np.array([*record.traces.values()], _SHORT_FLOATS).tobytes()
        self._put("traces", key, json.dumps([*record.traces]), numbers)
        self._put("snapshots", key, _blob(record.snapshots))
        if record.fronts.size:
            self._put("fronts", key, record.fronts.shape[1], _blob(record.fronts))

    def _put(self, table: str, *row: Any) -> None:
        self.query(f"INSERT OR REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", *row)

    def copy(self, runs: Iterable[tuple[str, dict[str, Any]]]) -> None:
        """Copy runs that have no origin, each from its key to that of its `Trial.columns`."""
        with self.transaction():
            for old_key, columns in runs:
                for table in _TABLES_OF_RUNS:
                    for _, *row in self.query(f"SELECT * FROM {table} WHERE key = ?", old_key):
                        self._put(table, columns["key"], *row)
                identities = columns["problem_identity"], columns["variant_identity"]
                self._put("origins", columns["key"], *identities, NEVER_CONFIRMED)

    def witnessed_problems(self) -> dict[str, None]:
        """The identities of the problems that have witnesses in use, the latest one last."""
        tables = "origins JOIN witnesses USING (key)"
        query = f"SELECT problem_identity FROM {tables} WHERE count AND {_IS_IN_USE}"
        rows = self.query(f"{query} GROUP BY problem_identity ORDER BY max(origins.rowid)")
        return dict.fromkeys(identity for (identity,) in rows)

    def runs_of_problem(self, identity: str) -> list[StoredRun]:
        """The runs on a problem that are not set aside, in the order in which they were stored."""
        return self._runs_with("problem_identity", identity)

    def runs_of_variant(self, identity: str) -> list[StoredRun]:
        """The runs of a variant that are not set aside, in the order in which they were stored."""
        return self._runs_with("variant_identity", identity)

    def _runs_with(self, column: str, identity: str) -> list[StoredRun]:
        query = f"""
            SELECT key, problem_identity, confirmed, replicate, seed, fun, violation, nfev,
                seconds, {_HAS_FAILED}, coalesce(count, 0) > 0
            FROM origins JOIN runs USING (key) LEFT JOIN witnesses USING (key)
            WHERE {column} = ? AND {_IS_IN_USE} ORDER BY runs.rowid"""
        return [StoredRun(*row) for row in self.query(query, identity)]

    def witnesses(self, key: str) -> Floats:
        """The `RunRecord.witnesses` of a run, which `find` leaves out."""
        query = "SELECT count, points FROM witnesses WHERE key = ? AND count"
        for count, points in self.query(query, key):
            return np.frombuffer(points, _FLOATS).reshape(count, -1)
        return np.empty((0, 0))

    def set_witnesses(self, key: str, problem_identity: str, witnesses: Floats) -> None:
        self._put("witnesses", key, problem_identity, len(witnesses), _blob(witnesses))

    def set_confirmed(self, keys: Iterable[str], versions: str) -> None:
        for key in keys:
            self.query("UPDATE origins SET confirmed = ? WHERE key = ?", versions, key)

    def split_off(self, keys: Iterable[str]) -> None:
        """Mark these runs as due for a repeat, apart from any that are stored later."""
        update = (
            "UPDATE origins SET confirmed = confirmed || ? WHERE key = ? AND confirmed LIKE '%}'"
        )
        mark = _new_suffix("due")
        with self.transaction():
            for key in keys:
                self.query(update, mark, key)

    def set_aside(self, keys: Iterable[str], *, for_good: bool = False) -> None:
        """Take these runs out of use. Unless it is `for_good`, `restore` can bring them back."""
        suffix = _new_suffix("doubted" if for_good else "aside")
        self._rename({key: key + suffix for key in keys})

    def keys_set_aside(self) -> dict[str, list[str]]:
        """For each key that `set_aside` has taken from runs, the keys that those runs have now."""
        found: dict[str, list[str]] = {}
        for (key,) in self.query("SELECT key FROM runs WHERE key LIKE '% aside %'"):
            found.setdefault(key.partition(" ")[0], []).append(key)
        return found

    def restore(self, key: str) -> set[str]:
        """Bring back the runs that were set aside along with this one, and give their keys."""
        rows = self.query("SELECT key FROM runs WHERE key LIKE ?", f"% {key.partition(' ')[2]}")
        taken = self.keys()
        back = {aside: old for (aside,) in rows if (old := aside.partition(" ")[0]) not in taken}
        self._rename(back)
        return set(back.values())

    def _rename(self, keys: dict[str, str]) -> None:
        with self.transaction():
            for table, (old, new) in itertools.product(_TABLES_OF_RUNS, keys.items()):
                self.query(f"UPDATE {table} SET key = ? WHERE key = ?", new, old)

    def query(self, query: str, *values: Any) -> list[Any]:
        return database.execute(self._connection, query, *values)

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit the block's changes together. Inside another such block, they are part of it."""
        if self._connection.in_transaction:
            yield
            return
        with self._connection:  # rolls back after an exception
            self.query("BEGIN IMMEDIATE")
            yield
            self.query("COMMIT")

    def find(self, key: str) -> tuple[int, RunRecord] | None:
        """The seed and outcome of a run, if it is stored."""
        columns = f"seed, names, numbers, width, fronts, snapshots, {', '.join(_RECORD_COLUMNS)}"
        tables = "runs LEFT JOIN traces USING (key) LEFT JOIN fronts USING (key)"
        tables += " LEFT JOIN snapshots USING (key)"
        rows = self.query(f"SELECT {columns} FROM {tables} WHERE key = ?", key)
        if not rows:
            return None
        ((seed, names, numbers, width, fronts, snapshots, *row),) = rows
        fields = dict(zip(_RECORD_COLUMNS, row, strict=True))
        if numbers:
            table = np.frombuffer(numbers, _SHORT_FLOATS).reshape(-1, len(SHARES))
            fields["traces"] = dict(zip(map(sys.intern, json.loads(names)), table, strict=True))
        if fronts:
            fields["fronts"] = np.frombuffer(fronts, _FLOATS).reshape(-1, width)
        fields["snapshots"] = np.frombuffer(snapshots or b"", _FLOATS).reshape(-1, 2)
        fields["feasible"] = bool(fields["feasible"])
        fields["x"] = np.frombuffer(fields["x"], _FLOATS)
        fields["trace"] = np.frombuffer(fields["trace"], _FLOATS).reshape(-1, 2)
        return seed, RunRecord(**fields)


def _blob(numbers: Floats) -> bytes:
    return numbers.astype(_FLOATS).tobytes()


def _new_suffix(word: str) -> str:
    return f" {word} {uuid.uuid4().hex[:12]}"


def holds_other_files(folder: Path) -> bool:
    """Whether the folder has files, though no study has run in it."""
    names = {path.name for path in folder.glob("*")}
    return bool(names) and names.isdisjoint((FILE_NAME, _LOCK_NAME))


@contextlib.contextmanager
def reading(folder: Path) -> Iterator[Store]:
    """Open a folder's store to read it, which works also while a study writes to it."""
    path = folder / FILE_NAME
    if not path.is_file():
        raise ConfigError(f"{folder} holds no study: it has no {FILE_NAME}")
    with database.connected(path) as connection:
        version = database.format_of(connection, path)
        if not version:
            raise ConfigError(f"{path} is empty")
        lacking = [*store_1_to_2.NEW_TABLES] * (version < 2) + [store_2_to_3.SNAPSHOTS] * (
            version < 3
        )
        for table in lacking:  # a reader changes no file
            database.execute(connection, f"CREATE TEMP TABLE {table}")
        yield Store(connection)


@contextlib.contextmanager
def scratch_copy(folder: Path | None) -> Iterator[Store]:
    """A temporary store with the runs of a folder, if it has any, which a dry run may change."""
    with database.connected(_TEMPORARY) as copy:
        version = 0
        if folder and (path := folder / FILE_NAME).is_file():
            with database.connected(path) as original:
                version = database.format_of(original, path)
                original.backup(copy)
        database.upgrade(copy, version)
        yield Store(copy)


@contextlib.contextmanager
def writing(folder: Path) -> Iterator[Store]:
    """Open a folder's store, made or migrated if need be, and lock other studies out."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigError(f"cannot make the folder {folder}: {error.strerror}") from None
    path = folder / FILE_NAME
    with database.connected(folder / _LOCK_NAME, timeout=0) as lock:
        # SQLite's lock works on every system, and ends with the process that holds it.
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise ConfigError(f"another study is running in {folder}") from None
        with database.connected(path) as connection:
            version = database.format_of(connection, path)
            # Version 0.1.0 left a write-ahead log when it was killed. This takes its runs in.
            database.execute(connection, "PRAGMA journal_mode = DELETE")
            database.upgrade(connection, version)
            yield Store(connection)
