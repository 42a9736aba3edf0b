"""Describes data as a short JSON value, which is the same in every process and release.

A description holds no code: a function or a foreign object appears by its name.
"""

import dataclasses
import hashlib
import inspect
import json
import math
import os
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

_MAX_TEXT = 400
_MAX_DEPTH = 40


def describe(value: Any, depth: int = 0, seen: dict[tuple[int, int], Any] | None = None) -> Any:
    """A short JSON value by which to compare `value`. A long one is replaced by its hash.

    `seen` holds the descriptions so far, so that an object with many holders is described once.
    """
    if isinstance(value, np.integer | np.bool_):
        return value.item()
    if isinstance(value, float | np.floating):
        return float(value) if math.isfinite(value) else repr(float(value))
    if value is None or isinstance(value, int | str):
        return value
    if depth == _MAX_DEPTH:  # as where an object holds itself
        return "..."
    seen = {} if seen is None else seen
    if (id(value), depth) not in seen:
        described = _compound(value, lambda item: describe(item, depth + 1, seen))
        text = json.dumps(described)
        short = described if len(text) <= _MAX_TEXT else _hashed(text.encode())
        seen[id(value), depth] = short, value  # kept alive, so that no other object gets its id
    return seen[id(value), depth][0]


def _compound(value: Any, inner: Callable[[Any], Any]) -> Any:
    kind = type(value)
    if isinstance(value, list | tuple):
        return [inner(item) for item in value]
    if isinstance(value, dict | set | frozenset):
        items = value.items() if isinstance(value, dict) else value
        return sorted((inner(item) for item in items), key=json.dumps)
    if isinstance(value, os.PathLike | complex | range):
        return str(value)
    if isinstance(value, bytes | bytearray):
        return _hashed(value)
    if isinstance(value, np.ndarray) or (hasattr(kind, "iloc") and hasattr(kind, "to_numpy")):
        array = np.ascontiguousarray(value)
        if array.dtype.hasobject:
            return inner(array.tolist())
        return f"<{array.dtype} array {array.shape}, {_hashed(array.reshape(-1).view(np.uint8))}>"
    if fields := _fields(kind):
        given = {field.name: getattr(value, field.name, None) for field in fields if field.init}
        for field in fields:
            # Files from a release that lacked the field must still match.
            if field.metadata.get("stored_if_set") and not given[field.name]:
                del given[field.name]
        return [kind.__name__, inner(given)]
    named = isinstance(value, type | np.ufunc) or inspect.isroutine(value)
    return f"<{getattr(value if named else kind, '__name__', '')}>"


def _fields(kind: type) -> tuple[Any, ...]:
    if dataclasses.is_dataclass(kind):
        return dataclasses.fields(kind)
    return tuple(attrs.fields(kind)) if attrs.has(kind) else ()


def _hashed(data: Any) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
