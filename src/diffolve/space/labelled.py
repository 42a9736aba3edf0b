"""Reads labelled values by their labels, whichever container they come in.

A mapping, a named tuple, a structured array, and a pandas Series or DataFrame with text labels are
all labelled. An index of numbers is no label, so such a Series or DataFrame is read by position.
"""

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from diffolve.errors import ConfigError


def labelled(data: Any, what: str, batch: bool = False) -> Any:
    """Labelled data as a mapping, and anything else as it is.

    With `batch`, the data has a row for each point, and the mapping holds its columns. A Series is
    then one such column, whose index names points and is ignored. Without `batch`, the data is
    that of one point, so a table of one row gives that row.
    """
    if isinstance(data, tuple):
        return data._asdict() if hasattr(data, "_asdict") else data
    if is_table(data):
        if not hasattr(data, "iloc"):
            columns = {name: data.reshape(-1)[name].tolist() for name in data.dtype.names}
        else:
            columns = _with_unique_labels(data, what).to_dict("list")
        if batch or any(len(column) != 1 for column in columns.values()):
            return columns
        return {name: column[0] for name, column in columns.items()}
    if not batch and _has_text_labels(data):
        return _with_unique_labels(data, what).to_dict()
    return data


def as_columns(data: Any, what: str, n: int) -> Any:
    """Labelled data of n points as a column for each label, and anything else as it is.

    It may be a table, a list with a labelled row for each point, or for one point just that row.
    """
    if isinstance(data, list) and data and isinstance(first := labelled(data[0], what), Mapping):
        rows = [in_order(row, [*first], f"a row of {what}") for row in data]
        return dict(zip(first, zip(*rows, strict=True), strict=True))
    found = labelled(data, what, batch=n != 1)
    if n == 1 and isinstance(found, Mapping):
        return {name: each if np.ndim(each) else [each] for name, each in found.items()}
    return found


def is_table(data: Any) -> bool:
    """Whether `data` has labelled columns: a structured array, or a DataFrame with text labels."""
    if isinstance(data, np.ndarray | np.void):
        return data.dtype.names is not None
    return _has_text_labels(data) and data.ndim == 2


def in_order(data: Any, names: Sequence[str], what: str, batch: bool = False) -> Any:
    """Labelled data as a tuple in the order of `names`, and anything else as it is.

    Labels that are not exactly those names are an error.
    """
    found = labelled(data, what, batch)
    if not isinstance(found, Mapping):
        return data
    if found.keys() != {*names}:
        raise ConfigError(f"{what} has the labels {[*found]}; expected {[*names]}")
    return tuple(found[name] for name in names)


def _has_text_labels(data: Any) -> bool:
    return hasattr(data, "iloc") and any(isinstance(label, str) for label in data.axes[-1])


def _with_unique_labels(data: Any, what: str) -> Any:
    if not data.axes[-1].is_unique:
        raise ConfigError(f"{what} has a label twice: {reprlib.repr(list(data.axes[-1]))}")
    return data
