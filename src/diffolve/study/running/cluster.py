"""The workers of a Dask cluster."""

import itertools
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from typing import Any, TypeVar

from diffolve.errors import ConfigError
from diffolve.study.running.job import Job, perform
from diffolve.study.running.pools import WORKER_DIED, Finished

_T = TypeVar("_T")
_CONNECT_SECONDS = 10
_RECOUNT_SECONDS = 2


class ClusterPool:
    def __init__(self, address: str) -> None:
        import distributed

        self._dask: Any = distributed
        self._address = address
        try:
            # A client that is given a malformed address takes long to give up.
            self._dask.comm.get_address_host_port(address, strict=False)
            self._client = self._dask.Client(
                address, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise ConfigError(f"cannot reach a Dask scheduler at {address!r}: {error}") from None
        if not self._client.nthreads():
            warnings.warn(f"the scheduler at {address} has no workers yet; waiting", stacklevel=2)

    def run(self, items: Sequence[_T], job_of: Callable[[_T], Job]) -> Finished[_T]:
        """Each item with its outcome, as it finishes."""
        suspects: list[_T] = []
        try:
            yield from self._stream(items, job_of, suspects)
            # Dask blames a death on every task that the worker held, so each is tried alone.
            for item in suspects:
                guilty: list[_T] = []
                yield from self._stream([item], job_of, guilty)
                if guilty:
                    yield item, WORKER_DIED
        except (CancelledError, OSError, self._dask.client.ClosedClientError) as error:
            raise ConfigError(
                f"lost the Dask scheduler at {self._address}; finished runs are kept: {error}"
            ) from error

    def _stream(
        self, items: Sequence[_T], job_of: Callable[[_T], Job], killers: list[_T]
    ) -> Finished[_T]:
        waiting = iter(items)
        running: dict[Any, _T] = {}
        finishing = self._dask.as_completed(loop=self._client.loop)
        recount_at = room = 0.0
        while True:
            if time.monotonic() > recount_at:  # workers may join at any time
                room = 2 * sum(self._client.nthreads().values()) + 2
                recount_at = time.monotonic() + _RECOUNT_SECONDS
            for item in itertools.islice(waiting, max(int(room) - len(running), 0)):
                future = self._client.submit(perform, job_of(item), pure=False)
                running[future] = item
                finishing.add(future)
            if not running:
                return
            future = next(finishing)
            item = running.pop(future)
            try:
                outcome = future.result()
            except self._dask.KilledWorker:
                killers.append(item)
            else:
                yield item, outcome

    def close(self) -> None:
        self._client.close()
