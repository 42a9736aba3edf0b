"""How an extra keeps to its share of the evaluations."""

import math

import attrs

from diffolve import Points, Run


@attrs.define(eq=False)
class Account:
    spent: int = 0
    record: float = math.inf
    """The value of the last best point that the extra found."""

    def charge(self, run: Run, points: Points) -> None:
        self.spent += len(points)
        if run.best.f != self.record and run.best.f in points.f:
            self.record = run.best.f

    def has_credit(self, run: Run, share: float, leading_share: float) -> bool:
        return self.spent <= (leading_share if self.record == run.best.f else share) * run.nfev
