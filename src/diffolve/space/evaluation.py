"""`Evaluation`: everything that one call of a simulation computes."""

import reprlib
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from diffolve.authoring import Floats
from diffolve.space.labelled import as_columns, labelled
from diffolve.space.returns import as_batch_values, as_floats, as_number
from diffolve.space.values import NO_NAMES, Values, labels

_STORABLE_KINDS = "biufcUS"


@attrs.frozen(eq=False)
class Evaluation:
    """What an objective may return in place of a number, so that one call gives everything.

    From a vectorized objective, the value, each constraint and each output has a row for each
    point. The constraints may then also be one array, with a column for each.
    """

    value: Any
    """The objective's value. With NaN, the rest may be left out."""
    inequalities: Any = None
    """Numbers that should be at most 0: a list, or a mapping that names them."""
    equalities: Any = None
    """Numbers that should be 0, likewise."""
    outputs: Mapping[str, Any] | None = None
    """Further results by name: numbers, text, truth values, None, or arrays of those."""


def at_point(evaluation: Evaluation) -> Values:
    """The values of one point."""
    outputs = {name: _output(name, each) for name, each in _outputs(evaluation, batch=False)}
    return _values(np.array([as_number(evaluation.value)]), evaluation, None, [outputs])


def at_batch(evaluation: Evaluation, points: Floats) -> Values:
    """The values of these points, from a vectorized objective."""
    f, n = as_batch_values(evaluation.value, points), len(points)
    outputs: list[dict[str, Any]] = [{} for _ in f]
    for name, column in _outputs(evaluation, batch=True):
        if (
            isinstance(column, str)
            or len(column := list(column) if np.iterable(column) else []) != n
        ):
            raise ValueError(f"the output {name!r} needs a row for each of the {n} points")
        for row, each in zip(outputs, column, strict=True):
            row[name] = _output(name, each)
    return _values(f, evaluation, n, outputs)


def _outputs(evaluation: Evaluation, batch: bool) -> Any:
    given = labelled(evaluation.outputs, "outputs", batch)
    return _named(given if hasattr(given, "shape") else given or {}, "outputs")


def _values(
    f: Floats, evaluation: Evaluation, n: int | None, outputs: list[dict[str, Any]]
) -> Values:
    (g, g_names), (h, h_names) = (
        _columns(getattr(evaluation, kind), kind, n) for kind in ("inequalities", "equalities")
    )
    names = g_names, h_names
    labels(names)  # refuses a name that is used twice
    table = None if names == NO_NAMES else np.concatenate([*g, *h], axis=1)
    return Values(f, constraints=table, names=names, outputs=outputs if any(outputs) else None)


def _columns(given: Any, kind: str, n: int | None) -> tuple[list[Floats], tuple[str | None, ...]]:
    """Tables with a row for each of n points, or for the only one; and their columns' names."""
    if given is None:
        return [], ()
    given = labelled(given, kind, batch=n is not None)
    if n and isinstance(given, list) and not _is_list_of_arrays(given):
        given = as_columns(given, kind, n)
    items: list[tuple[str | None, Any]] = [(None, given)]
    if isinstance(given, Mapping):
        items = [*_named(given, kind)]
        if n is None and all(isinstance(number, float) for _, number in items):
            return [np.array([[*given.values()]])], tuple(given)
    elif n and _is_list_of_arrays(given):
        items = [(None, each) for each in given]  # an array for each constraint, not for each point
    tables, names = [], []
    for name, numbers in items:
        what = kind if name is None else f"the constraint {name!r}"
        table = as_floats(numbers, f"the Evaluation has as {what}", "real numbers")
        if n and table.size and (table.ndim not in (1, 2) or len(table) != n):
            raise ValueError(
                f"{what} has shape {table.shape}; expected a row for each of {n} points"
            )
        tables.append(table.reshape(n or 1, table.size // (n or 1)))
        if name is not None and table.ndim > bool(n):
            names += [f"{name}[{i}]" for i in range(tables[-1].shape[1])]
        else:
            names += [name] * tables[-1].shape[1]  # type: ignore[list-item]
    return tables, tuple(names)


def _is_list_of_arrays(given: Any) -> bool:
    return isinstance(given, list | tuple) and all(
        hasattr(each, "__array__") and np.ndim(each) for each in given
    )


def _named(given: Any, kind: str) -> Any:
    if not (isinstance(given, Mapping) and all(isinstance(name, str) and name for name in given)):
        raise TypeError(f"an Evaluation's {kind} need text as names, got {reprlib.repr(given)}")
    return given.items()


def _output(name: str, value: Any) -> Any:
    return value if type(value) is float else plain_copy(value, f"the output {name!r}")


def plain_copy(value: Any, what: str) -> Any:
    """A private copy of `value`, of a kind that a checkpoint, a record and JSON can hold."""
    if type(value) in (float, int, bool, str) or value is None:
        return value
    if isinstance(value, list | tuple):
        return [plain_copy(item, what) for item in value]
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: plain_copy(item, what) for key, item in value.items()}
    array = (
        np.array(value)
        if hasattr(value, "__array__") or isinstance(value, float | int | str)
        else None
    )
    if array is not None and array.dtype.kind in _STORABLE_KINDS:
        return array if array.ndim else array.item()
    if hasattr(value, "__float__"):
        return float(value)
    raise TypeError(
        f"{what} is {reprlib.repr(value)}; expected a number, text, a truth value, "
        "None, or an array of those"
    )
