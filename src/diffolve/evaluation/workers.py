"""The pool behind `workers=N`.

loky starts the processes. Each has a pipe of its own, and not an executor's shared queue, so that
one can be timed, killed and replaced while the others work on.
"""

import contextlib
import math
import multiprocessing
import os
import signal
import sys
import time
from multiprocessing.connection import Connection, wait

from loky.backend import get_context

from diffolve.authoring.arrays import Floats, Rows
from diffolve.errors import ConfigError, WorkerError
from diffolve.evaluation.jobs import JOB_SECONDS, Blame, Mailed, Report, run_job
from diffolve.evaluation.processes import kill_family, tie_to_parent, worker_count
from diffolve.evaluation.shipping import pack, unpack
from diffolve.space.task import Task

_EXIT_SECONDS = 5.0


class OwnPool:
    """Starts workers as jobs need them, up to `count`."""

    def __init__(self, task: Task, count: int, timeout: float | None) -> None:
        self.width = worker_count(count)
        # With a timeout, a job has to be a single evaluation.
        self.job_seconds = 0.0 if timeout else JOB_SECONDS
        self._timeout = timeout or math.inf
        self._task = pack(task)
        self._workers: list[_Worker] = []
        self._wanted = 0

    def offer(self, rows: Rows, points: Floats) -> bool:
        for worker in self._workers:
            if worker.idle:
                try:
                    worker.pipe.send((points, self.job_seconds))
                except OSError:  # it died idle, through no point's fault
                    self._dismiss(worker)
                    return False
                worker.rows, worker.deadline = rows, time.monotonic() + self._timeout
                return True
        self._wanted = min(self.width, 2 * len(self._workers) + 2)
        return False

    def collect(self, patience: float) -> list[tuple[Rows, Report]]:
        self._hire()
        workers = [*self._workers]
        first_deadline = min((worker.deadline for worker in workers), default=0.0)
        patience = max(0.0, min(patience, first_deadline - time.monotonic()))
        readable = wait([worker.pipe for worker in workers], patience)
        ended = []
        for worker in workers:
            report = None
            if worker.pipe in readable:
                report = self._read(worker)
            elif time.monotonic() >= worker.deadline and not worker.pipe.poll():
                self._dismiss(worker)
                late = TimeoutError(f"an evaluation took over the timeout of {self._timeout:g} s")
                report = Report(error=late, blame=Blame.JOB)
            if report and worker.rows is not None:
                ended.append((worker.rows, report))
                worker.rows, worker.deadline = None, math.inf
        return ended

    def close(self) -> None:
        try:
            # Idle workers may exit in good order, which flushes the files that they hold open.
            leaving = [worker for worker in self._workers if worker.idle]
            for worker in leaving:
                with contextlib.suppress(OSError):
                    worker.pipe.send(None)
            deadline = time.monotonic() + _EXIT_SECONDS
            for worker in leaving:
                worker.process.join(max(0.0, deadline - time.monotonic()))
        finally:
            while self._workers:
                self._dismiss(self._workers[-1])

    def _hire(self) -> None:
        first_new = len(self._workers)
        while len(self._workers) < self._wanted:
            self._workers.append(_Worker())
        self._wanted = 0
        for worker in self._workers[first_new:]:
            with contextlib.suppress(OSError):  # reading from it will tell of its death
                worker.pipe.send(self._task)

    def _read(self, worker: "_Worker") -> Report | None:
        try:
            mailed: Mailed = worker.pipe.recv()
        except (EOFError, OSError):
            self._dismiss(worker)
            death = f"a worker process {_fate(worker.process.exitcode)}"
            if not worker.ready:
                raise WorkerError(f"{death} while it was starting") from None
            return Report(error=WorkerError(f"{death} during an evaluation"), blame=Blame.JOB)
        report = mailed.received()
        if not worker.ready and report.error is not None:
            raise report.error
        worker.ready = True
        return report

    def _dismiss(self, worker: "_Worker") -> None:
        if worker.process.exitcode is None:
            kill_family(worker.process.pid)
        worker.lifeline.close()
        worker.pipe.close()
        worker.process.join()
        self._workers.remove(worker)


class _Worker:
    def __init__(self) -> None:
        self.ready = False
        self.rows: Rows | None = None
        self.deadline = math.inf
        self.pipe, far_pipe = multiprocessing.Pipe()
        far_lifeline, self.lifeline = multiprocessing.Pipe(duplex=False)
        with far_pipe, far_lifeline:
            self.process = get_context("loky").Process(target=_serve, args=(far_pipe, far_lifeline))
            self.process.start()

    @property
    def idle(self) -> bool:
        return self.ready and self.rows is None


def _serve(pipe: Connection, lifeline: Connection) -> None:
    """The life of a worker. An empty first report says that it is ready."""
    tie_to_parent(lifeline)
    if sys.platform != "win32":
        os.set_inheritable(pipe.fileno(), False)
    with contextlib.suppress(EOFError, ConnectionError):  # the parent is gone
        try:
            task = unpack(pipe.recv())
        except ConfigError as error:
            pipe.send(Mailed.of(Report(error=error)))
            return
        pipe.send(Mailed(Report()))
        while job := pipe.recv():
            report = run_job(task, *job)
            if sys.stdout and not sys.stdout.closed:
                sys.stdout.flush()
            pipe.send(Mailed.of(report))


def _fate(exit_code: int) -> str:
    if -exit_code in set(signal.Signals):
        return f"died of {signal.Signals(-exit_code).name}"
    return f"exited with status {exit_code}"
