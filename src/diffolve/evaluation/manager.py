"""Evaluation with any of `workers`, `on_error="skip"`, `timeout` and `cache`."""

from typing import Any, Literal

import numpy as np

from diffolve.authoring.arrays import Floats, Rows
from diffolve.config.values import convert
from diffolve.errors import ConfigError
from diffolve.evaluation import serial
from diffolve.evaluation.cache import Cache
from diffolve.evaluation.failures import Skipped, marking
from diffolve.evaluation.pools import InProcess, choose_pool, is_parallel
from diffolve.evaluation.scheduler import Scheduler
from diffolve.run.optimizer import Optimizer
from diffolve.space.task import Task, Values


class Manager:
    """Checks these settings, and evaluates as they say. It must be closed."""

    def __init__(
        self, task: Task, workers: Any, on_error: str, timeout: float | None, cache: bool
    ) -> None:
        self.skipped = Skipped()
        self._task, self._workers = task, workers
        self._skip = convert(on_error, Literal["raise", "skip"], "on_error") == "skip"
        self._cache = convert(cache, bool, "cache")
        self._pool = choose_pool(marking(task), workers, timeout, self._skip)

    def check_update_order(self, optimizer: Optimizer) -> None:
        if is_parallel(self._workers) and optimizer.one_at_a_time:
            raise ConfigError(
                f"the update order {optimizer.config.algorithm['update']['name']!r} evaluates one "
                "point at a time, so it cannot use workers. Choose an order that evaluates whole "
                "generations, such as the default one, or leave out workers."
            )

    def run(self, optimizer: Optimizer, watched: bool) -> None:
        """Go on to the end. If `watched`, values are told well before their batch is complete."""
        task = self._task
        if isinstance(self._pool, InProcess) and not (self._skip or self._cache):
            if task.vectorized:
                return serial.run_vectorized(optimizer, task)
            return serial.run_pointwise(optimizer, task, watched)
        skip = self.skipped.add if self._skip else None
        evaluate = Scheduler(self._pool, task.vectorized, skip).evaluate
        if self._cache:
            evaluate = Cache(evaluate).evaluate

        def deliver(rows: Rows, values: Values) -> None:
            optimizer.tell(*values, rows=rows)

        while not optimizer.done:
            evaluate(optimizer.ask(), deliver)
        return None

    def probe(self, point: Floats) -> Floats | BaseException:
        """One point's value and then its constraint values, outside the run; or what it raised."""
        errors: list[BaseException] = []
        found: list[Values] = []
        scheduler = Scheduler(self._pool, self._task.vectorized, errors.append)
        scheduler.evaluate(point[None], lambda _, values: found.append(values))
        if errors:
            return errors[0]
        return np.hstack([part[0] for part in found[0] if part is not None])

    def close(self) -> None:
        self._pool.close()
