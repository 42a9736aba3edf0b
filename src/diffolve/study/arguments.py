"""Reads and checks the arguments of a study or a tuning, from Python or from a file."""

import contextlib
import inspect
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Final, Literal, TypeAlias, TypeVar

from diffolve.config.config import Config, ConfigLike
from diffolve.config.files import read_toml
from diffolve.config.names import canonical, match_keys
from diffolve.config.values import convert
from diffolve.errors import ConfigError
from diffolve.hookspecs import SLOTS
from diffolve.problems.table import allow_imports_from
from diffolve.run.driver import BUDGET_PER_VARIABLE
from diffolve.run.goals import with_preset_for
from diffolve.space.goal import Goal
from diffolve.workers.local import worker_count

MAX_RUNS = 200_000
MAX_VARIANTS = MAX_PROBLEMS = MAX_SEEDS = 1_000
MAX_WORKERS = 256
FOR_REPORTS = ("pandas", "jinja2")
OFFICIAL: Final = "official"
Budget: TypeAlias = float | Literal["official"] | None
_T = TypeVar("_T")
_TABLES = ("algorithm", "factors", "target", "variants", "space")


def from_file(make: Callable[..., _T], path: str | os.PathLike[str], what: str, homes: str) -> _T:
    """Call `make` with the keys of a TOML file, in that file's folder.

    For messages, `what` names the kind of file, and `homes` the other tables that take slots.
    """
    document, folder = read_toml(path), Path(path).resolve().parent
    allow_imports_from(folder, Path.cwd())
    keys = inspect.signature(make).parameters
    try:
        for key in document:
            if canonical(key) in map(canonical, ("preset", *SLOTS)):
                raise ConfigError(f"{key} belongs under [algorithm] or {homes}")
        settings = match_keys(document, keys, f"key of {what}")
        _refuse_misplaced_keys(settings, set(map(canonical, keys)))
        required = {name: None for name, key in keys.items() if key.default is key.empty}
        with contextlib.chdir(folder):
            return make(**required | settings)
    except ConfigError as error:
        raise ConfigError(f"{os.fspath(path)}: {error}") from None


def _refuse_misplaced_keys(settings: Mapping[str, Any], own: Collection[str]) -> None:
    """Refuse a top-level key inside a table, where TOML puts any that is typed at the end."""
    for table in _TABLES:
        found = settings.get(table)
        for key, value in found.items() if isinstance(found, Mapping) else ():
            is_variant = table == "variants" and isinstance(value, Mapping)
            if canonical(key) in own and not is_variant:
                raise ConfigError(f"{key} is under [{table}]; move it above the first table")


def flattened(
    table: Mapping[str, Any], is_nested: Callable[[Mapping[str, Any]], bool], prefix: str = ""
) -> Iterator[tuple[str, Any]]:
    """A table's values under dotted keys, since TOML reads `control.F` as a table in a table."""
    for key, value in table.items():
        if isinstance(value, Mapping) and is_nested(value):
            yield from flattened(value, is_nested, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def refuse_above(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise ConfigError(f"the study has {count:,} {what}; the limit is {limit:,}")


def require(*packages: str) -> None:
    """Refuse to go on if any of these packages of the `study` extra is missing."""
    if missing := [name for name in packages if find_spec(name) is None]:
        raise ConfigError(
            f"this needs {' and '.join(missing)}, from the study extra. "
            'In the diffolve folder, run: pip install ".[study]"'
        )


def within(value: Any, kind: type, name: str, low: float, high: float) -> Any:
    number = convert(value, kind, name)
    if not low <= number <= high:
        raise ConfigError(f"{name} must be from {low:,} to {high:,}, got {value}")
    return number


def checked_budget(budget: Budget) -> int | str | None:
    """A number of evaluations, `OFFICIAL`, or None if no budget is given."""
    if not isinstance(budget, str):
        return Config(budget=budget).budget
    if canonical(budget) != OFFICIAL:
        raise ConfigError(f'budget must be a number or "{OFFICIAL}", got {budget!r}')
    return OFFICIAL


def budgets(budget: Budget, per_variable: float | None) -> tuple[int | str | None, int]:
    if budget is not None and per_variable is not None:
        raise ConfigError("give budget or budget_per_variable, not both")
    each = BUDGET_PER_VARIABLE if per_variable is None else per_variable
    return checked_budget(budget), within(each, int, "budget_per_variable", 1, 10**15)


def statistics(master_seed: int, precision: float | None, alpha: float) -> dict[str, Any]:
    """The checked settings of a study's statistics, as keyword arguments of `Plan`."""
    if precision is not None:
        precision = within(precision, float, "precision", 0, 1e300)
    return {
        "master_seed": within(master_seed, int, "master_seed", 0, 2**32),
        "precision": precision,
        "alpha": within(alpha, float, "alpha", 1e-9, 0.5),
    }


def config(algorithm: ConfigLike, key: str, goal: Goal) -> Config:
    try:
        return with_preset_for(algorithm, goal)
    except ConfigError as error:
        raise ConfigError(f"{key}: {error}") from None


def processes(workers: int | None) -> int:
    count = 1 if workers is None else worker_count(workers)
    return int(within(count, int, "workers", 1, MAX_WORKERS))


def place(workers: int | None, scheduler: str | None) -> int | str:
    """Where runs take place: a number of local processes, or a Dask scheduler's address."""
    if scheduler is None:
        return processes(workers)
    if workers is not None:
        raise ConfigError("give workers or a scheduler, not both")
    require("distributed")
    return str(convert(scheduler, str, "scheduler"))
