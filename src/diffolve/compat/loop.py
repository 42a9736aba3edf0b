"""Evaluates what the driver asks for. The objective is spared the infeasible points."""

import numpy as np

from diffolve import limits
from diffolve.authoring import Floats, Rows
from diffolve.compat.constraints import Constraints
from diffolve.compat.immediate import KnownDonors, run_generation
from diffolve.compat.objective import Objective
from diffolve.run.driver import Driver
from diffolve.space.values import Details, Values, at_rows


def run(driver: Driver, objective: Objective, constraints: Constraints) -> None:
    driver.begin()
    driver.search.traces.due = limits.MAX_BUDGET  # none are reported
    one_by_one = objective.map is None and objective.pool is None and not objective.vectorized
    mutation = next((c for c in driver.search.hooks.components if isinstance(c, KnownDonors)), None)
    while driver.search.points is not None:
        if mutation and driver.search.sweep:
            run_generation(driver, mutation, objective, constraints)
            continue
        points = driver.ask()
        excess = constraints.at_batch(points) if constraints.items else None
        if one_by_one and len(points) == 1:
            value = np.inf if excess is not None and excess.any() else objective.at_trial(points[0])
            driver.tell((np.array([value]), None if excess is None else Details.unnamed(excess)))
        else:
            _evaluate(driver, objective, points, excess)


def _evaluate(driver: Driver, objective: Objective, points: Floats, excess: Floats | None) -> None:
    """The values found before an exception are told too."""
    f = np.full(len(points), np.inf)
    known = np.zeros(len(points), bool) if excess is None else np.asarray(excess.any(axis=1))
    feasible = (~known).nonzero()[0]

    def deliver(values: Values, rows: Rows) -> None:
        f[feasible[rows]], known[feasible[rows]] = values[0], True

    try:
        if len(feasible):
            objective.evaluate(points if excess is None else points[feasible], deliver)
    except BaseException:
        if len(rows := known.nonzero()[0]):
            driver.tell(at_rows((f, Details.unnamed(excess)), rows), driver.flow.waiting()[rows])
        raise
    driver.tell((f, Details.unnamed(excess)))
