"""The two halves of the ε-constrained method: constraints that tighten, and gradient repair.

The level ε is measured on each new population, and falls only between generations, so that a trial
and its parent are judged alike. Repairs wait in a list, and only the last has a proposal open. A
finished repair replaces its member only if that is still in the population, and is worse.
"""

from typing import ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import REJECTED, Floats, Mask, Points, Rows, Run, component, hookimpl, option
from diffolve_auto import linearize
from diffolve_auto.probes import Probes


@component
class EpsilonLevel:
    """A violation up to ε counts as none, and ε falls to 0 (Takahama and Sakai 2006).

    ε = ε0·(1 - t)^power, where ε0 is a quantile of the first population's violations and t runs
    from 0 to 1. With the repair `clip`, the population may stick to an infeasible bound while ε
    is large, so prefer `midpoint` or `reflect`.
    """

    quantile: float = option(0.2, within="[0, 1]", doc="Which violation becomes ε0")
    power: float = option(5.0, within="(0, 100]", doc="How fast ε falls")
    until: float = option(0.2, within="(0, 1]", doc="ε is 0 from this share of the budget on")
    generations: int | None = option(
        None, within="[1, inf)", doc="ε is also 0 after this many generations of a population"
    )
    equalities_only: bool = option(False, doc=linearize.EQUALITIES_ONLY_DOC)
    first_level: float | None = attrs.field(init=False, default=None)
    level: float = attrs.field(init=False, default=0.0)
    age: int = attrs.field(init=False, default=0)
    aged_at: int | None = attrs.field(init=False, default=None)

    @hookimpl
    def on_start(self) -> None:
        self.first_level, self.level, self.age, self.aged_at = None, 0.0, 0, None

    @hookimpl
    def sort_key(self, run: Run, points: Points) -> tuple[Floats, Floats]:
        # Done here and not in hooks of its own, so that a run without constraints pays nothing.
        self._update_level(run)
        if not self.level:
            return points.violation, points.f
        return np.where(points.violation > self.level, points.violation, 0.0), points.f

    def _update_level(self, run: Run) -> None:
        """Measure ε0 once there are members, and lower ε once after each generation."""
        members = run.population
        if self.first_level is None and "violation" in members.columns:
            finite = np.sort(members.violation[members.violation < np.inf])
            rank = min(max(round(self.quantile * len(members)), 1), len(finite))
            relaxed = rank > 0 and (not self.equalities_only or linearize.has_equality(run))
            self.level = self.first_level = finite.item(rank - 1) if relaxed else 0.0
        elif self.first_level and self.aged_at not in (None, run.generation):
            self.age += 1
            t = max(run.progress / self.until, self.age / (self.generations or np.inf))
            self.level = self.first_level * max(1 - t, 0.0) ** self.power
        self.aged_at = run.generation


@attrs.define(eq=False)
class Repair:
    """Newton steps x ← x - J⁺·c(x) on the equalities and the violated inequalities."""

    member: Floats
    x: Floats
    row: Floats | None
    """The constraint values at `x`, or None until it has been evaluated."""
    steps: int = 0
    probes: Probes = attrs.field(factory=Probes)

    def ask(self, run: Run) -> Floats:
        if self.row is None:
            return self.x[None]
        self.probes.positions = linearize.positions(run.box, self.x, False)
        return self.probes.next_batch(run.box, self.x)

    def step(self, run: Run, probed: Points) -> None:
        """Take in a batch of probes, and move once they are all there."""
        assert self.row is not None
        whole = self.probes.collect(run.box, probed.x, _values(probed))
        if whole is None:
            return
        jacobian = linearize.slopes(run.box, self.x, self.row, *whole)
        active = (self.row > 0) | (np.arange(len(self.row)) >= probed.inequalities.shape[1])
        with np.errstate(all="ignore"):
            step = np.linalg.lstsq(jacobian[active], -self.row[active])[0]
        self.x = linearize.moved_by(run.box, self.x, np.nan_to_num(step))
        self.row, self.steps = None, self.steps + 1


def _values(points: Points) -> Floats:
    return np.hstack([points.inequalities, points.equalities])


def _needs_repair(points: Points, level: float) -> Mask:
    return (level < points.violation) & (points.violation < np.inf)


def _draw_repairs(run: Run, rng: Generator, chance: float, level: float) -> list[Repair]:
    if not len(run.box.smooth_rows):
        return []
    members = run.population
    lucky = rng.random(len(members)) < chance
    chosen = members.take(np.flatnonzero(lucky & _needs_repair(members, level)))
    return list(map(Repair, chosen.x, chosen.x, _values(chosen)))


def _begun(repairs: list[Repair]) -> list[Repair]:
    """The repair that a generation has interrupted, as it always does with many variables."""
    return [repair for repair in repairs if repair.steps or repair.probes.done]


def _next_points(repairs: list[Repair], run: Run) -> Floats | None:
    return repairs[-1].ask(run) if repairs and not run.stop_reason else None


def _take_back(
    repairs: list[Repair], run: Run, points: Points, steps: int, level: float
) -> Rows | None:
    """Give the open repair its evaluated points. Once it has finished, claim its member's row."""
    repair, members = repairs[-1], run.population
    if repair.row is not None:
        if run.remaining:  # else the probes may have been cut short
            repair.step(run, points)
        return None
    repair.row = _values(points)[0]
    if repair.steps < steps and _needs_repair(points, level)[0]:
        return None
    repairs.pop()
    # The population may have shrunk meanwhile, so the member is found by its coordinates.
    beaten = (members.x == repair.member).all(axis=1) & (points.key < members.key)
    return np.where(beaten.any(), beaten.argmax(keepdims=True), REJECTED)


@component
class GradientRepair:
    """Newton steps towards the constraints, on finite differences (Takahama and Sakai 2006).

    After each generation, an infeasible member has a small chance of repair, whose result replaces
    it if it is better. (The paper repairs such a member's trial instead.)
    """

    chance: float = option(0.01, within="[0, 1]", doc="For each member and generation")
    steps: int = option(3, within="[1, 100]", doc="The most Newton steps of one repair")
    equalities_only: bool = option(False, doc=linearize.EQUALITIES_ONLY_DOC)
    repairs: list[Repair] = attrs.field(init=False, factory=list)
    drawn_at: int = attrs.field(init=False, default=0)
    needs_constraints: ClassVar[bool] = True
    asynchronous: ClassVar[bool] = True

    @hookimpl
    def on_start(self, run: Run) -> None:
        self.repairs, self.drawn_at = [], run.generation

    @hookimpl
    def propose(self, run: Run, rng: Generator) -> Floats | None:
        if self.equalities_only and not linearize.has_equality(run):
            return None
        if self.drawn_at != run.generation:
            self.repairs = _draw_repairs(run, rng, self.chance, 0.0) + _begun(self.repairs)
            self.drawn_at = run.generation
        return _next_points(self.repairs, run)

    @hookimpl
    def receive(self, run: Run, points: Points) -> Rows | None:
        return _take_back(self.repairs, run, points, self.steps, 0.0)


@component
class Epsilon(EpsilonLevel):
    """`epsilon-level` and `gradient-repair` in one, which repairs only the members above ε."""

    repair_chance: float = option(0.01, within="[0, 1]", doc="For each member and generation")
    repair_steps: int = option(3, within="[1, 100]", doc="The most Newton steps of one repair")
    repairs: list[Repair] = attrs.field(init=False, factory=list)

    @hookimpl
    def on_start(self) -> None:
        super().on_start()
        self.repairs = []

    @hookimpl
    def after_generation(self, run: Run, rng: Generator) -> None:
        self._update_level(run)
        if run.constrained and (not self.equalities_only or linearize.has_equality(run)):
            drawn = _draw_repairs(run, rng, self.repair_chance, self.level)
            self.repairs = drawn + _begun(self.repairs)

    @hookimpl
    def propose(self, run: Run) -> Floats | None:
        return _next_points(self.repairs, run)

    @hookimpl
    def receive(self, run: Run, points: Points) -> Rows | None:
        return _take_back(self.repairs, run, points, self.repair_steps, self.level)
