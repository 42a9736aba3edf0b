"""Turns `workers=` and `timeout=` into a pool. Each kind of pool loads only when it is used."""

import math
import reprlib
import sys
from collections.abc import Callable
from numbers import Real
from typing import Any

from diffolve.config.values import convert
from diffolve.errors import ConfigError
from diffolve.workers.pool import Pool


def checked_timeout(timeout: Any) -> float | None:
    seconds: float | None = None if timeout is None else convert(timeout, float, "timeout")
    if seconds is not None and not 0 < seconds < math.inf:
        raise ConfigError(f"timeout must be a number of seconds above 0, got {seconds}")
    return seconds


def checked_workers(workers: Any) -> Any:
    """Check that `workers` is None, a whole number, an executor or a Dask client."""
    if isinstance(workers, Real):
        count = convert(workers, int, "workers")
        if count < 1 and count != -1:
            raise ConfigError(f"workers must be 1 or more, or -1 for one on each core, got {count}")
        return count
    if _is_client(workers):
        if workers.asynchronous:
            raise ConfigError("an asynchronous Dask client cannot serve a blocking call")
    elif workers is not None:
        from concurrent.futures import Executor

        if not isinstance(workers, Executor):
            raise ConfigError(
                "workers must be a number, a concurrent.futures executor or a Dask client, "
                f"got {reprlib.repr(workers)}"
            )
    return workers


def open_pool(function: Callable[[Any], Any], workers: Any, timeout: Any = None) -> Pool:
    """Make the pool for `workers`, with the function and the caller's settings as they are now."""
    workers, timeout = checked_workers(workers), checked_timeout(timeout)
    if workers is None or isinstance(workers, int):
        from diffolve.workers.local import LocalPool

        return LocalPool(function, workers or 1, timeout=timeout)
    if timeout is not None:
        raise ConfigError(
            f"timeout cannot be enforced on your {type(workers).__name__}, because only its owner "
            "may end its workers. Give workers as a number, or limit the time in the objective."
        )
    if _is_client(workers):
        from diffolve.workers.dask import DaskPool

        return DaskPool(function, workers)
    from diffolve.workers.executor import ExecutorPool

    return ExecutorPool(function, workers)


def _is_client(workers: Any) -> bool:
    dask = sys.modules.get("distributed")
    return dask is not None and isinstance(workers, dask.Client)
