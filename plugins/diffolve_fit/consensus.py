"""A stopping rule for fits, which goes by where their descents end.

`levenberg-marquardt` reports each end to the run's one `Ends`. That describes the lowest end so
far, and starts afresh whenever a descent has really gained on it.
"""

import math
from typing import ClassVar

import attrs

from diffolve import Run, component, hookimpl, option

# A term of a model that sits on the wrong feature explains less than the one that it missed, which
# is still in the residuals. So moving it away gives a minimum that is less than twice as high.
_CLEAR_GAP = 2.0


@attrs.frozen
class End:
    f: float = math.inf
    """The sum of squares; inf if the point is infeasible."""
    margin: float = 0.0
    """A difference in it that means nothing."""
    plateau: bool = False
    """Whether a variable has no effect there. Descents may agree on that by seeing nothing."""
    held: bool = False
    """Whether a bound, a constraint or a discrete variable may hide a way further down."""


@attrs.define(eq=False)
class Ends:
    """The counts are of independent descents: those from random starts."""

    lowest: End = End()
    runner_up: float = math.inf
    """The least sum of squares of any end that does not agree with the lowest."""
    count: int = 0
    agreeing: int = 0
    since_gain: int = 0

    def shared(self, run: Run) -> "Ends":
        """The run's, which are those of the first part to ask. Call it in `on_start`."""
        ends: Ends = run.shared.setdefault(__name__, self)
        return ends

    def add(self, end: End, independent: bool) -> None:
        lowest = self.lowest
        if end.f < lowest.f - lowest.margin:
            self.lowest, self.runner_up, self.agreeing, self.since_gain = end, lowest.f, 0, 0
        else:
            self.since_gain += independent
        self.count += independent
        if end.f - end.margin <= self.lowest.f < math.inf and not end.plateau:
            self.agreeing += independent
        else:
            self.runner_up = min(self.runner_up, end.f)


@component
class Consensus:
    """Stop a fit once the descents of `levenberg-marquardt` leave little doubt of its best point.

    Either those from random starts that ended there outnumber the others by `descents`. Or so many
    have found nothing better, and every other end has at least twice its sum of squares; but not on
    a bound, nor with discrete variables. Ends agree if they differ by less than a tenth of a
    standard error costs, or by rounding; but never where a variable has no effect. Outside a fit
    it is idle.
    """

    descents: int = option(10, within="[1, 1000]", doc="More make it surer, and later")
    ends: Ends = attrs.field(init=False, factory=Ends)
    several_objectives: ClassVar[bool] = False

    @hookimpl
    def on_start(self, run: Run) -> None:
        self.ends = self.ends.shared(run)

    @hookimpl
    def should_stop(self, run: Run) -> str | None:
        ends, lowest = self.ends, self.ends.lowest
        if run.best.f < lowest.f - lowest.margin:  # no descent has ended at the best point yet
            return None
        majority = ends.agreeing - (ends.count - ends.agreeing)
        stands_out = not lowest.held and ends.runner_up > _CLEAR_GAP * lowest.f
        return "consensus" if max(majority, ends.since_gain * stands_out) >= self.descents else None
