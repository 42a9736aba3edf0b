"""Published results: a CSV file with a row for each run that was done elsewhere.

They never enter the store's runs. The study's layout holds them, so each start reads them anew,
and a report can be rebuilt without the file.
"""

import math
import os
import reprlib
from pathlib import Path
from typing import Any

import attrs

from diffolve.config.names import match
from diffolve.errors import ConfigError
from diffolve.storage import cells
from diffolve.storage.sources import digest
from diffolve.storage.table import InputTable
from diffolve.study import arguments
from diffolve.study.cases import StudyProblem
from diffolve.study.labels import checked_name
from diffolve.study.layout import ProblemInfo, VariantInfo

_COLUMNS = "'problem', and 'error' or 'fun'"
_ROUNDING = 1e-8
"""A negative error of up to this size is 0, as in the competitions."""


@attrs.frozen(eq=False)
class Published:
    name: str
    file: Path
    runs: dict[str, list[list[float]]]
    """As `VariantInfo.published`."""

    @property
    def info(self) -> VariantInfo:
        return VariantInfo(
            name=self.name,
            identity=digest(self.runs),
            levels={},
            algorithm={"published": self.file.name},
            versions={},
            published=self.runs,
        )


def read_published(
    file: Any, name: str | None, cases: list[StudyProblem], *, skip_others: bool
) -> Published:
    if not isinstance(file, str | os.PathLike):
        raise ConfigError(f"results must name a CSV file, got {reprlib.repr(file)}")
    path = Path(file).expanduser()
    table = InputTable.of_file(path, str(file), ["problem"], _COLUMNS)
    names, error, fun, violation = map(table.find, ("problem", "error", "fun", "violation"))
    if names is None or (error is None and fun is None):
        raise ConfigError(f"{file} needs the columns {_COLUMNS}; it has {', '.join(table.titles)}")
    if violation is None and table.find("feasible") is not None:
        raise ConfigError(
            f"{file} has a column 'feasible', but the study reads 'violation'. Add that column, "
            "with 0 for a feasible run"
        )
    _refuse_several_algorithms(table)
    table.numeric = [column for column in (error, fun, violation) if column is not None]
    errors, values, violations = (
        [math.nan] * len(table.places) if column is None else table.numbers(column).tolist()
        for column in (error, fun, violation)
    )
    problems = {cells.bare(case.info.name): case.info for case in cases}
    runs: dict[str, list[list[float]]] = {}
    seen: set[tuple[str, str]] = set()
    for row, (cell, run) in enumerate(zip(table.columns[names], _run_labels(table), strict=True)):
        try:
            if problem := _problem(cells.bare(cell), problems, skip_others):
                if run and (problem.name, run) in seen:
                    raise ConfigError(
                        f"problem {problem.name!r} has {run} twice. Keep only the final row of "
                        "each run of one algorithm or, if these are separate runs, renumber them"
                    )
                seen.add((problem.name, run))
                excess = _violation(violations[row])
                value = _value(problem, errors[row], values[row], is_feasible=not excess)
                runs.setdefault(problem.name, []).append([value, excess])
        except ConfigError as fault:
            raise ConfigError(f"{file}, line {table.places[row]}: {fault}") from None
    if not runs:
        raise ConfigError(f"{file} has no row for any of the problems {', '.join(problems)}")
    most = max(map(len, runs.values()))
    arguments.refuse_above(most, arguments.MAX_SEEDS, "published runs on one problem")
    return Published(checked_name(name or path.stem, "it"), path.resolve(), runs)


def _refuse_several_algorithms(table: InputTable) -> None:
    for column in map(table.find, ("algorithm", "variant", "method", "optimizer", "solver")):
        if column is not None and len({*map(cells.bare, table.columns[column])}) > 1:
            raise ConfigError(
                f"{table.origin} has several algorithms in its column {table.titles[column]!r}; "
                "give each a file of its own"
            )


def _run_labels(table: InputTable) -> list[str]:
    """What the file calls each row's run, such as "run 3", or "" where it does not say.

    A label that repeats shows that rows of several algorithms, sizes or budgets would be pooled.
    """
    labels = [""] * len(table.places)
    for title in "run", "replicate", "seed":
        if (column := table.find(title)) is not None:
            for row, cell in enumerate(map(cells.bare, table.columns[column])):
                if cell:
                    labels[row] = f"{labels[row]} {title} {cell}".lstrip()
    return labels


def _problem(name: str, problems: dict[str, ProblemInfo], skip_others: bool) -> ProblemInfo | None:
    if not name:  # as under a merged cell, whose further runs must not be skipped
        raise ConfigError("it names no problem")
    try:
        return problems.get(name) or problems[match(name, problems, "problem")]
    except ConfigError as unknown:
        if skip_others:
            return None
        advice = "To leave such rows out, set skip_other_problems = true."
        raise ConfigError(f"{unknown} {advice}") from None


def _value(problem: ProblemInfo, error: float, fun: float, *, is_feasible: bool) -> float:
    """The value of a run, with the user's sign, from its error if it has one."""
    sign = -1 if problem.maximize else 1
    if problem.measure:
        raise ConfigError(
            f"problem {problem.name!r} is scored by the measure {problem.measure!r}, which cannot "
            "be computed for published results"
        )
    if math.isnan(error) and math.isnan(fun):
        raise ConfigError(
            "it has no error and no fun. Remove the row, or write inf for a run that failed"
        )
    if math.isnan(error) or (problem.optimum is None and not math.isnan(fun)):
        return sign * math.inf if math.isinf(fun) else fun
    if problem.optimum is None:
        raise ConfigError(
            f"an error needs an optimum, and problem {problem.name!r} has none. Give the problem "
            "its optimum, or the values in a column 'fun'"
        )
    if not is_feasible and math.isfinite(error):  # such a run may well lie beyond the optimum
        return problem.optimum + sign * error
    if error < -_ROUNDING:
        raise ConfigError(
            f"the error {error:g} is negative. Errors are distances from the optimum; values "
            "belong in a column 'fun'"
        )
    value = problem.optimum + sign * max(error, 0)
    # The sum's rounding must not push an error of exactly 1e-8 above that floor.
    has_grown = abs(value - problem.optimum) > error
    return math.nextafter(value, problem.optimum) if has_grown else value


def _violation(violation: float) -> float:
    if violation < 0:
        raise ConfigError(f"the violation {violation:g} is negative; write 0 for a feasible run")
    return 0.0 if math.isnan(violation) else violation
