"""Checks on what hooks return, so that a component's mistake never becomes a wrong result."""

import reprlib
from collections.abc import Mapping
from math import inf, isfinite
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy import ndarray

from diffolve import limits
from diffolve.authoring import Array, Box, Floats, Mask, PerTrial, Points, Rows, Run
from diffolve.authoring.arrays import extent, locked
from diffolve.config.parts import Part
from diffolve.engine.hook import Hook
from diffolve.errors import ConfigError

_FLOAT = np.dtype(np.float64)
_is_finite = np.isfinite
_INDEX = np.dtype(np.intp)
_NUMBERS = (float, int, Real, np.bool_)  # the test for Real alone is slow
_ENGINE_COLUMNS = ("violation", "inequalities", "equalities", "objectives", "residuals")


def _described(answer: Any) -> str:
    if isinstance(answer, np.ndarray):
        return f"an array of {answer.dtype} with shape {answer.shape}"
    return reprlib.repr(answer)


def _array(hook: Hook, answer: Any, dtype: np.dtype[Any], kinds: str, wanted: str) -> Array:
    try:
        array = np.asarray(answer)
    except ValueError:  # ragged
        array = np.asarray(None)
    if array.dtype.kind not in kinds:
        raise hook.mistake(f"returned {_described(answer)}; expected {wanted}")
    return array.astype(dtype, copy=False)


def shaped(hook: Hook, answer: Any, shape: tuple[int, ...]) -> Floats:
    """The hook's answer as an array of floats, which must have exactly this shape."""
    if type(answer) is not ndarray or answer.dtype is not _FLOAT:
        answer = _array(hook, answer, _FLOAT, "fiub", f"numbers with shape {shape}")
    if answer.shape != shape:
        raise hook.mistake(f"returned shape {answer.shape}; expected {shape}")
    return answer  # type: ignore[no-any-return]


def finite(hook: Hook, x: Floats, what: str = "a point") -> Floats:
    # On small arrays this is the quickest test that cannot overflow.
    if 0 in _is_finite(x).tobytes():
        raise hook.mistake(f"returned {what} with NaN or infinity")
    return x


def inside(hook: Hook, x: Floats, box: Box) -> Floats:
    if not box.contains(x):
        row, column = np.argwhere(box.outside(finite(hook, x)))[0]
        raise hook.mistake(
            f"returned a point outside the box: variable {column} is {x[row, column]}, "
            f"not in [{box.lower[column]}, {box.upper[column]}]"
        )
    return x


def new_points(hook: Hook, answer: Any, box: Box, at_least: int) -> Floats:
    """A read-only copy of the hook's answer, which must be `at_least` so many points in the box."""
    wanted = f"shape (n, {len(box.lower)}) with n >= {at_least}"
    x = _array(hook, answer, _FLOAT, "fiu", wanted)
    if x.ndim != 2 or x.shape[1] != len(box.lower) or len(x) < at_least:
        raise hook.mistake(f"returned shape {x.shape}; expected {wanted}")
    return locked(inside(hook, x, box).copy())


def rows(hook: Hook, answer: Any, count: int = 0) -> Rows:
    """The hook's answer as row numbers. There must be `count` of them, or else at least one."""
    if type(answer) is not ndarray or answer.dtype is not _INDEX:
        answer = _array(hook, answer, _INDEX, "iu", "row numbers")
    if answer.shape != (count or answer.size or 1,):
        raise hook.mistake(f"returned shape {answer.shape}; expected ({count or 'n > 0'},)")
    return answer  # type: ignore[no-any-return]


def within(hook: Hook, numbers: Rows, least: int, size: int) -> Rows:
    low, high = extent(numbers)
    if low < least or high >= size:
        raise hook.mistake(f"returned rows from {low} to {high}; expected {least} to {size - 1}")
    return numbers


def targets(hook: Hook, answer: Any, size: int, at_least: int) -> Rows:
    chosen = within(hook, rows(hook, answer), 0, size)
    return locked(np.concatenate([chosen] * max(-(-at_least // len(chosen)), 1)))


def neighbours(hook: Hook, answer: Any, targets: Rows, size: int) -> Rows:
    """The hook's answer as a label for each of `size` members, or as rows for each target."""
    found = _array(hook, answer, _INDEX, "iu", "whole numbers")
    if found.shape == (size,):
        return found
    if found.ndim != 2 or len(found) != len(targets) or not found.size:
        raise hook.mistake(
            f"returned shape {found.shape}; expected ({len(targets)}, m) rows, or ({size},) labels"
        )
    in_order = np.sort(np.column_stack([targets, within(hook, found, 0, size)]))
    if np.count_nonzero(in_order[:, 1:] == in_order[:, :-1]):
        raise hook.mistake("listed a neighbour twice, or a target as its own neighbour")
    return found


def count(hook: Hook, answer: Any, least: int = 1) -> int:
    if type(answer) is not int and (isinstance(answer, bool) or not isinstance(answer, Integral)):
        raise hook.mistake(f"returned {_described(answer)}; expected a whole number")
    if answer < least:
        raise hook.mistake(f"returned {answer}; expected at least {least}")
    return int(answer)


def population_size(hook: Hook, answer: Any, run: Run) -> int:
    size, most = count(hook, answer), limits.MAX_COORDINATES // run.dim
    if not run.min_population <= size <= most:
        fault = hook.mistake(
            f"gave {size} members; these components need at least {run.min_population}, and "
            f"members times variables may be at most {limits.MAX_COORDINATES:,}"
        )
        raise fault if run.nfev else ConfigError(fault)
    return size


def sort_key(hook: Hook, run: Run, points: Points) -> Array:
    """The hook's one or two numbers for each point, as one complex key."""
    answer, shape = hook.call(run, points), points.f.shape
    first, second = answer if isinstance(answer, tuple) and len(answer) == 2 else (answer, None)
    key = shaped(hook, first, shape).astype(complex)
    if second is not None:
        key.imag = shaped(hook, second, shape)
    if points.f.item(points.f.argmax()) == inf:
        # Among failed points, less violation still shows the way to where the objective works.
        failed = points.f == np.inf
        key.real[failed], key.imag[failed] = np.inf, points.violation[failed]
    if np.count_nonzero(np.isnan(key)):
        raise hook.mistake("returned NaN")
    return locked(key)


def params(hook: Hook, answer: Any, n: int) -> dict[str, PerTrial]:
    """The answer of `control` as finite numbers and read-only (n, 1) columns, with `F` and `CR`."""
    if not (
        (type(answer) is dict or isinstance(answer, Mapping)) and "F" in answer and "CR" in answer
    ):
        raise hook.mistake(f"returned {_described(answer)}; expected a mapping with F and CR")
    checked = {**answer}
    for name, value in checked.items():
        if type(value) is not float or not isfinite(value):
            checked[name] = _parameter(hook, name, value, n)
    return checked


def _parameter(hook: Hook, name: str, value: Any, n: int) -> PerTrial:
    if type(value) is not ndarray or value.dtype is not _FLOAT:
        if isinstance(value, Real):
            if not isfinite(value):
                raise hook.mistake(f"returned {name} = {value}")
            return float(value)
        value = _array(hook, value, _FLOAT, "fiub", f"{name} to be a number or a column")
    if name in _ENGINE_COLUMNS:
        raise hook.mistake(f"returned a column named {name!r}, which the engine uses")
    if value.shape != (n, 1):
        if value.shape != (n,):
            raise hook.mistake(f"returned {name} with shape {value.shape}; expected ({n}, 1)")
        value = value[:, None]
    return locked(finite(hook, value.copy(), name))


def survivors(hook: Hook, answer: Any, n: int, size: int) -> Rows:
    """The hook's answer as the numbers of `size` different points out of n, in rising order."""
    chosen = np.unique(within(hook, rows(hook, answer, size), 0, n))
    if len(chosen) < size:
        raise hook.mistake("returned a row twice")
    return chosen


def mask(hook: Hook, answer: Any, n: int) -> Mask:
    flags = _array(hook, answer, np.dtype(bool), "b", "True or False for each trial")
    if flags.shape not in ((n,), (n, 1)):
        raise hook.mistake(f"returned shape {flags.shape}; expected ({n},)")
    return flags


def numbers(hook: Hook, answer: Any) -> dict[str, float]:
    if not isinstance(answer, dict | Mapping) or not all(
        isinstance(name, str) and isinstance(each, _NUMBERS) for name, each in answer.items()
    ):
        raise hook.mistake(f"returned {_described(answer)}; expected a mapping of names to numbers")
    return {name: float(each) for name, each in answer.items()}


def reason(hook: Hook, answer: Any) -> str:
    if not (isinstance(answer, str) and answer):
        raise hook.mistake(f"returned {_described(answer)}; expected a reason as text, or None")
    return answer


def flag(hook: Hook, answer: Any) -> bool:
    if answer is not None and not isinstance(answer, (bool, np.bool_)):
        raise hook.mistake(f"returned {_described(answer)}; expected True, False or None")
    return bool(answer)


def min_population(part: Part, component: object) -> int:
    need = getattr(component, "min_population", 0)
    if not isinstance(need, Integral):
        raise ConfigError(
            f"{part.label}: min_population must be a whole number, as an attribute or a "
            f"@property, got {_described(need)}"
        )
    return int(need)
