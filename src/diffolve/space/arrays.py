"""Turns the user's numbers, shapes and objects into arrays."""

import contextlib
import math
import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from diffolve import limits
from diffolve.authoring.arrays import Array, Floats
from diffolve.config.values import convert
from diffolve.errors import ConfigError

_MAX_AXES = 16


def numbers_in(data: Any, kinds: str = "iuf") -> Floats | None:
    """`data` as a float array, or None if it is ragged or holds anything but numbers."""
    try:
        array = np.asarray(data)
        if array.dtype == object and all(isinstance(item, int | float) for item in array.flat):
            array = array.astype(float)  # integers beyond 64 bits
    except (ValueError, OverflowError):
        return None
    return array.astype(float) if array.dtype.kind in kinds else None


def checked_shape(given: Any, *of_bounds: tuple[int, ...]) -> tuple[int, ...]:
    """A variable's shape: the `given` one, or else that to which its bounds broadcast."""
    lengths = given if isinstance(given, list | tuple) else () if given is None else [given]
    shape = tuple(convert(length, int, "shape") for length in lengths)
    _check_size(shape)
    try:
        common = np.broadcast_shapes(shape, *of_bounds)
    except ValueError:
        common = None
    if common is None or (given is not None and common != shape):
        goal = "each other" if given is None else f"the shape {shape}"
        raise ConfigError(
            f"low and high have shapes {of_bounds[0]} and {of_bounds[1]}, which do not fit {goal}"
        )
    _check_size(common)
    return common


def _check_size(shape: tuple[int, ...]) -> None:
    if len(shape) > _MAX_AXES:
        raise ConfigError(f"its shape may have at most {_MAX_AXES} axes, got {len(shape)}")
    if min(shape, default=1) < 1 or math.prod(shape) > limits.MAX_VARIABLES:
        raise ConfigError(
            f"it must have from 1 to {limits.MAX_VARIABLES:,} entries, but has the shape {shape}"
        )


def packed(objects: Sequence[Any], plain: bool) -> Array:
    """The objects as a 1-D array. If `plain`, they get a native dtype where that changes none."""
    kinds = set(map(type, objects))
    if plain and all(issubclass(kind, int | float | str | np.generic) for kind in kinds):
        array = np.array(objects)
        if (len(kinds) == 1 or kinds == {int, float}) and array.tolist() == list(objects):
            return array
    return np.fromiter(objects, object)


def position(value: Any, options: Sequence[Any]) -> int:
    """The index of `value` in `options`. Among equals such as 1, 1.0 and True, its type decides."""
    value = value.item() if isinstance(value, np.generic) else value
    with contextlib.suppress(ValueError):  # which arrays among the options raise too
        if type(options[first := options.index(value)]) is type(value) is not np.ndarray:
            return first
    equal = [place for place, each in enumerate(options) if _equal(each, value)]
    if not equal:
        wanted = f"one of {reprlib.repr(options)}" if options[1:] else reprlib.repr(options[0])
        raise ConfigError(f"must be {wanted}, got {reprlib.repr(value)}")
    return next((place for place in equal if type(options[place]) is type(value)), equal[0])


def _equal(first: Any, second: Any) -> bool:
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        return np.array_equal(first, second)
    return first is second or bool(np.all(first == second))
