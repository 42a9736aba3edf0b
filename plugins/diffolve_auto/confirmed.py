"""The stopping rule `confirmed`, which waits for independent searches to agree.

The searches report where they ended to the run's ledger, which collects those ends only when this
rule is present. Each population is counted at most once.
"""

from typing import ClassVar

import attrs
import numpy as np

from diffolve import Floats, Run, component, hookimpl, option
from diffolve_auto.account import SearchLedger


@component
class Confirmed:
    """Stop once several independent searches have ended at the best point.

    These count: each population that has gathered, and each descent of `multistart` or run of `cma`
    that did not start from the best point or a member. A search has ended at the best point if it
    is near it in every variable, or if its value agrees with the best to a share of `tolerance`²,
    as along a flat valley. Agreement proves nothing: a narrow, deeper basin may still be unseen.
    """

    searches: int = option(4, within="[1, 1000]", doc="How many must agree")
    tolerance: float = option(
        1e-4,
        within="(0, 1]",
        doc="Near: a share of each variable's width, or of max(|x|, 1) if less",
    )
    ledger: SearchLedger = attrs.field(init=False, factory=SearchLedger)
    gathered: bool = attrs.field(init=False, default=False)
    """Whether the current population has been counted."""
    several_objectives: ClassVar[bool] = False

    @hookimpl
    def on_start(self, run: Run) -> None:
        self.ledger, self.gathered = self.ledger.shared(run), False
        self.ledger.ends = self.ledger.ends or []

    @hookimpl
    def after_generation(self, run: Run) -> None:
        members = run.population
        leader = members.key.argmin()
        x = members.x[leader]
        if not (self.gathered or members.violation[leader]) and self._near(run, members.x, x):
            self.gathered = True
            self.ledger.report_end(x.copy(), members.f.item(leader))

    @hookimpl
    def should_stop(self, run: Run) -> str | None:
        ends, best = self.ledger.ends, run.best
        if not ends or not best.feasible:
            return None
        # The best point only gets better, so an end that disagrees with it is of no further use.
        ends[:] = [
            (x, f)
            for x, f in ends
            if f - best.f < self.tolerance**2 * abs(best.f) or self._near(run, x, best.x)
        ]
        return "confirmed" if len(ends) >= self.searches else None

    def _near(self, run: Run, points: Floats, x: Floats) -> bool:
        box = run.box
        reach = self.tolerance * np.minimum(box.width, np.maximum(abs(x), 1.0))
        return bool((abs(box.snap(box.unrolled(points, x)) - box.snap(x)) <= reach).all())
