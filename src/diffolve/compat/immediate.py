"""Immediate updating for SciPy's named strategies, with few calls of the engine.

The engine must assume that any trial may win, and become the best member. Here the selection is
known, and each value is seen as it comes. So trials are evaluated in order until one is really
outdated, and the engine then judges them as one batch.
"""

import math

import numpy as np

from diffolve.compat.constraints import Constraints
from diffolve.compat.objective import Objective
from diffolve.run.driver import Driver
from diffolve.space.values import Values


def run_generation(driver: Driver, objective: Objective, constraints: Constraints) -> None:
    """Evaluate the generation under way. The values found before an exception are told too."""
    search, sweep, members = driver.search, driver.search.sweep, driver.search.run.population
    assert sweep is not None
    violations = members.violation
    parents = [*zip(members.f.tolist(), violations.tolist(), range(len(members)), strict=True)]
    while search.sweep is sweep:
        assert sweep.reads is not None
        best = None
        if (row := sweep.best) is not None:
            best = members.f.item(row), violations.item(row), row
        replaced, ahead = sweep.replaced.copy(), driver.space.decode(sweep.ahead)
        values: list[float] = []
        excesses: list[list[float]] = []
        try:
            for x, rows in zip(ahead, sweep.reads[sweep.offset :], strict=True):
                if not replaced.isdisjoint(rows):
                    break
                violation, row = 0.0, rows[0]
                if constraints.items:
                    excesses.append(constraints.excess(x))
                    violation = sum(excesses[-1])
                values.append(math.inf if violation else objective.at_trial(x))
                # Whatever is not plainly worse, such as NaN, may be accepted.
                if not (standing := (values[-1], violation, row)) > parents[row]:
                    replaced.add(row)
                    if best and not standing > best:
                        break
        finally:
            if values:
                sweep.open_together(search, len(values))
                table = np.array(excesses[: len(values)]) if excesses else None
                driver.tell(Values.with_unnamed(np.array(values), table))
