"""Resolves layers of `[algorithm]` settings into parts."""

import functools
import reprlib
import sys
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from diffolve import defaults
from diffolve.config import registry
from diffolve.config.names import canonical, match, match_keys
from diffolve.config.parts import Part, choose
from diffolve.config.references import is_reference, load_reference
from diffolve.config.values import option_fields
from diffolve.errors import ConfigError
from diffolve.hookspecs import LIST_SLOTS, SLOTS

Layer = Mapping[str, Any]
_Chosen = dict[str, list[Part]]
_KEYS = ("preset", *SLOTS)
# Other libraries take F and CR as keys of their own, or as numbers for the steps that they steer.
_STEERED_BY = {"mutation": "F", "crossover": "CR"}


def resolve(layers: Sequence[Layer]) -> tuple[Part, ...]:
    """The defaults, then the last preset named, then each layer's other keys in turn."""
    base = _default_parts("preset" not in given_keys(layers), tuple(sys.path))
    chosen, checked = dict(base), {part for parts in base.values() for part in parts}
    _apply(chosen, layers, None, ())
    return tuple(part if part in checked else part.checked() for s in SLOTS for part in chosen[s])


@functools.lru_cache(maxsize=2)
def _default_parts(rescued: bool, search_path: tuple[str, ...]) -> _Chosen:
    """The path decides which packages there are, and so which names are still unique."""
    chosen: _Chosen = {}
    _apply(chosen, [defaults.ALGORITHM, defaults.RESCUE if rescued else {}], "diffolve", ())
    return {slot: [part.checked() for part in parts] for slot, parts in chosen.items()}


def given_keys(layers: Sequence[Layer]) -> dict[str, Any]:
    """The slots that the layers set, and `preset`, each with its last setting."""
    return dict(setting for layer in layers for setting in _settings(layer))


def refuse_control_option(key: str) -> None:
    """Say where F and CR belong, if `key` is one of them."""
    for option in _STEERED_BY.values():
        if canonical(key) == canonical(option):
            raise ConfigError(f"{option} is an option of control; write control.{option}")


def _apply(
    chosen: _Chosen, layers: Sequence[Layer], package: str | None, presets: tuple[str, ...]
) -> None:
    settings = [setting for layer in layers for setting in _settings(layer)]
    bases = [value for key, value in settings if key == "preset"]
    if bases:
        _apply_preset(chosen, bases[-1], package, presets)
    for slot, value in settings:
        if slot in LIST_SLOTS:
            chosen[slot] = _listed(slot, value, chosen.get(slot, []), package)
        elif slot != "preset":
            chosen[slot] = [_single(slot, value, chosen.get(slot, []), package)]


def _settings(layer: Layer) -> list[tuple[str, Any]]:
    """A layer's keys in their valid spelling, with dotted keys last, as nested tables."""
    dotted = [key for key in layer if "." in str(key)]
    undotted = {key: value for key, value in layer.items() if key not in dotted}
    for key in undotted:
        refuse_control_option(str(key))
        if canonical(str(key)) in ("budget", "seed"):
            name = canonical(str(key))
            raise ConfigError(
                f"{key} is not part of the algorithm. In Python, pass Config(..., {name}=...); "
                "in a TOML file, put it above the first table"
            )
    settings = list(match_keys(undotted, _KEYS, "algorithm key").items())
    for key in dotted:
        slot, *path = str(key).split(".")
        value = layer[key]
        for step in reversed(path):
            value = {step: value}
        settings.append((match(slot, SLOTS, "slot"), value))
    return settings


def _apply_preset(
    chosen: _Chosen, name: object, package: str | None, presets: tuple[str, ...]
) -> None:
    if not isinstance(name, str):
        raise ConfigError(f"preset must be a name, got {reprlib.repr(name)}")
    if canonical(name).startswith("de/"):
        _apply_notation(chosen, name)
        return
    if is_reference(name):
        data, package = load_reference(name), None
    else:
        entry = registry.find("presets", name, package)
        data, package = entry.load(), entry.package
    origin = f"preset {name!r}" + (f" (package {package})" if package else "")
    if not isinstance(data, Mapping) or name in presets:
        raise ConfigError(f"{origin} must be a mapping of algorithm keys, not based on itself")
    try:
        _apply(chosen, [data], package, (*presets, name))
    except ConfigError as error:
        raise ConfigError(f"{origin}: {error}") from None


def _apply_notation(chosen: _Chosen, notation: str) -> None:
    fields = [field.strip() for field in notation.split("/")]
    if len(fields) != 4 or not fields[2].isdecimal():
        raise ConfigError(f"{notation!r} is not of the form DE/base/pairs/crossover")
    _, base, pairs, crossover = fields
    mutation = choose("mutation", base, "diffolve")
    if int(pairs) != 1 or "pairs" in option_fields(mutation.cls):
        mutation = mutation.with_options({"pairs": int(pairs)})
    crossover = defaults.ABBREVIATIONS.get(canonical(crossover), crossover)
    chosen.update(mutation=[mutation], crossover=[choose("crossover", crossover, "diffolve")])


def _name_key(table: Mapping[Any, Any]) -> Any:
    return next((key for key in table if canonical(str(key)) == "name"), None)


def _single(slot: str, value: Any, present: list[Part], package: str | None) -> Part:
    if slot == "population" and isinstance(value, Real):
        value, package = defaults.population_of(value), "diffolve"
    if slot == "population" and isinstance(value, str) and value.strip().isdecimal():
        raise ConfigError(f"population is the text {value!r}; write the number without quotes")
    if slot in _STEERED_BY and isinstance(value, Real):
        option = _STEERED_BY[slot]
        raise ConfigError(f"{slot} must be a name, got {value}; for {option}, set control.{option}")
    if not isinstance(value, Mapping):
        return choose(slot, value, package)
    options, name_key = dict(value), _name_key(value)
    if name_key is not None:
        return choose(slot, options.pop(name_key), package).with_options(options)
    if not present:
        raise ConfigError(f"each table in {slot} needs a name, got {reprlib.repr(value)}")
    return present[0].with_options(options)


def _listed(slot: str, value: Any, present: list[Part], package: str | None) -> list[Part]:
    """A list replaces the slot's parts. A table of tables sets options of parts by their name."""
    if not isinstance(value, Mapping) or _name_key(value) is not None:
        items = value if isinstance(value, list | tuple) else [value]
        return [_single(slot, item, [], package) for item in items]
    parts = list(present)
    for name, options in value.items():
        if not isinstance(options, Mapping):
            raise ConfigError(
                f"{slot} is a list, so say whose option {name!r} is: "
                f"{slot} = [{{ name = ..., {name} = ... }}], or {slot}.NAME.{name} = ..."
            )
        named = choose(slot, name, package)
        if not any(part.source is named.source for part in parts):
            parts.append(named)
        parts = [p.with_options(options) if p.source is named.source else p for p in parts]
    return parts
