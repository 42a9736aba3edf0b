"""Which types a component's state may have, and how a checkpoint refers to its attrs classes.

The annotation of a field tells the class of what it holds, so the file need not, and the class may
be renamed or moved. Only a class that the annotation does not mention is stored with its module.
Finding it again never imports anything.
"""

import functools
import sys
import types
import typing
from collections.abc import Iterable, Iterator
from typing import Any

import attrs
import numpy as np

from diffolve.config.values import field_type, unaliased

ALLOWED = "arrays, numbers, text, None, and lists, tuples, dicts or attrs classes of those"
_STORABLE = (type(None), bool, int, float, complex, str, list, tuple, dict, np.ndarray)


@functools.lru_cache(maxsize=1024)
def annotated_classes(cls: type, field: str) -> tuple[type, ...]:
    """The attrs classes that the annotation of a field mentions, at any depth."""
    kinds = _kinds(field_type(cls, attrs.fields_dict(cls)[field]))
    return tuple(dict.fromkeys(filter(attrs.has, kinds)))


def stored_name(cls: type, annotated: tuple[type, ...]) -> str | None:
    """The name under which a checkpoint refers to a class, in a field with these `annotated` ones.

    It is None for the only annotated class, a bare name for one of several, else `module:name`.
    """
    if annotated == (cls,):
        return None
    return cls.__name__ if cls in annotated else _full_name(cls)


def _full_name(cls: type) -> str:
    """The class as `module:name`, where the module is its top package if that exports it."""
    package = cls.__module__.partition(".")[0]
    home = package if _lookup(package, cls.__qualname__) is cls else cls.__module__
    return f"{home}:{cls.__qualname__}"


class Classes:
    """Finds stored attrs classes among those that the `roots` annotate, and in imported modules."""

    def __init__(self, roots: Iterable[type]) -> None:
        self._annotated = [*filter(attrs.has, _reachable(roots))]
        self._found: dict[str, type | None] = {}

    def find(self, name: str | None, annotated: tuple[type, ...]) -> type | None:
        """The class with this `stored_name`, in a field with these `annotated` classes."""
        if name is None:
            return annotated[0] if len(annotated) == 1 else None
        if ":" not in name:
            return next((cls for cls in annotated if cls.__name__ == name), None)
        if name not in self._found:
            self._found[name] = next(filter(_is_attrs, self._candidates(name)), None)
        return self._found[name]

    def _candidates(self, name: str) -> Iterator[Any]:
        module, _, qualname = name.partition(":")
        yield from (cls for cls in self._annotated if _full_name(cls) == name)
        yield _lookup(module, qualname)
        # A module has another name once it is moved, edited as a file.py, or run as a script.
        yield from (cls for cls in self._annotated[::-1] if cls.__qualname__ == qualname)
        yield from (_lookup(cls.__module__, qualname) for cls in self._annotated[::-1])


def _is_attrs(candidate: object) -> bool:
    return isinstance(candidate, type) and attrs.has(candidate)


def _lookup(module: str, qualname: str) -> Any:
    found: Any = sys.modules.get(module)
    for name in qualname.split("."):
        # Not getattr, which a module may answer by importing.
        found = getattr(found, "__dict__", {}).get(name)
    return found


def unstorable_annotation(cls: type, field: "attrs.Attribute[Any]") -> type | None:
    """A type that the field is declared to hold, however deeply, and that cannot be saved."""
    kinds = _reachable(_kinds(field_type(cls, field)))
    return next((kind for kind in kinds if not (attrs.has(kind) or _may_be_storable(kind))), None)


def _may_be_storable(kind: type) -> bool:
    if kind is Any or typing.is_typeddict(kind) or getattr(kind, "_is_protocol", False):
        return True
    if issubclass(kind, np.generic) or any(issubclass(each, kind) for each in _STORABLE):
        return True
    # A base class of the author's own may have attrs classes under it.
    foreign = kind.__module__.partition(".")[0] in sys.stdlib_module_names
    return not foreign and any(map(attrs.has, type.__subclasses__(kind)))


def _reachable(roots: Iterable[type]) -> list[type]:
    """These classes, and all that the field annotations of attrs classes lead to from them."""
    found = list(dict.fromkeys(roots))
    for cls in filter(attrs.has, found):  # which grows as it goes
        found += [kind for kind in dict.fromkeys(_declared(cls)) if kind not in found]
    return found


@functools.lru_cache(maxsize=256)
def _declared(cls: type) -> tuple[type, ...]:
    """The classes that the field annotations of an attrs class mention."""
    return tuple(kind for field in attrs.fields(cls) for kind in _kinds(field_type(cls, field)))


def _kinds(annotation: Any, depth: int = 0) -> Iterator[type]:
    """The classes in an annotation, down to a depth that ends an alias which refers to itself."""
    annotation = unaliased(annotation)
    origin = typing.get_origin(annotation) or annotation
    if isinstance(origin, type) and origin is not types.UnionType:
        yield origin
    if origin not in (np.ndarray, typing.Literal, type) and depth < 8:
        for argument in typing.get_args(annotation):
            yield from _kinds(argument, depth + 1)
