"""SciPy's `workers` as a map-like callable. A number means diffolve's own pool of processes."""

import contextlib
import pickle
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from diffolve.authoring.arrays import Floats
from diffolve.compat.objective import MapLike
from diffolve.evaluation.failures import add_note
from diffolve.evaluation.shipping import Parcel, pack_error

_SECTIONS_PER_WORKER = 4


@contextlib.contextmanager
def mapper(workers: int | MapLike, function: Callable[[Floats], Any]) -> Iterator[MapLike]:
    """A map for `function`, which a pool needs to know ahead so as to pack it only once."""
    if callable(workers):
        yield workers
        return
    if workers == 1:
        yield map
        return
    if int(workers) < 1 and workers != -1:
        raise RuntimeError(f"workers must be -1, at least 1, or a map-like callable, got {workers}")
    from diffolve.evaluation.processes import open_pool, worker_count

    count = worker_count(int(workers))
    parcel = Parcel(function)

    def pooled(_: object, points: Floats) -> Iterator[Any]:
        sections = np.array_split(points, min(len(points), _SECTIONS_PER_WORKER * count))
        for future in [pool.submit(_evaluate, parcel, section) for section in sections]:
            values = future.result()
            if isinstance(values, bytes):
                raise pickle.loads(values)
            yield from values

    with open_pool(count) as pool:
        yield pooled


def _evaluate(parcel: Parcel[Callable[[Floats], Any]], points: Floats) -> list[Any] | bytes:
    """In a worker: the values, or the packed exception."""
    try:
        function = parcel.open()
        assert function is not None
        return [function(x) for x in points]
    except Exception as error:
        add_note(error, f"In a worker process:\n{traceback.format_exc()}")
        return pack_error(error)
