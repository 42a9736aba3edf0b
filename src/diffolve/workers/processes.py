"""Ends a process together with everything that it started.

Each worker and each external command leads a session of its own. Unlike a process group, a session
also holds the children of `timeout`, `mpirun` or a shell with job control, and it has no terminal
at which a prompt could wait. This file also runs as a script that ends a session, so it imports
nothing from diffolve.
"""

import contextlib
import os
import sys
from collections.abc import Container, Iterable

import psutil


def kill_family(worker: int) -> None:
    """Kill a worker and everything that it started, also in sessions that its descendants lead."""
    family = []
    with contextlib.suppress(psutil.Error):
        head = psutil.Process(worker)
        if worker != os.getpid():
            head.suspend()  # or it could start a command that is not on the list
        family = [head, *head.children(recursive=True)]
    _kill(family[:1])  # the worker goes first, since it may not lead its session yet
    end_sessions({worker, *(member.pid for member in family)})
    _kill(family)
    if worker == os.getpid():
        os._exit(1)


def end_sessions(leaders: Container[int]) -> None:
    """Kill the processes in the sessions of `leaders`, and their descendants outside those."""
    killed: set[psutil.Process] = set()
    while found := _members(leaders) - killed:  # again, since one may have forked meanwhile
        _kill(found)
        killed |= found


def _members(leaders: Container[int]) -> set[psutil.Process]:
    found: set[psutil.Process] = set()
    for pid in psutil.pids():
        try:
            # Windows has no sessions of this kind. To `getsid`, 0 means the caller.
            if pid and (pid if sys.platform == "win32" else os.getsid(pid)) in leaders:
                process = psutil.Process(pid)
                if process not in found:
                    found.update([process, *process.children(recursive=True)])
        except (OSError, psutil.Error):  # it has ended, or is another user's
            pass
    return found


def _kill(processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        if process.pid != os.getpid():
            with contextlib.suppress(psutil.Error):
                process.kill()


if __name__ == "__main__":
    end_sessions({int(sys.argv[1])})
