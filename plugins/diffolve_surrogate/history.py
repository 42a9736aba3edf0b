"""The points that a run has evaluated or knows, and when two points count as the same.

They are kept in the order of the answer: feasible first, then by violation, then by
value, and failures last. Two points count as the same if the objective gets the same discrete
values from both, and real ones that round to the same millionth of their range.
"""

import attrs
import numpy as np

from diffolve import Floats, Mask, Points, Run

_MOST_POINTS = 3000  # only known points can be more
_GRID = 1e6


def features(run: Run, x: Floats) -> Floats:
    """Points as the model sees them: rounded, in the unit cube, and 0.5 for an absent variable."""
    absent = np.isnan(run.units.decode(x))
    return np.where(absent, 0.5, run.box.to_unit(run.box.snap(x)))


def identities(unit: Floats) -> list[bytes]:
    """For each row of `features`, bytes that are equal if the points count as the same."""
    return [row.tobytes() for row in np.rint(unit * _GRID).astype(np.int32)]


@attrs.define(eq=False)
class History:
    """All points so far, with the best first."""

    x: Floats
    f: Floats
    """The values, which are inf where the objective or a constraint failed."""
    violation: Floats
    limits: Floats
    """(n, m) numbers that should be at most 0, with two for each equality."""

    @classmethod
    def empty(cls, d: int) -> "History":
        return cls(np.empty((0, d)), np.empty(0), np.empty(0), np.empty((0, 0)))

    def add(self, run: Run, points: Points) -> None:
        h, tolerance = points.equalities, run.equality_tolerance
        limits = np.hstack([points.inequalities, h - tolerance, -h - tolerance])
        if self.limits.shape[1] < limits.shape[1]:  # only failures came before
            self.limits = np.full((len(self.f), limits.shape[1]), np.nan)
        f = np.append(self.f, np.where(points.violation < np.inf, points.f, np.inf))
        violation = np.append(self.violation, points.violation)
        order = np.lexsort((f, violation, f == np.inf))[:_MOST_POINTS]
        self.x = np.vstack([self.x, points.x])[order]
        self.f, self.violation = f[order], violation[order]
        self.limits = np.vstack([self.limits, limits])[order]

    def identities(self, run: Run) -> set[bytes]:
        return {*identities(features(run, self.x))}

    def has_slope(self) -> bool:
        """Whether the best point is better than the worst, so that there is something to model."""
        f, violation = self.f, self.violation
        return bool(len(f) and f[0] < np.inf and (f[0] != f[-1] or violation[0] != violation[-1]))

    def has_tie(self) -> bool:
        """Whether two different points have the same value, although not all do."""
        f, x = self.f, self.x
        rows = np.flatnonzero((f[1:] == f[:-1]) & (f[1:] < np.inf))
        return bool((x[rows] != x[rows + 1]).any() and (f[f < np.inf] != f[0]).any())


def are_new(unit: Floats, taken: set[bytes]) -> Mask:
    """Which rows of `features` are not among the `taken` identities."""
    return np.array([each not in taken for each in identities(unit)], bool)
