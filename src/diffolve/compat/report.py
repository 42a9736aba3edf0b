"""Turns diffolve's results into `OptimizeResult`s, for the caller, `disp` and `callback`."""

import inspect
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
from scipy.optimize import OptimizeResult

from diffolve.compat.constraints import Constraints
from diffolve.compat.convergence import CONVERGED, STUCK, deviation_and_size
from diffolve.compat.objective import Objective
from diffolve.results.result import Result

_EPSILON = float(np.finfo(float).eps)
_MESSAGES = {
    None: "in progress",
    CONVERGED: "Optimization terminated successfully.",
    STUCK: (
        "The starting members were too alike for the search to cover the box, so this may be no "
        "minimum. Give init members that differ in every variable, or give one point as x0."
    ),
    "budget": "Maximum number of iterations has been exceeded.",
    "callback": "callback function requested stop early",
}


@attrs.define(eq=False)
class Reporter:
    objective: Objective
    constraints: Constraints
    tol: float
    disp: bool
    callback: Callable[[OptimizeResult], Any] | None
    _printed_generation: int = attrs.field(init=False, default=0)

    def describe(self, run: Result) -> OptimizeResult:
        """The run so far, with its best point in row 0 of the population."""
        population, energies = run.population.copy(), run.population_values.copy()
        if len(energies):
            # A tie may have displaced the best point; it then takes the place of its equal.
            held = np.flatnonzero((population == run.x).all(axis=1))
            row = held[0] if len(held) else energies.argmin()
            population[row], energies[row] = population[0], energies[0]
            population[0], energies[0] = run.x, run.fun
        result = OptimizeResult()
        result.update(
            message=_MESSAGES.get(run.stop_reason, f"Stopped by the rule {run.stop_reason!r}."),
            success=run.stop_reason in (None, CONVERGED, "target"),
            fun=np.float64(run.fun),
            x=run.x,
            nit=run.nit,
            nfev=self.objective.nfev,
            population=population,
            population_energies=energies,
        )
        return result

    def add_violations(self, result: OptimizeResult) -> None:
        if self.constraints.items:
            excess = self.constraints.excess_of_each(result["x"])
            worst = np.concatenate(excess).max(initial=0)
            result.update(constr=excess, constr_violation=worst, maxcv=worst)
            result["success"] &= bool(worst == 0)

    def conclude(self, result: OptimizeResult) -> None:
        self.add_violations(result)
        if result.get("maxcv"):
            result["message"] = (
                f"The solution does not satisfy the constraints, MAXCV = {result['maxcv']}"
            )
        elif result["fun"] == np.inf:
            result["message"] += " No evaluation gave a finite value."

    def report(self, run: Result) -> bool:
        """Print and call back after a generation or a proposal. True means to stop."""
        if self.disp and run.nit > self._printed_generation:
            self._printed_generation = run.nit
            print(f"differential_evolution step {run.nit}: f(x)= {run.fun}")
        if self.callback is None:
            return False
        result = self.describe(run)
        self.add_violations(result)
        deviation, size = deviation_and_size(run.population_values)
        result["convergence"] = self.tol / (deviation / (size + _EPSILON) + _EPSILON)
        try:
            return bool(self.callback(result))
        except StopIteration:
            return True


def taking_a_result(callback: Callable[..., Any]) -> Callable[[OptimizeResult], Any]:
    """Either of SciPy's callback forms, as a function of the intermediate result."""
    if list(inspect.signature(callback).parameters) == ["intermediate_result"]:
        return lambda result: callback(intermediate_result=result)
    return lambda result: callback(result["x"], result["convergence"])
