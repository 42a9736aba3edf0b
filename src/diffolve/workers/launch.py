"""Starts worker processes. A worker and its children end when it is closed, or its caller dies.

On POSIX a worker comes from the fork server, which runs from first use until the caller exits.
The server is replaced once the caller's environment, user, cores or priority have changed, since
a worker would inherit the old ones. Windows cannot fork, so there loky starts a new interpreter.
"""

import atexit
import contextlib
import io
import multiprocessing
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection

from diffolve.workers import forkserver


class _Server:
    """The caller's handle on the fork server."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._inherited: object = None

    def fork(self, descriptors: list[int], env: dict[str, str]) -> None:
        """Ask for a worker with these descriptors. A failure shows as their pipes closing."""
        cores = os.sched_getaffinity(0) if sys.platform == "linux" else None
        inherited = env, os.geteuid(), cores, os.getpriority(os.PRIO_PROCESS, 0)
        with self._lock:
            if (
                not self._process
                or self._process.poll() is not None
                or inherited != self._inherited
            ):
                self.stop()
                self._start(env)
                self._inherited = inherited
            with contextlib.suppress(ConnectionError):
                socket.send_fds(self._requests, [b"!"], descriptors)

    def _start(self, env: dict[str, str]) -> None:
        self._requests, far = socket.socketpair()
        self._requests.setblocking(True)  # whatever default timeout the user has set
        with far:
            far.setblocking(True)
            flags = vars(subprocess)["_args_from_interpreter_flags"]()  # as multiprocessing does
            self._process = subprocess.Popen(
                [sys.executable, *flags, "-P", forkserver.__file__, *_search_path()],
                env=env,
                stdin=far.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=None if _is_inheritable(2) else subprocess.DEVNULL,
                start_new_session=True,
            )

    def stop(self) -> None:
        """End the server. The workers that it has forked keep running."""
        if self._process:
            with self._requests, contextlib.suppress(OSError):
                self._requests.shutdown(socket.SHUT_WR)
            self._process.wait()
            self._process = None

    def disown(self) -> None:
        """Forget the server without ending it, since a fork of the caller needs its own."""
        if self._process:
            self._requests.close()
            self._process.returncode = 0
        self._lock, self._process = threading.Lock(), None


def _search_path() -> list[str]:
    started_in = vars(multiprocessing.process)["ORIGINAL_DIR"] or ""
    return [str(entry) or started_in for entry in sys.path]


def _is_inheritable(descriptor: int) -> bool:
    """False if a standard stream was closed, even if another file has since taken its number."""
    try:
        return os.get_inheritable(descriptor)
    except OSError:
        return False


class _Forked:
    """A worker from the fork server. `pipe` carries its jobs, and the lifeline is to its guard."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self.pipe, far_pipe = multiprocessing.Pipe()
        self._lifeline, far_lifeline = multiprocessing.Pipe()
        for stream in (sys.stdout, sys.stderr):  # so that the caller's earlier lines come first
            with contextlib.suppress(AttributeError, OSError, ValueError):
                stream.flush()
        shared: dict[int | str, int] = {each: each for each in (1, 2) if _is_inheritable(each)}
        if tracker := vars(resource_tracker._resource_tracker)["_fd"]:
            shared["tracker"] = tracker
        key = bytes(multiprocessing.current_process().authkey)
        start_method = multiprocessing.get_start_method(allow_none=True)
        with far_pipe, far_lifeline:
            descriptors = [far_pipe.fileno(), far_lifeline.fileno(), *shared.values()]
            _server.fork(descriptors, {**os.environ, **env})
        with contextlib.suppress(ConnectionError):
            self.pipe.send((os.getcwd(), _search_path(), sys.argv, key, start_method, [*shared]))

    def end(self, patience: float = 0.0) -> int | None:
        """Kill the worker unless it exits in `patience` seconds. Return its exit code, if known."""
        with self.pipe, self._lifeline:
            with contextlib.suppress(ConnectionError):
                if not self._lifeline.poll(patience):
                    self._lifeline.send_bytes(b"")
            with contextlib.suppress(EOFError, ConnectionError):
                return int(self._lifeline.recv())
        return None


class _Spawned:
    """A worker that is a new interpreter, with the same interface as `_Forked`."""

    def __init__(self, env: Mapping[str, str]) -> None:
        import loky

        self.pipe, far_pipe = multiprocessing.Pipe()
        far_lifeline, self._lifeline = multiprocessing.Pipe(duplex=False)
        with (
            far_pipe,
            far_lifeline,
            # loky flushes both streams, which are None under pythonw.
            contextlib.redirect_stdout(sys.stdout or io.StringIO()),
            contextlib.redirect_stderr(sys.stderr or io.StringIO()),
        ):
            context, arguments = loky.backend.get_context("loky"), (far_pipe, far_lifeline)
            self._process = context.Process(target=_serve_while, args=arguments, env=dict(env))
            self._process.start()

    def end(self, patience: float = 0.0) -> int | None:
        from diffolve.workers.processes import kill_family

        with self.pipe, self._lifeline:
            self._process.join(patience)
            if self._process.exitcode is None:
                kill_family(self._process.pid)
            self._process.join()
        return int(self._process.exitcode)


def _serve_while(pipe: Connection, lifeline: Connection) -> None:
    """Run a spawned worker, which kills itself and its descendants when the lifeline closes."""
    from diffolve.workers.calls import serve_pipe
    from diffolve.workers.processes import kill_family

    def watch() -> None:
        multiprocessing.connection.wait([lifeline])
        kill_family(os.getpid())

    threading.Thread(target=watch, daemon=True).start()
    serve_pipe(pipe)


if sys.platform == "win32":
    Process = _Spawned
else:
    Process = _Forked
    _server = _Server()
    atexit.register(_server.stop)
    os.register_at_fork(after_in_child=_server.disown)
