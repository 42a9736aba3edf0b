"""The meter stands between a rival and its problem.

It counts every point, ends the run when more than the budget is asked for, and records the best
point in the same order as the engine does, so that no rival is trusted with its own score.
"""

import math
from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from diffolve.authoring.arrays import Floats
from diffolve.problems import Problem
from diffolve.run.ledger import Ledger
from diffolve.space.values import NO_NAMES, Values
from diffolve.study.cases import sorted_names, task_of
from diffolve.study.history import BestAtShares, Milestones
from diffolve.study.store import RunRecord
from diffolve.verification.witnesses import Witnesses

_TRACE_STEP = 1.03


class RunEnded(BaseException):
    """Ends a rival's loop. Not an `Exception`, which a rival might catch or rewrap."""


class NewConstraints(BaseException):
    """Makes a library start again, once an evaluation has revealed the problem's constraints."""


class Meter:
    """Shows any problem as one to minimize, in the engine's `box` or, if called, the unit cube.

    Integers, choices and log scales are decoded just as they are for the engine.
    """

    def __init__(self, problem: Problem, budget: int, errors_at: Sequence[float]) -> None:
        self._task = task_of(problem)
        self._space = space = self._task.space
        self.box = space.box
        self.has_ended = False
        self.fault: BaseException | None = None
        """What ended the run, unless the budget did."""
        self._sign = -1.0 if problem.maximize else 1.0
        self._tolerance = problem.equality_tolerance
        self._budget, self.nfev = budget, 0
        self._best = (True, math.inf, math.inf)  # has no value, violation, value
        self._best_x = np.full(space.dim, np.nan)
        self._best_row = np.empty(0)
        self._ledger, self._witnesses = Ledger(), Witnesses(space.dim)
        self._trace: list[tuple[int, float]] = []
        self._milestones = Milestones(problem)
        self._snapshots = BestAtShares(problem, budget, errors_at)
        self._free = np.flatnonzero(space.box.width > 0)
        self._errors = np.geterr()
        self._paid_for: dict[bytes, tuple[Floats, Floats]] = {}
        """The batch that revealed the constraints, until it is asked for again."""
        self.batches = 0
        self.dim = max(len(self._free), 2)
        """The number of free variables, padded with idle ones to the two that CMA-ES needs."""
        self.integers = np.zeros(self.dim, bool)
        self.integers[: len(self._free)] = space.box.integers[self._free]
        self.widths = np.ones(self.dim)
        """Each variable's width on the grid: 1 for a real, and otherwise its number of values."""
        self.widths[self.integers] = space.box.width[self._free][space.box.integers[self._free]]
        self.start: Floats | None = None
        """The best point of `x0` in the unit cube, or None without an `x0`."""

    @property
    def constrained(self) -> bool:
        return self._ledger.names != NO_NAMES

    def evaluate_x0(self) -> None:
        x0, box, free = self._space.x0, self.box, self._free
        if x0 is not None:
            f, excess = self.evaluate(x0)
            best = x0[np.lexsort((f, excess.sum(axis=1)))[0]]
            self.start = np.full(self.dim, 0.5)
            self.start[: len(free)] = ((best - box.lower)[free] / box.width[free]).clip(0, 1)

    def __call__(self, points: Floats) -> tuple[Floats, Floats]:
        """Evaluate points of the unit cube: (n,) values, inf for a failure; (n, m) violations."""
        if self._paid_for and (answer := self._paid_for.pop(points.tobytes(), None)):
            return answer
        self.batches += 1
        shares = np.zeros((len(points), self._space.dim))
        shares[:, self._free] = points[:, : len(self._free)]
        names = self._ledger.names
        answer = self.evaluate(self.box.from_unit(shares))
        if self._ledger.names != names:
            self._paid_for = {points.tobytes(): answer}
            raise NewConstraints
        return answer

    def to_grid(self, points: Floats | float) -> Floats:
        """Map the unit cube to the grid on which integers are whole, as some libraries need."""
        return points * self.widths - 0.5 * self.integers

    def from_grid(self, points: Floats) -> Floats:
        return (points + 0.5 * self.integers) / self.widths

    def outcome(self) -> RunRecord:
        failed, violation, f = self._best
        others = [each[:2] for each in self._witnesses.few()]
        witnesses = [] if failed else [(self._best_x, self._best_row), *others]
        return RunRecord(
            fun=self._sign * f,
            violation=violation,
            feasible=not failed and violation == 0,
            nfev=self.nfev,
            stop_reason="budget" if self.nfev == self._budget else "returned",
            x=self._best_x,
            trace=self._milestones.trace(self._trace),
            snapshots=self._snapshots.rows(),
            witnesses=np.array([np.concatenate(each) for each in witnesses]),
        )

    def evaluate(self, x: Floats) -> tuple[Floats, Floats]:
        """Evaluate and count points of `box`. Any beyond the budget end the run."""
        if not (room := self._budget - self.nfev):
            self.end()
        try:
            answer = self._count(x[:room])
        except BaseException as error:
            self.end(error)
        if len(x) > room:
            self.end()
        return answer

    def end(self, fault: BaseException | None = None) -> NoReturn:
        self.has_ended, self.fault = True, self.fault or fault
        raise RunEnded

    def feasible_among(self, x: Floats) -> tuple[Floats, Floats]:
        """The feasible points, decoded and best first, and their values. None is counted."""
        f, excess = self._scores(self._call(self._space.decode(x)))
        rows = [
            row for row in f.argsort(kind="stable") if f[row] < np.inf and not excess[row].any()
        ]
        return self._space.decode(x[rows]), self._sign * f[rows]

    def _scores(self, values: Values) -> tuple[Floats, Floats]:
        f, table = np.where(np.isnan(values.f), np.inf, self._sign * values.f), values.constraints
        excess = np.empty((len(f), 0))
        if table is not None:
            g, h = np.split(table, [len(self._ledger.names[0])], axis=1)
            excess = np.maximum(np.hstack([g, abs(h) - self._tolerance]), 0)
            excess[np.isnan(excess)] = np.inf
        return f, excess

    def _count(self, x: Floats) -> tuple[Floats, Floats]:
        values = self._call(self._space.decode(x))
        (f, excess), table = self._scores(values), values.constraints
        self._witnesses.offer(
            self.nfev, Values(values.f, constraints=table), lambda rows: self._space.decode(x[rows])
        )
        self._record(x, f, violation := excess.sum(axis=1), table)
        _, least_violation, best = self._best
        self._snapshots.note(self.nfev, f, violation, math.inf if least_violation else best)
        self.nfev += len(x)
        return f, excess

    def _call(self, points: Floats) -> Values:
        """The values and constraint values at these points. Failed ones may lack constraints."""
        with np.errstate(**self._errors):  # not those that a driver sets for its library
            values, error = self._task.evaluate(points)
        if error is not None:
            raise error
        assert values is not None
        if self._best[0] and self._ledger.lacks_columns_of(values):
            self._ledger.names = sorted_names(values.names)
        return values.in_columns(self._ledger.names)

    def _record(self, x: Floats, f: Floats, violation: Floats, table: Floats | None) -> None:
        row = int(np.lexsort((f, violation, f == np.inf))[0])
        found = (f.item(row) == math.inf, violation.item(row), f.item(row))
        if self.nfev and found >= self._best:
            return
        self._best, self._best_x = found, self._space.decode(x[row : row + 1])[0]
        self._best_row = np.append(self._sign * f[row], [] if table is None else table[row])
        if found[:2] == (False, 0):
            if self._milestones.is_due(found[2]):
                self._milestones.note(self.nfev, f, violation)
            nfev = self.nfev + row + 1
            if len(self._trace) > 1 and nfev < self._trace[-2][0] * _TRACE_STEP:
                self._trace.pop()
            self._trace.append((nfev, self._sign * found[2]))
