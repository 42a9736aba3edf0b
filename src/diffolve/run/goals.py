"""Completes a config with the parts that its goal needs.

A fit, a noisy run, a front and several optima each have an entry point in the group
`diffolve.goals`, under the name that `Goal.name` gives. It is a table with any of these keys:

- `preset`: the algorithm of a config that names no preset.
- `extras`: the names of parts that are added to any config.
- `counterparts`: for some slots, the part that replaces the default one of a preset.
- `stopping`: the rule of a run that has neither a budget nor a rule of its own.
"""

import functools
import sys
from collections.abc import Mapping
from typing import Any

from diffolve import defaults
from diffolve.config import registry
from diffolve.config.choices import single
from diffolve.config.config import Config, ConfigLike, given_settings, with_defaults
from diffolve.config.names import canonical
from diffolve.config.parts import Part
from diffolve.space.goal import Goal


def preset_for(goal: Goal) -> str | None:
    """The preset of a config that names none, if the goal has one of its own."""
    return _needs(goal).get("preset")


def extras_of_preset(goal: Goal) -> list[str]:
    """The names of the extras in the goal's own preset."""
    return [part.name for part in _in_slot(Config(preset_for(goal)), "extras")]


def with_preset_for(given: ConfigLike, goal: Goal, **run: Any) -> Config:
    """The user's config, on top of the goal's preset. `run` are the budget and the seed."""
    if not (preset := preset_for(goal)):
        return Config(given, **run)
    if isinstance(given, str) and _is_our_preset(given):
        return Config(_our_preset(given, preset, tuple(sys.path)), **run)
    # A table may set options that only the preset's parts have.
    if isinstance(given, Mapping) and "algorithm" not in map(canonical, map(str, given)):
        return with_defaults(Config(**run), {"preset": preset}).replace(given)
    return with_defaults(Config(given, **run), {"preset": preset})


def with_parts_for(config: Config, goal: Goal) -> Config:
    """The config with the goal's counterparts, extras and stopping rule."""
    if not (needs := _needs(goal)):
        return config
    given = given_settings(config)
    counterparts = needs.get("counterparts", {})
    changes = {
        part.slot: counterparts[part.slot]
        for part in config.parts
        if part.slot in counterparts.keys() - given.keys()
        and part.name == defaults.ALGORITHM[part.slot]
    }
    extras = _in_slot(config, "extras")
    present = {part.name for part in extras if part.entry and part.entry.package == "diffolve"}
    names = [name for name in needs.get("extras", ()) if name not in present]
    needed = (single("extras", name, None, "diffolve") for name in names)
    if missing := [part for part in needed if all(part.source is not e.source for e in extras)]:
        changes["extras"] = [*missing, *extras]
    rules = [part.name for part in _in_slot(config, "stopping")]
    has_no_end = not config.budget and "stopping" not in given and rules == ["budget"]
    if has_no_end and "stopping" in needs:
        changes["stopping"] = [single("stopping", needs["stopping"], None, "diffolve")]
    return config.replace(changes) if changes else config


def _is_our_preset(name: str) -> bool:
    return [entry.package for entry in registry.namesakes("presets", name)] == ["diffolve"]


@functools.lru_cache(maxsize=8)
def _our_preset(name: str, goal_preset: str, search_path: tuple[str, ...]) -> Config:
    """Resolving takes longer than a small refit. Only the path can change what our names mean."""
    return with_defaults(Config(name), {"preset": goal_preset})


def _needs(goal: Goal) -> Mapping[str, Any]:
    return registry.find("goals", goal.name, prefer="diffolve").load() if goal.name else {}


def _in_slot(config: Config, slot: str) -> list[Part]:
    return [part for part in config.parts if part.slot == slot]
