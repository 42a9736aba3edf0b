"""Local descents from many starting points, beside the generations."""

from typing import ClassVar

import attrs
import numpy as np
from numpy.random import Generator

import diffolve
from diffolve import Floats, Points, Run, component, hookimpl, option
from diffolve_auto.account import Account
from diffolve_auto.descent import MAX_VARIABLES_DOC, Descent, can_descend
from diffolve_auto.starts import centre_of_better_half, is_blind, of_any_magnitude

_CANDIDATES = 30
_HOPS = 6  # the best of many would be the one that changes least
_HOPELESS = 30  # a gap to the best point of this many times the last three gains
_LONGEST_STRETCH = 0.4  # of the budget; a narrow curved valley takes thousands of steps
_RETURNED = 0.03  # the share left of its first distance to the best point
_TURNS = ("small", "hop", "leader", "uniform", "small hop", "uniform", "hop", "small")


@component
class Multistart:
    """Quasi-Newton descents between generations, whenever it is below its share of evaluations.

    The first starts from the centre of the better members, before any generation. Later ones
    start in turn from the best member, or from the best of some candidates: uniform ones, ones
    shrunk towards zero by up to 500 times (boxes are often far too generous), and the best point
    with a few variables drawn again. A descent ends when it cannot catch up with the best point,
    or is merely returning to it. The population never sees the results, so it keeps its own
    course. While all points fail or tie, there is no way down, so it tries 30 uniform ones before
    each generation instead.
    """

    share: float = option(0.12, within="(0, 1]", doc="Its share of the evaluations")
    leading_share: float = option(0.3, within="(0, 1]", doc="Its share while it has the best point")
    max_variables: int = option(1000, within="[1, 5000]", doc=MAX_VARIABLES_DOC)
    descent: Descent | None = attrs.field(init=False, default=None)
    starts: int = attrs.field(init=False, default=0)
    account: Account = attrs.field(init=False, factory=Account)
    unpaused_until: int = attrs.field(init=False, default=0)
    """From then on, the descent under way waits whenever the share is used up."""
    home_radius: float = attrs.field(init=False, default=0.0)
    """This near to the best point, the descent would only repeat an earlier one."""
    scouted_generation: int = attrs.field(init=False, default=-1)
    asynchronous: ClassVar[bool] = True

    @hookimpl
    def propose(self, run: Run, rng: Generator) -> Floats | None:
        if run.stop_reason:
            return None
        due = self.account.has_credit(run, self.share, self.leading_share)
        if self.descent:
            return self.descent.ask(run) if due or run.nfev < self.unpaused_until else None
        if run.dim <= self.max_variables and is_blind(run):
            if self.scouted_generation == run.generation:
                return None
            self.scouted_generation = run.generation
            return _uniform(run, rng)
        if not (due and can_descend(run, self.max_variables)):
            return None
        self.starts += 1
        return self._candidates(run, rng)

    @hookimpl
    def receive(self, run: Run, points: Points) -> None:
        if self.descent is None and (is_blind(run) or not can_descend(run, self.max_variables)):
            return
        self.account.charge(run, points)
        if self.descent is None:
            self.descent = Descent(points.x[points.key.argmin()].copy())
            known = self.account.record == run.best.f
            self.home_radius = _RETURNED * _distance_to_best(self.descent, run) if known else 0.0
            self.unpaused_until = run.nfev + int(_LONGEST_STRETCH * run.budget)
            return
        self.descent.tell(run, points)
        if run.best.f in points.f:
            self.home_radius = 0.0
        futile = _is_hopeless(self.descent, run) or (
            _distance_to_best(self.descent, run) < self.home_radius
        )
        if self.descent.done or futile:
            self.descent = None

    def _candidates(self, run: Run, rng: Generator) -> Floats:
        if self.starts == 1:
            return centre_of_better_half(run)[None]
        turn = _TURNS[self.starts % len(_TURNS)]
        if turn == "leader":
            return run.population.x[[run.population.key.argmin()]]
        x = _uniform(run, rng)
        if "small" in turn:
            x = of_any_magnitude(run.box, x, rng)
        if "hop" in turn:
            redrawn = diffolve.binomial_mask(rng, _HOPS, run.dim, min(1.5 / run.dim, 1.0))
            x = np.where(redrawn, x[:_HOPS], run.best.x)
        return x


def _uniform(run: Run, rng: Generator) -> Floats:
    return run.box.from_unit(rng.random((_CANDIDATES, run.dim)))


def _distance_to_best(descent: Descent, run: Run) -> float:
    return float(abs((descent.x - run.best.x) / run.box.unit).max())


def _is_hopeless(descent: Descent, run: Run) -> bool:
    if len(descent.gains) < 3 or not run.best.feasible:
        return False
    return float(descent.row[0]) - run.best.f > _HOPELESS * sum(descent.gains)
