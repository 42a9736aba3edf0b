"""Cuts a batch into jobs for a pool, and decides what each report means."""

import contextlib
import math
import time
from collections import deque
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from diffolve.authoring.arrays import Floats, Rows
from diffolve.evaluation.jobs import Blame, Pool, Report
from diffolve.evaluation.serial import ROW_BLOCK, not_square
from diffolve.space.task import Values

Deliver: TypeAlias = Callable[[Rows, Values], None]
"""Takes the values of some rows of the batch."""
Evaluate: TypeAlias = Callable[[Floats, Deliver], None]

_POLL_SECONDS = 0.5
_GRACE_SECONDS = 0.3
_LEAST_JOB_SECONDS = 0.002


class Scheduler:
    """Delivers each row of a batch once, as soon as it has a value.

    `skip` is told of each error that made a point fail. Without it, such an error is raised.
    """

    def __init__(
        self, pool: Pool, vectorized: bool, skip: Callable[[BaseException], None] | None
    ) -> None:
        self._pool, self._vectorized, self._skip = pool, vectorized, skip
        self._point_seconds = math.inf
        self._in_flight = 0
        self._fresh: deque[Rows] = deque()
        self._suspects: deque[Rows] = deque()
        """Single rows of a job that failed as a whole."""
        self._isolated: deque[Rows] = deque()
        """Single rows that are tried with nothing else in flight."""
        self._alone = False

    def evaluate(self, points: Floats, deliver: Deliver) -> None:
        self._fresh.append(np.arange(len(points)))
        ended: deque[tuple[Rows, Report]] = deque()
        try:
            while self._in_flight or self._fresh or self._suspects or self._isolated:
                self._hand_out(points)
                ended += self._pool.collect(_POLL_SECONDS)
                while ended:
                    self._in_flight -= 1
                    self._settle(*ended.popleft(), deliver)
        except BaseException:
            with contextlib.suppress(Exception):  # the first error is the one to report
                self._salvage(ended, deliver)
            raise

    def _hand_out(self, points: Floats) -> None:
        while not (self._alone and self._in_flight):
            queue = self._suspects or self._fresh
            self._alone = not queue and not self._in_flight
            if self._alone:
                queue = self._isolated
            if not queue:
                return
            size = self._job_size(len(queue[0]), *points.shape)
            rows, rest = queue[0][:size], queue[0][size:]
            if not self._pool.offer(rows, points[rows]):
                return
            self._in_flight += 1
            queue.popleft()
            if len(rest):
                queue.appendleft(rest)

    def _job_size(self, left: int, n: int, dim: int) -> int:
        width = self._pool.width
        size = min(left, math.ceil(n / width))
        if self._vectorized:
            size = math.ceil(size / ROW_BLOCK) * ROW_BLOCK
            size = left if left - size < ROW_BLOCK else size
            return not_square(size, dim) if self._point_seconds == math.inf else size
        # Jobs shrink towards the end of the batch, so that the workers finish together.
        share = max(math.ceil(left / width), _LEAST_JOB_SECONDS / self._point_seconds)
        return max(1, int(min(size, share, self._pool.job_seconds / self._point_seconds)))

    def _settle(self, rows: Rows, report: Report, deliver: Deliver) -> None:
        if report.values is not None:
            count = len(report.values[0])
            self._point_seconds = max(report.seconds / count, 1e-9)
            deliver(rows[:count], report.values)
            rows = rows[count:]
        if report.error is not None:
            if self._skip is None or report.blame is Blame.RUN:
                raise report.error
            if report.blame is Blame.WORKER and not self._alone:
                self._isolated += np.split(rows, len(rows))
                return
            if report.blame is Blame.JOB and len(rows) > 1:
                self._suspects += np.split(rows, len(rows))
                return
            self._skip(report.error)
            deliver(rows[:1], (np.full(1, np.nan), None, None))
            rows = rows[1:]
        if len(rows):
            self._fresh.append(rows)

    def _salvage(self, ended: deque[tuple[Rows, Report]], deliver: Deliver) -> None:
        """Before an error ends the run, take the values that are finished or nearly so."""
        deadline = time.monotonic() + _GRACE_SECONDS
        while True:
            while ended:
                rows, report = ended.popleft()
                self._in_flight -= 1
                if report.values is not None:
                    deliver(rows[: len(report.values[0])], report.values)
            patience = deadline - time.monotonic()
            if self._in_flight <= 0 or patience <= 0:
                return
            ended += self._pool.collect(patience)
