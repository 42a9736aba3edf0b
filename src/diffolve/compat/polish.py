"""The final local search, kept inside the box and off the integer variables."""

import copy
import functools
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import attrs
import numpy as np
from scipy.optimize import (
    Bounds,
    LinearConstraint,
    NonlinearConstraint,
    OptimizeResult,
    approx_fprime,
    minimize,
)

from diffolve.authoring.arrays import Floats
from diffolve.compat.constraints import Constraints
from diffolve.compat.objective import Objective, has_mask, real_values
from diffolve.space.space import Space

_FIRST_STEP = 0.01
"""SLSQP's unit of length, as a share of a variable's size. A long step may leave the basin."""
_DIFFERENCE, _ACCURACY, _MARGIN = 1e-6, 1e-10, 1e-8  # in that unit


@attrs.define(eq=False)
class _Confined:
    """Calls a function at the nearest point of the box, wherever a local method steps."""

    function: Callable[..., Any]
    lower: Floats
    upper: Floats
    args: tuple[Any, ...] = ()
    """The function's extra arguments, unless the local method passes its own."""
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
    polish: bool | Callable[..., Any],
    space: Space,
    objective: Objective,
    constraints: Constraints,
    disp: bool,
) -> None:
    """Improve `result` in place, by the user's polisher or else by a method that suits."""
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
    if callable(polish):
        function = _Confined(objective.call.func, lower, upper, objective.call.args)
        found = _by_polisher(polish, function, x, constraints)
        objective.nfev += found.get("nfev", 0)
    else:
        found = _by_suited_method(_Confined(objective.at_point, lower, upper), x, constraints, disp)
    if not found or np.isnan(found["x"]).any():
        return
    x = np.clip(found["x"], lower, upper)
    trusted = found.get("success") and np.array_equal(x, found["x"])
    fun = found["fun"] if trusted else objective.at_point(x.copy())
    if fun < result["fun"] and constraints.worst(x) <= violation:
        result.update(x=x, fun=fun, jac=found.get("jac"))
        result["population"][0], result["population_energies"][0] = x, fun


def _by_suited_method(
    function: _Confined, x: Floats, constraints: Constraints, disp: bool
) -> Mapping[str, Any]:
    method = "SLSQP" if constraints.items else "L-BFGS-B"
    equalities = np.count_nonzero(constraints.lower == constraints.upper)
    # trust-constr is slow, but it alone heeds `keep_feasible`, or meets equalities exactly.
    if equalities or any(np.any(item.keep_feasible) for item in constraints.items):
        method = "trust-constr"
    if disp:
        print(f"Polishing solution with '{method}'")
    if method == "SLSQP":
        return _by_slsqp(function.function, x, function.lower, function.upper, constraints)
    # The usual factorization needs a variable for each equality. A fixed variable is one too.
    equalities += np.count_nonzero(function.lower == function.upper)
    options = {"factorization_method": "SVDFactorization"} if equalities > len(x) else None
    polisher = functools.partial(minimize, method=method, options=options)
    return _by_polisher(polisher, function, x, constraints)


def _by_polisher(
    polisher: Callable[..., Any], function: _Confined, x: Floats, constraints: Constraints
) -> Mapping[str, Any]:
    """Call a polisher as SciPy's `minimize` is called. The result is empty if NaN broke it."""
    box = function.lower, function.upper
    guards, items = [function], [copy.copy(item) for item in constraints.items]
    for index, item in enumerate(items):
        if isinstance(item, Bounds):  # which `minimize` does not take as a constraint
            items[index] = LinearConstraint(np.eye(len(x)), item.lb, item.ub, item.keep_feasible)
        elif isinstance(item, NonlinearConstraint):
            guards.append(_Confined(item.fun, *box))
            vars(item)["fun"] = guards[-1]
    try:
        found = polisher(function, x.copy(), bounds=Bounds(*box), constraints=items)
    except ValueError:
        # trust-constr raises once NaN or infinity reaches its matrices; the search's result stands.
        if any(guard.failed for guard in guards):
            return {}
        raise
    if not isinstance(found, OptimizeResult):
        raise ValueError(
            "The result from a user defined polishing function should be an OptimizeResult, "
            f"got {type(found).__name__}"
        )
    return found


def _by_slsqp(
    function: Callable[[Floats], float],
    start: Floats,
    lower: Floats,
    upper: Floats,
    constraints: Constraints,
) -> Mapping[str, Any]:
    """Run SLSQP on the free variables, scaled so that the user's units do not matter.

    SLSQP ends on a limit, and by rounding as often beyond it as not. So it aims just inside.
    """
    free = lower < upper
    unit = _FIRST_STEP * np.minimum(upper - lower, np.maximum(abs(start), 1))[free]
    origin, below, above = np.zeros_like(unit), (start - lower)[free], (upper - start)[free]

    def point(z: Floats) -> Floats:
        x = start.copy()
        x[free] += z * unit
        return np.fmin(np.fmax(x, lower), upper)  # which also keeps NaN from the user

    def value(z: Floats) -> float:
        return function(point(z))

    def slack(z: Floats) -> Floats:
        return constraints.slack(point(z))

    def steepness(of: Callable[[Floats], Any]) -> Any:
        inwards = np.where(above > below, _DIFFERENCE, -_DIFFERENCE)
        slopes = np.linalg.norm(approx_fprime(origin, of, inwards), axis=-1)
        return np.where((slopes > 0) & (slopes < np.inf), slopes, 1.0)

    scale, scales = steepness(value), steepness(slack)
    slsqp: Callable[..., OptimizeResult] = functools.partial(minimize, method="SLSQP")
    found = slsqp(
        lambda z: value(z) / scale,
        origin,
        bounds=Bounds(-below / unit, above / unit),
        constraints={"type": "ineq", "fun": lambda z: slack(z) / scales - _MARGIN},
        options={"ftol": _ACCURACY, "eps": _DIFFERENCE},
    )
    gradient = np.zeros_like(start)
    gradient[free] = found.jac * scale / unit
    return {"x": point(found.x), "jac": gradient}
