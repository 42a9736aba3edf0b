"""Evaluation as `workers`, `on_error`, `timeout` and `cache` say.

Under `on_error="skip"`, a failure is held back until something has succeeded after it, or nothing
is under way any more. After a long streak the best point is tried first. If that fails too, the
fault is not the points': the run stops, and the failures that are held back cost no budget.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, Literal

import numpy as np

from diffolve.authoring import Floats, Rows
from diffolve.config.values import convert
from diffolve.errors import add_note
from diffolve.run.cache import Cache
from diffolve.run.scheduler import Deliver, JobRunner, Scheduler
from diffolve.space.task import Task
from diffolve.space.values import Names, Values, covers, labels, table_of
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
        self._held: list[tuple[Values, Rows, BaseException]] = []
        self._streak, self.patience = 0, _LONG_STREAK
        self.best: Callable[[], Floats | None] = lambda: None
        """Gives the best point, if any has a value."""

    @property
    def width(self) -> int:
        return self._pool.width

    @property
    def wants_points(self) -> bool:
        """Not while a streak of failures waits to be looked into."""
        return self._streak < self.patience

    def evaluate(self, points: Floats, deliver: Deliver) -> None:
        """Deliver the values of all points, with their rows as ids."""
        with self.salvaging(deliver):
            self.submit(np.arange(len(points)), points, deliver)
            while self.scheduler.load or self._held:
                self.step(deliver)

    def submit(self, ids: Rows, points: Floats, deliver: Deliver, apart: bool = False) -> None:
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

        def succeed(values: Values, ids: Rows) -> None:
            self._deliver(values, ids, deliver)
            if self._streak and np.isfinite(values[0]).any():
                self._streak = 0
                self._release(deliver)

        def fail(values: Values, ids: Rows, error: BaseException) -> None:
            self._held.append((values, ids, error))
            self._streak += 1
            self._log(error)

        if self.scheduler.load:
            self.scheduler.step(succeed, fail if self._skip else None, wait)
        if self._held and not self.wants_points and self.best() is None:
            self._streak = 0  # there is nothing to try
            self._release(deliver)
        if self._held and not self.scheduler.load and wait:
            self._rule_out_an_outage()
            self._release(deliver)

    @contextlib.contextmanager
    def salvaging(self, deliver: Deliver) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.scheduler.salvage(deliver)
            raise

    def probe(self, points: Floats, names: Names | None = None) -> list[Floats | BaseException]:
        """Outside the run: each point's value and then its constraint values, or what it raised.

        The constraints come in the order of `names`, if they are those.
        """
        found: list[Any] = [None] * len(points)

        def deliver(values: Values, rows: Rows, error: BaseException | None = None) -> None:
            table = values[1].constraints if values[1] else None
            with contextlib.suppress(ValueError):
                table = table if names is None else table_of(values, names)
            if names and values[1] and not covers(names, values[1].names):
                table = np.zeros((len(rows), len(labels(names)) + 1))  # which no stored row fits
            numbers = values[0][:, None] if table is None else np.column_stack([values[0], table])
            for row, each in zip(rows, numbers, strict=True):
                found[row] = each if error is None or not np.isnan(each).all() else error

        self.scheduler.submit(np.arange(len(points)), points)
        while self.scheduler.load:
            self.scheduler.step(deliver, deliver)
        return found

    def close(self) -> None:
        self._pool.close()

    def _deliver(self, values: Values, ids: Rows, deliver: Deliver) -> None:
        twins = self._cache.store(values, ids) if self._cache else ()
        for piece in ((values, ids), *twins):
            deliver(*piece)

    def _release(self, deliver: Deliver) -> None:
        while self._held:
            self._deliver(*self._held.pop(0)[:2], deliver)

    def _rule_out_an_outage(self) -> None:
        if self.wants_points or (point := self.best()) is None:
            return
        tries = (self.probe(point[None])[0] for _ in range(_TRIES_OF_THE_BEST))
        if all(isinstance(row, BaseException) or np.isnan(row[0]) for row in tries):
            add_note(
                error := self._held[-1][2],
                f"The last {self._streak} evaluations failed, and now the best point does too. "
                "The run stops here, and keeps the rest of its budget.",
            )
            raise error
        self._streak, self.patience = 0, min(2 * self.patience, _LONGEST_STREAK)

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
