"""What a goal adds to a config."""

from collections.abc import Mapping
from typing import Any

from diffolve import defaults
from diffolve.config.choices import single
from diffolve.config.config import Config, ConfigLike, given_settings, with_defaults
from diffolve.config.names import canonical
from diffolve.space.goal import Goal


def with_preset_for(given: ConfigLike, goal: Goal, **run: Any) -> Config:
    """A preset that the config names itself still wins. `run` are the budget and the seed."""
    if not goal.has_rows:
        return Config(given, **run)
    base = {"preset": defaults.FIT_PRESET if goal.residuals else defaults.FRONT_PRESET}
    # A table may set options that only the preset's parts have.
    if isinstance(given, Mapping) and "algorithm" not in map(canonical, map(str, given)):
        return with_defaults(Config(**run), base).replace(given)
    return with_defaults(Config(given, **run), base)


def with_parts_for(config: Config, goal: Goal) -> Config:
    return _for_a_front(config) if goal.objectives else _with_extras(config, goal)


def with_stop_for(config: Config, goal: Goal) -> Config:
    """A fit that is told nothing of when to end does not spend the default budget for nothing."""
    if not goal.residuals or config.budget or "stopping" in given_settings(config):
        return config
    if [part.name for part in config.parts if part.slot == "stopping"] != ["budget"]:
        return config  # its preset has a rule
    return config.replace(
        {"stopping": [single("stopping", defaults.FIT_STOPPING, None, "diffolve")]}
    )


def _for_a_front(config: Config) -> Config:
    """Where a preset for one objective has the plainest parts, their counterparts step in."""
    given = given_settings(config)
    changes = {
        part.slot: defaults.FOR_FRONTS[part.slot]
        for part in config.parts
        if part.slot in defaults.FOR_FRONTS.keys() - given.keys()
        and part.name == defaults.ALGORITHM[part.slot]
    }
    return config.replace(changes) if changes else config


def _with_extras(config: Config, goal: Goal) -> Config:
    """They go first, unless the config has them already."""
    names = [*defaults.FOR_FITS * goal.residuals, *defaults.FOR_NOISE * goal.noisy]
    extras = [part for part in config.parts if part.slot == "extras"]
    needed = (single("extras", name, None, "diffolve") for name in names)
    missing = [part for part in needed if all(part.source is not e.source for e in extras)]
    return config.replace({"extras": [*missing, *extras]}) if missing else config
