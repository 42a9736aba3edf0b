"""What is remembered of all evaluations: the best point, how it improved, and the failures."""

import math

import attrs
import numpy as np

from diffolve.authoring import Best, Floats, Points, Rows, Run
from diffolve.authoring.arrays import locked, quietly

# The history keeps one entry for each 3% step in evaluations: under 1,000 at the largest budget.
_HISTORY_STEPS_PER_E_FOLD = 30


@attrs.define(eq=False)
class Tally:
    best: Best
    best_constraints: Floats | None = None
    """The constraint values at the best point, where they are known."""
    best_id: int = -1
    nfailed: int = 0
    constraint_counts: tuple[int, int] = (0, 0)
    """How many of a point's constraint values are inequalities, and how many equalities follow."""
    history: list[tuple[int, float]] = attrs.field(factory=list)
    signs: tuple[float, ...] = ()
    """One for each of several objectives, which come first among the inequalities."""

    @classmethod
    def empty(cls, dim: int, signs: tuple[float, ...]) -> "Tally":
        return cls(Best(locked(np.full(dim, np.nan)), math.inf, math.inf, 0), signs=signs)

    def count(
        self, run: Run, x: Floats, f: Floats, constraints: Floats | None, ids: Rows | None = None
    ) -> Points:
        """Take in the points that follow the run's `nfev`, and return them keyed by value."""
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
            if constraints is None:
                constraints = np.full((len(f), sum(self.constraint_counts)), np.nan)
            columns = self.columns(constraints, run.equality_tolerance)
            row = int(np.lexsort((f, columns["violation"], f == np.inf))[0])
            value, violation = f.item(row), columns["violation"].item(row)
        rank = (value == math.inf, violation, value)
        if rank < (old.f == math.inf, old.violation, old.f) or not run.nfev:
            generation = run.generation + 1 if len(run.population.f) else run.generation
            self.best = Best(locked(x[row].copy()), value, violation, generation)
            self.best_constraints = None if constraints is None else constraints[row].copy()
            self.best_id = run.nfev + row if ids is None else ids.item(row)
            nfev = run.nfev + row + 1
            if self.history and _history_step(self.history[-1][0]) == _history_step(nfev):
                self.history.pop()
            self.history.append((nfev, value))
        return Points(x, locked(f), f, columns)

    def columns(self, constraints: Floats, tolerance: float) -> dict[str, Floats]:
        m, split = len(self.signs), self.constraint_counts[0]
        g, h = constraints[:, m:split], constraints[:, split:]
        violation = quietly(_violation, g, h, tolerance)
        columns = {
            "violation": locked(violation),
            "inequalities": locked(g),
            "equalities": locked(h),
        }
        if m:
            valued = np.isfinite(constraints[:, :m]).all(axis=1, keepdims=True)
            columns["objectives"] = locked(
                np.where(valued, constraints[:, :m] * self.signs, np.inf)
            )
        return columns


def _violation(g: Floats, h: Floats, tolerance: float) -> Floats:
    total: Floats = np.add.reduce(np.maximum(g, 0.0), 1)
    if h.size:
        total += np.add.reduce(np.maximum(abs(h) - tolerance, 0.0), 1)
    return np.fmin(total, np.inf)  # which turns NaN into inf


def _history_step(nfev: int) -> int:
    return int(math.log(nfev) * _HISTORY_STEPS_PER_E_FOLD)
