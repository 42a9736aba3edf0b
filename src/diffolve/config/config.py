"""`Config`: a checked algorithm, with an optional budget and seed.

A config keeps the layers of settings that it was given, beside the parts that they resolve to. It
never changes: `replace` adds a layer to a copy, and resolves all layers again.
"""

import copy
import os
import reprlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from diffolve import limits
from diffolve.config.algorithm import (
    Layer,
    algorithm_of,
    given_keys,
    resolve,
    unchecked,
    with_files_read,
)
from diffolve.config.files import is_toml, read_toml
from diffolve.config.names import canonical
from diffolve.config.parts import Part
from diffolve.config.values import convert
from diffolve.errors import ConfigError, errors_about
from diffolve.hookspecs import LIST_SLOTS, SLOTS

ConfigLike: TypeAlias = "Config | str | Mapping[str, Any] | os.PathLike[str] | None"


class Config:
    """An algorithm with every part and option resolved and, optionally, a budget and a seed.

    `algorithm` is a preset name, notation such as `"DE/best/2/exp"`, a mapping of `[algorithm]`
    keys, the result of `to_dict`, the path of a TOML file, or another `Config`. The keyword
    arguments win over a budget or seed found there.
    """

    _layers: tuple[Layer, ...]
    _parts: tuple[Part, ...]
    _budget: int | None = None
    _seed: int | None = None

    def __init__(
        self, algorithm: ConfigLike = None, *, budget: float | None = None, seed: int | None = None
    ) -> None:
        if isinstance(algorithm, Config):
            vars(self).update(vars(algorithm))
        elif isinstance(algorithm, str | os.PathLike) and is_toml(algorithm):
            document = read_toml(algorithm)
            with errors_about(os.fspath(algorithm)):
                self._read_document(document, Path(algorithm).parent)
        elif isinstance(algorithm, Mapping) and "algorithm" in map(canonical, map(str, algorithm)):
            self._read_document(algorithm)
        else:
            self._set_layers(_layer(algorithm))
        self._set_run(budget, seed)

    @property
    def parts(self) -> tuple[Part, ...]:
        """The chosen components, in slot order."""
        return self._parts

    @property
    def budget(self) -> int | None:
        """The most points to evaluate."""
        return self._budget

    @property
    def seed(self) -> int | None:
        """The seed of all random streams."""
        return self._seed

    @property
    def algorithm(self) -> dict[str, Any]:
        """Each slot's name and options, as plain data that `config=` accepts."""
        tables = {s: [part.to_dict() for part in self._parts if part.slot == s] for s in SLOTS}
        return {slot: found if slot in LIST_SLOTS else found[0] for slot, found in tables.items()}

    def replace(self, changes: Mapping[str, Any]) -> "Config":
        """A copy with these `[algorithm]` keys changed. Keys may be dotted: `"control.F"`.

        A new `preset` replaces the base; the parts that were set explicitly still apply to it.
        """
        changed = copy.copy(self)
        changed._set_layers(*self._layers, _layer(changes))
        return changed

    def to_dict(self) -> dict[str, Any]:
        """The whole config as plain data, in the layout of a TOML file."""
        run = {"budget": self._budget, "seed": self._seed}
        given = {key: value for key, value in run.items() if value is not None}
        return {**given, "algorithm": self.algorithm}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Config) or self.to_dict() != other.to_dict():
            return False
        return [part.source for part in self._parts] == [part.source for part in other._parts]

    def __repr__(self) -> str:
        return f"Config({self.algorithm!r}, budget={self._budget}, seed={self._seed})"

    def _set_layers(self, *layers: Layer) -> None:
        self._parts, self._layers = resolve(layers), layers

    def _read_document(self, document: Mapping[str, Any], folder: Path = Path()) -> None:
        algorithm, tables = algorithm_of(document)
        self._set_layers(_layer(algorithm, folder))
        self._set_run(tables.get("budget"), tables.get("seed"))

    def _set_run(self, budget: object, seed: object) -> None:
        if budget is not None:
            self._budget = count = convert(budget, int, "budget")
            if not 1 <= count <= limits.MAX_BUDGET:
                raise ConfigError(f"budget must be from 1 to {limits.MAX_BUDGET:.0e}, got {budget}")
        if seed is not None:
            self._seed = number = convert(seed, int, "seed")
            if number < 0:
                raise ConfigError(f"seed must be 0 or more, got {seed}")


def given_settings(config: Config) -> dict[str, Any]:
    """`preset`, and the slots that the config sets itself rather than leaves open."""
    return given_keys(config._layers)


def unchecked_parts(config: Config, changes: Layer) -> dict[str, list[Part]]:
    """Each slot's parts after these changes, whose options may still be missing or invalid."""
    return unchecked([*config._layers, _layer(changes)])


def with_defaults(config: Config, defaults: Layer) -> Config:
    """The config with these settings beneath its own, and above those of its preset."""
    changed = copy.copy(config)
    changed._set_layers(defaults, *config._layers)
    return changed


def _layer(algorithm: object, folder: Path = Path()) -> Layer:
    """A preset's name or a mapping as a layer. The path of a preset starts from `folder`."""
    if isinstance(algorithm, str):
        algorithm = {"preset": algorithm}
    if algorithm is None or isinstance(algorithm, Mapping):
        return with_files_read(_detached(algorithm or {}), folder)
    raise ConfigError(
        "the algorithm must be a preset name, a mapping, a Path or a Config, "
        f"got {reprlib.repr(algorithm)}"
    )


def _detached(value: Any) -> Any:
    """A copy of nested tables and lists, so that the caller's later edits do not reach a config."""
    if isinstance(value, Mapping):
        return {key: _detached(item) for key, item in value.items()}
    return [_detached(item) for item in value] if isinstance(value, list) else value
