"""Cuts a batch into jobs for a pool, and finds out which point a failed job is to be blamed on.

A job is a few points for one worker. Each row of a batch ends exactly once: with its values, as
soon as they arrive, or as a failure. A job that fails as a whole is tried again point by point.
"""

import contextlib
import functools
import math
import os
import sys
import time
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import attrs
import numpy as np

from diffolve.authoring import Floats, Rows
from diffolve.space.task import Task, Values, note_point
from diffolve.workers.pool import Pool, Reply

Deliver: TypeAlias = Callable[[Values, Rows], None]
"""Takes the values of some rows of the batch."""
Fail: TypeAlias = Callable[[Values, Rows, BaseException], None]
"""Takes one row that failed: NaN with any constraint values, and the cause."""

_PROGRAM_STARTS = {"subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn"}
_POLL_SECONDS = 0.5
_GRACE_SECONDS = 0.3
_LEAST_JOB_SECONDS = 0.002
_ROW_BLOCK = 4
"""BLAS takes rows in blocks. Cutting a batch between blocks leaves its rounding as it was."""


class Report(NamedTuple):
    values: Values | None
    """For the job's first points. A job ends at an error, or when its time is up."""
    seconds: float = 0.0
    error: BaseException | None = None
    culprit: str | None = None
    """The "objective", a "constraint" or the "worker". Any other error cannot be skipped."""
    uses_files: bool = False
    """Whether it started a program or overwrote a file, and so may disturb another evaluation."""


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
    """The function that a pool calls."""

    def __init__(self, task: Task, parallel: bool) -> None:
        self._parallel = parallel
        marked = [
            attrs.evolve(c, function=_Marking(c.function, "constraint")) for c in task.constraints
        ]
        objective = _Marking(task.objective, "objective")
        self._task = attrs.evolve(task, objective=objective, constraints=tuple(marked))

    def __call__(self, job: tuple[Floats, float, bool]) -> Report:
        (points, seconds, with_objective), start = job, time.monotonic()
        task = self._task
        if not with_objective:
            task = attrs.evolve(task, objective=lambda *_: np.full(1, np.nan))
        # A copy, because points may arrive read-only, and a retry must find them unchanged.
        uses = _file_uses() if self._parallel else [0]
        before, (values, error), culprit = uses[0], task.evaluate(points.copy(), seconds), None
        if isinstance(error, _Raised):
            culprit, error = error.args[0], error.__cause__
        return Report(values, time.monotonic() - start, error, culprit, uses[0] > before)


@functools.cache
def _file_uses() -> list[int]:
    """A live count of the programs that this process starts, and the files that it overwrites."""
    count = [0]

    def listen(event: str, details: tuple[Any, ...]) -> None:
        count[0] += event in _PROGRAM_STARTS or (event == "open" and bool(details[2] & os.O_TRUNC))

    sys.addaudithook(listen)
    return count


def not_square(n: int, dim: int) -> int:
    """How many of n rows go first: a square would hide a function for SciPy's transposed layout."""
    if n != dim or n == 1:
        return n
    return n // (2 * _ROW_BLOCK) * _ROW_BLOCK or n - 1


class _Job(NamedTuple):
    rows: Rows
    failure: BaseException | None = None
    """Why its one point has failed. The job then fetches the constraints, which still steer."""


class Scheduler:
    """`job_seconds` is the work in one job: enough to hide its overhead, and little to lose."""

    def __init__(self, pool: Pool, task: Task, job_seconds: float) -> None:
        self._pool, self._task, self._job_seconds = pool, task, job_seconds
        self._point_seconds = math.inf
        self._queue: deque[_Job] = deque()
        self._replies: deque[Reply] = deque()
        self._in_flight = 0
        self.uses_files = False

    def evaluate(self, points: Floats, deliver: Deliver, fail: Fail | None) -> None:
        """Without `fail`, the first failure is raised."""
        self._queue.append(_Job(np.arange(len(points))))
        try:
            while self._in_flight or self._queue:
                self._hand_out(points)
                self._replies += self._pool.collect(_POLL_SECONDS)
                while self._replies:
                    self._settle(*self._next_report(), points, deliver, fail)
        except BaseException:
            self._queue.clear()
            with contextlib.suppress(Exception):  # the first error is the one to report
                self._salvage(deliver)
            raise

    def _hand_out(self, points: Floats) -> None:
        while self._queue:
            rows, failure = self._queue[0]
            size = self._job_size(len(rows), *points.shape)
            argument = points[rows[:size]], self._job_seconds, failure is None
            if not self._pool.offer(_Job(rows[:size], failure), argument):
                return
            self._in_flight += 1
            self._queue.popleft()
            if size < len(rows):
                self._queue.appendleft(_Job(rows[size:]))

    def _job_size(self, left: int, n: int, dim: int) -> int:
        width = self._pool.width
        size = min(left, math.ceil(n / width))
        if self._task.vectorized:
            size = math.ceil(size / _ROW_BLOCK) * _ROW_BLOCK
            size = left if left - size < _ROW_BLOCK else size
            return not_square(size, dim) if self._point_seconds == math.inf else size
        # Jobs shrink towards the end of the batch, so that the workers finish together.
        share = max(math.ceil(left / width), _LEAST_JOB_SECONDS / self._point_seconds)
        return max(1, int(min(size, share, self._job_seconds / self._point_seconds)))

    def _next_report(self) -> tuple[_Job, Report]:
        reply = self._replies.popleft()
        self._in_flight -= 1
        return reply.ticket, Report(
            None, 0.0, reply.death, "worker"
        ) if reply.death else reply.value

    def _settle(
        self, job: _Job, report: Report, points: Floats, deliver: Deliver, fail: Fail | None
    ) -> None:
        rows, no_value = job.rows, (np.full(1, np.nan), None, None)
        self.uses_files |= report.uses_files
        if report.error is not None and report.culprit is None and report.values is None:
            fail = None
        if job.failure is not None and fail:
            fail(report.values or no_value, rows, job.failure)
            return
        if report.values is not None:
            count = len(report.values[0])
            self._point_seconds = max(report.seconds / count, 1e-9)
            deliver(report.values, rows[:count])
            rows = rows[count:]
        if report.error is not None:
            unclear = len(rows) > 1 and (self._task.vectorized or report.culprit == "worker")
            if not unclear:
                note_point(report.error, self._task.space, points[rows[0]])
            if fail is None or report.culprit is None:
                raise report.error
            if unclear:
                self._queue.extendleft(map(_Job, np.split(rows, len(rows))[::-1]))
                return
            if self._task.constraints and report.culprit != "constraint":
                self._queue.appendleft(_Job(rows[:1], report.error))
            else:
                fail(no_value, rows[:1], report.error)
            rows = rows[1:]
        if len(rows):
            self._queue.append(_Job(rows))

    def _salvage(self, deliver: Deliver) -> None:
        """Before an error ends the run, take the values that are finished or nearly so."""
        deadline = time.monotonic() + _GRACE_SECONDS
        while True:
            while self._replies:
                job, report = self._next_report()
                if report.values is not None and job.failure is None:
                    deliver(report.values, job.rows[: len(report.values[0])])
            patience = deadline - time.monotonic()
            if self._in_flight <= 0 or patience <= 0:
                return
            self._replies += self._pool.collect(patience)
