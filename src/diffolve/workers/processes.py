"""Worker processes that outlive neither their parent nor their use, and nor do their children."""

import contextlib
import os
import signal
import sys
import threading
from multiprocessing.connection import Connection, wait

import psutil

_WATCH_SECONDS = 0.2


def tie_to_parent(lifeline: Connection) -> None:
    """In a worker: die, with all descendants, when the other end of `lifeline` closes."""
    worker = os.getpid()
    # Ctrl-C is for the parent. Not SIG_IGN, which the programs that a job starts would inherit.
    signal.signal(signal.SIGINT, lambda *_: None)
    if sys.platform == "win32":
        threading.Thread(target=_watch, args=(worker, [lifeline]), daemon=True).start()
        return
    os.setsid()  # a group of its own holds even orphaned descendants
    pulse, beating = os.pipe()
    # A process and not a thread, which compiled code that holds the GIL would never let run.
    if os.fork() == 0:
        try:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            os.close(beating)
            _watch(worker, [lifeline, pulse])
        finally:
            os._exit(0)
    os.close(pulse)


def _watch(worker: int, ends: list[Connection | int]) -> None:
    # A process that the worker forked may hold its pipe open, so look at the family too.
    while not wait(ends, _WATCH_SECONDS) and worker in (os.getpid(), os.getppid()):
        pass
    kill_family(worker)


def kill_family(worker: int) -> None:
    """Kill a worker and everything that it started."""
    family = []
    with contextlib.suppress(psutil.Error):
        head = psutil.Process(worker)
        family = [head, *head.children(recursive=True)]
    for member in family:
        if member.pid != os.getpid():
            with contextlib.suppress(psutil.Error):
                member.kill()
    if sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(worker, signal.SIGKILL)
    elif worker == os.getpid():
        os._exit(1)
