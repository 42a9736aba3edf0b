"""`record=PATH`: a CSV file with a row for each evaluation.

Rows are written before the search takes their values, and reach the disk before a checkpoint does.
The checkpoint keeps a mark: the number of lines, and their checksum. A resumed run knows its own
file by that, and drops the rows that follow. The checksum leaves out the header and all commas, so
it still holds after a column has been added. While the mark is at no rows, the run knows its file
by the first row's checksum, which is saved before that row is written.

The file is only appended to, or replaced in one step, and only under its `WriteLock`. Before each
write, the run makes sure that the file is as it left it, since a spreadsheet heeds no lock. A run
always begins by replacing the file, so that an earlier run which goes on sees the change.
"""

import codecs
import contextlib
import csv
import io
import itertools
import logging
import os
import time
import weakref
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from diffolve.authoring import Floats, Rows
from diffolve.errors import ConfigError
from diffolve.space.space import Space
from diffolve.space.values import Values
from diffolve.storage import cells, disk, file, rows
from diffolve.storage.lock import InUseError, WriteLock, close_holder
from diffolve.storage.table import long_cells

_MAX_LEAD_SECONDS = 60.0
"""How much newer than its checkpoint a record may be. A kill leaves it about a second newer."""
_MAX_HEADER_BYTES = 1 << 24
_MOVE_IT = "Move the record away, and the run goes on with a new one"
_log = logging.getLogger("diffolve")


class _Mark(NamedTuple):
    """The end of the record after `nfev` evaluations. `lines` leaves out the header."""

    nfev: int = 0
    lines: int = 0
    checksum: int = 0
    size: int = 0
    """The length of the file up to the mark, in bytes."""


class Record:
    """A run's record file. Call `check`, `open`, `write` and `close`, in that order."""

    def __init__(
        self, path: object, space: Space, others: dict[str, Path | None], overwrite: bool = False
    ) -> None:
        """`others` are the run's other files, each under the name of the argument that gave it."""
        self.path = file.checked_path(path, "record")
        for name, other in others.items():
            if other and disk.same_file(other, self.path):
                raise ConfigError(f"record and {name} are both {other}; give each its own file")
        self._overwrite, self._discarded = overwrite, False
        self._columns = rows.RecordColumns(space)
        self._write_lock = WriteLock(self.path, self.close)
        self._file: io.FileIO | None = None
        self._identity: tuple[int, int] | None = None
        """The device and inode of the file that this run wrote."""
        self._mark = self._previous_mark = _Mark()
        """The marks after and before the last write, whose values the search may not have taken."""
        self._first_row_checksum: int | None = None
        self._unrecorded = 0
        """How many of the run's evaluations were made without this file."""
        self._written_titles = self._columns.titles
        self._ascii = all(map(str.isascii, self._columns.titles))
        self._header_is_stale = False

    def check(self, state: dict[str, Any] | None, nfev: int, finished: bool) -> None:
        """Lock the file, and refuse it unless this run may continue or replace it.

        `state` is what `capture` gave, if the run resumes after `nfev` evaluations. A run that has
        `finished` writes nothing, so it takes no lock, and only warns.
        """
        try:
            self._check_path()
            if not finished:
                if state:
                    close_holder(self.path)
                self._write_lock.acquire()
            self._check_content(state, nfev)
        except (ConfigError, OSError) as error:
            self.close()
            refusal = self._refusal(error.strerror) if isinstance(error, OSError) else error
            if not finished:
                raise refusal from None
            _log.warning("The run has finished, and needs no record. Otherwise: %s", refusal)

    def _check_path(self) -> None:
        if not self.path.parent.is_dir():
            raise self._refusal("its folder does not exist")
        if self.path.exists() and not self.path.is_file():
            raise self._refusal("it is not a regular file")
        if not all(os.access(p, os.W_OK) for p in (self.path.parent, self.path) if p.exists()):
            raise self._refusal("it is read-only, or its folder is")

    def _check_content(self, state: dict[str, Any] | None, nfev: int) -> None:
        self._mark = self._previous_mark = _Mark(nfev)
        self._unrecorded = nfev
        if self.path.exists() and self.path.stat().st_size and not self._overwrite:
            if state and self._is_own(state):
                self._restore(state, nfev)
            elif (state and state["lines"]) or not self._has_no_value():
                raise self._refusal(
                    "it is another run's, or has been changed, as by saving it from a "
                    f"spreadsheet. {_MOVE_IT}"
                    if state or nfev
                    else "it exists, and is not this run's. Choose another name, or replace it "
                    "with overwrite=True (--overwrite); known= starts a run from an earlier record"
                )
        if lacking := self._unrecorded:
            _log.warning(
                "The record %s lacks %d of the run's evaluations so far.", self.path, lacking
            )

    def _is_own(self, state: dict[str, Any]) -> bool:
        """Whether the file is the record that `state` describes. It is refused if far ahead."""
        lines = checksum = 0
        with open(self.path, "rb") as stream:
            titles = iter(_titles(stream.readline()))
            for line in itertools.islice(stream, state["lines"]):
                lines, checksum = lines + 1, _checksum(line, checksum)
            following = stream.readline()
        if (lines, checksum) != (state["lines"], state["checksum"]):
            return False
        if not all(title in titles for title in state["titles"]):  # in this order, among others
            return False
        if not lines and following.endswith(b"\n") and _checksum(following) != state["first_row"]:
            return False
        if following and self.path.stat().st_mtime > state["time"] + _MAX_LEAD_SECONDS:
            raise self._refusal(
                "it has rows from over a minute after the checkpoint was saved, which resuming "
                f"would drop. Is the checkpoint an old copy? {_MOVE_IT}"
            )
        return True

    def _restore(self, state: dict[str, Any], nfev: int) -> None:
        self._mark = self._previous_mark = _Mark(nfev, state["lines"], state["checksum"])
        self._unrecorded = nfev - state["rows"]
        self._columns.constraints, self._columns.outputs = state["constraints"], state["outputs"]
        self._first_row_checksum, self._ascii = state["first_row"], state["ascii"]
        self._written_titles = state["titles"]

    def _has_no_value(self) -> bool:
        """Whether the file is a record in which every evaluation failed."""
        with open(self.path, "rb") as stream, long_cells():
            titles = _titles(stream.readline(_MAX_HEADER_BYTES))
            if titles[:1] + titles[-3:] != cells.FIRST + cells.LAST or "value" not in titles:
                return False
            column = titles.index("value")
            found = (row[column : column + 1] for row in _parsed(stream))
            with contextlib.suppress(csv.Error):
                return all(each in (["nan"], ["inf"], ["-inf"]) for each in found)
        return False

    def open(self) -> None:
        """Replace the file by a header and those of its rows that the run keeps."""
        try:
            self._rewrite()
        except OSError as error:
            self.close()
            raise self._refusal(error.strerror) from None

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
        self._claim(nfev)
        # The flag stays set if this is interrupted, so that the next rows still get their columns.
        stale, self._header_is_stale = self._header_is_stale, True
        stale |= self._columns.extend([*constraints], values.outputs)
        data = self._columns.lines(ids, points, values, violation, constraints, sources)
        if self._ascii and not (data.isascii() and (not stale or self._header().isascii())):
            self._ascii, stale = False, True
        if stale:
            self._rewrite()
        self._header_is_stale = False
        if not (mark := self._mark).lines:
            self._first_row_checksum = _checksum(data[: data.index(b"\n") + 1])
            save()
        lines, checksum = mark.lines + data.count(b"\n"), _checksum(data, mark.checksum)
        self._mark = _Mark(nfev + len(ids), lines, checksum, mark.size + len(data))
        stream = self._file or self._open_file()
        while data:  # a disk that fills up takes a part, and raises only at the next write
            data = data[stream.write(data) :]

    def capture(self, nfev: int) -> dict[str, Any]:
        """What a checkpoint of `nfev` evaluations stores, to know this file when it resumes."""
        if self._file:
            os.fsync(self._file.fileno())
        mark = self._mark_at(nfev)
        return {
            "rows": mark.nfev - self._unrecorded,
            "lines": mark.lines,
            "checksum": mark.checksum,
            "first_row": self._first_row_checksum,
            "titles": self._written_titles,
            "constraints": self._columns.constraints,
            "outputs": self._columns.outputs,
            "ascii": self._ascii,
            "time": time.time(),
        }

    def discard(self) -> None:
        """Remove the record of a run that is refused, and write no more rows."""
        if not self._discarded:
            self._claim(self._previous_mark.nfev)
            self._close_file()
            self._discarded = True
            self.path.unlink()
        self.close()

    def close(self) -> None:
        """Leave the file to other runs. A later `write` locks and opens it again."""
        self._close_file()
        self._write_lock.release()

    def _mark_at(self, nfev: int) -> _Mark:
        return self._mark if nfev >= self._mark.nfev else self._previous_mark

    def _claim(self, nfev: int) -> None:
        """Hold the file's lock, and make sure that the file is as this run left it.

        The last write is undone if the search, now at `nfev`, never took its values.
        """
        mark = self._mark_at(nfev)
        try:
            self._write_lock.acquire()
            found = os.stat(self.path)
        except (InUseError, FileNotFoundError):
            found = None
        if not (
            found
            and (found.st_dev, found.st_ino) == self._identity
            and mark.size <= found.st_size <= self._mark.size
        ):
            self.close()
            raise RuntimeError(
                f"the record {self.path} has been changed or removed, or another run has taken it "
                "over, so this run stops"
            )
        if found.st_size > mark.size:
            os.truncate(self.path, mark.size)
        self._mark = self._previous_mark = mark

    def _rewrite(self) -> None:
        """Replace the file by its rows up to the mark, in the present columns."""
        with disk.replacing(self.path) as new:
            new.write(self._header())
            if self._mark.lines:
                self._copy_rows(new)
            size = new.tell()
            self._close_file()  # Windows replaces no open file
        self._mark = self._previous_mark = self._mark._replace(size=size)
        self._written_titles = self._columns.titles
        self._open_file()

    def _copy_rows(self, new: BinaryIO) -> None:
        # Titles are matched bare, since releases differ in which names they guard.
        titles = [*map(cells.bare, self._columns.titles)]
        with open(self.path, "rb") as old, long_cells():
            old_titles = [*map(cells.bare, _titles(old.readline()))]
            lines = itertools.islice(old, self._mark.lines)
            if old_titles == titles:
                new.writelines(lines)
            else:
                for row in _parsed(lines):
                    named = dict(zip(old_titles, row, strict=False))
                    new.write(rows.line([named.get(title, "") for title in titles]))

    def _header(self) -> bytes:
        # Excel needs a byte order mark for anything but ASCII, while other readers trip over one.
        return (b"" if self._ascii else codecs.BOM_UTF8) + rows.line(self._columns.titles)

    def _open_file(self) -> io.FileIO:
        self._file = stream = io.FileIO(self.path, "a")
        self._close_stream = weakref.finalize(self, stream.close)  # also if the run is abandoned
        found = os.fstat(stream.fileno())
        self._identity = found.st_dev, found.st_ino
        return stream

    def _close_file(self) -> None:
        if self._file:
            with contextlib.suppress(OSError):  # so as not to hide why the run ends
                os.fsync(self._file.fileno())
            self._file = None
            self._close_stream()

    def _refusal(self, reason: str | None) -> ConfigError:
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
