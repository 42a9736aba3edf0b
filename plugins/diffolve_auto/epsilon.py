"""Constraints that tighten as the run goes on."""

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import REJECTED, Floats, Mask, Points, Rows, Run, component, hookimpl, option
from diffolve_auto import linearize

_MOST_REPAIRED_VARIABLES = 1000  # the probes of one point fill a d by d array


@attrs.define(eq=False)
class Repair:
    """Newton steps x ← x - J⁺·c(x) on the equalities and the violated inequalities."""

    member: Floats
    x: Floats
    row: Floats | None
    """The constraint values at `x`, or None until it has been evaluated."""
    steps: int = 0

    def ask(self, run: Run) -> Floats:
        return self.x[None] if self.row is None else linearize.probes(run.box, self.x, False)

    def step(self, run: Run, probed: Points) -> None:
        assert self.row is not None
        jacobian = linearize.slopes(run.box, self.x, self.row, probed.x, _values(probed))
        active = (self.row > 0) | (np.arange(len(self.row)) >= probed.inequalities.shape[1])
        with np.errstate(all="ignore"):
            step = np.linalg.lstsq(jacobian[active], -self.row[active])[0]
        self.x = linearize.moved_by(run.box, self.x, np.nan_to_num(step))
        self.row, self.steps = None, self.steps + 1


def _values(points: Points) -> Floats:
    return np.hstack([points.inequalities, points.equalities])


@component
class Epsilon:
    """A violation up to ε counts as none, and ε falls to 0 (Takahama and Sakai 2006).

    ε = ε0·(1 - t)^power, where ε0 is a quantile of the first population's violations and t runs
    from 0 to 1. After each generation, a member above ε has a small chance of gradient repair,
    whose result replaces it if it is better. (The paper repairs such a member's trial instead.)
    """

    quantile: float = option(0.2, within="[0, 1]", doc="Which violation becomes ε0")
    power: float = option(5.0, within="(0, 100]", doc="How fast ε falls")
    until: float = option(0.2, within="(0, 1]", doc="ε is 0 from this share of the budget on")
    generations: int | None = option(
        None, within="[1, inf)", doc="ε is also 0 after this many generations of a population"
    )
    equalities_only: bool = option(False, doc="Do nothing unless the problem has an equality")
    repair_chance: float = option(0.01, within="[0, 1]", doc="For each member and generation")
    repair_steps: int = option(3, within="[1, 100]", doc="The most Newton steps of one repair")
    first_level: float | None = attrs.field(init=False, default=None)
    level: float = attrs.field(init=False, default=0.0)
    age: int = attrs.field(init=False, default=0)
    repairs: list[Repair] = attrs.field(init=False, factory=list)

    @hookimpl
    def on_start(self) -> None:
        self.first_level, self.level, self.age, self.repairs = None, 0.0, 0, []

    @hookimpl
    def after_evaluation(self, points: Points) -> None:
        if self.first_level is None:
            finite = np.sort(points.violation[points.violation < np.inf])
            rank = min(max(round(self.quantile * len(points)), 1), len(finite))
            relaxed = rank > 0 and self._applies_to(points)
            self.level = self.first_level = finite.item(rank - 1) if relaxed else 0.0

    @hookimpl
    def sort_key(self, points: Points) -> tuple[Floats, Floats]:
        return np.where(points.violation > self.level, points.violation, 0.0), points.f

    @hookimpl
    def after_generation(self, run: Run, rng: Generator) -> None:
        members = run.population
        if not (run.constrained and self._applies_to(members)):
            return
        self.age += 1
        t = max(run.progress / self.until, self.age / (self.generations or np.inf))
        self.level = (self.first_level or 0.0) * max(1 - t, 0.0) ** self.power
        if len(linearize.smooth_variables(run.box)) > 0 and run.dim <= _MOST_REPAIRED_VARIABLES:
            lucky = rng.random(len(members)) < self.repair_chance
            chosen = members.take(np.flatnonzero(lucky & self._needs_repair(members)))
            self.repairs = list(map(Repair, chosen.x, chosen.x, _values(chosen)))

    @hookimpl
    def propose(self, run: Run) -> Floats | None:
        return self.repairs[-1].ask(run) if self.repairs and not run.stop_reason else None

    @hookimpl
    def receive(self, run: Run, points: Points) -> Rows | None:
        repair, members = self.repairs[-1], run.population
        if repair.row is not None:
            if run.remaining:  # else the probes may have been cut short
                repair.step(run, points)
            return None
        repair.row = _values(points)[0]
        if repair.steps < self.repair_steps and self._needs_repair(points)[0]:
            return None
        self.repairs.pop()
        # The population may have shrunk meanwhile, so the member is found by its coordinates.
        beaten = (members.x == repair.member).all(axis=1) & (points.key < members.key)
        return np.where(beaten.any(), beaten.argmax(keepdims=True), REJECTED)

    def _applies_to(self, points: Points) -> bool:
        return not self.equalities_only or points.equalities.size > 0

    def _needs_repair(self, points: Points) -> Mask:
        return (self.level < points.violation) & (points.violation < np.inf)
