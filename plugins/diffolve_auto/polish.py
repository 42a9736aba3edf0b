"""The extra `polish`, a last local descent from the best point.

It runs once for each budget, and proposes no batch that would exceed its allowance.
"""

from typing import ClassVar

import attrs
import numpy as np

from diffolve import REJECTED, Floats, Points, Rows, Run, component, hookimpl, option
from diffolve_auto.descent import QuasiNewton, can_descend
from diffolve_auto.linearize import EQUALITIES_ONLY_DOC, has_equality
from diffolve_auto.starts import MAX_VARIABLES_DOC


@component
class Polish:
    """A last quasi-Newton descent from the best point, within the box, constraints and budget.

    It begins when only its share of the budget is left, or when a stopping rule fires; never
    after a callback's stop. What it does not need goes back to the generations. Integer variables
    move only under constraints.
    """

    share: float = option(0.05, within="(0, 1]", doc="The most of the budget that it may use")
    unless: tuple[str, ...] = option(("target", "time"), doc="Stop reasons that allow no polish")
    max_variables: int | None = option(1000, within="[1, inf)", doc=MAX_VARIABLES_DOC)
    equalities_only: bool = option(False, doc=EQUALITIES_ONLY_DOC)
    descent: QuasiNewton | None = attrs.field(init=False, default=None)
    ends_at: int = attrs.field(init=False, default=0)
    served_budget: int = attrs.field(init=False, default=0)
    """The budget of the latest polish, so that a run with a raised budget is polished again."""
    asynchronous: ClassVar[bool] = True
    needs_exact_values: ClassVar[bool] = True
    several_objectives: ClassVar[bool] = False

    @property
    def needs_constraints(self) -> bool:
        return self.equalities_only

    @hookimpl
    def propose(self, run: Run) -> Floats | None:
        allowance = int(self.share * run.budget)
        due = run.stop_reason or run.remaining < allowance + len(run.population.f)
        if not (due or self.descent):
            return None
        if (self.equalities_only and not has_equality(run)) or run.stop_reason in self.unless:
            return None
        wanted = due and self.served_budget != run.budget and allowance > len(run.box.smooth_rows)
        if wanted and can_descend(run, self.max_variables):
            self.descent, self.served_budget = QuasiNewton(run.best.x), run.budget
            self.ends_at = run.nfev + allowance
        if self.descent and not self.descent.done:
            points = self.descent.ask(run)
            if run.nfev + len(points) <= self.ends_at:
                return points
        self.descent = None
        return None

    @hookimpl
    def receive(self, run: Run, points: Points) -> Rows:
        assert self.descent is not None
        self.descent.tell(run, points)
        leader = run.population.key.argmin()
        return np.where(points.key < run.population.key[leader], leader, REJECTED)
