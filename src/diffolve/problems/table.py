"""Reads a `[problem]` table."""

import math
import reprlib
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from diffolve import limits
from diffolve.config.names import canonical, match, match_keys
from diffolve.config.references import is_reference, load_reference
from diffolve.config.values import construct, convert
from diffolve.errors import ConfigError
from diffolve.problems.builtin import builtin_problem
from diffolve.problems.problem import Problem, goal_of
from diffolve.space.constraints import read_constraints
from diffolve.space.space import Space
from diffolve.space.variables import KINDS

KEYS = (*attrs.fields_dict(Problem), "dim", "equalities")
_TYPES = {
    "name": str,
    "vectorized": bool,
    "args": tuple,
    "equality_tolerance": float,
    "maximize": bool,
    "residuals": bool,
    "likelihood": bool,
    "noisy": bool,
    "optima": bool,
    "optimum": float,
    "reference": list[float],
    "official_budget": int,
}
_IMPLIED_BY = {"values": "choice", "items": "permutation"}
_OBJECTIVE_FORMS = (
    'a built-in problem, "model.py:loss", "package.module:loss", '
    'or a command such as ["python", "simulate.py"]'
)


def read_problem(table: Mapping[str, Any], folder: Path | None = None) -> Problem:
    """The checked problem that a `[problem]` table describes.

    `folder` is that of the TOML file: commands run there, and modules may lie there or in the
    current folder. References to files must be absolute already, as `read_toml` makes them.
    """
    if not isinstance(table, Mapping):
        raise ConfigError(f"problem must be a table with an objective, got {reprlib.repr(table)}")
    if "command" in table:
        raise ConfigError('give a command as the objective: objective = ["python", "simulate.py"]')
    given = match_keys(table, KEYS, "key of [problem]")
    if isinstance(given.get("residuals"), str | list):
        raise ConfigError("name the function as the objective, and set residuals = true")
    if "objective" not in given:
        raise ConfigError(f"[problem] needs an objective: {_OBJECTIVE_FORMS}")
    folder = (folder or Path()).resolve()
    allow_imports_from(folder, Path.cwd())
    objective, dim = given.pop("objective"), _dim(given.pop("dim", None))
    fields = _fields(given, dim, folder)
    if isinstance(objective, str) and not is_reference(objective) and "." not in objective:
        problem = _from_builtin(objective, dim, fields)
    else:
        problem = _from_user(objective, fields, folder)
    space = Space(problem.bounds, problem.integrality, problem.x0)
    if dim not in (None, space.dim):
        raise ConfigError(f"dim is {dim}, but bounds has {space.dim} variables")
    read_constraints(problem.constraints, space.dim)
    goal_of(problem)
    return problem


def allow_imports_from(*folders: Path) -> None:
    """Put folders last on the import path, so that a stray `random.py` shadows no library."""
    sys.path.extend(name for name in map(str, folders) if name not in sys.path)


def _dim(value: Any) -> int | None:
    if value is None:
        return None
    dim: int = convert(value, int, "dim")
    if not 1 <= dim <= limits.MAX_VARIABLES:
        raise ConfigError(f"dim must be from 1 to {limits.MAX_VARIABLES:,}, got {value}")
    return dim


def _fields(given: dict[str, Any], dim: int | None, folder: Path) -> dict[str, Any]:
    """The table's values as fields of `Problem`."""
    for key in ("bounds", "x0", "args", "sigma", "measure"):
        if isinstance(given.get(key), str) and is_reference(given[key]):
            given[key] = load_reference(given[key])
    for key, kind in _TYPES.items():
        if key in given:
            given[key] = convert(given[key], kind, key)
    if "bounds" in given:
        given["bounds"] = _bounds(given["bounds"], dim)
    constraints = [
        _constraint(item, f"{key}[{i}]", folder, equality=key == "equalities")
        for key in ("constraints", "equalities")
        for i, item in enumerate(_listed(given.pop(key, [])))
    ]
    return {**given, "constraints": tuple(constraints)} if constraints else given


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _from_builtin(name: str, dim: int | None, fields: dict[str, Any]) -> Problem:
    if fields.get("args") or isinstance(fields.get("bounds"), Mapping):
        raise ConfigError(f"the built-in problem {name!r} takes no args and no named variables")
    problem = builtin_problem(name, Space(fields["bounds"]).dim if "bounds" in fields else dim)
    if fields.get("maximize") or fields.keys() & {"bounds", "constraints", "integrality"}:
        fields.setdefault("optimum", None)
    if "constraints" in fields:
        # The user's functions get one point at a time unless the table says otherwise.
        fields.setdefault("vectorized", False)
        fields["constraints"] = problem.constraints + fields["constraints"]
    return attrs.evolve(problem, **fields)


def _from_user(objective: Any, fields: dict[str, Any], folder: Path) -> Problem:
    if isinstance(objective, list) and fields.get("args"):
        raise ConfigError("a command takes no args; add them to its own list")
    function = _loaded(objective, "objective", folder, _OBJECTIVE_FORMS)
    if isinstance(objective, list) and (fields.get("residuals") or "objectives" in fields):
        function = attrs.evolve(function, gives_rows=True)
    if not callable(function):
        raise ConfigError(f"objective: {objective} is {reprlib.repr(function)}, not a function")
    if "bounds" not in fields:
        raise ConfigError("[problem] needs bounds, such as bounds = [[-5, 5], [0, 1]]")
    name = objective.rpartition(":")[2].strip() if isinstance(objective, str) else "command"
    return Problem(objective=function, **{"name": name, **fields})


def _loaded(value: Any, where: str, folder: Path, forms: str) -> Any:
    if isinstance(value, list):
        from diffolve.problems.command import Command

        return Command(convert(value, tuple[str, ...], where), folder, where != "objective")
    if isinstance(value, str) and is_reference(value):
        return load_reference(value)
    raise ConfigError(f"{where} must be {forms}; got {reprlib.repr(value)}")


def _constraint(item: Any, where: str, folder: Path, *, equality: bool) -> Any:
    forms = '"model.py:name", "package.module:name", or a command as a list within the list'
    lower: Any = 0.0
    upper: Any = 0.0
    if isinstance(item, Mapping) and not equality:
        table = match_keys(item, ("function", "lower", "upper"), f"key of {where}")
        if "function" not in table or len(table) == 1:
            raise ConfigError(f"{where} needs a function, and a lower or an upper limit")
        item = table["function"]
        lower = convert(table.get("lower", -math.inf), float | list[float], f"{where}: lower")
        upper = convert(table.get("upper", math.inf), float | list[float], f"{where}: upper")
    elif not equality:
        return _loaded(item, where, folder, forms)
    function = _loaded(item, where, folder, forms)
    if not callable(function):
        raise ConfigError(f"{where}: {item} is {reprlib.repr(function)}, not a function")
    from scipy.optimize import NonlinearConstraint

    return NonlinearConstraint(function, lower, upper)


def _bounds(value: Any, dim: int | None) -> Any:
    if isinstance(value, Mapping):
        return {name: _variable(kind, f"variable {name!r}") for name, kind in value.items()}
    if isinstance(value, list) and len(value) == 2 and all(_is_number(end) for end in value):
        if dim is None:
            raise ConfigError(f"bounds = {value} needs dim; for one variable, write [{value}]")
        return [value] * dim
    if isinstance(value, list):
        value = [
            _variable(each, f"variable {i}") if isinstance(each, Mapping) else each
            for i, each in enumerate(value)
        ]
        # NumPy would read true as 1.
        for i, pair in enumerate(value):
            if isinstance(pair, list) and not all(map(_is_number, pair)):
                raise ConfigError(f"bounds: variable {i} needs numbers, got {reprlib.repr(pair)}")
    return value


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _variable(kind: Any, where: str) -> Any:
    if isinstance(kind, list) and not (len(kind) == 2 and all(map(_is_number, kind))):
        raise ConfigError(
            f"{where} must be [low, high], got {reprlib.repr(kind)}. "
            "For a choice among these, write { values = [...] }"
        )
    if not isinstance(kind, Mapping):
        return kind
    options = dict(kind)
    spelt = {canonical(key): key for key in options}
    name = next((kind for key, kind in _IMPLIED_BY.items() if key in spelt), "real")
    if "type" in spelt:
        name = match(options.pop(spelt["type"]), KINDS, f"type of {where}")
    for key in spelt.keys() & {"low", "high"}:
        _check_numbers(options[spelt[key]], int if name == "integer" else float, f"{where}: {key}")
    return construct(KINDS[name], options, where)


def _check_numbers(value: Any, kind: type, where: str) -> None:
    for each in value if isinstance(value, list) else ():
        _check_numbers(each, kind, where)
    if not isinstance(value, list | np.ndarray):
        convert(value, kind, where)
