"""Short names for levels, parts and problems."""

import math
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from diffolve.config.names import canonical
from diffolve.config.parts import Part
from diffolve.config.values import option_fields, options_of
from diffolve.errors import ConfigError
from diffolve.study.layout import Level

_MAX_NAME_LENGTH = 200
_FOLDER_OF_REFERENCE = re.compile(r"^.*[/\\](?=[^/\\]+\.py:[\w.<>]+$)")


def without_folder(text: str) -> str:
    """`/some/folder/model.py:loss` as `model.py:loss`. Other text stays as it is."""
    return _FOLDER_OF_REFERENCE.sub("", text)


def level_of(value: Any) -> Level:
    """The name of a factor's level: a number as itself, and anything else as short text."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return shortened(label(value), _MAX_NAME_LENGTH - 10)  # a namesake gets a number added


def shortened(text: str, room: int) -> str:
    """The text cut to `room` characters in its middle, since names often differ at their ends."""
    return text if len(text) <= room else f"{text[: room // 2]}…{text[1 - room // 2 :]}"


def label(value: Any) -> str:
    if isinstance(value, str):
        return without_folder(value.strip())
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Mapping):
        return _table_label(value)
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(label, value))}]"
    if isinstance(value, Part):
        return _table_label({"name": value.name, **_changed(value.cls, value.options)})
    if attrs.has(type(value)):
        return _table_label({"name": type(value), **_changed(type(value), options_of(value))})
    return str(getattr(value, "__name__", value))


def _changed(cls: type, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that differ from the defaults of the class."""
    fields = option_fields(cls)
    return {k: v for k, v in options.items() if label(v) != label(fields[k][0].default)}


def _table_label(table: Mapping[str, Any]) -> str:
    name = "".join(label(value) for key, value in table.items() if canonical(str(key)) == "name")
    options = ", ".join(
        f"{key}={label(value)}" for key, value in table.items() if canonical(str(key)) != "name"
    )
    return f"{name}({options})" if name and options else name or options or "{}"


def checked_name(name: object, what: str) -> str:
    """The name, if every output format can hold it. `what` is its owner, for the refusal."""
    if not isinstance(name, str) or not name.strip():
        raise ConfigError(f"{what} needs a name, got {name!r}")
    if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
        raise ConfigError(f"{what}: {name!r} has a line break or another control character")
    if len(name) > _MAX_NAME_LENGTH:
        raise ConfigError(f"{what}: {name:.40}... is over {_MAX_NAME_LENGTH} characters long")
    return name
