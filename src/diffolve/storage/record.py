"""`record=PATH`: a CSV file with a row for each evaluation.

Rows are written before the search takes their values, and reach the disk before a checkpoint does.
The checkpoint keeps a mark: the number of lines, and their checksum. A resumed run knows its own
file by that, and drops what follows. The checksum leaves out the header and all commas, so it still
holds after a column has been added. While the mark is at no rows, the first row's checksum stands
in, which is saved before that row is written.

The file is only appended to, or replaced in one step. Before either, the run makes sure that the
file is as it left it. A resumed run replaces it, so one that was still using it stops.
"""

import codecs
import contextlib
import csv
import io
import itertools
import logging
import os
import shutil
import time
import weakref
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from diffolve.authoring import Floats, Rows
from diffolve.errors import ConfigError
from diffolve.space.space import Space
from diffolve.space.values import NOTHING, Values
from diffolve.storage import cells, disk, file, rows
from diffolve.storage.table import long_cells

_MUCH_LATER_SECONDS = 60.0
_log = logging.getLogger("diffolve")


class _Mark(NamedTuple):
    nfev: int = 0
    lines: int = 0
    checksum: int = 0
    size: int = 0
    """Of the whole file, in bytes."""


class Record:
    """Nothing is written until `open`."""

    def __init__(
        self, path: object, space: Space, others: dict[str, Path | None], overwrite: bool = False
    ) -> None:
        """`others` are the files that the run uses for something else, by their arguments."""
        self.path = file.checked_path(path, "record")
        for name, other in others.items():
            if other == self.path:
                raise ConfigError(f"record and {name} are both {other}; give each its own file")
        self._layout = rows.Layout(space)
        self._file: io.FileIO | None = None
        self._identity: tuple[int, int] | None = None
        self._mark = self._before = _Mark()
        """After and before the last rows, whose values the search may not have taken."""
        self._first_row: int | None = None
        self._lacking = 0
        """How many evaluations were made without this file."""
        self._written = self._layout.titles
        """The headers that the file has."""
        self._ascii = all(map(str.isascii, self._layout.titles))
        self._resumed = False
        self._keep_old = False
        """Whether `open` keeps a copy of the file, for the sake of the rows that it drops."""
        self._header_is_stale = False
        self._overwrite, self._discarded = overwrite, False

    def check(self, state: dict[str, Any] | None, nfev: int, finished: bool) -> None:
        """Refuse a file that is not this run's. `state` is from `capture`, if the run resumes."""
        try:
            self._check(state, nfev)
        except ConfigError as refusal:
            if not finished:
                raise
            _log.warning("The run has finished, and needs no record. Otherwise: %s", refusal)
        except OSError as error:
            raise self._refusal(error.strerror or str(error)) from None

    def _check(self, state: dict[str, Any] | None, nfev: int) -> None:
        self._mark = self._before = _Mark(nfev)
        if not self.path.parent.is_dir():
            raise self._refusal("its folder does not exist")
        if self.path.exists() and not self.path.is_file():
            raise self._refusal("it is not a regular file")
        if not all(os.access(p, os.W_OK) for p in (self.path.parent, self.path) if p.exists()):
            raise self._refusal("it is read-only, or its folder is")
        if self.path.exists() and self.path.stat().st_size:
            if state and self._adopt(state, nfev):
                nfev -= state["rows"]
            elif state and state["lines"]:
                raise self._refusal(
                    "it is another run's, or has been changed, as by saving it from a spreadsheet. "
                    "Move it away, and the run goes on with a new one"
                )
            elif not (self._overwrite or self._has_no_value()):
                raise self._refusal(
                    "it exists, and is not this run's. Choose another name, or replace it with "
                    "overwrite=True (--overwrite); known= starts a run from an earlier record"
                )
            elif disk.in_use(self.path):
                raise self._refusal(
                    "another run is writing to it (an Optimizer does until close())"
                )
        self._lacking = nfev
        if nfev:
            _log.warning("The record %s lacks %d of the run's evaluations so far.", self.path, nfev)

    def _adopt(self, state: dict[str, Any], nfev: int) -> bool:
        lines = checksum = 0
        with open(self.path, "rb") as stream:
            header = stream.readline()
            for line in itertools.islice(stream, state["lines"]):
                lines, checksum = lines + 1, _checksum(line, checksum)
            following = stream.readline()
        titles = iter(_titles(header))
        if (lines, checksum) != (state["lines"], state["checksum"]):
            return False
        if not all(title in titles for title in state["titles"]):  # in this order, among others
            return False
        if not lines and following.endswith(b"\n") and _checksum(following) != state["first_row"]:
            return False
        self._mark = self._before = _Mark(nfev, lines, checksum)
        self._layout.constraints, self._layout.outputs = state["constraints"], state["outputs"]
        self._first_row, self._ascii, self._resumed = state["first_row"], state["ascii"], True
        self._written = state["titles"]
        # Far more than a kill leaves: the checkpoint is an old copy, or a save made long before.
        late = self.path.stat().st_mtime > state["time"] + _MUCH_LATER_SECONDS
        self._keep_old = bool(following) and late
        return True

    def _has_no_value(self) -> bool:
        """Whether the file is a record in which every evaluation failed."""
        with open(self.path, "rb") as stream, long_cells():
            titles = _titles(stream.readline(1 << 24))
            if titles[:1] + titles[-3:] != cells.FIRST + cells.LAST or "value" not in titles:
                return False
            column = titles.index("value")
            found = (row[column : column + 1] for row in _parsed(stream))
            with contextlib.suppress(csv.Error):
                return all(each in (["nan"], ["inf"], ["-inf"]) for each in found)
        return False

    def open(self) -> None:
        try:
            disk.remove_drafts(self.path)
            if self._keep_old:
                shutil.copy2(self.path, aside := _free_name(self.path))
                _log.warning("What %s held is kept as %s.", self.path, aside.name)
            if self._resumed or (self.path.exists() and self.path.stat().st_size):
                self._rewrite()
                return
            # Of two runs that start together, the second finds more than its own header.
            self._attach().write(header := self._header())
            self._mark = self._before = self._mark._replace(size=len(header))
            self._settle(self._mark.nfev)
        except OSError as error:
            raise self._refusal(error.strerror or str(error)) from None

    def write(
        self,
        nfev: int,
        ids: Rows,
        points: Floats,
        values: Values,
        violation: Floats | None,
        constraints: dict[str, Floats],
        sources: list[str],
        save: Callable[[], None],
    ) -> None:
        """Add the evaluations that follow the first `nfev`. `save` updates the checkpoint."""
        if self._discarded:  # these values were under way when the run was refused
            return
        self._settle(nfev)
        # It stays set if this is interrupted, and so the next rows still get their columns.
        stale, self._header_is_stale = self._header_is_stale, True
        stale |= self._layout.extend([*constraints], (values[1] or NOTHING).outputs)
        data = self._layout.lines(ids, points, values, violation, constraints, sources)
        if self._ascii and not (data.isascii() and (not stale or self._header().isascii())):
            self._ascii, stale = False, True
        if stale:
            self._rewrite()
        self._header_is_stale = False
        if not (mark := self._mark).lines:
            self._first_row = _checksum(data[: data.index(b"\n") + 1])
            save()
        lines, checksum = mark.lines + data.count(b"\n"), _checksum(data, mark.checksum)
        self._mark = _Mark(nfev + len(ids), lines, checksum, mark.size + len(data))
        stream = self._file or self._attach()
        while data:  # a disk that fills up takes a part, and raises only then
            data = data[stream.write(data) :]

    def capture(self, nfev: int) -> dict[str, Any]:
        """What a checkpoint of `nfev` evaluations needs, to know the file again."""
        if self._file:
            os.fsync(self._file.fileno())
        mark = self._mark if nfev >= self._mark.nfev else self._before
        return {
            "rows": mark.nfev - self._lacking,
            "lines": mark.lines,
            "checksum": mark.checksum,
            "first_row": self._first_row,
            "titles": self._written,
            "constraints": self._layout.constraints,
            "outputs": self._layout.outputs,
            "ascii": self._ascii,
            "time": time.time(),
        }

    def discard(self) -> None:
        """Remove the record of a run that is refused, and write no more rows."""
        self.close()
        self._discarded = True
        self.path.unlink(missing_ok=True)

    def close(self) -> None:
        """A later `write` opens the file again."""
        if self._file:
            with contextlib.suppress(OSError):  # so as not to hide why the run ends
                os.fsync(self._file.fileno())
            self._file = None
            self._detach()

    def _settle(self, nfev: int) -> None:
        """Make sure of the file, and drop the last rows if their values were never taken."""
        mark = self._mark if nfev >= self._mark.nfev else self._before
        try:
            found = os.stat(self.path)
        except FileNotFoundError:
            found = None
        if not (
            found
            and (found.st_dev, found.st_ino) == self._identity
            and mark.size <= found.st_size <= self._mark.size
        ):
            raise RuntimeError(
                f"the record {self.path} has been changed or removed, or another run has taken it "
                "over, so this run stops"
            )
        if found.st_size > mark.size:
            os.truncate(self.path, mark.size)
        self._mark = self._before = mark

    def _rewrite(self) -> None:
        """Replace the file by its rows up to the mark, in the present columns."""
        titles = self._layout.titles
        with disk.replacing(self.path) as new, open(self.path, "rb") as old, long_cells():
            before, lines = _titles(old.readline()), itertools.islice(old, self._mark.lines)
            new.write(self._header())
            if before == titles:
                new.writelines(lines)
            else:
                for row in _parsed(lines):
                    named = dict(zip(before, row, strict=False))
                    new.write(rows.line([named.get(title, "") for title in titles]))
            size = new.tell()
            self.close()  # Windows replaces no open file
        self._mark = self._before = self._mark._replace(size=size)
        self._written = titles
        self._attach()

    def _header(self) -> bytes:
        """Excel needs a byte order mark for anything but ASCII; other readers trip over one."""
        return (b"" if self._ascii else codecs.BOM_UTF8) + rows.line(self._layout.titles)

    def _attach(self) -> io.FileIO:
        self._file = stream = disk.open_to_append(self.path)
        self._detach = weakref.finalize(self, disk.release, stream, os.getpid())
        found = os.fstat(stream.fileno())
        self._identity = found.st_dev, found.st_ino
        return stream

    def _refusal(self, reason: str) -> ConfigError:
        return ConfigError(f"cannot keep the record in {self.path}: {reason}.")


def _checksum(data: bytes, start: int = 0) -> int:
    return zlib.crc32(data.replace(b",", b""), start)


def _parsed(lines: Iterable[bytes]) -> Iterator[list[str]]:
    return csv.reader(line.decode(errors="replace") for line in lines)


def _titles(header: bytes) -> list[str]:
    try:
        return next(_parsed([header.removeprefix(codecs.BOM_UTF8)]))
    except csv.Error:
        return []


def _free_name(path: Path) -> Path:
    names = (path.with_name(f"{path.stem}.old{n}{path.suffix}") for n in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))
