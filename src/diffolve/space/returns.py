"""Checks on the numbers that the user's functions return."""

import reprlib
from numbers import Real
from typing import Any

import numpy as np

from diffolve.authoring.arrays import Floats

_FLOAT = np.dtype(np.float64)


def as_floats(returned: Any, source: str, expected: str) -> Floats:
    """A new float array. Masked entries become NaN; anything but real numbers is a TypeError."""
    if type(returned) is np.ndarray and returned.dtype is _FLOAT:
        return returned.copy()
    try:
        array = np.asarray(returned)
        if array.dtype == object and all(isinstance(item, Real) for item in array.flat):
            array = array.astype(float)
    except ValueError:  # ragged
        array = np.asarray(None)
    if array.dtype.kind not in "fiu":
        raise TypeError(f"{source} {_described(returned)}; expected {expected}")
    if isinstance(returned, np.ndarray) and hasattr(returned, "mask"):
        return np.where(returned.mask, np.nan, array)
    return array.astype(float)


def as_number(returned: Any) -> float:
    """What an objective returned for one point, as a float."""
    source, expected = "the objective returned", "one real number"
    if isinstance(returned, tuple | list):
        raise TypeError(f"{source} {_described(returned)}; expected {expected}")
    array = as_floats(returned, source, expected)
    if array.size != 1:
        raise ValueError(
            f"{source} an array of shape {array.shape}; expected {expected}. "
            "If it takes many points at once, pass vectorized=True."
        )
    return array.item()


def as_batch_values(returned: Any, n: int, dim: int) -> Floats:
    """What a vectorized objective returned for n points, as (n,) floats."""
    values = as_floats(returned, "the vectorized objective returned", "one real number a point")
    if values.shape == (n,):
        return values
    if values.shape == (n, 1):
        return values[:, 0]
    raise ValueError(
        f"the vectorized objective returned shape {values.shape}; expected ({n},). It gets "
        f"({n}, {dim}): one point in each row, which is the transpose of SciPy's layout."
    )


def _described(returned: Any) -> str:
    return "None" if returned is None else f"{type(returned).__name__} {reprlib.repr(returned)}"
