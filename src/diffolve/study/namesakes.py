"""The user's objects in an algorithm, which its resolved form can name but not describe.

Two closures of one function have the same name and source text, and may yet be different parts.
Where both can meet in one study, `Namesakes` numbers them, so that they never share runs.
"""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import cloudpickle
import numpy as np

from diffolve.config.parts import Part
from diffolve.config.values import options_of

_PLAIN = (type(None), int, float, str, np.generic)


def outside_objects(value: Any) -> Iterator[Any]:
    """The components of some parts that are not diffolve's, and options that are not plain data."""
    if isinstance(value, Part):
        for part in value.family():
            if not part.entry or part.entry.package != "diffolve":
                yield part.source
            yield from outside_objects(part.own_options)
    elif isinstance(value, np.ndarray):
        yield from outside_objects(value.tolist() if value.dtype.hasobject else None)
    elif isinstance(value, list | tuple | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from outside_objects(item)
    elif attrs.has(type(value)):
        yield type(value)
        yield from outside_objects(options_of(value))
    elif not isinstance(value, _PLAIN):
        yield value


class Namesakes:
    """Numbers the different objects of each name, in the order in which it meets them."""

    def __init__(self) -> None:
        self._pickles: dict[str, list[object]] = {}
        self._known: dict[int, tuple[int, Any]] = {}
        """By an object's id: its number, and the object, so that no other gets that id."""

    def numbers(self, parts: Any) -> list[int]:
        """A number for each of the `outside_objects` in these parts."""
        return [self.number(each) for each in outside_objects(parts)]

    def number(self, item: Any) -> int:
        """0 for the first object of its name, and for any that has the same content."""
        if id(item) not in self._known:
            content: object = id(item)
            with contextlib.suppress(Exception):  # then it equals no other object
                content = cloudpickle.dumps(item)
            met = self._pickles.setdefault(getattr(item, "__name__", type(item).__name__), [])
            if content not in met:
                met.append(content)
            self._known[id(item)] = met.index(content), item
        return self._known[id(item)][0]
