"""Names for array types, and small array operations that the whole engine uses."""

import contextvars
import functools
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Rows: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
PerTrial: TypeAlias = float | Floats
"""One number for all trials, or an (n, 1) column with one for each."""
Params: TypeAlias = Mapping[str, PerTrial]
"""What `control` returned: `F`, `CR` and any other parameters."""

_A = TypeVar("_A", bound=Array)
_QUIET = contextvars.Context()
_QUIET.run(np.seterr, all="ignore")


def quietly(function: Callable[..., _A], *arguments: Any) -> _A:
    """Call a function without NumPy's warnings, in a tenth of the time that `np.errstate` takes."""
    return _QUIET.copy().run(function, *arguments)


def extent(array: Array) -> tuple[float, float]:
    """The least and the greatest entry of an array. Both are NaN if any entry is."""
    # On small arrays argmin costs a third of min.
    return array.item(array.argmin()), array.item(array.argmax())


def locked(array: _A) -> _A:
    """Make the array read-only, and return it."""
    array.setflags(False)  # type: ignore[call-arg]  # the keyword form is several times slower
    return array


@functools.lru_cache(maxsize=4)
def all_rows(n: int) -> Rows:
    """The read-only numbers 0 to n - 1. As targets, they need neither a check nor a gather."""
    return locked(np.arange(n))


REJECTED: Rows = locked(np.array(-1))
"""The -1 with which `select` rejects a trial, as an array, which NumPy takes twice as fast."""
