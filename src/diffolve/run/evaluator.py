"""Evaluates points as `workers`, `on_error`, `timeout` and `cache` say.

Points pass the cache, and then the scheduler, which runs them on a pool. Their values come back
through the outage guard, and go into the cache as they are delivered. Each submitted point is
delivered once, unless an error ends the run first.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, Literal

import numpy as np

from diffolve.authoring import Floats, Rows
from diffolve.config.values import convert
from diffolve.run.cache import Cache
from diffolve.run.outage import OutageGuard
from diffolve.run.scheduler import Deliver, JobRunner, Scheduler
from diffolve.space.task import Task
from diffolve.space.values import Names, Values
from diffolve.workers.choose import checked_timeout, checked_workers, open_pool
from diffolve.workers.pool import Pool, Reply

REPORT_SECONDS = 0.25
"""How long the calling process evaluates before it tells the values, if anyone is watching."""
_JOB_SECONDS = 0.05


class _InProcess:
    """A pool that runs each job at once, in the calling process."""

    width = 1

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function
        self._replies: list[Reply] = []

    def offer(self, ticket: Any, argument: Any) -> bool:
        if self._replies:
            return False
        self._replies.append(Reply(ticket, self._function(argument)))
        return True

    def collect(self, patience: float) -> list[Reply]:
        replies, self._replies = self._replies, []
        return replies

    def close(self) -> None:
        self._replies.clear()


class Evaluator:
    """Evaluates points, here or on workers, and applies the cache and `on_error`.

    Close it to end the workers.
    """

    def __init__(
        self,
        task: Task,
        workers: Any = None,
        on_error: str = "raise",
        timeout: float | None = None,
        cache: bool = False,
    ) -> None:
        self.task = task
        self.skips = convert(on_error, Literal["raise", "skip"], "on_error") == "skip"
        self._cache = Cache() if convert(cache, bool, "cache") else None
        workers, self.timeout = checked_workers(workers), checked_timeout(timeout)
        self.parallel = workers not in (None, 1)
        # Only a process of its own lets an evaluation be ended, or die, while the run goes on.
        self.uses_workers = bool(self.parallel or self.timeout or (self.skips and workers))
        self.only_calls = not (self.uses_workers or self.skips or self._cache)
        """Whether calling the task is all there is to do."""
        runner = JobRunner(task)
        self._pool: Pool = _InProcess(runner)
        job_seconds = REPORT_SECONDS
        if self.uses_workers:
            self._pool = open_pool(runner, workers or 1, self.timeout)
            job_seconds = 0.0 if self.timeout else _JOB_SECONDS  # a timeout is for one evaluation
        self.scheduler = Scheduler(self._pool, task, job_seconds)
        self.guard = OutageGuard(self.probe)
        self.first_skipped: BaseException | None = None
        self._kinds_skipped: set[str] = set()

    @property
    def width(self) -> int:
        """How many evaluations can run at once."""
        return self._pool.width

    def evaluate(self, points: Floats, deliver: Deliver) -> None:
        """Deliver the values of all points, with their rows as ids."""
        with self.salvaging(deliver):
            self.submit(np.arange(len(points)), points, deliver)
            self.finish(deliver)

    def submit(self, ids: Rows, points: Floats, deliver: Deliver, apart: bool = False) -> None:
        """Queue these points, and deliver at once those that the cache knows.

        With `apart`, no point waits for another in its job.
        """
        hits: list[tuple[Values, Rows]] = []
        if self._cache:
            new, hits = self._cache.split(ids, points)
            ids, points = ids[new], points[new]
        if len(ids):
            self.scheduler.submit(ids, points, apart)
        for hit in hits:
            deliver(*hit)

    def step(self, deliver: Deliver, wait: bool = True) -> None:
        """Deliver what has ended, after waiting a while for something to."""
        if self._cache:
            deliver = functools.partial(_deliver_and_remember, self._cache, deliver)

        def succeed(values: Values, ids: Rows) -> None:
            self.guard.take(values, ids, deliver)

        def fail(values: Values, ids: Rows, error: BaseException) -> None:
            self.guard.take(values, ids, deliver, error)
            self._log(error)

        if self.scheduler.load:
            self.scheduler.step(succeed, fail if self.skips else None, wait)
        if self.guard.holds_values:
            self.guard.settle(deliver, idle=wait and not self.scheduler.load)

    def finish(self, deliver: Deliver) -> None:
        """Deliver all points that have been submitted."""
        while self.scheduler.load or self.guard.holds_values:
            self.step(deliver)

    @contextlib.contextmanager
    def salvaging(self, deliver: Deliver) -> Iterator[None]:
        """If the block raises, first deliver the values that are finished or nearly so."""
        try:
            yield
        except BaseException:
            self.scheduler.salvage(deliver)
            raise

    def probe(self, points: Floats, names: Names | None = None) -> list[Floats | BaseException]:
        """Evaluate points outside the run, as a `Probe` does. Nothing else may be under way.

        The constraints come in the order of `names`.
        """
        found: list[Any] = [None] * len(points)

        def deliver(values: Values, rows: Rows, error: BaseException | None = None) -> None:
            for row, numbers in zip(rows, rows_to_compare(values, names), strict=True):
                found[row] = numbers if error is None else error

        self.scheduler.submit(np.arange(len(points)), points)
        while self.scheduler.load:
            self.scheduler.step(deliver, deliver)
        return found

    def close(self) -> None:
        self._pool.close()

    def _log(self, error: BaseException) -> None:
        self.first_skipped = error if self.first_skipped is None else self.first_skipped
        if (kind := type(error).__qualname__) not in self._kinds_skipped:
            self._kinds_skipped.add(kind)
            import logging

            logging.getLogger("diffolve").warning(
                "A point counts as failed after %s: %s (more of this type are only counted)",
                kind,
                error,
            )


def rows_to_compare(values: Values, names: Names | None) -> Floats:
    """The `rows` of these values, with their constraints in the order of `names`.

    If they have other constraints than those, the rows get a length that no stored row has.
    """
    try:
        return (values if names is None else values.in_columns(names)).rows()
    except ValueError:
        return np.pad(values.rows(), ((0, 0), (0, sum(map(len, names or ())) + 1)))


def _deliver_and_remember(cache: Cache, deliver: Deliver, values: Values, ids: Rows) -> None:
    for piece in ((values, ids), *cache.store(values, ids)):
        deliver(*piece)
