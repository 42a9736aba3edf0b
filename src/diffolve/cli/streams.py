"""Keeps answers on standard output apart from everything else."""

import contextlib
import io
import os
import sys
import tempfile
from pathlib import Path
from typing import TextIO

from diffolve.errors import ConfigError


def prepare_streams() -> None:
    """Make printing safe in any locale, and where a standard stream is closed."""
    # In this order each gets its own descriptor, which a checkpoint's file might otherwise take.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, os.O_RDWR)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, mode, encoding="utf-8", closefd=False))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def tell(message: str) -> None:
    """Print a message on standard error."""
    with contextlib.suppress(OSError):  # a reader that has gone must cost no result
        print(message, file=sys.stderr, flush=True)


def reserve_stdout() -> TextIO:
    """Return the real standard output, and send all else written to it to standard error.

    This holds for compiled code and child processes too. It is never undone, since their buffers
    may be flushed as late as the exit.
    """
    sys.stdout.flush()
    reserved = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    sys.stdout = os.fdopen(1, "w", buffering=1, errors="backslashreplace", closefd=False)
    return reserved


def check_writable(path: Path, what: str) -> None:
    """Raise `ConfigError` unless the file can be written. It is neither made nor changed."""
    try:
        if path.exists():
            os.close(os.open(path, os.O_WRONLY))
        else:
            tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise ConfigError(f"cannot write the {what} {path}: {error.strerror}") from None
