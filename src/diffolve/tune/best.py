"""best.toml: an algorithm in full, in a file that `diffolve run` takes as it is."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w

from diffolve.config.config import Config
from diffolve.config.files import anchor_references, map_references
from diffolve.config.names import canonical
from diffolve.study.arguments import OFFICIAL
from diffolve.study.cases import StudyProblem, split_budget

_HEAD = """\
# {verdict}
# Use it as config="best.toml", preset = "best.toml" or --preset best.toml.
# Only `diffolve run best.toml` reads [problem]; put your own there.

"""
_ONLY_IN_THIS_PROCESS = re.compile(r'name = "(__main__:.*|.*:.*<(locals|lambda)>.*)"')


def run_settings(
    problems: Sequence[Any], first: StudyProblem, budget: int | str | None
) -> dict[str, Any]:
    """The budget and `[problem]` for best.toml.

    The problem is the first that a file in another folder can name, or else a built-in one that
    stands in for the first. The budget is the one that the tuning states for that problem.
    """
    tables = [{"objective": each} if isinstance(each, str) else each for each in problems]
    if not first.info.objectives:  # no built-in problem has several
        stand_in = {"objective": "rastrigin", "dim": first.info.dim}
        tables.append(stand_in | {"budget": split_budget(tables[0])[1]})
    movable = [each for each in map(split_budget, tables) if _can_move(each[0])]
    table, own_budget = movable[0] if movable else (dict[str, Any](), None)
    if (budget := own_budget or budget) == OFFICIAL:
        budget = table.get("official_budget", first.info.budget)
    settings: dict[str, Any] = {"budget": budget} if budget else {}
    if table:
        settings["problem"] = anchor_references(table, Path.cwd())
    return settings


def _can_move(table: Any) -> bool:
    """Whether a problem's table works in another folder. A command or a suite does not."""
    if not isinstance(table, Mapping) or _toml(table) is None:
        return False
    given = {canonical(key): value for key, value in table.items()}
    functions = [given.get("objective", []), *given.get("constraints", ())]
    functions += given.get("equalities", ())
    return not any(isinstance(each, list | tuple) for each in functions)


def best_toml(config: Config, settings: Mapping[str, Any], verdict: str, folder: Path) -> str:
    """The text of best.toml in `folder`. Its paths start there, so that a project can move."""

    def relative(reference: str) -> str:
        file, _, name = reference.rpartition(":")
        # No relative path leads to another drive.
        if file.endswith(".py") and Path(file).anchor == folder.resolve().anchor:
            return f"{Path(os.path.relpath(file, folder.resolve())).as_posix()}:{name}"
        return reference

    document = map_references({**settings, "algorithm": config.algorithm}, relative)
    return _HEAD.format(verdict=verdict) + tomli_w.dumps(document)


def can_be_written(config: Config) -> bool:
    """Whether a file can name each of the algorithm's parts and options."""
    text = _toml({"algorithm": config.algorithm})
    return text is not None and not _ONLY_IN_THIS_PROCESS.search(text)


def _toml(document: Mapping[str, Any]) -> str | None:
    try:
        return tomli_w.dumps(document)
    except TypeError:
        return None
