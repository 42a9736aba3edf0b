"""SciPy's final local search, kept inside the box and off the integer variables."""

import copy
import functools
import warnings
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint, OptimizeResult, minimize

from diffolve.authoring.arrays import Floats
from diffolve.compat.constraints import Constraints
from diffolve.compat.objective import Objective, has_mask, real_values
from diffolve.space.space import Space


@attrs.define(eq=False)
class _Confined:
    """Calls a function at the nearest point of the box, wherever a local method steps."""

    function: Callable[..., Any]
    lower: Floats
    upper: Floats
    args: tuple[Any, ...] = ()
    """Passed on unless the local method brings its own."""
    failed: bool = False

    def __call__(self, x: Floats, *args: Any) -> Any:
        inside = np.asarray(x).T.clip(self.lower, self.upper).T
        value = self.function(inside, *(args or self.args))
        if has_mask(value):
            value = real_values(value, "a function")
        self.failed |= not np.isfinite(value).all()
        return value


def polish_result(
    result: OptimizeResult,
    polisher: Callable[..., Any] | None,
    space: Space,
    objective: Objective,
    constraints: Constraints,
    disp: bool,
) -> None:
    """Improve `result` in place, by `polisher` or else by SciPy's choice of method."""
    x = result["x"]
    lower, upper = (np.where(space.box.integers, x, limit) for limit in (space.lower, space.upper))
    violation = constraints.worst(x)
    if (lower == upper).all() or not (violation or np.isfinite(result["fun"])):
        return
    if violation:
        warnings.warn(
            "differential evolution didn't find a solution satisfying the constraints, "
            "attempting to polish from the least infeasible solution",
            UserWarning,
            stacklevel=3,
        )
    confined = functools.partial(_Confined, lower=lower, upper=upper)
    value_at = confined(objective.at_point)
    if polisher is None:
        method = "trust-constr" if constraints.items else "L-BFGS-B"
        if disp:
            print(f"Polishing solution with '{method}'")
        # The usual factorization needs a variable for each equality. A fixed variable is one too.
        equalities = constraints.equalities(x) + np.count_nonzero(lower == upper)
        options = {"factorization_method": "SVDFactorization"} if equalities > len(x) else None
        polisher, function = functools.partial(minimize, method=method, options=options), value_at
    else:
        function = confined(objective.call.func, args=objective.call.args)
    guards, items = [function], [copy.copy(item) for item in constraints.items]
    for index, item in enumerate(items):
        if isinstance(item, Bounds):  # which `minimize` does not take as a constraint
            items[index] = LinearConstraint(np.eye(len(x)), item.lb, item.ub, item.keep_feasible)
        elif isinstance(item, NonlinearConstraint):
            guards.append(confined(item.fun))
            vars(item)["fun"] = guards[-1]
    try:
        found = polisher(function, x.copy(), bounds=Bounds(lower, upper), constraints=items)
    except ValueError:
        # trust-constr raises once NaN or infinity reaches its matrices; the search's result stands.
        if any(guard.failed for guard in guards):
            return
        raise
    if not isinstance(found, OptimizeResult):
        raise ValueError(
            "The result from a user defined polishing function should be an OptimizeResult, "
            f"got {type(found).__name__}"
        )
    if function is not value_at:
        objective.nfev += found.get("nfev", 0)
    if np.isnan(found["x"]).any():
        return
    x = np.clip(found["x"], lower, upper)
    trusted = found.get("success") and np.array_equal(x, found["x"])
    fun = found["fun"] if trusted else value_at(x)
    if fun < result["fun"] and constraints.worst(x) <= violation:
        result.update(x=x, fun=fun, jac=found.get("jac"))
        result["population"][0], result["population_energies"][0] = x, fun
