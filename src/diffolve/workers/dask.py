"""The pool on a Dask cluster.

The scheduler holds the function, and hands it once to each worker, including those that join later.
When a worker dies, Dask blames every task that it held. Each of those jobs is a suspect, and is
tried again alone. It fails only if its worker then dies after loading the function.
"""

import functools
import logging
import math
import time
import uuid
import warnings
from collections import deque
from collections.abc import Callable
from typing import Any

import distributed

from diffolve.errors import ConfigError, WorkerError
from diffolve.workers.executor import ExecutorPool, process, serve
from diffolve.workers.pool import Reply

_COUNT_SECONDS = 1.0
_MOST_FAILED_LOADS = 5
_dask: Any = distributed  # it has few type hints


class DaskPool(ExecutorPool):
    """A `Pool` on a Dask client. Raises `WorkerError` after `deserted_seconds` with no worker."""

    _HOST_DRAWS = True

    def __init__(
        self,
        function: Callable[[Any], Any],
        client: Any,
        *,
        deserted_seconds: float = 120.0,
        own_noise: bool = True,
    ) -> None:
        if process.jobs and hasattr(_dask.worker.thread_state, "key"):
            raise ConfigError("an objective on a Dask worker cannot use a Dask client as workers")
        super().__init__(function, client.get_executor(pure=False), own_noise)
        self._client, self._deserted_seconds = client, deserted_seconds
        self._held: Any = None
        self._counted_at, self._staffed_at = -math.inf, math.inf
        self._waiting = False
        self._suspects: deque[tuple[Any, bytes]] = deque()
        self._begun: Any = None
        """The Dask event that the suspect on trial sets as its job begins."""
        self._alone: bytes | None = None
        """The request of the suspect that is being tried alone."""
        self._failed_loads = 0

    def offer(self, ticket: Any, argument: Any) -> bool:
        assert self._sender is not None
        if self._counted_at == -math.inf:
            self._ask(self._count_workers)
        if self._suspects or (self._alone and self._jobs) or len(self._jobs) >= 2 * self.width + 2:
            return False
        self._alone = None
        self._send(ticket, self._sender.request(argument))
        return True

    def collect(self, patience: float) -> list[Reply]:
        if self._ended.empty() and time.monotonic() > self._counted_at + _COUNT_SECONDS:
            self._ask(self._count_workers)
        if self._suspects and not self._jobs:
            ticket, self._alone = self._suspects.popleft()
            self._begun = _dask.Event(name := uuid.uuid4().hex, self._client)
            self._send(ticket, self._alone, functools.partial(_announce, name))
        replies = super().collect(min(patience, _COUNT_SECONDS))
        assert self._sender is not None
        self._sender.note(replies)
        if replies:
            self._failed_loads = 0
        return replies

    def close(self) -> None:
        super().close()
        self._held = None

    def _send(self, ticket: Any, request: bytes, *announce: Any) -> None:
        assert self._sender is not None
        if self._held is None or self._held.status == "error":
            # A task, since scattered data would be lost for good with the workers that held it.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._held = self._ask(self._client.submit, bytes, self._sender.data, pure=False)
        self._submit(ticket, request, serve, self._key, self._held, request, *announce)

    def _lost(self, ticket: Any, request: bytes, error: Exception) -> list[Reply]:
        if not isinstance(error, _dask.KilledWorker):
            raise _gone(error) from error
        if request is self._alone:
            if self._ask(self._begun.is_set):
                death = WorkerError("Dask workers died, each time during the same evaluation")
                death.__cause__ = error
                return [Reply(ticket, death=death)]
            self._failed_loads += 1
            if self._failed_loads >= _MOST_FAILED_LOADS:
                raise WorkerError("Dask workers keep dying as they receive the function") from error
        self._suspects.append((ticket, request))
        return []

    def _count_workers(self) -> None:
        threads = sum(self._client.nthreads().values())
        now = self._counted_at = time.monotonic()
        if threads:
            self.width, self._staffed_at = threads, now
        elif now - self._staffed_at > self._deserted_seconds:
            raise WorkerError(
                f"the Dask cluster lost its last worker {self._deserted_seconds:g} s ago, "
                "and no other has joined"
            )
        elif not self._waiting:
            logging.getLogger("diffolve").warning(
                "The Dask cluster has no workers; waiting for one"
            )
        self._waiting = not threads

    def _ask(self, question: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        try:
            if self._client.status != "running":
                raise ConnectionError(f"its client is {self._client.status}")
            return question(*arguments, **keywords)
        except WorkerError:
            raise
        except Exception as error:
            raise _gone(error) from error


def _gone(error: Exception) -> WorkerError:
    return WorkerError(f"the Dask cluster was closed, or cannot be reached: {error!r}")


def _announce(event: str) -> None:
    _dask.Event(event).set()
