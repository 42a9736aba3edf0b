"""What is remembered of all evaluations: the best point, how it improved, and the failures.

The best point follows one order, which no component can change: points with a value come first,
then the least violation, then the least value. Of equal points, the earliest stays.
"""

import math

import attrs
import numpy as np

from diffolve.authoring import Best, Floats, Points, Rows, Run
from diffolve.authoring.arrays import locked, quietly
from diffolve.space.goal import Goal
from diffolve.space.values import Values

# The history keeps one entry for each 3% step in evaluations: under 1,000 at the largest budget.
_HISTORY_STEPS_PER_E_FOLD = 30


@attrs.define(eq=False)
class Tally:
    goal: Goal
    best: Best
    best_objectives: Floats | None = None
    """The objectives of a front at the best point, which is the best in the first of them."""
    best_constraints: Floats | None = None
    """The constraint values at the best point, where they are known."""
    best_id: int = -1
    nfailed: int = 0
    constraint_counts: tuple[int, int] = (0, 0)
    """How many of a point's constraint values are inequalities, and how many equalities follow."""
    history: list[tuple[int, float]] = attrs.field(factory=list)
    """For each improvement, the number of evaluations so far and the new value to minimize."""

    @classmethod
    def empty(cls, dim: int, goal: Goal) -> "Tally":
        return cls(goal, Best(locked(np.full(dim, np.nan)), math.inf, math.inf, 0))

    def count(self, run: Run, x: Floats, values: Values, ids: Rows | None = None) -> Points:
        """Take in the points that follow the run's `nfev`, and return them keyed by value."""
        f = -values.f if run.maximize else values.f
        row = int(f.argmin())
        value = f.item(row)
        if value != value:  # argmin finds NaN first
            failed = np.isnan(f)
            self.nfailed += int(np.count_nonzero(failed))
            f = np.where(failed, np.inf, f)
            row = int(f.argmin())
            value = f.item(row)
        columns, violation, old = {}, 0.0, self.best
        if run.constrained:
            columns = self.columns(values, run.equality_tolerance)
            row = int(np.lexsort((f, columns["violation"], f == np.inf))[0])
            value, violation = f.item(row), columns["violation"].item(row)
        rank = (value == math.inf, violation, value)
        if rank < (old.f == math.inf, old.violation, old.f) or not run.nfev:
            generation = run.generation + 1 if len(run.population.f) else run.generation
            self.best = Best(locked(x[row].copy()), value, violation, generation)
            objectives, constraints = values.objectives, values.constraints
            self.best_objectives = None if objectives is None else objectives[row].copy()
            self.best_constraints = None if constraints is None else constraints[row].copy()
            self.best_id = run.nfev + row if ids is None else ids.item(row)
            nfev = run.nfev + row + 1
            if self.history and _history_step(self.history[-1][0]) == _history_step(nfev):
                self.history.pop()
            self.history.append((nfev, value))
        return Points(x, locked(f), f, columns)

    def columns(self, values: Values, tolerance: float) -> dict[str, Floats]:
        """The columns of `Points` that follow from constraints and objectives."""
        n, constraints, objectives = len(values.f), values.constraints, values.objectives
        if constraints is None:
            constraints = np.full((n, sum(self.constraint_counts)), np.nan)
        split = self.constraint_counts[0]
        g, h = constraints[:, :split], constraints[:, split:]
        columns = {
            "violation": locked(quietly(_violation, g, h, tolerance)),
            "inequalities": locked(g),
            "equalities": locked(h),
        }
        if signs := self.goal.signs:
            objectives = np.full((n, len(signs)), np.nan) if objectives is None else objectives
            valued = np.isfinite(objectives).all(axis=1, keepdims=True)
            columns["objectives"] = locked(np.where(valued, objectives * signs, np.inf))
        return columns

    def constraints_at_best(self) -> Floats:
        """The constraint values at the best point, with NaN where they are not known."""
        row, width = self.best_constraints, sum(self.constraint_counts)
        return row if row is not None and len(row) == width else np.full(width, np.nan)


def _violation(g: Floats, h: Floats, tolerance: float) -> Floats:
    total: Floats = np.add.reduce(np.maximum(g, 0.0), 1)
    if h.size:
        total += np.add.reduce(np.maximum(abs(h) - tolerance, 0.0), 1)
    return np.fmin(total, np.inf)  # which turns NaN into inf


def _history_step(nfev: int) -> int:
    return int(math.log(nfev) * _HISTORY_STEPS_PER_E_FOLD)
