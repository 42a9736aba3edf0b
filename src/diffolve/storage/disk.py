"""What checkpoints and records need of a file system: replacing in one step, and locks."""

import contextlib
import glob
import io
import os
import re
import shutil
import sys
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_PAUSES = (0.01, 0.04, 0.15, 0.3, 0.5, 1.0)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A draft that replaces the file in one step: a reader, or a kill, finds the old or the new."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:12]}.tmp")
    try:
        with open(draft, "xb") as stream:
            if path.exists():
                shutil.copymode(path, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        for pause in _PAUSES:  # on Windows, a virus scanner may hold either file for a moment
            with contextlib.suppress(PermissionError):
                return os.replace(draft, path)
            time.sleep(pause)
        return os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(path: Path) -> None:
    """Clear away what a kill in the middle of `replacing` left behind."""
    for draft in path.parent.glob(f".{glob.escape(path.name)}.*.tmp"):
        if re.fullmatch("[0-9a-f]{12}", draft.name[len(path.name) + 2 : -4]):
            draft.unlink(missing_ok=True)


def open_to_append(path: Path) -> io.FileIO:
    """It counts as `in_use` until `release`."""
    stream = io.FileIO(path, "a+")
    _lock(stream, "LOCK_SH")
    return stream


def release(stream: io.FileIO, owner: int) -> None:
    """`owner` is the process that opened it."""
    if os.getpid() == owner:  # or a forked worker would keep the lock
        _lock(stream, "LOCK_UN")
    stream.close()


def in_use(path: Path) -> bool:
    with io.FileIO(path, "r+") as stream:
        return not _lock(stream, "LOCK_EX")


def _lock(stream: io.FileIO, how: str) -> bool:
    """False if another holds the lock. Windows needs none, as it replaces no open file."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(stream, getattr(fcntl, how) | fcntl.LOCK_NB)
        except OSError as error:  # some network file systems have no locks
            return not isinstance(error, BlockingIOError)
    return True
