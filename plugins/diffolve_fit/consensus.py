"""A stopping rule for fits whose descents agree."""

import bisect
from typing import ClassVar

import attrs

from diffolve import Run, component, hookimpl, option

ENDS = "ends of descents"
"""In `run.shared`: for each independent descent, the least best value that its end agrees with.

The list is sorted, and `levenberg-marquardt` adds to it.
"""


@component
class Consensus:
    """Stop a fit once its descents from random starts keep ending at the least sum of squares.

    It ends when the descents of `levenberg-marquardt` that ended there outnumber the others by
    `lead`. So a fit goes on while most of them disagree, as where there are many minima and a
    deeper one may be unseen. An end agrees if it is worse by less than a tenth of a standard error
    costs, or by rounding. It does not where a variable has no effect: all starts find a plateau.
    """

    lead: int = option(10, within="[1, 1000]", doc="How many more must agree than disagree")
    ends: list[float] = attrs.field(init=False, factory=list)
    several_objectives: ClassVar[bool] = False

    @hookimpl
    def on_start(self, run: Run) -> None:
        self.ends = run.shared.setdefault(ENDS, self.ends)

    @hookimpl
    def should_stop(self, run: Run) -> str | None:
        agreeing = bisect.bisect(self.ends, run.best.f)
        agreed = agreeing - (len(self.ends) - agreeing) >= self.lead
        return "consensus" if agreed and run.best.feasible else None
