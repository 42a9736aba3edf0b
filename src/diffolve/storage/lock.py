"""The lock that makes a run the only writer of its checkpoint or its record.

A run writes a file only while it holds the file's lock, from its start until it is closed. Any
other run that wants the file is refused. The one exception is a run that resumes the file in the
same process, as in a notebook: it first closes the earlier run's file, with `close_holder`.

The system's lock is on an empty file, `.NAME.lock`, since the file itself is replaced, and since
on some network shares a lock blocks reading and writing. It belongs to the process, so it ends
with a kill, and forked workers do not keep it.

Some file systems have no locks, and a run that was closed may be told more values. So a run also
makes sure, before each write, that its file is as it left it.
"""

import contextlib
import errno
import gc
import io
import os
import sys
import weakref
from collections.abc import Callable
from pathlib import Path

from diffolve.storage import disk

# The system's locks do not tell the runs of one process apart. The key has the process id, since
# a fork inherits this table but not the locks.
_held: "weakref.WeakValueDictionary[tuple[int, Path], WriteLock]" = weakref.WeakValueDictionary()


class InUseError(OSError):
    def __init__(self) -> None:
        super().__init__(
            errno.EBUSY, "it is in use by another run (an Optimizer uses its files until close())"
        )


class WriteLock:
    """The right to write `path`. `close` brings that file up to date, and releases this lock."""

    def __init__(self, path: Path, close: Callable[[], None]) -> None:
        self._path, self.close_file = path, close
        self._unlock: Callable[[], object] | None = None

    @property
    def held(self) -> bool:
        return self._unlock is not None

    def acquire(self) -> None:
        """Take the lock unless it is held already, or raise `InUseError` without waiting."""
        if self.held:
            return
        key = os.getpid(), self._path
        if key in _held:
            gc.collect()  # an Optimizer that nothing refers to can no longer be closed
        if _held.setdefault(key, self) is not self:
            raise InUseError
        try:
            stream = _open_locked(self._path.with_name(f".{self._path.name}.lock"))
        except BaseException:
            del _held[key]
            raise
        self._unlock = weakref.finalize(self, _remove, stream, os.getpid())
        disk.remove_drafts(self._path)

    def release(self) -> None:
        unlock, self._unlock = self._unlock, None
        if unlock:
            unlock()
            _held.pop((os.getpid(), self._path), None)


def close_holder(path: Path) -> None:
    """Make the run of this process that holds the lock on `path`, if any, close that file."""
    if holder := _held.get((os.getpid(), path)):
        holder.close_file()


def _open_locked(path: Path) -> io.FileIO:
    stream = io.FileIO(path, "a")
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(stream.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.lockf(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # The last holder may have removed the file between its opening and its locking here.
        in_use = not os.path.samestat(os.fstat(stream.fileno()), path.stat())
    except (BlockingIOError, PermissionError, FileNotFoundError):
        in_use = True
    except OSError:  # this file system has no locks
        in_use = False
    if in_use:
        stream.close()
        raise InUseError
    return stream


def _remove(stream: io.FileIO, owner: int) -> None:
    """Close the lock's file, and remove it unless this is a fork of the process `owner`."""
    if sys.platform == "win32":
        stream.close()  # Windows removes no open file
    with stream, contextlib.suppress(OSError):
        if os.getpid() == owner:
            os.unlink(stream.name)
