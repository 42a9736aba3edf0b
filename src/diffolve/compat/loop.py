"""Evaluates what the driver asks for. The objective is spared the infeasible points."""

import numpy as np

from diffolve import limits
from diffolve.authoring import Rows
from diffolve.compat.constraints import Constraints
from diffolve.compat.immediate import run_generation
from diffolve.compat.objective import Objective
from diffolve.run.driver import Driver
from diffolve.space.values import Values


def run(driver: Driver, objective: Objective, constraints: Constraints, named: bool) -> None:
    """Search to the end. After the first population, any workers of ours are checked.

    `named` says that the algorithm is one of SciPy's named strategies, with no part changed.
    """
    driver.begin()
    search = driver.search
    search.traces.due = limits.MAX_BUDGET  # none are reported
    serial = objective.map is None and objective.pool is None and not objective.vectorized
    while search.points is not None:
        if named and search.sweep:
            run_generation(driver, objective, constraints)
        elif serial and len(search.points) == 1:
            _evaluate_one(driver, objective, constraints)
        else:
            _evaluate_batch(driver, objective, constraints)
            objective.confirm_early(driver.witnesses)


def _evaluate_one(driver: Driver, objective: Objective, constraints: Constraints) -> None:
    x = driver.ask()[0]
    excess = constraints.excess(x) if constraints.items else []
    value = np.inf if any(excess) else objective.at_trial(x)
    driver.tell(Values.with_unnamed(np.array([value]), np.array([excess]) if excess else None))


def _evaluate_batch(driver: Driver, objective: Objective, constraints: Constraints) -> None:
    """Evaluate the open batch and tell the driver. After an exception, tell what was found."""
    points = driver.ask()
    excess = constraints.at_batch(points) if constraints.items else None
    f = np.full(len(points), np.inf)
    known = np.zeros(len(points), bool) if excess is None else np.asarray(excess.any(axis=1))
    feasible = (~known).nonzero()[0]

    def deliver(values: Values, rows: Rows) -> None:
        f[feasible[rows]], known[feasible[rows]] = values.f, True

    try:
        if len(feasible):
            objective.evaluate(points if excess is None else points[feasible], deliver)
    except BaseException:
        if len(rows := known.nonzero()[0]):
            driver.tell(Values.with_unnamed(f, excess).take(rows), driver.flow.waiting()[rows])
        raise
    driver.tell(Values.with_unnamed(f, excess))
