"""Makes the result of a run, from what the driver has kept and what the components conclude."""

import copy
import math
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from diffolve.authoring import Best, Floats
from diffolve.engine.conclusions import ReportedOptima, conclusions_of
from diffolve.engine.tally import Tally
from diffolve.errors import ConfigError
from diffolve.results.fit_result import FitResult
from diffolve.results.front import Front
from diffolve.results.optima import Optima
from diffolve.results.result import Result
from diffolve.run.archive import FrontArchive
from diffolve.run.fit_fields import fit_fields
from diffolve.run.goals import extras_of_preset
from diffolve.space.values import Values, labels

if TYPE_CHECKING:
    from diffolve.run.driver import Driver


class NoOptimaError(ConfigError):
    """A search for several optima has a config that reports none."""


def result_of(driver: "Driver") -> Result:
    """The result of a run with one value."""
    space, run, ledger = driver.space, driver.search.run, driver.ledger
    tally, nfev, sign = driver.flow.tally(), driver.flow.nfev, driver.goal.sign
    conclusions = conclusions_of(driver.search, tally, nfev)
    best, constraints = tally.best, tally.constraints_at_best()
    outputs = ledger.outputs.get(tally.best_id, {})
    if estimate := conclusions.pop("estimate", None):
        constraints = estimate.constraints
        values = Values(np.array([estimate.f]), constraints=constraints[None])
        violation = tally.columns(values, run.equality_tolerance)["violation"].item()
        best = Best(estimate.x, estimate.f, violation, run.generation)
        outputs = next(reversed(ledger.outputs.values()), {})  # its part has evaluated it last
    kind = FitResult if driver.goal.fit else Result
    left_to_parts = [field.name for field in attrs.fields(kind) if field.metadata.get("concluded")]
    concluded = {name: conclusions.pop(name) for name in left_to_parts if name in conclusions}
    if driver.goal.fit:
        concluded |= fit_fields(driver, best, concluded, conclusions)

    x = space.decode(best.x[None])[0] if nfev else best.x.copy()
    names, split = labels(ledger.names), len(ledger.names[0])
    excess = np.append(constraints[:split], abs(constraints[split:]) - run.equality_tolerance)
    history = tally.history
    if history and history[-1][0] < nfev:
        history = [*history, (nfev, tally.best.f)]
    return kind(
        x=x,
        fun=sign * best.f,
        feasible=best.feasible,
        violation=best.violation,
        history=np.array(history).reshape(-1, 2) * [1, sign],
        population=space.decode(run.population.x),
        population_values=sign * run.population.f,
        params=space.params(x) if space.variables and nfev else None,
        constraints=dict(zip(names, constraints.tolist(), strict=True)),
        violated=tuple(name for name, met in zip(names, excess <= 0, strict=True) if not met),
        outputs=copy.deepcopy(outputs),
        conclusions=conclusions,
        **concluded,
        **_course_of(driver, tally),
    )


def front_of(driver: "Driver", archive: FrontArchive) -> Front:
    """The result of a run with several objectives."""
    space, search, goal, tally = driver.space, driver.search, driver.goal, driver.flow.tally()
    names = labels(driver.ledger.names)
    rows, x = np.zeros(0, np.intp), np.empty((0, space.dim))
    objectives, constraints = np.empty((0, len(goal.objectives))), np.empty((0, len(names)))
    if archive.outputs:
        points = archive.points(goal.signs)
        # A noisy function may have given one point several places.
        rows = np.sort(np.unique(np.nan_to_num(space.decode(points.x)), True, axis=0)[1])
        if len(rows) > goal.size:
            rows = rows[search.survivors(points.take(rows), goal.size)]
        rows = rows[np.lexsort(archive.objectives[0][rows].T[::-1])]
        x = space.decode(points.x[rows])
        objectives, constraints = archive.objectives[0][rows], archive.constraints[0][rows]
    return Front(
        fun=objectives,
        objectives=dict(goal.objectives),
        outputs=[copy.deepcopy(archive.outputs[row] or {}) for row in rows],
        conclusions=conclusions_of(search, tally, driver.flow.nfev),
        **_shortlist_of(driver, tally, x, constraints),
    )


def optima_of(driver: "Driver") -> Optima:
    """The result of a search for several optima."""
    tally = driver.flow.tally()
    conclusions = conclusions_of(driver.search, tally, driver.flow.nfev)
    if "optima" not in conclusions:
        extras = " and ".join(map(repr, extras_of_preset(driver.goal)))
        raise NoOptimaError(f"no part of this config reports optima; add {extras} to its extras")
    found: ReportedOptima = conclusions.pop("optima")
    return Optima(
        fun=driver.goal.sign * found.f,
        valley=found.valley,
        polished=found.polished,
        full=len(found.f) >= driver.goal.size,
        conclusions=conclusions,
        **_shortlist_of(driver, tally, driver.space.decode(found.x), found.constraints),
    )


def _shortlist_of(
    driver: "Driver", tally: Tally, x: Floats, constraints: Floats | None
) -> dict[str, Any]:
    """The fields that a `Front` and `Optima` share, for the points `x` in the user's units."""
    from diffolve.storage.rows import RecordColumns

    space, names = driver.space, labels(driver.ledger.names)
    return {
        "x": x,
        "params": [*map(space.params, x)] if space.variables else None,
        "constraints": {}
        if constraints is None
        else dict(zip(names, constraints.T.copy(), strict=True)),
        "feasible": len(x) > 0,
        "violation": tally.best.violation if tally.best.f < math.inf else math.inf,
        "layout": RecordColumns(space),
        **_course_of(driver, tally),
    }


def _course_of(driver: "Driver", tally: Tally) -> dict[str, Any]:
    """The fields of every result that tell how the run went."""
    run = driver.search.run
    return {
        "nfev": driver.flow.nfev,
        "restored": driver.restored,
        "nit": run.generation,
        "nfailed": tally.nfailed,
        "stop_reason": run.stop_reason,
        "seed": driver.config.seed,
        "config": driver.config,
        "traces": driver.search.traces.tables(),
        "outline": driver.space.outline,
    }
