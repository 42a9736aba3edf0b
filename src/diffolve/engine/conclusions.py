"""Asks the components what they conclude from a run, and checks their answers."""

import copy
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from diffolve.authoring import Floats, Mask, Run
from diffolve.engine import checks
from diffolve.engine.hook import Hook
from diffolve.engine.search import Search
from diffolve.engine.tally import Tally
from diffolve.space.evaluation import plain_copy


class ReportedPoint(NamedTuple):
    """A point that a component reports in place of the best one, with what it expects there."""

    x: Floats
    f: float
    """The value to minimize."""
    constraints: Floats
    """The expected values of the inequalities, followed by those of the equalities."""


class ReportedOptima(NamedTuple):
    """The k optima that a component reports, in its own coordinates and sign."""

    x: Floats
    f: Floats
    constraints: Floats | None
    valley: Mask
    polished: Mask


def conclusions_of(search: Search, tally: Tally, nfev: int) -> dict[str, Any]:
    """What the components conclude, by name. One named "estimate" becomes a `ReportedPoint`.

    In a search for several optima, the one named "optima" becomes `ReportedOptima`.
    `tally` and `nfev` include the values of an unfinished batch, which the search has not seen.
    """
    found: dict[str, Any] = {}
    if not search.hooks.concluders:
        return found
    run = copy.copy(search.run)
    vars(run).update(nfev=nfev, nfailed=tally.nfailed)
    if run.objectives == 1:
        vars(run)["best"] = tally.best
    for part, hook in search.hooks.concluders:
        for name, value in _checked(hook, hook.call(run)).items():
            if name in found:
                name = f"{part.place or part.short_name}: {name}"
            if name == "estimate":
                value = _estimate(hook, value, run, tally)
            elif name == "optima" and run.optima:
                value = _optima(hook, value, run, tally)
            found[name] = value
    return found


def _checked(hook: Hook, answer: Any) -> dict[str, Any]:
    if answer is None:
        return {}
    if not (isinstance(answer, Mapping) and all(isinstance(name, str) for name in answer)):
        raise hook.mistake(f"returned a {type(answer).__name__}; expected a mapping with text keys")
    try:
        return {name: plain_copy(value, repr(name)) for name, value in answer.items()}
    except TypeError as error:
        raise hook.mistake(f"returned data that is not plain: {error}") from None


def _estimate(hook: Hook, given: Any, run: Run, tally: Tally) -> ReportedPoint:
    if run.objectives > 1:
        raise hook.mistake("returned an estimate, but a front has no best point to replace")
    try:
        x, f = np.array(given["x"], float).reshape(1, run.dim), float(given["f"])
        constraints = np.array(given.get("constraints", ()), float)
        constraints = constraints.reshape(sum(tally.constraint_counts))
    except (TypeError, ValueError, LookupError):
        raise hook.mistake(
            'returned an estimate without a point "x", a value "f", and a number for each of the '
            'run\'s constraints in "constraints"'
        ) from None
    return ReportedPoint(checks.inside(hook, x, run.box)[0], f, constraints)


def _optima(hook: Hook, given: Any, run: Run, tally: Tally) -> ReportedOptima:
    try:
        k, width = len(given["f"]), sum(tally.constraint_counts)
        x = np.array(given["x"], float).reshape(k, run.dim)
        f = np.array(given["f"], float).reshape(k)
        if (constraints := given.get("constraints")) is not None:
            constraints = np.array(constraints, float).reshape(k, width)
        valley = np.array(given.get("valley", [False] * k), bool).reshape(k)
        polished = np.array(given.get("polished", [True] * k), bool).reshape(k)
    except (TypeError, ValueError, LookupError):
        raise hook.mistake(
            'returned optima that lack "x" or "f", or whose arrays have the wrong shapes'
        ) from None
    x = checks.inside(hook, x, run.box) if k else x
    if constraints is not None:  # a part may report `run.best`, which lacks its constraints
        constraints[(x == tally.best.x).all(axis=1)] = tally.constraints_at_best()
    return ReportedOptima(x, f, constraints, valley, polished)
