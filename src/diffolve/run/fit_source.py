"""What a `FitResult` keeps of the call that made it, for `propagate`, `intervals` and `plot`."""

import contextlib
import math
import pickle
from typing import TYPE_CHECKING, Any

import attrs

from diffolve.config.values import convert
from diffolve.errors import ConfigError
from diffolve.results.curve import Curve, CurveModel
from diffolve.results.fit_result import FitResult
from diffolve.results.intervals import Intervals
from diffolve.space.goal import Goal
from diffolve.space.space import Space
from diffolve.space.values import Values, labels

if TYPE_CHECKING:
    from diffolve.run.call import Call
    from diffolve.run.evaluator import Evaluator

EVALUATION: dict[str, Any] = {
    "function": None,
    "args": (),
    "constraints": (),
    "vectorized": False,
    "workers": None,
    "on_error": "raise",
    "timeout": None,
}
"""The arguments that say how points are evaluated, with their defaults."""


@attrs.define(eq=False)
class FitSource:
    """The problem of a fit. A pickled one has none of the user's functions, and no executor."""

    _space: Space | None
    goal: Goal
    equality_tolerance: float
    evaluation: dict[str, Any] = attrs.Factory(dict)
    """The call's arguments among `EVALUATION`. One that was lost in pickling is `...`."""
    curve: Curve | None = None

    def remember(self, call: "Call") -> None:
        """Keep what the call says of evaluating points, and nothing of its files."""
        self.evaluation = {name: getattr(call, name) for name in EVALUATION if name != "function"}
        self.evaluation["function"] = call.objective
        if isinstance(call.objective, CurveModel):
            (self.curve,) = call.args

    @property
    def space(self) -> Space:
        if self._space is None:
            raise ConfigError("this result lost its variables, whose values could not be pickled")
        return self._space

    @property
    def model(self) -> CurveModel | None:
        function = self.evaluation.get("function")
        return function if isinstance(function, CurveModel) else None

    def __reduce__(self) -> tuple[Any, ...]:
        space, kept = self._space, dict(self.evaluation)
        try:
            pickle.dumps(space)
        except Exception:  # a Choice may hold any object
            space = None
        kept["function"] = ...
        kept |= {name: ... for name in ("args", "constraints") if kept.get(name)}
        if not isinstance(kept.get("workers"), int):
            kept["workers"] = None
        return FitSource, (space, self.goal, self.equality_tolerance, kept, self.curve)

    def __deepcopy__(self, memo: Any) -> "FitSource":
        return self

    def intervals(self, result: FitResult, level: float, given: dict[str, Any]) -> Intervals:
        from diffolve.run.profiles import intervals_of, unit_rise
        from diffolve.run.refits import Refits, single_variables

        if not 0 < convert(level, float, "level") < 1:
            raise ConfigError(f"level must lie between 0 and 1, such as 0.95, got {level}")
        if not result.feasible:
            raise ConfigError("intervals need a fit that has found a feasible point")
        assert self.goal.fit is not None
        single_variables(self.space)
        rise = unit_rise(result, self.goal.fit)
        with contextlib.closing(self._evaluator(given)) as evaluator:
            _check_same_problem(result, evaluator, tolerance=rise / 100)
            refits = Refits(result, evaluator, self.equality_tolerance)
            return intervals_of(result, refits, self.goal.fit, level)

    def _evaluator(self, given: dict[str, Any]) -> "Evaluator":
        from diffolve.run.evaluator import Evaluator
        from diffolve.space.constraints import read_constraints
        from diffolve.space.task import Task

        if unknown := given.keys() - EVALUATION.keys():
            raise TypeError(f"intervals() got an unexpected keyword argument {unknown.pop()!r}")
        given = {name: value for name, value in given.items() if value is not None}
        if self.curve:
            given["args"] = (self.curve,)
            if "function" in given:
                given["function"] = CurveModel(given["function"])
        use = {**EVALUATION, "function": ..., **self.evaluation, **given}
        if missing := [f"{name}=" for name, value in use.items() if value is ...]:
            raise ConfigError(
                f"intervals evaluate the fit again, and need {' and '.join(missing)} here. "
                "A result has no functions if it was unpickled, is unfinished, or came from "
                "Optimizer"
            )
        constraints = read_constraints(use["constraints"], self.space.dim)
        args, vectorized = tuple(use["args"]), convert(use["vectorized"], bool, "vectorized")
        task = Task(use["function"], args, constraints, vectorized, self.space, self.goal)
        return Evaluator(task, use["workers"], use["on_error"], use["timeout"])


def _check_same_problem(result: FitResult, evaluator: "Evaluator", tolerance: float) -> None:
    """Refuse functions that do not give the result's value and constraints at its point."""
    found: list[Values] = []
    evaluator.evaluate(result.x[None].copy(), lambda values, _: found.append(values))
    if not math.isclose(fun := found[0].f.item(), result.fun, rel_tol=1e-9, abs_tol=tolerance):
        raise ConfigError(
            f"the function gives fun = {fun:.10g} at x, but the fit had {result.fun:.10g}. "
            "Intervals need the same function and data"
        ) from evaluator.first_skipped
    if {*(names := labels(found[0].names))} != result.constraints.keys():
        raise ConfigError(
            f"the fit had the constraints {[*result.constraints]}, but there are now {[*names]}. "
            "Pass the same ones as constraints="
        )
