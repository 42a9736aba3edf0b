"""Keeps answers on standard output apart from everything else."""

import os
import sys
from typing import TextIO


def tell(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def reserve_stdout() -> TextIO:
    """The real standard output. All else that is written to it from now on goes to standard error.

    This holds for compiled code and child processes too. It is never undone, since their buffers
    may be flushed as late as the exit.
    """
    sys.stdout.flush()
    reserved = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    sys.stdout = os.fdopen(1, "w", buffering=1, errors="backslashreplace", closefd=False)
    return reserved
