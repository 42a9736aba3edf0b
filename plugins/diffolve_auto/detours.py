"""Two short excursions of a constrained descent, which reuse its latest slopes.

In both, `ahead` is the next point to evaluate, and `goes_on_after` takes its values and sets the
one after it. A `Landing` leaves the descent where it is, and a `StridingWalk` may move it.
"""

import attrs
import numpy as np

from diffolve import Box, Floats
from diffolve_auto import linearize
from diffolve_auto.sqp import LocalProblem

_MOST_LANDING_STEPS = 4
_OVERSHOOT = 0.1  # of a violation


@attrs.define(eq=False)
class Landing:
    """Steps from an infeasible point into the feasible set.

    A descent may follow a curved constraint from outside all the way, and only a feasible point
    can show what it has gained.
    """

    ahead: Floats
    distance: float = np.inf
    """How far outside the constraints the last point was, in box widths."""
    steps: int = 0

    def goes_on_after(self, problem: LocalProblem, row: Floats) -> bool:
        distance = problem.distances(row).max()
        if not 0 < distance < self.distance or self.steps == _MOST_LANDING_STEPS:
            return False
        step = problem.step_inside(self.ahead, row, _OVERSHOOT)
        if step is None:
            return False
        self.ahead = linearize.moved_by(problem.run.box, self.ahead, step)
        self.distance, self.steps = float(distance), self.steps + 1
        return True


@attrs.define(eq=False)
class StridingWalk:
    """Strides along each integer variable in turn, which double while they pay.

    A point is judged by what the continuous variables could make of it. So a stride may break a
    constraint that they can mend, or cost a little to give them room. Choices have no neighbours,
    and stay as they are.
    """

    ahead: Floats
    strides: list[tuple[int, int]]
    """The variables and amounts that are still to be tried, from last to first."""
    found: tuple[Floats, Floats] | None = None
    """The most promising point so far, with its f and constraint values."""
    outlook: tuple[float, float] = (np.inf, np.inf)

    @classmethod
    def starting_at(cls, box: Box, x: Floats) -> "StridingWalk":
        ordered = linearize.ordered_integers(box).tolist()
        return cls(x, [(variable, sign) for variable in ordered for sign in (1, -1)])

    def goes_on_after(self, problem: LocalProblem, row: Floats) -> bool:
        if not self.strides:
            return False
        outlook = problem.outlook(self.ahead, row)
        pays = outlook < self.outlook
        if self.found is not None:
            self._plan(pays)
        if pays or self.found is None:
            self.found, self.outlook = (self.ahead, row), outlook
        box, x = problem.run.box, self.found[0]
        while self.strides:
            variable, amount = self.strides[-1]
            self.ahead = x.copy()
            self.ahead[variable] += amount
            self.ahead = box.clip(self.ahead)
            if box.snap(self.ahead)[variable] != box.snap(x)[variable]:
                return True
            self.strides.pop()
        return False

    def _plan(self, paid: bool) -> None:
        """Replace the stride that was just tried by the one that follows from it, if any."""
        variable, amount = self.strides.pop()
        if paid:
            self.strides = [stride for stride in self.strides if stride[0] != variable]
            self.strides.append((variable, 2 * amount))
        elif abs(amount) > 1:
            self.strides.append((variable, amount // 2))
