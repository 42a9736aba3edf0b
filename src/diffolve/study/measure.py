"""A `measure`: a function of a run's result, whose number takes the place of the best value."""

import inspect
import math
import reprlib
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from diffolve.authoring.arrays import Floats
from diffolve.config.references import is_reference, load_reference
from diffolve.errors import ConfigError
from diffolve.space.returns import as_floats
from diffolve.study.errors import StudySetupError
from diffolve.study.store import RunRecord


@attrs.frozen(eq=False)
class BareResult:
    """A rival's best point or, on a problem of several optima, the points that stand for those.

    Values are computed by the study, and have the user's sign. The best point comes first.
    """

    x: Floats
    fun: float | Floats
    nfev: int

    def __str__(self) -> str:
        return f" fun: {self.fun}\nnfev: {self.nfev}\n   x: {self.x.tolist()}"


def users_function(given: Any, what: str, *parameters: str) -> Callable[..., Any]:
    """The function that is given or referred to, if it can be called with these arguments."""
    function = load_reference(given) if isinstance(given, str) and is_reference(given) else given
    if not callable(function):
        shown = reprlib.repr(given)
        raise ConfigError(f'{what} must be a function, such as "file.py:name", got {shown}')
    try:
        inspect.signature(function).bind(*parameters)
    except TypeError as error:
        raise ConfigError(f"{what} must take ({', '.join(parameters)}): {error}") from None
    except ValueError:  # a compiled function may have no signature
        pass
    found: Callable[..., Any] = function
    return found


def name_of(function: Callable[..., Any]) -> str:
    function = getattr(function, "func", function)  # that of a partial
    return str(getattr(function, "__name__", type(function).__name__))


def measured(record: RunRecord, measure: Callable[[Any], Any] | None, result: Any) -> RunRecord:
    """The record with the measure as its `fun`, and without the course of the objective."""
    if measure is None:
        return record
    fun = math.inf if record.failed else score(measure, result)
    return attrs.evolve(record, fun=fun, trace=np.empty((0, 2)), fronts=np.empty((0, 0)))


def of_population(measure: Callable[[Any], float], sign: int, result: Any) -> float:
    """A measure of optima, taken of those members of a result's population that have a value."""
    fun = result.population_values
    rows = [row for row in (sign * fun).argsort(kind="stable") if sign * fun[row] < math.inf]
    return score(measure, BareResult(result.population[rows], fun[rows], result.nfev))


def score(measure: Callable[[Any], Any], result: Any) -> float:
    subject = f"the measure {name_of(measure)!r}"
    try:
        returned = measure(result)
    except StudySetupError:  # that of a measure within this one
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise StudySetupError(f"{subject} raised {cause}") from error
    try:
        number = as_floats(returned, "it returned", "a number").item()
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise StudySetupError(f"{subject} returned {reprlib.repr(returned)}, not one finite number")
    return float(number)
