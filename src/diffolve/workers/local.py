"""The pool behind `workers=N`.

Each worker has a pipe of its own and at most one job, so that it can be timed, killed and replaced
while the others work on, and only one job can have caused its death. Workers start as jobs need
them. SIGTERM usually comes from outside, as from a batch system, so the job is then done again.
"""

import contextlib
import math
import multiprocessing
import signal
import time
from collections import deque
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from typing import Any

from diffolve.errors import ConfigError, WorkerError
from diffolve.workers.calls import JOB_REPEATED, Sender
from diffolve.workers.launch import Process
from diffolve.workers.pool import Reply

_EXIT_SECONDS = 5.0
_MOST_PIPES = 60  # Windows waits for at most 63 handles at once
_MOST_SIGTERMS = 3  # a job that is ended this often is taken to be the cause


def worker_count(count: int) -> int:
    """The number of workers, where -1 stands for one on each core that this process may use."""
    if count != -1:
        return count
    import loky

    return int(loky.cpu_count())


class LocalPool:
    """A `Pool` of processes on this machine, with `env` added to their environment.

    Pass `own_noise=False` if the function seeds the random generators itself, as a study does.
    """

    def __init__(
        self,
        function: Callable[[Any], Any],
        count: int,
        *,
        timeout: float | None = None,
        env: dict[str, str] | None = None,
        own_noise: bool = True,
    ) -> None:
        if multiprocessing.current_process().daemon:
            raise ConfigError(
                "cannot start workers from a daemonic process, such as that of a "
                "multiprocessing.Pool job or a Dask task. Leave out workers and timeout here, or "
                "start this job from a concurrent.futures.ProcessPoolExecutor."
            )
        self.width = worker_count(count)
        self._timeout, self._env = timeout or math.inf, env or {}
        self._sender = Sender(function, own_noise)
        self._workers: list[_Worker] = []
        self._wanted = self._failed_starts = 0
        self._again: deque[tuple[Any, bytes, int]] = deque()
        self._replies: list[Reply] = []

    def offer(self, ticket: Any, argument: Any) -> bool:
        worker = None if self._again else self._idle_worker()
        if worker:
            worker.give((ticket, self._sender.request(argument), 0), self._timeout)
        return worker is not None

    def collect(self, patience: float) -> list[Reply]:
        while self._again and (idle := self._idle_worker()):
            idle.give(self._again.popleft(), self._timeout)
        self._start_workers()
        deadline = min((worker.deadline for worker in self._workers), default=0.0)
        patience = 0.0 if self._replies else min(patience, deadline - time.monotonic())
        readable = _readable([worker.pipe for worker in self._workers], patience)
        for worker in [*self._workers]:
            if worker.pipe in readable:
                self._read(worker)
            elif worker.job and time.monotonic() >= worker.deadline and not worker.pipe.poll():
                self._remove(worker)
                late = TimeoutError(f"an evaluation took over the timeout of {self._timeout:g} s")
                self._replies.append(Reply(worker.job[0], death=late))
        replies, self._replies = self._replies, []
        self._sender.note(replies)
        return replies

    def close(self) -> None:
        try:
            # Idle workers may exit in good order, which flushes the files that they hold open.
            leaving = [worker for worker in self._workers if worker.ready and not worker.job]
            for worker in leaving:
                worker.send(b"")
            deadline = time.monotonic() + _EXIT_SECONDS
            for worker in leaving:
                self._remove(worker, max(0.0, deadline - time.monotonic()))
        finally:
            while self._workers:
                self._remove(self._workers[-1])

    def _idle_worker(self) -> "_Worker | None":
        for worker in self._workers:
            # The pipe of an idle worker is readable only once it has died.
            if worker.ready and not worker.job and not worker.pipe.poll():
                return worker
        self._wanted = min(self.width, 2 * len(self._workers) + 2)
        return None

    def _start_workers(self) -> None:
        first_new = len(self._workers)
        while len(self._workers) < self._wanted:
            self._workers.append(_Worker(self._env))
        self._wanted = 0
        for worker in self._workers[first_new:]:
            worker.send(self._sender.data)

    def _read(self, worker: "_Worker") -> None:
        job, worker.job, worker.deadline = worker.job, None, math.inf
        try:
            answer = worker.pipe.recv_bytes()
        except (EOFError, OSError):
            code = self._remove(worker, _EXIT_SECONDS)
            death = f"a worker process {_fate(code)}"
            if not worker.ready:
                self._failed_starts += 1
                from_outside = code in (-signal.SIGTERM, None)
                if not from_outside or self._failed_starts >= _MOST_SIGTERMS * self.width:
                    raise WorkerError(f"{death} while it was starting") from None
            elif job and code == -signal.SIGTERM and job[2] + 1 < _MOST_SIGTERMS:
                self._again.append((job[0], job[1], job[2] + 1))
            elif job:
                self._replies.append(
                    Reply(job[0], death=WorkerError(f"{death} during an evaluation"))
                )
            return
        if answer == JOB_REPEATED:
            worker.job, worker.deadline = job, time.monotonic() + self._timeout
            return
        value = self._sender.value(answer)
        worker.ready, self._failed_starts = True, 0
        if job:
            self._replies.append(Reply(job[0], value))

    def _remove(self, worker: "_Worker", patience: float = 0.0) -> int | None:
        self._workers.remove(worker)
        return worker.process.end(patience)


class _Worker:
    def __init__(self, env: dict[str, str]) -> None:
        self.ready = False
        self.job: tuple[Any, bytes, int] | None = None
        """The current job's ticket and request, and how often SIGTERM has ended that job."""
        self.deadline = math.inf
        self.process = Process(env)
        self.pipe = self.process.pipe

    def give(self, job: tuple[Any, bytes, int], timeout: float) -> None:
        self.job = job
        self.send(job[1])
        self.deadline = time.monotonic() + timeout

    def send(self, data: bytes) -> None:
        with contextlib.suppress(OSError):  # the worker has died, which the next read reports
            self.pipe.send_bytes(data)


def _readable(pipes: list[Connection], patience: float) -> list[Any]:
    if len(pipes) <= _MOST_PIPES:
        return wait(pipes, max(0.0, patience))
    deadline = time.monotonic() + patience
    groups = [pipes[start : start + _MOST_PIPES] for start in range(0, len(pipes), _MOST_PIPES)]
    while not (found := [pipe for group in groups for pipe in wait(group, 0)]):
        if time.monotonic() >= deadline:
            break
        time.sleep(0.001)
    return found


def _fate(exit_code: int | None) -> str:
    if exit_code is None:
        return "was lost"
    if -exit_code in set(signal.Signals):
        return f"died of {signal.Signals(-exit_code).name}"
    return f"exited with status {exit_code}"
