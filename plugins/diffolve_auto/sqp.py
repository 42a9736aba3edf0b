"""What a constrained descent expects near its point: linear constraints, and a quadratic f.

A row holds f and then the constraint values, as in `linearize.table_of`.
"""

import attrs
import numpy as np

from diffolve import Floats, Run
from diffolve_auto import linearize
from diffolve_auto.hessian import Hessian
from diffolve_auto.recent import RecentCurvature

_LEAST_MARGIN = 1e-12  # in box widths
_MENDED = 0.1  # of a violation


@attrs.frozen(eq=False)
class LocalProblem:
    """The subproblem of sequential quadratic programming, for points near that of the slopes."""

    run: Run
    slopes: Floats
    """The Jacobian of a row, with f in units of `f_unit`."""
    f_unit: float
    hessian: Hessian | RecentCurvature
    blur: float
    """How well the slopes place a constraint's edge, in box widths, or 0 if all is exact."""
    steepness: Floats = attrs.field(init=False)

    @steepness.default
    def _lengths_of_the_constraints_slopes(self) -> Floats:
        lengths: Floats = np.sqrt(np.add.reduce(np.square(self.slopes[1:]), 1))
        return lengths

    def margins(self, extra: Floats | float = 0.0) -> Floats:
        """How far inside each constraint to aim, or rounding would often leave x infeasible."""
        margins: Floats = max(_LEAST_MARGIN, self.blur) * self.steepness + extra
        # The two sides of an equality must leave room between them.
        sides = margins[self.run.population.inequalities.shape[1] :]
        np.minimum(sides, self.run.equality_tolerance / 2, out=sides)
        return margins

    def distances(self, row: Floats) -> Floats:
        """How far a point is outside each constraint that has a slope, in box widths."""
        return np.where(self.steepness > 0, row[1:] / self.steepness, 0.0)

    def best_step(self, x: Floats, row: Floats) -> tuple[Floats, Floats] | None:
        """The step from x to the solution, and the multipliers of the constraints."""
        values = row[1:] + self.margins()
        return self.hessian.best_step(self.slopes[0], self.slopes[1:], values, *self._room(x))

    def step_inside(self, x: Floats, row: Floats, overshoot: float) -> Floats | None:
        """The shortest step from x that mends each violation, and `overshoot` of it again."""
        values = row[1:] + self.margins(overshoot * row[1:].clip(0))
        level = np.zeros_like(self.slopes[0])
        round_bowl = self.hessian.guess(level)
        solution = round_bowl.best_step(level, self.slopes[1:], values, *self._room(x))
        return solution and solution[0]

    def outlook(self, x: Floats, row: Floats) -> tuple[float, float]:
        """The violation and the value to expect after the best step from x. Less is better."""
        if not np.isfinite(row).all():
            return np.inf, np.inf
        violations, f = row[1:].clip(0), row.item(0) / self.f_unit
        if solution := self.best_step(x, row):
            linear = self.slopes @ solution[0]
            if (row[1:] + linear[1:] <= _MENDED * violations + 1e-9 * self.steepness).all():
                return 0.0, f + linear.item(0)
        return float(violations.sum()), f

    def penalties(self) -> Floats:
        """For each constraint, the curvature of the model's least value as the constraint moves.

        As weights of squared violations, these make no demand that the model does not make itself.
        """
        jacobian = self.slopes[1:]
        give = np.sum(jacobian * self.hessian.inverse_times(jacobian), axis=1)
        return np.where(give > 0, 1 / give, 0.0)

    def _room(self, x: Floats) -> tuple[Floats, Floats]:
        low, high = (linearize.step_to(self.run.box, x, end) for end in self.run.box.walls)
        return np.maximum(low, -1.0), np.minimum(high, 1.0)
