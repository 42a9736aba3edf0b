"""One key of `[space]`, and the values that the chosen parts' declarations leave for it."""

import math
import reprlib
import types
import typing
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import attrs
import numpy as np

from diffolve.config import registry
from diffolve.config.algorithm import refuse_control_option, with_files_read
from diffolve.config.config import Config
from diffolve.config.files import anchor_references
from diffolve.config.names import canonical, match, match_keys, steps_of
from diffolve.config.parts import Part, child_options
from diffolve.config.values import convert, option_fields, unaliased
from diffolve.errors import ConfigError
from diffolve.hookspecs import LIST_SLOTS, SLOTS
from diffolve.study.arguments import flattened

Parts = Mapping[str, Sequence[Part]]
_RANGE_KEYS = {"low": float, "high": float, "log": bool}


@attrs.frozen
class Range:
    """A range of numbers to tune, which maps to and from positions between 0 and 1."""

    low: float
    high: float
    log: bool
    whole: bool

    def at(self, position: float) -> float:
        """The number at a position, rounded to 100 to 1,000 steps so that it is short to read."""
        low, high = self._ends()
        value = low + position * (high - low)
        value, width = (math.exp(value),) * 2 if self.log else (value, 1)
        if self.whole:
            return int(min(max(round(value), self.low), self.high))
        if low == high:
            return self.low
        decimals = 2 - math.floor(math.log10(width) + math.log10(high - low))
        return min(max(round(value, decimals), self.low), self.high)

    def position(self, value: float) -> float:
        value = min(max(value, self.low), self.high)
        return float(np.interp(math.log(value) if self.log else value, self._ends(), (0, 1)))

    def _ends(self) -> tuple[float, float]:
        low, high = self.low - self.whole / 2, self.high + self.whole / 2
        return (math.log(low), math.log(high)) if self.log else (low, high)


@attrs.frozen(kw_only=True)
class Declaration:
    """What a key stands for: an option, or the place of a part."""

    slot: str | None = None
    """The slot of the parts that the key chooses, or `presets`. None for a plain option."""
    kind: Any = Any
    within: str | None = None
    value: Any = None


@attrs.frozen(eq=False)
class Parameter:
    """One key of `[space]`. Its `path` leads from a slot to a part or an option."""

    key: str
    path: list[str]
    given: list[Any] | dict[str, Any]
    """What the user gave: a list of levels, or some of a range's `low`, `high` and `log`."""

    def declaration(self, parts: Parts) -> Declaration:
        """What this key stands for among `parts`. Raises `ConfigError` if they lack it."""
        (slot, *steps), nested = self.path, False
        if slot == "preset":
            return Declaration(slot="presets")
        held, many = parts[slot], slot in LIST_SLOTS
        for depth, step in enumerate(steps, 1):
            if many:
                items = {part.short_name: part for part in held}
                items |= {str(i): part for i, part in enumerate(held) if nested}
                held, many = [items[match(step, items, f"item of {slot}")]], False
                continue
            if not held:
                raise ConfigError(f"there is no part at {'.'.join(self.path[:depth])}")
            part, fields = held[0], option_fields(held[0].cls)
            name = match(step, fields, f"option of {part.label}")
            field, kind = fields[name]
            if child := child_options(part.cls).get(name):
                inside = part.options.get(name) or ()
                held = inside if isinstance(inside, tuple) else [inside]
                slot, many, nested = child.slot, child.many, True
            elif depth < len(steps):
                raise ConfigError(f"the option {name!r} of {part.label} holds no part")
            else:
                value = part.options.get(name, field.default)
                return Declaration(kind=kind, within=field.metadata.get("within"), value=value)
        if slot == "population":  # where a number is a size
            return Declaration(slot=slot, kind=int, value=held and held[0].options.get("size"))
        return Declaration(slot=slot)

    def domain(self, declared: Declaration) -> list[Any] | Range:
        """The levels or range to search. Raises `ConfigError` if the declaration admits none."""
        if isinstance(self.given, list):
            return self.given
        if not self.given and (levels := _all_levels(declared)):
            return levels
        kinds = _alternatives(declared.kind)
        if Any in kinds and not declared.slot:  # it has no type, or a converter
            kinds = [int if type(declared.value) is int else float]
        if float not in kinds and int not in kinds:
            raise ConfigError("it is not a number, so give a list of levels")
        return _range(self.given, declared.within or "(-inf, inf)", whole=float not in kinds)


def _alternatives(kind: Any) -> list[Any]:
    is_union = typing.get_origin(kind) in (typing.Union, types.UnionType)
    return [*map(unaliased, typing.get_args(kind))] if is_union else [kind]


def _needs_a_start(entry: registry.EntryPoint) -> bool:
    if entry.kind == "presets":
        return any(getattr(part.cls, "needs_start", False) for part in Config(entry.name).parts)
    return getattr(entry.load(), "needs_start", False)


def _all_levels(declared: Declaration) -> list[Any]:
    if declared.slot:
        entries = registry.entries(declared.slot)
        return sorted({entry.name for entry in entries if not _needs_a_start(entry)})
    levels: list[Any] = []
    for kind in _alternatives(declared.kind):
        if kind in (int, float):
            return []
        levels += [False, True] * (kind is bool)
        levels += typing.get_args(kind) if typing.get_origin(kind) is Literal else ()
    return levels


def _range(given: Mapping[str, Any], within: str, whole: bool) -> Range:
    """The given range, cut to the interval `within` that the option allows.

    A real number may still fall on an open limit. That candidate is refused like any invalid one.
    """
    least, most = map(float, within[1:-1].split(","))
    if whole:
        least, most = least + (within[0] == "(") * 1e-6, most - (within[-1] == ")") * 1e-6
    low, high = max(given.get("low", least), least), min(given.get("high", most), most)
    if open_ends := [key for key, end in (("low", low), ("high", high)) if math.isinf(end)]:
        raise ConfigError(f"give a finite {' and '.join(open_ends)}")
    if whole:
        low, high = math.ceil(low), math.floor(high)
    if low > high:
        raise ConfigError(f"the range has no {'whole ' * whole}number that is in {within}")
    if not math.isfinite(high - low):
        raise ConfigError("the range is too wide")
    if given.get("log") and low <= 0:
        raise ConfigError("log = true needs a low above 0")
    return Range(low, high, given.get("log", False), whole)


def read_parameters(table: Mapping[str, Any]) -> list[Parameter]:
    """Read `[space]`. Each key comes after those that may choose the part to which it belongs."""
    if not isinstance(table, Mapping) or not table:
        example = '"control.F" = { low = 0.1, high = 1.2 }'
        raise ConfigError(f"a tuning needs a table [space], with keys such as {example}")
    found: dict[tuple[str, ...], Parameter] = {}
    for key, given in flattened(anchor_references(table, Path.cwd()), _holds_keys):
        try:
            refuse_control_option(key)
            slot, *steps = map(canonical, steps_of(key))
            path = [match(slot, SLOTS if steps else ("preset", *SLOTS), "slot"), *steps]
            if tuple(path) in found:
                raise ConfigError("it is given twice")
            found[tuple(path)] = Parameter(key, path, _values(given, path))
        except ConfigError as error:
            raise ConfigError(f"{key} in [space]: {error}") from None
    return sorted(found.values(), key=lambda p: (p.path != ["preset"], len(p.path), p.path))


def _holds_keys(table: Mapping[str, Any]) -> bool:
    """Whether a table in `[space]` holds further keys, and so is not a range."""
    return any(map(_holds_values, table.values()))


def _holds_values(value: Any) -> bool:
    return isinstance(value, Mapping | list | tuple | range | np.ndarray)


def _values(given: Any, path: list[str]) -> list[Any] | dict[str, Any]:
    if isinstance(given, Mapping):
        ends = match_keys(given, _RANGE_KEYS, "key of a range")
        ends = {key: convert(value, _RANGE_KEYS[key], key) for key, value in ends.items()}
        if ends.get("low", -math.inf) >= ends.get("high", math.inf):
            raise ConfigError("low must be below high")
        return ends
    if not _holds_values(given) or not len(given):
        raise ConfigError(
            f"give a list of levels, or a table with low and high; got {reprlib.repr(given)}. "
            "A fixed value belongs under [algorithm]"
        )
    if path == ["preset"]:
        return [with_files_read({"preset": level}, Path())["preset"] for level in given]
    return given.tolist() if isinstance(given, np.ndarray) else list(given)
