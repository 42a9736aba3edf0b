"""Reads points that the user gives, as arrays, dicts or labelled rows."""

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from diffolve.authoring.arrays import Floats
from diffolve.config.names import match
from diffolve.errors import ConfigError
from diffolve.space.arrays import numbers_in
from diffolve.space.kind import Variable
from diffolve.space.labelled import in_order, is_table, labelled

StartLike: TypeAlias = ArrayLike | Mapping[str, Any] | Sequence[Mapping[str, Any]]


def read_points(given: Any, variables: Mapping[str, Variable], dim: int, what: str) -> Floats:
    """Read points as (n, d) numbers in the user's units.

    A conditional variable that is left out is NaN. `what` names the argument in errors.
    """
    rows = given
    if variables and is_table(given):
        columns = labelled(given, what, batch=True)
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    elif variables:
        rows = labelled(given, what)
    rows = [rows] if isinstance(rows, Mapping) else rows
    if variables and isinstance(rows, list | tuple):
        rows = [labelled(row, what) for row in rows]
        rows = [_row(row, variables, what) if isinstance(row, Mapping) else row for row in rows]
    points = numbers_in(rows)
    if points is None or points.ndim > 2 or np.atleast_1d(points).shape[-1] != dim:
        raise ConfigError(
            f"{what} must be one or more points of {dim} numbers, got {reprlib.repr(given)}"
        )
    return points.reshape(-1, dim)


def in_label_order(given: Any, labels: Sequence[str], what: str) -> Any:
    """Labelled points as rows of numbers in the order of `labels`, and others as they are."""
    if is_table(given):
        return np.transpose(in_order(given, labels, what, batch=True))
    if isinstance(given, list):
        return [in_order(row, labels, what) for row in given]
    return in_order(given, labels, what)


def _row(given: Mapping[str, Any], variables: Mapping[str, Variable], what: str) -> Floats:
    params = _with_whole_arrays(given, variables)
    for name in params.keys() - variables.keys():
        meant = match(name, variables, f"variable in {what}")
        raise ConfigError(f"the variable {name!r} in {what} is spelt {meant!r}")
    row = []
    for name, kind in variables.items():
        if name not in params and kind.size and not kind.when:
            raise ConfigError(f"{what} lacks the variable {name!r}")
        numbers = np.full(kind.size, np.nan)
        try:
            numbers = kind.read(params[name]) if name in params else numbers
        except ConfigError as error:
            if not (kind.when and _is_missing(params[name])):
                raise ConfigError(f"{what}: {name!r} {error}") from None
        row.append(numbers)
    return np.concatenate(row)


def _with_whole_arrays(given: Mapping[str, Any], variables: Mapping[str, Variable]) -> Any:
    """A row's values, with columns such as `w[0]` and `w[1]` joined into their array variable."""
    params = dict(given)
    for name, kind in variables.items():
        if kind.shape and kind.size and name not in params:
            labels = kind.labels(name)
            if all(label in params for label in labels):
                params[name] = np.fromiter(map(params.pop, labels), object).reshape(kind.shape)
    return params


def _is_missing(value: Any) -> bool:
    entries = value.flat if isinstance(value, np.ndarray) else [value]
    return all(each is None or (isinstance(each, float) and each != each) for each in entries)
