"""Starts a worker process that outlives neither its caller nor its use, and nor do its children.

On POSIX it comes from the fork server, which the first worker starts and the caller's exit ends.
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
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._inherited: object = None

    def fork(self, descriptors: list[int], env: dict[str, str]) -> None:
        """If that fails, the descriptors' other ends find them closed."""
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
            self._process = subprocess.Popen(
                [sys.executable, "-P", forkserver.__file__, *_search_path()],
                env=env,
                stdin=far.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=None if _is_inheritable(2) else subprocess.DEVNULL,
                start_new_session=True,
            )

    def stop(self) -> None:
        """Its workers go on."""
        if self._process:
            with self._requests, contextlib.suppress(OSError):
                self._requests.shutdown(socket.SHUT_WR)
            self._process.wait()
            self._process = None

    def disown(self) -> None:
        """In a fork of the caller, which needs a server of its own."""
        if self._process:
            self._requests.close()
            self._process.returncode = 0
        self._lock, self._process = threading.Lock(), None


def _search_path() -> list[str]:
    started_in = vars(multiprocessing.process)["ORIGINAL_DIR"] or ""
    return [str(entry) or started_in for entry in sys.path]


def _is_inheritable(descriptor: int) -> bool:
    """Where a standard stream is closed, its number is free, or taken by some other file."""
    try:
        return os.get_inheritable(descriptor)
    except OSError:
        return False


class _Forked:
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
        with far_pipe, far_lifeline:
            descriptors = [far_pipe.fileno(), far_lifeline.fileno(), *shared.values()]
            _server.fork(descriptors, {**os.environ, **env})
        with contextlib.suppress(ConnectionError):
            self.pipe.send((os.getcwd(), _search_path(), sys.argv, key, [*shared]))

    def end(self, patience: float = 0.0) -> int | None:
        """Kill it unless it exits in time, and give its exit code, or None if that is lost."""
        with self.pipe, self._lifeline:
            with contextlib.suppress(ConnectionError):
                if not self._lifeline.poll(patience):
                    self._lifeline.send_bytes(b"")
            with contextlib.suppress(EOFError, ConnectionError):
                return int(self._lifeline.recv())
        return None


class _Spawned:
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
    """In a spawned worker, which dies with its descendants when the lifeline closes."""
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
