"""Checks on the numbers that the user's functions return."""

import reprlib
from numbers import Complex, Real
from typing import Any

import numpy as np
from numpy import ndarray

from diffolve.authoring import Floats

_FLOAT = np.dtype(np.float64)
_USUAL = {float, np.float64, int}


def as_floats(returned: Any, source: str, expected: str) -> Floats:
    """Copy what a function returned into a float array, with NaN for masked entries.

    Anything but real numbers is a `TypeError`, whose message is made of `source` and `expected`.
    """
    if type(returned) is np.ndarray and returned.dtype is _FLOAT:
        return returned.copy()
    try:
        return _floats(returned)
    except (TypeError, ValueError):
        raise TypeError(f"{source} {_described(returned)}; expected {expected}") from None


def _floats(data: Any) -> Floats:
    if isinstance(data, list | tuple):
        # Item by item, because NumPy would turn a comparison among numbers into 0 or 1.
        return np.array(data if set(map(type, data)) <= _USUAL else [*map(_floats, data)], float)
    if isinstance(data, np.ndarray) and hasattr(data, "mask"):
        return np.where(data.mask, np.nan, _floats(np.asarray(data)))
    try:
        array = np.asarray(data)
    except Exception:  # such as a tensor that carries a gradient
        return np.array(_number(data))
    if array.dtype.kind in "fiu":
        return array.astype(float)
    return np.array([*map(_number, array.flat)]).reshape(array.shape)


def _number(item: Any) -> float:
    refused = isinstance(item, bool | np.bool_ | str | bytes | np.datetime64 | np.timedelta64)
    if refused or (isinstance(item, Complex) and not isinstance(item, Real)):
        raise TypeError
    return float(item)


def as_number(returned: Any) -> float:
    """What an objective returned for one point, as a float."""
    source, expected = "the objective returned", "one real number"
    array = as_floats(returned, source, expected)
    listed = isinstance(returned, tuple | list)
    if array.size == 1 and not listed:
        return array.item()
    raise (TypeError if listed else ValueError)(
        f"{source} {_described(returned) if listed else f'an array of shape {array.shape}'}; "
        f"expected {expected}. For the least sum of squares of residuals, call fit, or set "
        "residuals = true. "
        "To give constraints too, return diffolve.Evaluation(value, inequalities=[...])."
    )


def as_batch_values(returned: Any, points: Floats) -> Floats:
    """What a vectorized objective returned for n points, as (n,) floats."""
    n, dim = points.shape
    if type(returned) is ndarray and returned.dtype is _FLOAT and returned.shape == (n,):
        return returned.copy()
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
