"""A stopping rule for fits, which goes by where their descents end.

`levenberg-marquardt` reports each end to the run's one `Ends`. That describes the lowest end so
far, and starts afresh whenever a descent has really gained on it.
"""

import math
from typing import ClassVar, Literal, TypeAlias

import attrs

from diffolve import Run, component, hookimpl, option

# A term of a model that sits on the wrong feature explains less than the one that it missed, which
# is still in the residuals. So moving it away gives a minimum that is less than twice as high.
_CLEAR_GAP = 2.0
_MORE_FOR_STRUCTURE = 3

Origin: TypeAlias = Literal["random", "scan", "full scan", "other"]
"""Where a descent started. A random start owes nothing to earlier points. "full scan" marks the
last start of a scan that was fine enough for the narrowest basins."""


@attrs.frozen
class DescentEnd:
    """What the stopping rule needs to know of the point at which a descent ended."""

    f: float = math.inf
    """The sum of squares; inf if the point is infeasible."""
    margin: float = 0.0
    """A difference in the sum of squares that means nothing."""
    plateau: bool = False
    """Whether other descents may end as high only because they too see nothing of the data."""
    held: bool = False
    """Whether a constraint or a discrete variable may hide a way further down."""
    structured: bool = False
    """Whether the residuals there are more than noise."""


@attrs.define(eq=False)
class Ends:
    """The lowest end of a fit's descents, and the evidence that there is none lower."""

    lowest: DescentEnd = DescentEnd()
    runner_up: float = math.inf
    """The least sum of squares of any end that does not agree with the lowest."""
    agreeing: int = 0
    """How many descents from random starts have reached the lowest end."""
    since_gain: int = 0
    """How many full scans have led to nothing lower."""

    def shared(self, run: Run) -> "Ends":
        """The run's one `Ends`, which is that of the first part to ask. Call it in `on_start`."""
        ends: Ends = run.shared.setdefault(__name__, self)
        return ends

    def add(self, end: DescentEnd, origin: Origin) -> None:
        lowest = self.lowest
        if end.f < lowest.f - lowest.margin:
            self.lowest, self.runner_up, self.agreeing, self.since_gain = end, lowest.f, 0, 0
        else:
            self.since_gain += origin == "full scan"
        if end.f - end.margin <= self.lowest.f < math.inf and not end.plateau:
            self.agreeing += origin == "random"
        else:
            self.runner_up = min(self.runner_up, end.f)


@component
class Consensus:
    """Stop a fit once the descents of `levenberg-marquardt` leave little doubt of its best point.

    Either `descents` of those from random starts have ended there, so that any basin as wide would
    have been found too. Or as many full scans have led to nothing better, and every other end has
    at least twice its sum of squares. Residuals that are more than noise triple both numbers. Ends
    agree if they differ by less than a tenth of a standard error costs, or by rounding. Outside a
    fit, this rule is idle.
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
        needed = self.descents * (_MORE_FOR_STRUCTURE if lowest.structured else 1)
        stands_out = not lowest.held and ends.runner_up > _CLEAR_GAP * lowest.f
        if ends.agreeing >= needed or (stands_out and ends.since_gain >= needed):
            return "consensus"
        return None
