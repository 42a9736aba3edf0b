"""A rival is a function `(f, lower, upper, budget, seed)` that searches a box by calling `f`.

It is trusted with nothing. Its answer is the best point that the meter counted. Once the meter has
ended the run, for the budget or for a fault, no call evaluates anything, and it does not matter
whether the rival lets the exception through, swallows it or raises another.
"""

import logging
import os
import threading
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, Self

import attrs
import numpy as np
from numpy.typing import ArrayLike

from diffolve.authoring.arrays import Floats
from diffolve.problems import Problem
from diffolve.problems.problem import goal_of
from diffolve.study.baselines.meter import Meter, RunEnded
from diffolve.study.errors import StudySetupError
from diffolve.study.measure import BareResult, measured
from diffolve.study.store import RunRecord

_ROUNDING = 8 * float(np.finfo(float).eps)
_CALLS_BEFORE_WARNING = 1_000_000


class RivalError(RuntimeError):
    """A rival broke the rules of its run."""


@attrs.frozen(eq=False)
class Rival:
    name: str
    function: Callable[..., Any]
    packages: tuple[str, ...] = ()
    """The packages that a built-in rival needs beyond NumPy and SciPy."""
    is_built_in: bool = False


class CountedFunction:
    """The `f` of a rival: any problem as a function to minimize, of one point of the search box."""

    def __init__(self, meter: Meter, name: str, problem: str) -> None:
        self.meter, self._name, self._problem = meter, name, problem
        self._process, self._lock, self._late_calls = os.getpid(), threading.Lock(), 0
        box = meter.box
        slack = _ROUNDING * np.maximum(abs(box.lower), abs(box.upper))
        self._least, self._greatest = box.lower - slack, box.upper + slack

    def __call__(self, x: ArrayLike) -> float:
        """The value at a point, or inf if it has none."""
        value, _ = self.with_violation(x)
        if self.meter.constrained:
            self.meter.end(
                StudySetupError(
                    f"the rival {self._name!r} called f(x) on problem {self._problem!r}, which has "
                    "constraints. There it must call f.with_violation(x), which gives the value "
                    "and the sum of the violations. A point is feasible if that sum is 0."
                )
            )
        return value

    def with_violation(self, x: ArrayLike) -> tuple[float, float]:
        """The value at a point, and the sum of its violations, for one evaluation."""
        if os.getpid() != self._process:
            self._refuse_other_process()
        with self._lock:
            if self.meter.has_ended:
                self._refuse_late_call()
            try:
                point = self.in_box([x])
            except RivalError as fault:
                self.meter.end(fault)
            f, excess = self.meter.evaluate(point)
        return f.item(), float(excess.sum())

    def in_box(self, points: Any) -> Floats:
        """These points as a (k, d) array. Raises `RivalError` unless they lie in the box."""
        box = self.meter.box
        x = np.array(points, float)
        if x.shape[1:] != box.lower.shape:
            raise self.fault(f"gave a point of shape {x.shape[1:]}, not {box.lower.shape}")
        if not (inside := (self._least <= x) & (x <= self._greatest)).all():
            row, i = np.argwhere(~inside)[0]
            ends = f"{box.lower[i]:g} to {box.upper[i]:g}"
            raise self.fault(f"left the box, in which x[{i}] goes from {ends}", x[row])
        return x.clip(box.lower, box.upper)

    def fault(self, deed: str, point: Floats | None = None) -> RivalError:
        # On a line of its own, since the report groups failed runs by their first line.
        where = "" if point is None else f"\nAt the point {point.tolist()}"
        return RivalError(f"the rival {self._name!r} {deed}{where}")

    def _refuse_late_call(self) -> NoReturn:
        self._late_calls += 1
        if self._late_calls == _CALLS_BEFORE_WARNING:
            logging.getLogger("diffolve").warning(
                "The rival %r still calls f, long after its run has ended. It catches the "
                "exception that should stop it, so the study waits until it returns.",
                self._name,
            )
        raise RunEnded

    def __deepcopy__(self, memo: object) -> Self:
        return self  # pygmo and pymoo copy their problems, and a copy would count for itself

    def __reduce__(self) -> NoReturn:
        self._refuse_other_process()

    def _refuse_other_process(self) -> NoReturn:
        raise self.fault("sent f to another process, where its calls cannot be counted")


def run_rival(
    rival: Rival, problem: Problem, budget: int, seed: int, errors_at: Sequence[float] = ()
) -> tuple[RunRecord, BareResult]:
    """Do one run of a rival. Raises what it or the objective raised, or its breach of a rule."""
    meter, returned = Meter(problem, budget, errors_at), None
    f, box = CountedFunction(meter, rival.name, problem.name), meter.box
    try:
        returned = rival.function(f, box.lower.copy(), box.upper.copy(), budget, seed)
    except (RunEnded, Exception):
        if not meter.has_ended:
            raise
    if meter.fault:
        raise meter.fault
    if not meter.nfev:
        raise f.fault("returned without evaluating any point")
    record = meter.outcome()
    assert record.fun is not None
    if not goal_of(problem).optima:
        result = BareResult(record.x.copy(), record.fun, record.nfev)
    elif rival.is_built_in:
        result = BareResult(np.array([record.x]), np.array([record.fun]), record.nfev)
    elif returned is None or np.ndim(returned) != 2 or len(returned) > meter.nfev:
        raise f.fault(
            "must return its optima within the budget, as a (k, d) array of no more points than "
            "it evaluated"
        )
    else:
        result = BareResult(*meter.feasible_among(f.in_box(returned)), record.nfev)
    return measured(record, problem.measure, result), result
