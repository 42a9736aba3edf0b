"""Turns `workers=` and `timeout=` into a pool. Each kind of pool loads only when it is used."""

import math
import reprlib
import sys
from numbers import Real
from typing import Any

from diffolve.authoring.arrays import Floats, Rows
from diffolve.config.values import convert
from diffolve.errors import ConfigError
from diffolve.evaluation.jobs import Pool, Report, run_job
from diffolve.evaluation.serial import REPORT_SECONDS
from diffolve.space.task import Task


class InProcess:
    """Runs a job in the calling process, at once."""

    job_seconds = REPORT_SECONDS
    width = 1

    def __init__(self, task: Task) -> None:
        self._task = task
        self._ended: list[tuple[Rows, Report]] = []

    def offer(self, rows: Rows, points: Floats) -> bool:
        if self._ended:
            return False
        self._ended.append((rows, run_job(self._task, points, self.job_seconds)))
        return True

    def collect(self, patience: float) -> list[tuple[Rows, Report]]:
        ended, self._ended = self._ended, []
        return ended

    def close(self) -> None:
        pass


def choose_pool(task: Task, workers: Any, timeout: float | None, skip: bool) -> Pool:
    """No pool starts anything before its first job."""
    if timeout is not None:
        timeout = convert(timeout, float, "timeout")
        if not 0 < timeout < math.inf:
            raise ConfigError(f"timeout must be a number of seconds above 0, got {timeout}")
    if workers is not None and not isinstance(workers, Real):
        return _users_pool(task, workers, timeout)
    count = 1 if workers is None else convert(workers, int, "workers")
    if count < 1 and count != -1:
        raise ConfigError(f"workers must be 1 or more, or -1 for one on each core, got {count}")
    # Only a process of its own lets an evaluation be ended, or die, while the run goes on.
    if count == 1 and timeout is None and not (skip and workers is not None):
        return InProcess(task)
    from diffolve.evaluation.workers import OwnPool

    return OwnPool(task, count, timeout)


def is_parallel(workers: Any) -> bool:
    """Whether a valid `workers=` asks for more than one evaluation at a time."""
    return workers is not None and workers != 1


def _users_pool(task: Task, workers: Any, timeout: float | None) -> Pool:
    from concurrent.futures import Executor

    from diffolve.evaluation import executors

    dask = sys.modules.get("distributed")
    is_client = dask is not None and isinstance(workers, dask.Client)
    if not is_client and not isinstance(workers, Executor):
        raise ConfigError(
            "workers must be a number, a concurrent.futures executor or a Dask client, "
            f"got {reprlib.repr(workers)}"
        )
    if is_client and workers.asynchronous:
        raise ConfigError("an asynchronous Dask client cannot serve a blocking call")
    if timeout is not None:
        raise ConfigError(
            f"timeout cannot be enforced on your {type(workers).__name__}, because only its owner "
            "may end its workers. Give workers as a number, or limit the time in the objective."
        )
    return (executors.DaskPool if is_client else executors.ExecutorPool)(task, workers)
