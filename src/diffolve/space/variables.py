"""Kinds of named variable, for `bounds` given as a mapping."""

from collections.abc import Iterable
from typing import Any

import attrs

from diffolve.errors import ConfigError


@attrs.frozen
class Real:
    """A number from `low` to `high`. With `log`, each decade gets an equal share of the search."""

    low: float
    high: float
    log: bool = False


@attrs.frozen
class Integer:
    """A whole number from `low` to `high`, both included."""

    low: int
    high: int


def _listed(values: Iterable[Any]) -> tuple[Any, ...]:
    # A set has no order that a seed could repeat.
    if isinstance(values, str | bytes | set | frozenset) or not isinstance(values, Iterable):
        raise ConfigError(f"Choice takes a list of values, got {values!r}")
    return tuple(values)


@attrs.frozen
class Choice:
    """One of the given values. In arrays of points it appears as its position in the list."""

    values: tuple[Any, ...] = attrs.field(converter=_listed)


Variable = Real | Integer | Choice
