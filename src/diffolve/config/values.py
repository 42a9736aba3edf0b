"""Strict conversion of config values to annotated types, and back to plain data."""

import contextlib
import functools
import math
import reprlib
import types
import typing
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Literal, TypeVar

import attrs
import numpy as np

from diffolve.config.names import match, match_keys
from diffolve.config.references import reference_to
from diffolve.errors import ConfigError

_T = TypeVar("_T")
_EXPECTED = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}
_ITEMS: dict[Any, str] = {
    np.float64: "numbers",
    np.intp: "whole numbers",
    np.bool_: "true or false",
}


def unaliased(kind: Any) -> Any:
    """What an annotation stands for, if it is a `type X = ...` alias, as NumPy's `NDArray` is.

    Aliases inside the result stay, since one may refer to itself.
    """
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is typing.Annotated:
        return unaliased(arguments[0])
    alias = origin or kind
    if type(alias).__name__ != "TypeAliasType":  # of typing, or of typing_extensions
        return kind
    try:
        meaning = alias.__value__
    except NameError:  # it names a type imported only for type checkers
        return Any
    given = dict(zip(alias.__type_params__, arguments, strict=False))
    if isinstance(meaning, TypeVar):
        return unaliased(given.get(meaning, Any))
    parameters = getattr(meaning, "__parameters__", ())
    if given and parameters:
        meaning = meaning[tuple(given.get(each, Any) for each in parameters)]
    return unaliased(meaning)


def convert(value: Any, kind: Any, where: str) -> Any:
    """`value` as the annotated type `kind`. Only lossless conversions are made."""
    if type(value) is kind and kind in (bool, int, str):
        return value
    kind = unaliased(kind)
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if isinstance(value, np.generic):
        value = value.item()
    if origin in (typing.Union, types.UnionType):
        return _convert_union(value, [*map(unaliased, arguments)], where)
    if origin is Literal:
        if all(isinstance(choice, str) for choice in arguments):
            return match(value, arguments, f"value for {where}")
        if value in arguments:
            return arguments[arguments.index(value)]
        raise ConfigError(f"{where} must be one of {arguments}, got {reprlib.repr(value)}")
    if (origin or kind) in (tuple, list, Sequence):
        items = _convert_items(value, origin, arguments, where)
        return items if (origin or kind) is list else tuple(items)
    if kind in (int, float):
        return _convert_number(value, kind, where)
    if (origin or kind) is np.ndarray:
        return _convert_array(value, arguments, where)
    if attrs.has(kind) and isinstance(value, Mapping):
        return construct(kind, value, where)
    cls = origin or kind
    if isinstance(cls, type) and _checkable(cls) and not isinstance(value, cls):
        expected = _EXPECTED.get(cls, f"a {cls.__name__}")
        raise ConfigError(f"{where} must be {expected}, got {reprlib.repr(value)}")
    return value


def _checkable(cls: type) -> bool:
    return cls is not Any and not getattr(cls, "_is_protocol", False)


def _convert_number(value: Any, kind: type, where: str) -> Any:
    if isinstance(value, Real) and not isinstance(value, bool):
        if kind is int and (isinstance(value, Integral) or float(value).is_integer()):
            return math.floor(value)
        if kind is float and value == value:  # not NaN
            with contextlib.suppress(OverflowError):
                return float(value)
    raise ConfigError(f"{where} must be {_EXPECTED[kind]}, got {reprlib.repr(value)}")


def _convert_array(value: Any, arguments: Sequence[Any], where: str) -> Any:
    """`value` as an array. `arguments` are the shape and dtype in its annotation, if any."""
    scalars = typing.get_args(unaliased(arguments[1])) if len(arguments) == 2 else ()
    scalar = next(iter(scalars), None)
    if isinstance(value, list | tuple | np.ndarray):
        with contextlib.suppress(ValueError), np.errstate(invalid="ignore"):  # it may be ragged
            array = np.asanyarray(value)
            if scalar not in _ITEMS:
                return array
            if array.dtype.kind in "biuf":
                converted = array.astype(scalar, copy=False)
                if np.array_equal(converted, array, equal_nan=True):
                    return converted
    items = _ITEMS.get(scalar, "items of one shape")
    raise ConfigError(f"{where} must be a list or array of {items}, got {reprlib.repr(value)}")


def _convert_union(value: Any, kinds: Sequence[Any], where: str) -> Any:
    if type(value) in kinds and not (isinstance(value, float) and math.isnan(value)):
        return value
    refusals = []
    for kind in kinds:
        try:
            return convert(value, kind, where)
        except ConfigError as error:
            refusals.append(error)
    raise refusals[0]


def _convert_items(value: Any, origin: Any, kinds: Sequence[Any], where: str) -> list[Any]:
    if not (isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim)):
        raise ConfigError(f"{where} must be a list, got {reprlib.repr(value)}")
    if origin is not tuple or kinds[-1] is Ellipsis:
        kinds = [kinds[0] if kinds else Any] * len(value)
    if len(value) != len(kinds):
        raise ConfigError(f"{where} must have {len(kinds)} items, got {len(value)}")
    return [convert(value[i], kind, f"{where}[{i}]") for i, kind in enumerate(kinds)]


@functools.lru_cache(maxsize=256)
def option_fields(cls: type) -> dict[str, tuple["attrs.Attribute[Any]", Any]]:
    """The fields that the constructor of an attrs class takes, each with its type."""
    return {
        field.alias: (field, field_type(cls, field)) for field in attrs.fields(cls) if field.init
    }


def field_type(cls: type, field: "attrs.Attribute[Any]") -> Any:
    if field.converter or field.type is None:
        return Any
    return _annotated_type(cls, field.name)


@functools.lru_cache(maxsize=1024)
def _annotated_type(cls: type, name: str) -> Any:
    owner = next(base for base in cls.__mro__ if name in _own_fields(base))
    # One field at a time: another's annotation may name a type imported only for type checkers.
    holder = type("Holder", (), {"__annotations__": {"it": attrs.fields_dict(cls)[name].type}})
    holder.__module__ = owner.__module__
    try:
        return unaliased(typing.get_type_hints(holder)["it"])
    except NameError:
        return Any


def _own_fields(cls: type) -> set[str]:
    return {field.name for field in vars(cls).get("__attrs_attrs__", ()) if not field.inherited}


def construct(cls: type[_T], table: Mapping[str, Any], where: str) -> _T:
    """An attrs instance from a table of its options."""
    fields = option_fields(typing.cast(type, cls))
    given = match_keys(table, fields, f"option of {where}")
    for name, (field, kind) in fields.items():
        if name in given:
            given[name] = convert(given[name], kind, f"{where}: {name}")
        elif field.default is attrs.NOTHING:
            raise ConfigError(f"{where} needs the option {name!r}")
    try:
        return cls(**given)
    except (ValueError, TypeError) as error:
        raise ConfigError(f"{where}: {error.args[0] if error.args else repr(error)}") from None
    except Exception as error:
        raise ConfigError(f"{where} cannot be made: {type(error).__name__}: {error}") from error


def options_of(instance: object) -> dict[str, Any]:
    fields = option_fields(typing.cast(type, type(instance)))
    return {name: getattr(instance, field.name) for name, (field, _) in fields.items()}


def plain(value: Any) -> Any:
    """`value` as lists, dicts, numbers and text. Classes and functions become references."""
    if isinstance(value, type | types.FunctionType):
        return reference_to(value)
    if attrs.has(type(value)):
        return plain(options_of(value))
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.ndarray) and value.dtype.hasobject:
        return plain(value.tolist())
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
