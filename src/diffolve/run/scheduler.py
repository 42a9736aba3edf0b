"""Cuts points into jobs for a pool, and finds out which point a failed job is to be blamed on.

A job is a few points for one worker. Each point ends exactly once: with its values, as soon as they
arrive, or as a failure. A job that fails as a whole is tried again point by point.
"""

import contextlib
import math
import time
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import attrs
import numpy as np

from diffolve.authoring import Floats, Rows
from diffolve.space.task import Task, note_point
from diffolve.space.values import Values
from diffolve.workers.pool import Pool, Reply

Deliver: TypeAlias = Callable[[Values, Rows], None]
"""Takes the values of the points with these ids."""
Fail: TypeAlias = Callable[[Values, Rows, BaseException], None]
"""Takes one point that failed: NaN with any constraint values, and the cause."""

_POLL_SECONDS = 0.5
_GRACE_SECONDS = 0.3
_LEAST_JOB_SECONDS = 0.002
_ROW_BLOCK = 4
"""BLAS takes rows in blocks. Cutting a batch between blocks leaves its rounding as it was."""


class JobReport(NamedTuple):
    """What a worker answers to a job."""

    values: Values | None
    """The values of the job's first points. A job ends at an error, or when its time is up."""
    seconds: float = 0.0
    error: BaseException | None = None
    culprit: str | None = None
    """What caused `error`: the "objective", a "constraint" or the "worker". Else it is fatal."""


class _Raised(Exception):
    """Marks its `__cause__` as the user's own, unlike a complaint about what was returned."""


@attrs.frozen
class _Marking:
    function: Callable[..., Any]
    culprit: str

    def __call__(self, *arguments: Any) -> Any:
        try:
            return self.function(*arguments)
        except (Exception, SystemExit) as error:
            raise _Raised(self.culprit) from error


class JobRunner:
    """The function that a pool calls for each job: it evaluates the job's points."""

    def __init__(self, task: Task) -> None:
        marked = [
            attrs.evolve(c, function=_Marking(c.function, "constraint")) for c in task.constraints
        ]
        objective = _Marking(task.objective, "objective")
        self._task = attrs.evolve(task, objective=objective, constraints=tuple(marked))

    def __call__(self, job: tuple[Floats, float, bool]) -> JobReport:
        (points, seconds, with_objective), start = job, time.monotonic()
        task = self._task
        if not with_objective:
            task = task.without_objective()
        # A copy, because points may arrive read-only, and a retry must find them unchanged.
        (values, error), culprit = task.evaluate(points.copy(), seconds), None
        if isinstance(error, _Raised):
            culprit, error = error.args[0], error.__cause__
        return JobReport(values, time.monotonic() - start, error, culprit)


def not_square(n: int, dim: int) -> int:
    """How many of n rows go first: a square would hide a function for SciPy's transposed layout."""
    if n != dim or n == 1:
        return n
    return n // (2 * _ROW_BLOCK) * _ROW_BLOCK or n - 1


class _Job(NamedTuple):
    ids: Rows
    points: Floats
    batch: int
    """How many points were submitted with these."""
    failure: JobReport | None = None
    """If set, the job's one point has failed so, and only its constraints are still wanted."""

    def part(self, rows: slice) -> "_Job":
        return _Job(self.ids[rows], self.points[rows], self.batch, self.failure)


class Scheduler:
    """Keeps a pool busy with the points that were submitted.

    `job_seconds` is the work in one job: enough to hide its overhead, and little to lose.
    """

    def __init__(self, pool: Pool, task: Task, job_seconds: float) -> None:
        self._pool, self._task, self._job_seconds = pool, task, job_seconds
        self._point_seconds = math.inf
        self._queue: deque[_Job] = deque()
        self._replies: deque[Reply] = deque()
        self._in_flight = 0
        self.load = 0
        """The number of points that were submitted, and have not ended."""
        self.slowest = 0.0
        """The most seconds that one call of the task has taken so far."""

    def submit(self, ids: Rows, points: Floats, apart: bool = False) -> None:
        """Queue these points. With `apart`, no point waits for another in its job."""
        self._queue.append(_Job(ids, points, 1 if apart else len(ids)))
        self.load += len(ids)

    def step(self, deliver: Deliver, fail: Fail | None, wait: bool = True) -> None:
        """Hand out jobs and take in those that have ended. Without `fail`, a failure is raised."""
        while self._queue:
            job = self._queue[0]
            size = self._job_size(len(job.ids), job.batch, job.points.shape[1])
            first = job if size == len(job.ids) else job.part(slice(size))
            if not self._pool.offer(first, (first.points, self._job_seconds, job.failure is None)):
                break
            self._in_flight += 1
            self._queue.popleft()
            if first is not job:
                self._queue.appendleft(job.part(slice(size, None)))
        self._replies += self._pool.collect(_POLL_SECONDS if wait else 0.0)
        while self._replies:
            self._settle(*self._next_report(), deliver, fail)

    def salvage(self, deliver: Deliver) -> None:
        """Before an error ends the run, take the values that are finished or nearly so."""
        deadline = time.monotonic() + _GRACE_SECONDS
        with contextlib.suppress(Exception):  # the first error is the one to report
            while True:
                while self._replies:
                    job, report = self._next_report()
                    if report.values is not None and job.failure is None:
                        deliver(report.values, job.ids[: len(report.values.f)])
                patience = deadline - time.monotonic()
                if self._in_flight <= 0 or patience <= 0:
                    return
                self._replies += self._pool.collect(patience)

    def _job_size(self, left: int, n: int, dim: int) -> int:
        if n == 1:
            return 1
        width = self._pool.width
        size = min(left, math.ceil(n / width))
        if self._task.vectorized:
            size = math.ceil(size / _ROW_BLOCK) * _ROW_BLOCK
            size = left if left - size < _ROW_BLOCK else size
            return not_square(size, dim) if self._point_seconds == math.inf else size
        # Jobs shrink towards the end of the batch, so that the workers finish together.
        share = max(math.ceil(left / width), _LEAST_JOB_SECONDS / self._point_seconds)
        return max(1, int(min(size, share, self._job_seconds / self._point_seconds)))

    def _next_report(self) -> tuple[_Job, JobReport]:
        reply = self._replies.popleft()
        self._in_flight -= 1
        report = JobReport(None, math.nan, reply.death, "worker") if reply.death else reply.value
        return reply.ticket, report

    def _settle(self, job: _Job, report: JobReport, deliver: Deliver, fail: Fail | None) -> None:
        error, done = report.error, 0
        if job.failure and fail and (error is None or report.culprit):
            self._fail(job, job.failure, report.values, fail)
            return
        if report.values is not None:
            done = len(report.values.f)
            self._point_seconds, self.load = max(report.seconds / done, 1e-9), self.load - done
            self.slowest = max(self.slowest, report.seconds)
            deliver(report.values, job.ids[:done])
        if error is not None:
            job, done = job.part(slice(done, None)), 1
            unclear = len(job.ids) > 1 and (self._task.vectorized or report.culprit == "worker")
            if not unclear:
                note_point(error, self._task.space, job.points[0])
            if fail is None or report.culprit is None:
                raise error
            if unclear:
                self._queue.appendleft(job._replace(batch=1))
                return
            if self._task.constraints and report.culprit != "constraint":
                self._queue.appendleft(job.part(slice(1))._replace(failure=report))
            else:
                self._fail(job, report, None, fail)
        if done < len(job.ids):
            self._queue.append(job.part(slice(done, None)))

    def _fail(self, job: _Job, report: JobReport, constraints: Values | None, fail: Fail) -> None:
        assert report.error is not None
        before = report.values.seconds if report.values else None
        seconds = np.full(1, report.seconds - (0.0 if before is None else before.sum()))
        cause = f"{type(report.error).__name__}: {report.error}"
        failed = Values(np.full(1, np.nan), seconds=seconds, failure=cause)
        if constraints:
            failed = failed.after_constraints_of(constraints)
        self.load -= 1
        fail(failed, job.ids[:1], report.error)
