"""How good a point is among several objectives.

A point's key depends on the present members, but not on the other points that are keyed with it.
The only state is the level ε, which falls between generations and is measured anew after a restart.
"""

from typing import ClassVar

import attrs
import numpy as np

from diffolve import Floats, Points, Run, component, hookimpl, option
from diffolve_pareto.maximin import maximin
from diffolve_pareto.scaling import scaled

_MOST_RELAXED_GENERATIONS = 500
_HASTE = 5.0


@component
class Dominance:
    """Less violation wins, and then the lower maximin fitness (Balling 2003).

    That is the most by which a feasible member beats the point in all objectives at once, in shares
    of those members' range. It is 0 for a member on their front, and below 0 for a trial that
    extends it. With one objective, this part is `feasibility`.

    So that the members do not all gather where the first feasible point was found, a violation up
    to ε counts as none (Takahama and Sakai 2006). ε = ε0·(1 - t)^4, where ε0 is the median
    violation of the infeasible members after one generation, and t reaches 1 at `relaxed` or after
    500 generations. If a member is feasible by then, t runs five times as fast: a long stay outside
    the constraints would lose parts of the front.

    With equalities, ε0 is the median of all members after two generations. So it is 0 where the
    selection's corrections have made most members feasible by then.
    """

    relaxed: float = option(0.6, within="[0, 1]", doc="ε is 0 from this share of the budget on")
    first_level: float = attrs.field(init=False, default=0.0)
    level: float = attrs.field(init=False, default=0.0)
    pace: float = attrs.field(init=False, default=1.0)
    age: int = attrs.field(init=False, default=0)
    several_objectives: ClassVar[bool] = True

    @hookimpl
    def on_start(self) -> None:
        self.first_level, self.level, self.age = 0.0, 0.0, 0

    @hookimpl
    def sort_key(self, run: Run, points: Points) -> tuple[Floats, Floats]:
        violation = np.where(points.violation > self.level, points.violation, 0.0)
        if run.objectives == 1:
            return violation, points.f
        members = run.population
        feasible = (members.violation <= self.level) & (members.f < np.inf)
        rivals = members.objectives.compress(feasible, 0)
        if not len(rivals):
            return violation, np.zeros(len(points))
        z = scaled(np.concatenate([rivals, points.objectives]), rivals)
        return violation, maximin(z[len(rivals) :], z[: len(rivals)])

    @hookimpl
    def after_generation(self, run: Run) -> None:
        if not self.relaxed or run.objectives == 1:
            return
        has_equalities = run.population.equalities.size > 0
        if self.age == (1 if has_equalities else 0):
            violation = run.population.violation
            counted = np.sort(violation[((violation > 0) | has_equalities) & (violation < np.inf)])
            self.first_level = counted.item(len(counted) // 2) if len(counted) else 0.0
            self.pace = 1.0 if violation.all() else _HASTE
        self.age += 1
        t = max(run.progress / self.relaxed, self.age / _MOST_RELAXED_GENERATIONS)
        self.level = self.first_level * max(1 - self.pace * t, 0.0) ** 4
