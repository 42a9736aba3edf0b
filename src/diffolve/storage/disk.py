"""Replacing a file in one step, so that a reader, or a kill, finds either the old or the new."""

import contextlib
import glob
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_PAUSES = (0.01, 0.04, 0.15, 0.3, 0.5, 1.0)
_DRAFT_DIGITS = 12


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a draft beside `path`, which takes its place if the block ends without an error."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:_DRAFT_DIGITS]}.tmp")
    try:
        with open(draft, "xb") as stream:
            # There may be no file yet, and a FAT drive has no permissions to set.
            with contextlib.suppress(OSError):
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
    """Remove the drafts of `path` that kills have left. Only the holder of its lock may."""
    for draft in path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * _DRAFT_DIGITS}.tmp"):
        draft.unlink(missing_ok=True)


def same_file(one: Path, other: Path) -> bool:
    """Whether two resolved paths name one file, also where capitals make no difference."""
    return one == other or (os.path.exists(one) and os.path.exists(other) and one.samefile(other))
