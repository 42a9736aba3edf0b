"""Turns state into JSON data and array bytes, and back, bit for bit.

What was one object is one object again, and arrays that shared memory share it again, with the
same layout and write flag. JSON's own values stand for themselves; all else is a tagged table.
"""

import math
import struct
from collections.abc import Iterable, Mapping
from typing import Any

import attrs
import numpy as np

from diffolve.authoring.arrays import Array
from diffolve.storage.classes import Classes, annotated_classes, stored_name

_DTYPE_KINDS = "biufcUSmM"
_EXACT_INTEGERS = 2**53


class Unstorable(Exception):
    """A value that the format cannot hold."""


class Encoder:
    """Turns state into JSON data and `blocks` of bytes.

    `anchors` are objects that the decoder has too, so only their names are stored.
    """

    def __init__(self, classes: Classes, anchors: Mapping[str, object]) -> None:
        self.blocks: list[Array] = []
        """The bytes of each stretch of memory that arrays look into."""
        self._classes = classes
        self._block_numbers: dict[int, int] = {}
        self._names: dict[int, int | str] = {id(item): name for name, item in anchors.items()}
        self._alive: list[object] = []  # or an id could be used again

    def encode(self, value: Any, annotated: tuple[type, ...] = ()) -> Any:
        """The value as JSON data. `annotated` are the attrs classes that its field declares."""
        kind = type(value)
        if value is None or kind is bool or kind is str:
            return value
        if kind is int:
            return value if abs(value) <= _EXACT_INTEGERS else {"int": hex(value)}
        if kind is float:
            return value if math.isfinite(value) else {"float": struct.pack(">d", value).hex()}
        if kind is complex:
            return {"complex": [self.encode(value.real), self.encode(value.imag)]}
        if kind is tuple:
            return [self.encode(item, annotated) for item in value]
        if isinstance(value, np.generic):
            array = np.asarray(value)
            return {"scalar": _dtype(array), "hex": array.tobytes().hex()}
        if id(value) in self._names:
            return {"ref": self._names[id(value)]}
        name = self._names[id(value)] = len(self._names)
        self._alive.append(value)
        return {"id": name, **self._mutable(value, annotated)}

    def fields(self, instance: Any, names: Iterable[str] | None = None) -> dict[str, Any]:
        """Encode the named fields of an attrs instance, or all, leaving out any that is unset."""
        cls: type = type(instance)
        declared = attrs.fields_dict(cls)
        for name in getattr(instance, "__dict__", {}).keys() - declared.keys():
            if not hasattr(cls, name):  # a cached property can be worked out again
                raise Unstorable(f"{name}, which is no attrs field")
        encoded = {}
        for name in declared if names is None else names:
            try:
                if hasattr(instance, name):
                    annotated = annotated_classes(cls, name)
                    encoded[name] = self.encode(getattr(instance, name), annotated)
            except Unstorable as error:
                raise Unstorable(f"{name}, which holds {error}") from None
        return encoded

    def _mutable(self, value: Any, annotated: tuple[type, ...]) -> dict[str, Any]:
        kind = type(value)
        if kind is list:
            return {"list": [self.encode(item, annotated) for item in value]}
        if kind is dict:
            return {"dict": [self.encode(pair, annotated) for pair in value.items()]}
        if kind is np.ndarray:
            return self._array(value)
        if not attrs.has(kind):
            raise Unstorable(f"a {kind.__qualname__}")
        name = stored_name(kind, annotated)
        if self._classes.find(name, annotated) is not kind:
            raise Unstorable(
                f"a {kind.__qualname__}, a class that could not be found again (define it at "
                "module level, or name it in the field's annotation)"
            )
        return {"class": name, "fields": self.fields(value)}

    def _array(self, array: Array) -> dict[str, Any]:
        dtype, writeable, owner = _dtype(array), array.flags.writeable, array
        while type(owner.base) is np.ndarray:
            owner = owner.base
        flat = owner.ravel("K")
        if not array.size or owner.dtype.hasobject or _address(flat) != _address(owner):
            array = owner = array.copy()  # it looks, with gaps, into memory that is not NumPy's
            flat = owner.ravel()
        if id(owner) not in self._block_numbers:
            self._block_numbers[id(owner)] = len(self.blocks)
            self._alive.append(owner)
            self.blocks.append(flat.view(np.uint8))
        return {
            "array": dtype,
            "shape": array.shape,
            "block": self._block_numbers[id(owner)],
            "offset": _address(array) - _address(owner),
            "strides": array.strides,
            "writeable": writeable,
        }


def _dtype(array: Array) -> str:
    if array.dtype.kind not in _DTYPE_KINDS:
        raise Unstorable(f"an array of dtype {array.dtype}")
    return array.dtype.str


def _address(array: Array) -> int:
    return int(array.__array_interface__["data"][0])


class Decoder:
    """Turns JSON data and bytes back into state. Values must come in the order of encoding."""

    def __init__(
        self, classes: Classes, anchors: Mapping[str, object], data: bytes, sizes: Iterable[int]
    ) -> None:
        self._classes = classes
        self._objects: dict[Any, Any] = dict(anchors)
        self._blocks, start = [], 0
        for size in sizes:
            self._blocks.append(np.frombuffer(data, np.uint8, size, start).copy())
            start += size

    def decode(self, data: Any, annotated: tuple[type, ...] = ()) -> Any:
        match data:
            case list():
                return tuple(self.decode(item, annotated) for item in data)
            case {"ref": name}:
                return self._objects[name]
            case {"int": digits}:
                return int(digits, 16)
            case {"float": digits}:
                return struct.unpack(">d", bytes.fromhex(digits))[0]
            case {"complex": parts}:
                return complex(*self.decode(parts))
            case {"scalar": dtype, "hex": digits}:
                return np.frombuffer(bytes.fromhex(digits), dtype)[0]
            case {"id": name}:
                return self._mutable(name, data, annotated)
            case dict():
                raise ValueError(f"unknown tags {sorted(data)}")
        return data

    def fill(self, instance: Any, fields: Mapping[str, Any]) -> None:
        """Set the stored fields of an attrs instance, past its validators and converters."""
        cls: type = type(instance)
        declared = attrs.fields_dict(cls)
        for name, data in fields.items():
            if name not in declared:
                raise LookupError(f"{cls.__qualname__} has no field {name!r} any more")
            value = self.decode(data, annotated_classes(cls, name))
            object.__setattr__(instance, name, value)

    def _mutable(self, name: int, data: dict[str, Any], annotated: tuple[type, ...]) -> Any:
        objects = self._objects
        match data:
            case {"list": items}:
                objects[name] = []
                objects[name].extend(self.decode(items, annotated))
            case {"dict": pairs}:
                objects[name] = {}
                objects[name].update(self.decode(pairs, annotated))
            case {"array": dtype, "shape": shape, "block": block}:
                if np.dtype(dtype).kind not in _DTYPE_KINDS:
                    raise ValueError(f"an array of dtype {dtype}")
                layout = data["offset"], data["strides"]
                objects[name] = np.ndarray(shape, dtype, self._blocks[block], *layout)
                objects[name].flags.writeable = data["writeable"]
            case _:
                cls = self._classes.find(data["class"], annotated)
                if cls is None:
                    if data["class"] is None:
                        raise LookupError("a field's annotation no longer tells its class")
                    raise LookupError(f"it holds a {data['class']}, which has not been imported")
                objects[name] = object.__new__(cls)
                self.fill(objects[name], data["fields"])
                _add_defaults(objects[name])
        return objects[name]


def _add_defaults(instance: Any) -> None:
    """Give their defaults to the fields that the class has gained since the file was written."""
    for field in attrs.fields(type(instance)):
        default = field.default
        if default is not attrs.NOTHING and not hasattr(instance, field.name):
            if type(default) is attrs.Factory:
                default = default.factory(instance) if default.takes_self else default.factory()
            object.__setattr__(instance, field.name, default)


def literal(value: object) -> dict[str, Any] | None:
    """The value as JSON data that includes its arrays, or None if the format cannot hold it."""
    encoder = Encoder(Classes([]), {})
    try:
        data = encoder.encode(value)
    except Unstorable:
        return None
    return {"value": data, "blocks": [block.tobytes().hex() for block in encoder.blocks]}


def from_literal(data: dict[str, Any], classes: Classes) -> Any:
    blocks = [bytes.fromhex(block) for block in data["blocks"]]
    return Decoder(classes, {}, b"".join(blocks), map(len, blocks)).decode(data["value"])
