"""A penalty whose weight finds its own level.

The weight is set from each new population, and then changes only between generations, so that a
trial and its parent are judged alike.
"""

import attrs
import numpy as np

from diffolve import Floats, Points, Run, component, hookimpl, option
from diffolve_classic import penalized

_LEAST, _GREATEST = 1e-100, 1e100


@component
class AdaptivePenalty:
    """Order by f + weight·violation, and adapt the weight (Bean and Hadj-Alouane 1992).

    When the best member has been infeasible for `patience` generations in a row, the weight is
    multiplied by `increase`. When it has been feasible for as long, it is divided by `decrease`.
    It stays between 1e-100 and 1e100. By default it starts high, since a population that has
    gathered at an infeasible point cannot recover: at 100 times the first population's range of
    f over its median violation, or at 1e6 if either is 0.
    """

    weight: float | None = option(None, within="[1e-100, 1e100]", doc="Weight at each (re)start")
    patience: int = option(5, within="[1, inf)", doc="Generations in a row before a change")
    increase: float = option(3.0, within="[1, 1e6]", doc="Factor while the best is infeasible")
    decrease: float = option(2.0, within="[1, 1e6]", doc="Divisor while the best is feasible")
    current: float = attrs.field(init=False)
    streak: int = attrs.field(init=False)
    """Generations in a row with a feasible best member or, if negative, an infeasible one."""

    @hookimpl
    def on_start(self) -> None:
        self.current, self.streak = self.weight or 1e6, 0

    @hookimpl
    def after_evaluation(self, run: Run, points: Points) -> None:
        if self.weight or len(run.population):
            return
        f, violation = points.f[np.isfinite(points.f)], points.violation
        violation = violation[(violation > 0) & (violation < np.inf)]
        if len(f) and len(violation) and f.max() > f.min():
            with np.errstate(over="ignore"):
                ratio = np.ptp(f) / np.quantile(violation, 0.5, method="lower")
                self._set(float(100 * ratio))

    @hookimpl
    def sort_key(self, points: Points) -> Floats:
        return penalized(points, self.current)

    @hookimpl
    def after_generation(self, run: Run) -> None:
        members = run.population
        feasible = members.violation[members.key.argmin()] == 0
        self.streak = max(self.streak, 0) + 1 if feasible else min(self.streak, 0) - 1
        if abs(self.streak) == self.patience:
            self._set(self.current / self.decrease if feasible else self.current * self.increase)

    @hookimpl
    def trace(self, run: Run) -> dict[str, float]:
        return {"penalty weight": self.current} if run.constrained else {}

    def _set(self, weight: float) -> None:
        self.current, self.streak = min(max(weight, _LEAST), _GREATEST), 0
