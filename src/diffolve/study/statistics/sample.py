"""A study's runs as arrays by problem, variant and replicate, in one order from best to worst."""

import functools
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from diffolve.authoring.arrays import Floats, Mask
from diffolve.study.layout import ProblemInfo, VariantInfo, run_key
from diffolve.study.store import Store

_CHECKPOINTS = 50
_ROUNDING = 16 * np.finfo(float).eps
_USUAL_PRECISION = 1e-8
_SHARE_OF_START = 1e-9
_VIOLATION_DIGITS = 8


@attrs.frozen
class Goal:
    """What a problem's errors are measured from. Lower is better."""

    value: float
    is_optimum: bool
    """Otherwise it is the study's best value: no optimum was given, or a run beat it."""
    tolerance: float
    """The error that counts as none."""


@attrs.frozen(slots=False, eq=False, kw_only=True)
class Sample:
    """Arrays are (problems, variants, replicates)."""

    rows: list[dict[str, Any]]
    """One for each stored run."""
    order: Floats
    """Within a problem, lower is better and equal is a tie. NaN if the run is missing."""
    error: Floats
    """Distance from the goal; inf if infeasible."""
    valueless: Mask
    """Runs that raised, or found no value."""
    goals: list[Goal]
    """One for each problem."""
    shares: Floats
    """(checkpoints,) shares of the budget, evenly spaced on a log scale."""
    curves: Floats
    """The error at each checkpoint, along a fourth axis."""

    @functools.cached_property
    def present(self) -> Mask:
        return ~np.isnan(self.order)

    @functools.cached_property
    def standing(self) -> Floats:
        """The share of the problem's other runs that a run beats, with ties as halves."""
        from scipy.stats import rankdata

        flat = self.order.reshape(len(self.order), -1)
        ranks = rankdata(flat, axis=1, nan_policy="omit").reshape(self.order.shape)
        counts = self.present.sum(axis=(1, 2), keepdims=True)
        beaten: Floats = 0.5 + ((counts + 1) / 2 - ranks) / np.maximum(counts - 1, 1)
        return beaten

    def without_valueless(self) -> "Sample":
        """For tests, as if those runs were missing."""
        return attrs.evolve(self, order=np.where(self.valueless, np.nan, self.order))

    def complete(self, problem: int, variants: int | None = None) -> Mask:
        """The replicates that all variants, or the first so many, have on this problem."""
        return np.asarray(self.present[problem, :variants].all(axis=0))


def gather(
    store: Store,
    problems: Sequence[ProblemInfo],
    variants: Sequence[VariantInfo],
    seeds: int,
    master_seed: int,
    precision: float | None,
) -> Sample:
    shape = (len(problems), len(variants), seeds)
    budget = min(problem.budget for problem in problems)
    shares = np.geomspace(min(max(1e-3, 100 / budget), 0.1), 1, _CHECKPOINTS)
    value, violation = np.full(shape, np.nan), np.full(shape, np.nan)
    start = np.full(shape, np.nan)
    curves = np.full((*shape, _CHECKPOINTS), np.nan)
    rows = []
    for at in np.ndindex(shape):
        problem, variant, replicate = problems[at[0]], variants[at[1]], at[2] + 1
        found = store.find(run_key(problem, variant, master_seed, replicate))
        if found is None:
            continue
        seed, run = found
        sign = -1 if problem.maximize else 1
        value[at] = np.inf if run.fun is None else sign * run.fun
        violation[at] = np.inf if run.violation is None else run.violation
        start[at] = sign * run.trace[0, 1] if len(run.trace) else np.nan
        reached = run.trace[:, 0].searchsorted(np.rint(shares * problem.budget), side="right")
        curves[at] = np.append(np.inf, sign * run.trace[:, 1])[reached]
        scalars = attrs.asdict(run, recurse=False, filter=lambda f, _: f.name not in ("x", "trace"))
        rows.append({"at": at, "seed": seed, **scalars})
    order, error, goals = np.empty(shape), np.empty(shape), []
    for p, problem in enumerate(problems):
        with np.errstate(over="ignore"):
            goal = _goal(problem, value[p][violation[p] == 0], start[p], precision)
            error[p] = np.where(violation[p] > 0, np.inf, value[p] - goal.value)
            curves[p] -= goal.value
        order[p] = _order(value[p], error[p], violation[p], goal.tolerance, precision)
        goals.append(goal)
    return Sample(
        rows=rows,
        order=order,
        error=error,
        valueless=value == np.inf,
        goals=goals,
        shares=shares,
        curves=curves,
    )


def _goal(problem: ProblemInfo, feasible: Floats, starts: Floats, precision: float | None) -> Goal:
    def tolerance(goal: float) -> float:
        if precision is None:
            step = _default_precision(problem, starts - goal)
        else:
            step = precision * (min(abs(goal), 1.0) if problem.optimum is None else 1)
        return float(max(step, _ROUNDING * abs(goal)))

    found = feasible[np.isfinite(feasible)]
    if problem.optimum is not None:
        optimum = -problem.optimum if problem.maximize else problem.optimum
        if not (found < optimum - tolerance(optimum)).any():
            return Goal(optimum, True, tolerance(optimum))
    best = min(found.tolist(), default=0.0)
    return Goal(best, False, tolerance(best))


def _default_precision(problem: ProblemInfo, starting_errors: Floats) -> float:
    """It shrinks with the problem's scale, but never grows with it.

    A huge starting error may only mean steep walls, and a share of it would pass poor runs as
    solved. A suite that numbers its functions, as BBOB does, is scaled for the usual precision.
    """
    if problem.function_id is not None:
        return _USUAL_PRECISION
    errors = starting_errors[starting_errors > 0]
    typical = float(np.median(errors)) if len(errors) else 0.0
    return min(_USUAL_PRECISION, _SHARE_OF_START * typical)


def _order(
    value: Floats, error: Floats, violation: Floats, step: float, precision: float | None
) -> Floats:
    """Feasible runs by value, then infeasible ones by violation, then those without a value."""
    with np.errstate(all="ignore"):
        steps = np.where(abs(error) <= step, 0.0, np.rint(error / step))
        # Far from the goal, the subtraction may have lost digits that the values still have.
        exact = ~(abs(steps) < 2**50)
        if precision is None:
            mantissa, exponent = np.frexp(violation)
            rounded = np.ldexp(mantissa.round(_VIOLATION_DIGITS), exponent)
        else:
            rounded = np.rint(violation / precision) if precision else violation
    kind = np.select([value == np.inf, violation > 0], [2, 1], 0)
    first = np.select([kind == 0, kind == 1], [steps, rounded], 0.0)
    second = np.where((kind == 0) & exact, value, 0.0)
    present = ~np.isnan(value)
    order = np.full(value.shape, np.nan)
    keys = np.column_stack([kind[present], first[present], second[present]])
    order[present] = np.unique(keys, axis=0, return_inverse=True)[1].reshape(-1)
    return order
