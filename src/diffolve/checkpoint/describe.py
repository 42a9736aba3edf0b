"""Descriptions of the user's objects that come out the same in the next process."""

import contextlib
import dataclasses
import functools
import hashlib
import inspect
import json
import math
import os
import sysconfig
import types
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

_MAX_DEPTH = 30
_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def describe(value: object) -> Any:
    """Data, as JSON. Of a function or a foreign object, it tells only the name."""
    return _Describer(deep=False)(value)


def digest(value: object, *, deep: bool = False) -> str:
    """A hash of the description. If `deep`, also of code, of what it refers to, and of objects."""
    return _hashed(json.dumps(_Describer(deep)(value)).encode())


def _hashed(data: Any) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


class _Describer:
    def __init__(self, deep: bool) -> None:
        self._deep = deep
        self._depth = 0
        self._seen: dict[int, tuple[object, Any]] = {}

    def __call__(self, value: Any) -> Any:
        if isinstance(value, np.number | np.bool_) and value.dtype.char not in "gG":
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return repr(value)
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if id(value) in self._seen:
            return self._seen[id(value)][1]
        self._seen[id(value)] = value, "..."
        self._depth += 1
        described = self._compound(value) if self._depth < _MAX_DEPTH else "..."
        self._depth -= 1
        if self._depth > 3:  # keeps shared parts from multiplying
            described = _hashed(json.dumps(described).encode())
        self._seen[id(value)] = value, described
        return described

    def _compound(self, value: Any) -> Any:
        kind = type(value)
        if isinstance(value, list | tuple):
            return [self(item) for item in value]
        if isinstance(value, dict | types.MappingProxyType):
            return self._sorted(value.items())
        if isinstance(value, set | frozenset):
            return self._sorted(value)
        if isinstance(value, os.PathLike | complex | range):
            return str(value)
        if isinstance(value, bytes | bytearray):
            return _hashed(value)
        if isinstance(value, np.ndarray) or kind.__module__.partition(".")[0] == "pandas":
            return self._array(np.asarray(value)) if hasattr(value, "shape") else str(value)
        if attrs.has(kind):
            return self._object(value, [f.name for f in attrs.fields(kind) if f.init])
        if dataclasses.is_dataclass(kind):
            return self._object(value, [f.name for f in dataclasses.fields(kind) if f.init])
        named = isinstance(value, type | np.ufunc) or inspect.isroutine(value)
        name = getattr(value if named else kind, "__name__", "")
        return [name, self(_insides(value))] if self._deep else f"<{name}>"

    def _sorted(self, items: Any) -> list[Any]:
        return sorted(map(self, items), key=json.dumps)

    def _array(self, array: Any) -> Any:
        if array.dtype.hasobject:
            return self(array.tolist())
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        return f"<{array.dtype} array {array.shape}, {_hashed(data)}>"

    def _object(self, value: Any, names: list[str]) -> Any:
        fields = [[name, self(getattr(value, name, None))] for name in names]
        return [self(type(value)), fields]


def _insides(value: Any) -> Any:
    """What decides how a function or an object behaves, short of installed libraries."""
    if isinstance(value, types.CodeType):
        return value.co_code, value.co_names, value.co_consts
    if isinstance(value, types.FunctionType):
        code = value.__code__
        used = {} if code.co_filename.startswith(_LIBRARIES) else _globals_used(value)
        return code, value.__defaults__, value.__kwdefaults__, value.__closure__, used
    if isinstance(value, types.CellType):
        with contextlib.suppress(ValueError):  # not yet assigned
            return value.cell_contents
    if isinstance(value, types.MethodType):
        return value.__func__, value.__self__
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    if isinstance(value, types.ModuleType):
        return value.__name__
    if isinstance(value, type):
        methods = [item for item in vars(value).values() if isinstance(item, types.FunctionType)]
        return [each for each in methods if not each.__code__.co_filename.startswith(_LIBRARIES)]
    return type(value), getattr(value, "__dict__", None)


def _globals_used(function: types.FunctionType) -> Mapping[str, Any]:
    codes = [function.__code__]
    names: set[str] = set()
    for code in codes:  # grows as it goes
        names.update(code.co_names)
        codes += [item for item in code.co_consts if isinstance(item, types.CodeType)]
    used = {
        name: function.__globals__[name] for name in sorted(names & function.__globals__.keys())
    }
    for name, module in list(used.items()):
        file = vars(module).get("__file__") if isinstance(module, types.ModuleType) else None
        if file and not file.startswith(_LIBRARIES):
            used[name] = {key: vars(module)[key] for key in sorted(names & vars(module).keys())}
    return used
