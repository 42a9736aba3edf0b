"""The program that makes worker processes on POSIX, by forking itself.

It has imported NumPy and diffolve once, and never runs the user's code, so each worker is fresh
and yet costs milliseconds. Unlike the server of `multiprocessing`, it does not run the caller's
main script, and its workers exit in good order, which flushes the files that they hold open.

Its standard input is a socket. Each message there brings the descriptors for one worker, and the
server ends when that socket closes. Each worker's parent is a guard process, which kills the worker
and its descendants once the caller says so or dies, and then reports the worker's exit code. A
thread could not do this, since compiled code that holds the GIL would never let it run.
"""

import contextlib
import gc
import importlib
import multiprocessing
import os
import signal
import socket
import sys
import threading
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, wait

_PRELOADED = ("diffolve.run.scheduler", "diffolve.workers.calls", "diffolve.workers.processes")


def _main() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a batch system sends it to every process
    sys.path[:] = sys.argv[1:]
    gc.disable()
    # On macOS, the system's libraries that NumPy loads may not survive a fork.
    for name in _PRELOADED if sys.platform == "linux" else ():
        importlib.import_module(name)
    gc.freeze()  # or each collection would copy the pages that the workers share
    gc.enable()
    descriptors = _fork_for_each_request()
    pipe: Connection = Connection(descriptors[0])
    lifeline: Connection = Connection(descriptors[1])
    if worker := os.fork():
        try:
            pipe.close()
            _guard(worker, lifeline)
        finally:
            os._exit(0)
    lifeline.close()
    with contextlib.suppress(EOFError):  # the caller is gone
        _take_after_caller(pipe, descriptors[2:])
        from diffolve.workers.calls import serve_pipe

        serve_pipe(pipe)


def _fork_for_each_request() -> list[int]:
    """Serve requests for workers. This returns only in a child, with its request's descriptors."""
    signal.signal(signal.SIGCHLD, _reap)
    with socket.socket(fileno=os.dup(0)) as requests:
        while descriptors := socket.recv_fds(requests, 1, 8)[1]:
            if os.fork() == 0:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                os.dup2(1, 0)  # standard output is still the null device
                return descriptors
            for descriptor in descriptors:
                os.close(descriptor)
    os._exit(0)


def _reap(*_: object) -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _guard(worker: int, lifeline: Connection) -> None:
    from diffolve.workers.processes import kill_family

    exit_code, report = multiprocessing.Pipe(duplex=False)

    def await_exit() -> None:
        report.send(os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1]))

    threading.Thread(target=await_exit).start()
    wait([lifeline, exit_code])
    kill_family(worker)
    lifeline.send(exit_code.recv())


def _take_after_caller(pipe: Connection, descriptors: list[int]) -> None:
    """Start a session, and adopt the caller's present folder, `sys.path`, arguments and streams."""
    os.setsid()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    for descriptor in (pipe.fileno(), *descriptors):
        os.set_inheritable(descriptor, False)
    folder, sys.path[:], sys.argv[:], key, start_method, roles = pipe.recv()
    os.chdir(folder)
    importlib.invalidate_caches()
    multiprocessing.current_process().authkey = key  # for a manager's proxies
    multiprocessing.set_start_method(start_method, force=True)
    for role, descriptor in zip(roles, descriptors, strict=True):
        if role == "tracker":  # a new resource tracker would remove the caller's shared memory
            vars(resource_tracker._resource_tracker)["_fd"] = descriptor
        else:
            os.dup2(descriptor, role)
            os.close(descriptor)


if __name__ == "__main__":
    _main()
