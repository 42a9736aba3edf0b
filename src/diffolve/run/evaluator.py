"""Evaluation as `workers`, `on_error`, `timeout` and `cache` say.

Under `on_error="skip"`, a failure counts only once something has succeeded after it, or its batch
has ended. After a long streak the best point is tried first. If that fails too, the fault is not
the points': the run stops, and the failures that are still held back cost no budget.
"""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from diffolve.authoring import Floats, Rows
from diffolve.config.values import convert
from diffolve.errors import add_note
from diffolve.run.cache import Cache
from diffolve.run.scheduler import Deliver, JobRunner, Scheduler
from diffolve.space.task import Task, Values
from diffolve.workers.choose import checked_timeout, checked_workers, open_pool
from diffolve.workers.pool import Pool, Reply

REPORT_SECONDS = 0.25
"""How long the calling process evaluates before it tells the values, if anyone is watching."""
_JOB_SECONDS = 0.05
_LONG_STREAK, _LONGEST_STREAK = 25, 800
_TRIES_OF_THE_BEST = 3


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
    """It must be closed."""

    def __init__(
        self,
        task: Task,
        workers: Any = None,
        on_error: str = "raise",
        timeout: float | None = None,
        cache: bool = False,
    ) -> None:
        self.task = task
        self._skip = convert(on_error, Literal["raise", "skip"], "on_error") == "skip"
        self._cache = Cache() if convert(cache, bool, "cache") else None
        workers, timeout = checked_workers(workers), checked_timeout(timeout)
        self.parallel = workers not in (None, 1)
        # Only a process of its own lets an evaluation be ended, or die, while the run goes on.
        here = not (self.parallel or timeout or (self._skip and workers))
        self.plain = here and not (self._skip or self._cache)
        """Whether calling the task is all there is to do."""
        runner = JobRunner(task, self.parallel)
        self._pool: Pool = _InProcess(runner) if here else open_pool(runner, workers or 1, timeout)
        # With a timeout, a job has to be a single evaluation.
        seconds = REPORT_SECONDS if here else 0.0 if timeout else _JOB_SECONDS
        self.scheduler = Scheduler(self._pool, task, seconds)
        self.first_skipped: BaseException | None = None
        self._kinds_skipped: set[str] = set()
        self._streak, self.patience = 0, _LONG_STREAK
        self.best: Callable[[], Floats | None] = lambda: None
        """Gives the best point, if any has a value."""

    def evaluate(self, points: Floats, deliver: Deliver) -> None:
        """Deliver the values of all points."""
        if self._cache:
            self._cache.evaluate(points, deliver, self._uncached)
        else:
            self._uncached(points, deliver)

    def probe(self, points: Floats) -> list[Floats | BaseException]:
        """Outside the run: each point's value and then its constraint values, or what it raised."""
        found: list[Any] = [None] * len(points)

        def deliver(values: Values, rows: Rows, error: BaseException | None = None) -> None:
            table = np.column_stack([part for part in values if part is not None])
            for row, numbers in zip(rows, table, strict=True):
                found[row] = numbers if error is None or len(numbers) > 1 else error

        self.scheduler.evaluate(points, deliver, deliver)
        return found

    def close(self) -> None:
        self._pool.close()

    def _uncached(self, points: Floats, deliver: Deliver) -> None:
        if not self._skip:
            self.scheduler.evaluate(points, deliver, None)
            return
        held: list[tuple[Values, Rows]] = []
        errors: list[BaseException] = []

        def succeed(values: Values, rows: Rows) -> None:
            deliver(values, rows)
            if np.isfinite(values[0]).any():
                self._streak = 0
                while held:
                    deliver(*held.pop())

        def fail(values: Values, rows: Rows, error: BaseException) -> None:
            held.append((values, rows))
            self._streak, errors[:] = self._streak + 1, [error]
            self._log(error)

        self.scheduler.evaluate(points, succeed, fail)
        if held and self._streak >= self.patience and (point := self.best()) is not None:
            tries = (self.probe(point[None])[0] for _ in range(_TRIES_OF_THE_BEST))
            if all(isinstance(row, BaseException) or np.isnan(row[0]) for row in tries):
                add_note(
                    errors[0],
                    f"The last {self._streak} evaluations failed, and now the best point does too. "
                    "The run stops here, and keeps the rest of its budget.",
                )
                raise errors[0]
            self._streak, self.patience = 0, min(2 * self.patience, _LONGEST_STREAK)
        for values, rows in held:
            deliver(values, rows)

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
