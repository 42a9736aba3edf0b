"""Resolves layers of `[algorithm]` settings into parts.

A layer is one mapping of keys, such as a preset, a config or a change to it. A later layer wins.
"""

import functools
import os
import reprlib
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from diffolve import defaults
from diffolve.config import registry
from diffolve.config.choices import STEERED_BY, listed, single
from diffolve.config.files import is_toml, read_toml
from diffolve.config.names import canonical, match, match_keys, steps_of
from diffolve.config.parts import Part
from diffolve.config.references import is_reference, load_reference
from diffolve.config.values import option_fields
from diffolve.errors import ConfigError, errors_about
from diffolve.hookspecs import LIST_SLOTS, SLOTS

Layer = Mapping[str, Any]
_Chosen = dict[str, list[Part]]
_KEYS = ("preset", *SLOTS)
_TOP_LEVEL_KEYS = ("algorithm", "budget", "seed", "problem", "run")


class PresetFile(str):
    """The path of a TOML file that stands for a preset, with its `[algorithm]` as it was read.

    A config is resolved again at each change, also later and on other machines.
    """

    layer: Layer


def resolve(layers: Sequence[Layer]) -> tuple[Part, ...]:
    """The checked parts, from the defaults, the last preset named, and then each layer in turn."""
    chosen = unchecked(layers)
    checked = {part for parts in _defaults_under(layers).values() for part in parts}
    return tuple(part if part in checked else part.checked() for s in SLOTS for part in chosen[s])


def unchecked(layers: Sequence[Layer]) -> _Chosen:
    """Each slot's parts, whose options may still be missing or invalid."""
    chosen = dict(_defaults_under(layers))
    _apply(chosen, layers, None, ())
    return chosen


def algorithm_of(document: Layer) -> tuple[Any, dict[str, Any]]:
    """What a TOML file gives as its algorithm, and all its top-level keys."""
    for key in document:
        if canonical(str(key)) in map(canonical, _KEYS):
            raise ConfigError(f"{key} belongs under [algorithm]")
    tables = match_keys(document, _TOP_LEVEL_KEYS, "top-level key")
    return tables.get("algorithm"), tables


def with_files_read(layer: Layer, folder: Path, within: tuple[Path, ...] = ()) -> Layer:
    """The layer with a `PresetFile` in place of a preset that is a path, found from `folder`."""
    return {
        key: _read_preset(value, folder, within)
        if canonical(str(key)) == "preset" and is_toml(value) and type(value) is not PresetFile
        else value
        for key, value in layer.items()
    }


def _read_preset(name: str | os.PathLike[str], folder: Path, within: tuple[Path, ...]) -> str:
    preset = PresetFile(os.fspath(name).strip())
    path = Path(os.path.realpath(folder / os.path.expanduser(preset)))
    if path in within:
        raise ConfigError(f"preset {preset!r} is based on itself")
    document = read_toml(path)
    with errors_about(f"preset {preset!r}"):
        algorithm, _ = algorithm_of(document)
        layer = {"preset": algorithm} if isinstance(algorithm, str) else algorithm
        if not isinstance(layer, Mapping):
            raise ConfigError("it needs a table [algorithm]")
        preset.layer = with_files_read(layer, path.parent, (*within, path))
    return preset


def _defaults_under(layers: Sequence[Layer]) -> _Chosen:
    preset = given_keys(layers).get("preset")
    if isinstance(preset, PresetFile):  # which means what the file means by itself
        return _defaults_under([preset.layer])
    return _default_parts(preset is None, tuple(sys.path))


@functools.lru_cache(maxsize=2)
def _default_parts(rescued: bool, search_path: tuple[str, ...]) -> _Chosen:
    """The default parts. They are cached by the path, which decides what packages there are."""
    chosen: _Chosen = {}
    _apply(chosen, [defaults.ALGORITHM, defaults.RESCUE if rescued else {}], "diffolve", ())
    return {slot: [part.checked() for part in parts] for slot, parts in chosen.items()}


def given_keys(layers: Sequence[Layer]) -> dict[str, Any]:
    """The slots that the layers set, and `preset`, each with its last setting."""
    return dict(setting for layer in layers for setting in _settings(layer))


def refuse_control_option(key: str) -> None:
    """Say where F and CR belong, if `key` is one of them."""
    for option in STEERED_BY.values():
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
            chosen[slot] = listed(slot, value, chosen.get(slot, []), package)
        elif slot != "preset":
            chosen[slot] = [
                single(slot, value, chosen[slot][0] if slot in chosen else None, package)
            ]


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
        slot, *path = steps_of(str(key))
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
    if isinstance(name, PresetFile):
        data, package = name.layer, None
    elif canonical(name).startswith("de/"):
        _apply_notation(chosen, name)
        return
    elif is_reference(name):
        data, package = load_reference(name), None
    else:
        entry = registry.find("presets", name, package)
        data, package = entry.load(), entry.package
    origin = f"preset {name!r}" + (f" (package {package})" if package else "")
    if not isinstance(data, Mapping) or (name in presets and type(name) is not PresetFile):
        raise ConfigError(f"{origin} must be a mapping of algorithm keys, not based on itself")
    with errors_about(origin):
        _apply(chosen, [data], package, (*presets, name))


def _apply_notation(chosen: _Chosen, notation: str) -> None:
    fields = [field.strip() for field in notation.split("/")]
    if len(fields) != 4 or not fields[2].isdecimal():
        raise ConfigError(f"{notation!r} is not of the form DE/base/pairs/crossover")
    _, base, pairs, crossover = fields
    mutation = single("mutation", base, None, "diffolve")
    if int(pairs) != 1 or "pairs" in option_fields(mutation.cls):
        mutation = single("mutation", {"pairs": int(pairs)}, mutation, "diffolve")
    crossover = defaults.ABBREVIATIONS.get(canonical(crossover), crossover)
    chosen.update(mutation=[mutation], crossover=[single("crossover", crossover, None, "diffolve")])
