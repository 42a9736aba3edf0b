"""Ends everything that a command started. It also runs as a script, so it imports no sibling.

A command leads a session of its own. Unlike a process group, that holds the children of `timeout`,
`mpirun` or a shell with job control, and it has no terminal at which a prompt could wait.
"""

import contextlib
import os
import sys

import psutil


def end_session(leader: int) -> None:
    """Kill the processes in the session of `leader`, and their descendants outside it."""
    killed: set[psutil.Process] = set()
    while found := _members(leader) - killed:  # again, since one may have forked meanwhile
        for process in found:
            with contextlib.suppress(psutil.Error):
                process.kill()
        killed |= found


def _members(leader: int) -> set[psutil.Process]:
    found: set[psutil.Process] = set()
    for pid in psutil.pids():
        with contextlib.suppress(OSError, psutil.Error):  # it has ended, or is another user's
            # Windows has no sessions of this kind. To `getsid`, 0 means the caller.
            if pid and (pid if sys.platform == "win32" else os.getsid(pid)) == leader:
                process = psutil.Process(pid)
                if process not in found:
                    found.update([process, *process.children(recursive=True)])
    return found


if __name__ == "__main__":
    end_session(int(sys.argv[1]))
