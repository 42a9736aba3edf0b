"""The pool that a study's runs go to."""

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any

from diffolve.errors import ConfigError, WorkerError
from diffolve.workers.local import LocalPool
from diffolve.workers.pool import Pool

_CONNECT_SECONDS = 10
_ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)


@contextlib.contextmanager
def pool_at(where: int | str, function: Callable[[Any], Any]) -> Iterator[Pool]:
    """So many local processes, or the cluster of the Dask scheduler at this address."""
    if isinstance(where, int):
        with contextlib.closing(LocalPool(function, where, env=_ONE_THREAD)) as local:
            yield local
        return
    import distributed

    from diffolve.workers.dask import DaskPool

    dask: Any = distributed
    try:
        # A client that is given a malformed address takes long to give up.
        dask.comm.get_address_host_port(where, strict=False)
        client = dask.Client(where, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConfigError(f"cannot reach a Dask scheduler at {where!r}: {error}") from None
    # Workers may spend hours in a batch queue, and a study loses nothing by waiting.
    with (
        contextlib.closing(client),
        contextlib.closing(DaskPool(function, client, deserted_seconds=math.inf)) as pool,
    ):
        try:
            yield pool
        except WorkerError as error:
            raise ConfigError(f"{where}: {error}. Finished runs are kept.") from error
