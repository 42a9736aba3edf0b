"""A fork of the calling process, which calls a function exactly as the caller would.

Nothing is sent to it but arguments, so it has the caller's very modules, caches and settings.
Unlike the caller, it can crash or be killed without ending the run.
"""

import contextlib
import multiprocessing
import os
import pickle
import random
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, NoReturn

from diffolve.errors import WorkerError
from diffolve.workers.processes import kill_family

CAN_FORK = hasattr(os, "fork")


class ForkOfCaller:
    """Calls `function` in one fork of this process. Close it to end the fork and its children."""

    def __init__(self, function: Callable[[Any], Any], timeout: float) -> None:
        self._timeout = timeout
        self._pipe, far_pipe = multiprocessing.Pipe()
        _flush_output()  # or the fork would print the caller's pending text again
        random_state = random.getstate()
        with far_pipe, warnings.catch_warnings():
            # Python warns that a fork with threads may deadlock. The timeout ends one that does.
            warnings.simplefilter("ignore", DeprecationWarning)
            self._pid = os.fork()
            if not self._pid:
                random.setstate(random_state)  # Python seeds it anew in a fork
                self._pipe.close()
                _serve(function, far_pipe)

    def __call__(self, argument: Any) -> Any:
        """The function's answer. Raises `WorkerError` if the fork dies, or `TimeoutError`."""
        try:
            self._pipe.send(argument)
            if self._pipe.poll(self._timeout):
                return self._pipe.recv()
        except (EOFError, OSError, pickle.UnpicklingError):
            raise WorkerError("the process died") from None
        raise TimeoutError(f"it took over {self._timeout:g} s")

    def close(self) -> None:
        kill_family(self._pid)
        self._pipe.close()
        with contextlib.suppress(ChildProcessError):  # the user's own handler may have reaped it
            os.waitpid(self._pid, 0)


def _serve(function: Callable[[Any], Any], pipe: Connection) -> NoReturn:
    """The life of the fork, which must never return into the caller's code."""
    try:
        caller = os.getppid()
        os.setsid()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        threading.Thread(target=_die_with, args=(caller,), daemon=True).start()
        while True:
            answer = function(pipe.recv())
            _flush_output()
            pipe.send(answer)
    finally:
        os._exit(1)


def _die_with(caller: int) -> None:
    pause = threading.Event()
    while os.getppid() == caller:
        pause.wait(0.2)
    kill_family(os.getpid())


def _flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):  # there is none, or closed
            stream.flush()
