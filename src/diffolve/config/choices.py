"""From what a config says of one slot to its parts, and to the parts inside those."""

import reprlib
from collections.abc import Mapping
from numbers import Real
from typing import Any

import attrs

from diffolve import defaults, limits
from diffolve.config.names import canonical, match, match_keys
from diffolve.config.parts import Part, child_options, choose
from diffolve.config.values import option_fields
from diffolve.errors import ConfigError, errors_about

# Other libraries take F and CR as keys of their own, or as numbers for the steps that they steer.
STEERED_BY = {"mutation": "F", "crossover": "CR"}


def single(slot: str, value: Any, present: Part | None, package: str | None, at: str = "") -> Part:
    """The part that a config's `value` gives for a slot, or for the place `at` in another part.

    A table without a name sets options of the `present` part. A name that two packages register
    means that of `package`.
    """
    if slot == "population" and isinstance(value, Real):
        value, package = defaults.population_of(value), "diffolve"
    options = dict(value) if isinstance(value, Mapping) else {}
    name_key = _name_key(options)
    if present and isinstance(value, Mapping) and name_key is None:
        part = _with_options(present, options, package)
        edited = match_keys(options, option_fields(part.cls), f"option of {part.label}")
        return attrs.evolve(part, edited=part.edited.union(edited))
    with errors_about(at):
        part = _named(slot, value if name_key is None else options.pop(name_key), package)
    return _with_options(_with_own_children(attrs.evolve(part, place=at)), options, package)


def listed(slot: str, value: Any, present: list[Part], package: str | None) -> list[Part]:
    """The parts that a config's `value` gives for a slot that holds a list.

    A list replaces the `present` parts. A table of tables sets options of parts by their name.
    """
    if not _edits_items(value):
        return [single(slot, item, None, package) for item in _items(value)]
    parts = list(present)
    for name, options in value.items():
        _require_table(slot, name, options)
        named = single(slot, name, None, package)
        if not any(part.source is named.source for part in parts):
            parts.append(named)
        parts = [
            _with_options(part, options, package) if part.source is named.source else part
            for part in parts
        ]
    return parts


def _named(slot: str, name: Any, package: str | None) -> Part:
    if slot == "population" and isinstance(name, str) and name.strip().isdecimal():
        raise ConfigError(f"population is the text {name!r}; write the number without quotes")
    if slot in STEERED_BY and isinstance(name, Real):
        option = STEERED_BY[slot]
        raise ConfigError(f"{slot} must be a name, got {name}; for {option}, set control.{option}")
    if isinstance(name, Mapping):
        raise ConfigError(f"each table in {slot} needs a name, got {reprlib.repr(name)}")
    return name if isinstance(name, Part) and name.slot == slot else choose(slot, name, package)


def _with_own_children(part: Part) -> Part:
    """The part with the children that its class or instance names, resolved into parts."""
    if not (names := child_options(part.cls)):
        return part
    if part.place.count(".") >= limits.MAX_NESTING:
        raise ConfigError(f"{part.label}: parts may be nested only {limits.MAX_NESTING} deep")
    own = {name: part.options.get(name, _default(part, name)) for name in names}
    bare = attrs.evolve(part, options={k: v for k, v in part.options.items() if k not in own})
    given = {name: value for name, value in own.items() if value is not attrs.NOTHING}
    return _with_options(bare, given, part.entry.package if part.entry else None)


def _default(part: Part, option: str) -> Any:
    default: Any = option_fields(part.cls)[option][0].default
    return default.factory() if type(default) is attrs.Factory else default


def _with_options(part: Part, options: Mapping[str, Any], package: str | None) -> Part:
    given = match_keys(options, option_fields(part.cls), f"option of {part.label}")
    for name, (slot, many, optional) in child_options(part.cls).items():
        if name not in given or (optional and given[name] is None):
            continue
        at, present = f"{part.place or part.slot}.{name}", part.options.get(name)
        given[name] = (_children if many else single)(slot, given[name], present, package, at)
    return attrs.evolve(part, options={**part.options, **given}) if given else part


def _children(
    slot: str, value: Any, present: tuple[Part, ...] | None, package: str | None, at: str
) -> tuple[Part, ...]:
    """The parts that a config's `value` gives for an option that holds several.

    A list replaces the `present` parts. A table changes some, by position from 0 or by name.
    """
    if not _edits_items(value):
        items = enumerate(_items(value))
        return tuple(single(slot, item, None, package, f"{at}[{i}]") for i, item in items)
    parts = list(present or ())
    for key, change in value.items():
        names = [(str(i), part.short_name) for i, part in enumerate(parts)]
        key = match(str(key), {name for pair in names for name in pair}, f"item of {at}")
        for i in (i for i, pair in enumerate(names) if key in pair):
            if not key.isdecimal():
                _require_table(at, key, change)
            parts[i] = single(slot, change, parts[i], package, f"{at}[{i}]")
    return tuple(parts)


def _name_key(table: Mapping[Any, Any]) -> Any:
    return next((key for key in table if canonical(str(key)) == "name"), None)


def _edits_items(value: Any) -> bool:
    return isinstance(value, Mapping) and _name_key(value) is None


def _items(value: Any) -> list[Any] | tuple[Any, ...]:
    return value if isinstance(value, list | tuple) else [value]


def _require_table(where: str, name: str, options: Any) -> None:
    if not isinstance(options, Mapping):
        raise ConfigError(
            f"{where} is a list, so say whose option {name!r} is: "
            f"{where} = [{{ name = ..., {name} = ... }}], or {where}.NAME.{name} = ..."
        )
