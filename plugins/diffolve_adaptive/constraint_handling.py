"""A penalty whose weight finds its own level."""

import attrs

from diffolve import Floats, Points, Run, component, hookimpl, option
from diffolve_classic.constraint_handling import penalized


@component
class AdaptivePenalty:
    """Order by f + weight·violation, and adapt the weight (Bean and Hadj-Alouane 1992).

    When the best member has been infeasible for `patience` generations in a row, the weight is
    multiplied by `increase`. When it has been feasible for as long, it is divided by `decrease`.
    It stays between 1e-100 and 1e100.
    """

    weight: float = option(1.0, within="[1e-100, 1e100]", doc="Weight at each (re)start")
    patience: int = option(5, within="[1, inf)", doc="Generations in a row before a change")
    increase: float = option(3.0, within="[1, 1e6]", doc="Factor while the best is infeasible")
    decrease: float = option(2.0, within="[1, 1e6]", doc="Divisor while the best is feasible")
    current: float = attrs.field(init=False)
    streak: int = attrs.field(init=False)
    """Generations in a row with a feasible best member or, if negative, an infeasible one."""

    @hookimpl
    def on_start(self) -> None:
        self.current, self.streak = self.weight, 0

    @hookimpl
    def sort_key(self, points: Points) -> Floats:
        return penalized(points, self.current)

    @hookimpl
    def after_generation(self, run: Run) -> None:
        members = run.population
        feasible = members.violation[members.key.argmin()] == 0
        self.streak = max(self.streak, 0) + 1 if feasible else min(self.streak, 0) - 1
        if abs(self.streak) == self.patience:
            changed = self.current / self.decrease if feasible else self.current * self.increase
            self.current, self.streak = min(max(changed, 1e-100), 1e100), 0
