"""Joins a TOML file and the command line's flags into one checked request for a run."""

import os
import reprlib
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from diffolve.config.algorithm import refuse_control_option
from diffolve.config.config import Config
from diffolve.config.files import anchor_references, is_toml, read_toml
from diffolve.config.names import canonical, match, match_keys
from diffolve.config.references import is_reference
from diffolve.config.values import convert
from diffolve.errors import ConfigError, errors_about
from diffolve.hookspecs import SLOTS
from diffolve.problems import Problem, read_problem
from diffolve.problems.table import KEYS as PROBLEM_KEYS
from diffolve.problems.table import allow_imports_from
from diffolve.run.goals import with_preset_for
from diffolve.space.goal import Goal

FILES = ("checkpoint", "record", "known")
"""The keys of `[run]` that are paths."""
_TOP = ""
_KEYS = {
    _TOP: ("budget", "seed", "problem", "algorithm", "run"),
    "problem": PROBLEM_KEYS,
    "algorithm": ("preset", *SLOTS),
    "run": (
        "workers",
        "asynchronous",
        *FILES,
        "on_error",
        "timeout",
        "cache",
        "overwrite",
        "verify",
    ),
}
_GOAL_KEYS = ("objectives", "optima", "within")
_HOMES = {canonical(key): table for table, keys in _KEYS.items() for key in keys}

Change = tuple[str, Any]
"""A dotted key, and its new value."""


@attrs.frozen
class RunRequest:
    problem: Problem
    config: Config
    settings: dict[str, Any]
    """The arguments of `minimize` that say how points are evaluated."""


def parse_change(text: str) -> Change:
    """Parse `KEY=VALUE`. The value is read as TOML, or else as a bare name."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals and value):
        raise ConfigError(f"--set takes KEY=VALUE, such as repair=reflect; got {text!r}")
    try:
        (parsed,) = tomllib.loads(f"value = {value}").values()
    except (ValueError, RecursionError):
        if value[0] in "[{\"'":
            raise ConfigError(
                f"--set {key}: {reprlib.repr(value)} is not valid TOML. Inside brackets, text "
                """needs quotes, as in --set 'stopping=["budget", "stall"]'"""
            ) from None
        parsed = value
    return key, anchor_references(parsed, Path.cwd())


def load_request(target: str, changes: Sequence[Change]) -> RunRequest:
    """The request for a TOML file or an objective's name. It moves to the file's folder.

    Relative paths, including those in the objective's own code, then mean the same from wherever
    the command was given.
    """
    start = Path.cwd()
    file = _file_named(target)
    if file:
        document = read_toml(file)
    else:
        document = {"problem": {"objective": anchor_references(target, start)}}
    folder = file.parent.resolve() if file and file.is_file() else start
    allow_imports_from(folder, start)
    os.chdir(folder)
    with errors_about(file):
        tables = _tables(document)
        _resolve_files(tables["run"], folder)
    # The problem comes first, since its goal decides the preset on which the algorithm builds.
    for key, value in changes:
        if (place := _place(key))[0] in ("problem", "run"):
            _set(tables, place, value)
    with errors_about(file):
        top, problem = tables[_TOP], tables["problem"]
        goal = Goal.read(**{key: problem[key] for key in _GOAL_KEYS if key in problem})
        settings = {"budget": top.get("budget"), "seed": top.get("seed")}
        config = with_preset_for(tables["algorithm"], goal, **settings)
    # A preset comes first, since the other changes may set options of its parts.
    for key, value in sorted(changes, key=lambda each: not canonical(each[0]).endswith("preset")):
        if canonical(key).endswith("preset") and is_toml(value):
            value = start / os.path.expanduser(value)
        config = _changed(config, _place(key), value)
    _resolve_files(tables["run"], start)
    # One worker, unlike none, survives a crash of the objective under on_error="skip".
    settings = {"workers": 1, **tables["run"]}
    with errors_about(file):
        return RunRequest(read_problem(tables["problem"], folder), config, settings)


def _file_named(target: str) -> Path | None:
    path = Path(target)
    if path.suffix.lower() == ".py":
        raise ConfigError(f"give a TOML file, or name the function, as in {target}:loss")
    if path.suffix.lower() == ".toml" or os.path.isfile(path):
        return path
    return None if is_reference(target) or target == path.stem else path


def _tables(document: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    if {"problems", "factors"} <= set(map(canonical, document)):
        raise ConfigError("this file describes a study; give it to `diffolve study`")
    if {"problems", "space"} <= set(map(canonical, document)):
        raise ConfigError("this file describes a tuning; give it to `diffolve tune`")
    tables = {_TOP: _keyed(_TOP, document)}
    for name in ("problem", "algorithm", "run"):
        tables[name] = _keyed(name, tables[_TOP].get(name, {}))
    return tables


def _keyed(name: str, table: Any) -> dict[str, Any]:
    """The table with its keys in their valid spelling. A key of another table is refused."""
    if name == "algorithm" and isinstance(table, str):
        return {"preset": table}
    if not isinstance(table, Mapping):
        raise ConfigError(f"{name} must be a table, headed [{name}]; got {reprlib.repr(table)}")
    for key in table:
        home = _HOMES.get(canonical(key), name)
        if home != name:
            place = f"under [{home}]" if home else "at the top of the file, above all tables"
            raise ConfigError(f"{key} belongs {place}")
    if name == "algorithm":  # whose keys may be dotted
        return dict(table)
    return match_keys(table, _KEYS[name], f"key of [{name}]" if name else "top-level key")


def _place(key: str) -> list[str]:
    """A change's dotted key as a list that begins with its table, which the key may leave out."""
    refuse_control_option(key)
    path = key.split(".")
    if len(path) > 1 and canonical(path[0]) in _KEYS.keys() - {_TOP}:
        home = canonical(path.pop(0))
    else:
        known = [each for keys in _KEYS.values() for each in keys if each not in _KEYS]
        home = _HOMES[canonical(match(path[0], known, "key for --set"))]
    path[0] = match(path[0], _KEYS[home], f"key of [{home}]")
    if home == _TOP and (len(path) > 1 or path[0] in _KEYS):
        raise ConfigError(f"--set {key}: there is no such key")
    return [home, *path]


def _set(table: dict[str, Any], place: list[str], value: Any) -> None:
    for step in place[:-1]:
        table = table.setdefault(step, {})
        if not isinstance(table, dict):
            raise ConfigError(f"--set {'.'.join(place[1:])}: {step} is not a table")
    table[place[-1]] = value


def _changed(config: Config, place: list[str], value: Any) -> Config:
    home, *path = place
    if home == "algorithm":
        return config.replace({".".join(path): value})
    return Config(config, **{path[0]: value}) if home == _TOP else config


def _resolve_files(settings: dict[str, Any], folder: Path) -> None:
    for key in FILES:
        if key in settings:
            name = convert(settings[key], str, key)
            settings[key] = os.path.join(folder, os.path.expanduser(name))
