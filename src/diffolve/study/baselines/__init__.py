"""What a study's variants are compared with: rivals, which it runs, and published results."""

from collections.abc import Mapping
from typing import Any

from diffolve.config.names import match, match_keys
from diffolve.config.references import is_reference
from diffolve.config.values import convert
from diffolve.errors import ConfigError
from diffolve.study import arguments
from diffolve.study.baselines.drivers import BASELINES
from diffolve.study.baselines.published import Published, read_published
from diffolve.study.baselines.rival import Rival
from diffolve.study.cases import StudyProblem
from diffolve.study.labels import checked_name
from diffolve.study.measure import name_of, users_function

_KEYS = ("name", "run", "results", "skip_other_problems")


def read_baselines(items: Any, cases: list[StudyProblem]) -> list[Rival | Published]:
    found: dict[str, Rival | Published] = {}
    for number, item in enumerate(convert(items, list, "baselines"), 1):
        try:
            baseline = _baseline(item, cases)
        except ConfigError as error:
            raise ConfigError(f"baseline {number}: {error}") from None
        if (name := baseline.name) in found:
            raise ConfigError(f'two baselines are called {name!r}; tell them apart with name = "…"')
        found[name] = baseline
    return [*found.values()]


def _baseline(item: Any, cases: list[StudyProblem]) -> Rival | Published:
    if cases[0].info.objectives:
        raise ConfigError("a baseline cannot serve several objectives")
    if isinstance(item, str) and not is_reference(item):
        rival = BASELINES[match(item, BASELINES, "baseline")]
        arguments.require(*rival.packages)
        return rival
    table = match_keys(item, _KEYS, "key") if isinstance(item, Mapping) else {"run": item}
    if "name" in table:
        checked_name(table["name"], "it")
    if table.keys() - {"name"} == {"run"}:
        function = users_function(table["run"], "a rival", "f", "lower", "upper", "budget", "seed")
        return Rival(table.get("name", name_of(function)), function)
    if "results" in table and "run" not in table:
        skip = convert(table.get("skip_other_problems", False), bool, "skip_other_problems")
        return read_published(table["results"], table.get("name"), cases, skip_others=skip)
    raise ConfigError('give either run = "rivals.py:swarm" or results = "published.csv"')
