"""The study's problems: tables, `Problem`s and suites, each with its budget and identity."""

import functools
import inspect
import math
import reprlib
import typing
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from diffolve.config import registry
from diffolve.config.config import Config
from diffolve.config.names import canonical, match_keys
from diffolve.config.references import is_reference, load_reference
from diffolve.config.values import convert, plain
from diffolve.errors import ConfigError
from diffolve.problems import Problem, read_problem
from diffolve.problems.command import Command
from diffolve.problems.problem import goal_of
from diffolve.run.conclusion import NoOptimaError
from diffolve.run.driver import Driver
from diffolve.space.constraints import read_constraints
from diffolve.space.space import Space
from diffolve.space.task import Task
from diffolve.space.values import Names
from diffolve.storage.sources import digest, source_digest
from diffolve.study import arguments
from diffolve.study.labels import checked_name
from diffolve.study.layout import ProblemInfo
from diffolve.study.measure import name_of, of_population, users_function

_MOST_SHARES = 100


@attrs.frozen(eq=False)
class StudyProblem:
    """A problem as a study runs it."""

    problem: Problem
    info: ProblemInfo
    versions: dict[str, str]
    """The version of the package whose suite it comes from, if it comes from one."""


def task_of(problem: Problem) -> Task:
    space = Space(problem.bounds, problem.integrality, problem.x0)
    constraints = read_constraints(problem.constraints, space.dim)
    args = tuple(problem.args)
    goal = goal_of(problem)
    if goal.noisy or (goal.optima and problem.measure is None):
        unless = " without a measure" * goal.optima
        raise ConfigError(
            f"a study scores the best value seen, so it cannot serve {goal.name}{unless}"
        )
    vectorized = bool(problem.vectorized)
    return Task(problem.objective, args, constraints, vectorized, space, goal)


def driver_for(problem: Problem, task: Task, config: Config) -> Driver:
    """The driver of one run on a problem. It refuses a config that cannot serve that problem."""
    return Driver(task.space, config, task.goal, equality_tolerance=problem.equality_tolerance)


def as_served_by(config: Config, problem: Problem) -> Problem:
    """The problem as this config runs it.

    If it seeks optima and the config reports none, it becomes a plain search, whose last population
    its measure takes for the optima. A population may break constraints, so those are not served.
    """
    try:
        if goal_of(problem).optima and not (task := task_of(problem)).constraints:
            driver_for(problem, task, config)
    except NoOptimaError:
        assert problem.measure is not None
        measure = functools.partial(of_population, problem.measure, -1 if problem.maximize else 1)
        return attrs.evolve(problem, optima=False, within=None, size=None, measure=measure)
    return problem


def sorted_names(names: Names) -> Names:
    """The order in which a study keeps constraints: those without a name, and then by name."""
    g, h = (tuple(sorted(group, key=lambda name: name or "")) for group in names)
    return g, h


def search_settings(problem: Problem) -> list[Any]:
    """All that the engine sees of a problem, as data."""
    space = Space(problem.bounds, problem.integrality, problem.x0)
    box = [space.lower, space.upper, space.box.integers, space.x0, _declarations(space)]
    goal = goal_of(problem)
    kind: list[Any] = (
        [goal.objectives, goal.size] if goal.objectives else ["residuals"] * goal.residuals
    )
    kind += [*goal.fit_options().items(), *["likelihood"] * goal.likelihood]
    kind += ["optima", goal.within, goal.size] * goal.optima
    return [*box, problem.equality_tolerance, problem.maximize, *kind]


def _declarations(space: Space) -> list[Any]:
    return [(key, kind.declaration()) for key, kind in space.declared.items()]


def declared(problem: Problem) -> str:
    """A digest of a problem's settings and source, but for those that only the analysis uses."""
    task = task_of(problem)
    functions = [task.objective, *(each.function for each in task.constraints)]
    commands = [each.arguments for each in functions if isinstance(each, Command)]
    limits = [(each.lower, each.upper, each.keep_feasible) for each in task.constraints]
    code = source_digest([functions, task.args, _declarations(task.space), problem.measure])
    settings = [search_settings(problem), task.vectorized, limits, task.args, problem.measure]
    return digest([*settings, commands, code])


def read_cases(
    items: Sequence[Any],
    folder: Path,
    budget: int | str | None,
    budget_per_variable: int,
    earlier: Sequence[Problem] = (),
    measure: Any = None,
) -> list[StudyProblem]:
    """The problems that a study's list stands for, named unlike each other and the `earlier`."""
    if not isinstance(items, list | tuple) or not items:
        example = 'problems = [{ objective = "rastrigin", dim = 10 }]'
        raise ConfigError(f"a study needs a list of problems, such as {example}")
    found: list[tuple[Problem, dict[str, str], int | str]] = []
    for number, item in enumerate(items, 1):
        try:
            rest, own_budget = split_budget(item)
            problems, versions = _expand(rest, folder)
        except ConfigError as error:
            raise ConfigError(f"problem {number}: {error}") from None
        if measure is not None:
            problems = [attrs.evolve(problem, measure=measure) for problem in problems]
        found += [
            (problem, versions, own_budget or budget or budget_per_variable * problem.dim)
            for problem in problems
        ]
        arguments.refuse_above(len(found), arguments.MAX_PROBLEMS, "problems")
    every = [*earlier, *(problem for problem, *_ in found)]
    names = _distinct_names(every)
    kinds = {problem.objectives is None: name for problem, name in zip(every, names, strict=True)}
    if len(kinds) > 1:
        raise ConfigError(
            f"problem {kinds[True]!r} has one objective, and {kinds[False]!r} has several. They "
            "need other algorithms, so give each kind a study of its own"
        )
    return [
        _case(problem, name, versions, allowed)
        for (problem, versions, allowed), name in zip(found, names[len(earlier) :], strict=True)
    ]


def with_errors_at(cases: list[StudyProblem], errors_at: Sequence[float]) -> list[StudyProblem]:
    """The cases, with these shares of the budget on each whose value has a course along it."""
    shares = sorted(set(convert(plain(errors_at), list[float], "errors_at")))
    if not shares:
        return cases
    if not all(0 < share <= 1 for share in shares):
        raise ConfigError(
            f"errors_at takes shares of the budget, above 0 and up to 1; got {shares}"
        )
    arguments.refuse_above(len(shares), _MOST_SHARES, "shares in errors_at")
    if cases[0].info.objectives or all(case.info.measure for case in cases):
        raise ConfigError("errors_at cannot serve a measure or a front, which is scored at the end")
    return [
        case
        if case.info.measure
        else attrs.evolve(case, info=attrs.evolve(case.info, errors_at=shares))
        for case in cases
    ]


def split_budget(item: Any) -> tuple[Any, int | str | None]:
    """An item of a study's list without its key `budget`, and that budget if it has one."""
    rest, budget = _split_off("budget", item)
    return rest, arguments.checked_budget(budget)


def _split_off(key: str, item: Any) -> tuple[Any, Any]:
    """A table without this key, however that is spelt, and the key's value or None."""
    for given in item if isinstance(item, Mapping) else ():
        if canonical(given) == key:
            return {other: item[other] for other in item if other != given}, item[given]
    return item, None


def _expand(item: Any, folder: Path) -> tuple[list[Problem], dict[str, str]]:
    if isinstance(item, Problem):
        return [item], {}
    table, suite = _split_off("suite", {"objective": item} if isinstance(item, str) else item)
    if suite is None:
        return [read_problem(table, folder)], {}
    if is_reference(name := convert(suite, str, "suite")):
        return _call_suite(load_reference(name), name, table), {}
    entry = registry.find("suites", name)
    return _call_suite(entry.load(), name, table), {entry.package: entry.version}


def _call_suite(suite: Any, name: str, options: dict[str, Any]) -> list[Problem]:
    where = f"suite {name!r}"
    if not callable(suite):
        raise ConfigError(f"{where} is {reprlib.repr(suite)}, not a function")
    parameters = inspect.signature(suite).parameters
    if "budget" in parameters:
        raise ConfigError(f"{where} has a parameter budget, which is the study's key; rename it")
    given = match_keys(options, parameters, f"option of {where}")
    try:
        kinds = typing.get_type_hints(suite)
        problems = suite(**{k: convert(v, kinds.get(k, Any), k) for k, v in given.items()})
    except ConfigError as error:
        raise ConfigError(f"{where}: {error}") from None
    except Exception as error:
        raise ConfigError(f"{where} failed: {type(error).__name__}: {error}") from error
    if not (isinstance(problems, list | tuple) and {type(p) for p in problems} == {Problem}):
        raise ConfigError(f"{where} must return a list of Problem, got {reprlib.repr(problems)}")
    return list(problems)


def _distinct_names(problems: list[Problem]) -> list[str]:
    """The problems' names. One that came before with another `dim` gets its own `dim` added.

    The first keeps its name, so that adding a problem never renames one that has been run.
    """
    names: list[str] = []
    first_dim: dict[str, int] = {}
    for problem in problems:
        name, dim = checked_name(problem.name, "a problem"), problem.dim
        names.append(name if first_dim.setdefault(name, dim) == dim else f"{name} {dim}D")
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise ConfigError(f'{count} problems are called {name!r}; tell them apart with name = "…"')
    return names


def _case(
    problem: Problem, name: str, versions: dict[str, str], allowed: int | str
) -> StudyProblem:
    try:
        evaluations = problem.official_budget if allowed == arguments.OFFICIAL else allowed
        budget = Config(budget=convert(evaluations, int | None, "official_budget")).budget
        if budget is None:
            raise ConfigError(
                "it has no official budget; give its table one, as in budget = 50_000"
            )
        convert(problem.vectorized, bool, "vectorized")
        if not isinstance(problem.args, tuple | list):
            shown = reprlib.repr(problem.args)
            raise ConfigError(f"args must be a tuple, such as (data,), got {shown}")
        optimum = convert(problem.optimum, float | None, "optimum")
        if optimum is not None and not math.isfinite(optimum):
            raise ConfigError(f"optimum must be finite, got {optimum}")
        ways = [way for _, way in goal_of(problem).objectives]
        if ways and optimum is not None:
            raise ConfigError("optimum is for one objective; several may have a reference point")
        reference = _reference(problem, len(ways))
        if not callable(problem.objective):
            raise ConfigError(f"the objective is {reprlib.repr(problem.objective)}, not a function")
        if problem.measure is not None:
            measure = users_function(problem.measure, "measure", "result")
            problem, optimum = attrs.evolve(problem, measure=measure), None
        identity = digest([name, budget, declared(problem)])
    except ConfigError as error:
        raise ConfigError(f"problem {name!r}: {error}") from None
    info = ProblemInfo(
        name=name,
        identity=identity,
        dim=problem.dim,
        budget=budget,
        maximize=bool(problem.maximize or ways) and problem.measure is None,
        optimum=optimum,
        function_id=getattr(problem.objective, "function_id", None),
        instance=getattr(problem.objective, "instance", 1),
        objectives=ways,
        reference=reference,
        measure=None if problem.measure is None else name_of(problem.measure),
    )
    return StudyProblem(problem, info, versions)


def _reference(problem: Problem, objectives: int) -> list[float] | None:
    if problem.reference is None:
        return None
    if not objectives:
        raise ConfigError("reference is the point for a hypervolume, and needs objectives")
    given = goal_of(problem).in_order(problem.reference, "reference")
    point: list[float] = convert(plain(given), list[float], "reference")
    if len(point) != objectives or not all(map(math.isfinite, point)):
        raise ConfigError(f"reference needs {objectives} finite numbers, got {point}")
    return point
