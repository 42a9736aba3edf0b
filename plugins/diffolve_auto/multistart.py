"""Local descents from many starting points, beside the generations."""

import attrs
import numpy as np
from numpy.random import Generator

import diffolve
from diffolve import Floats, Points, Run, component, hookimpl, option
from diffolve_auto.account import Account
from diffolve_auto.descent import MAX_VARIABLES_DOC, Descent, can_descend
from diffolve_auto.starts import centre_of_better_half, is_blind, of_any_magnitude

_CANDIDATES = 30
_HOPELESS = 100  # a gap to the best point of this many times the last three gains
_TURNS = ("small", "hop", "leader", "uniform", "small hop", "uniform", "hop", "small")


@component
class Multistart:
    """Quasi-Newton descents between generations, whenever it is below its share of evaluations.

    The first starts from the centre of the better members, before any generation. Later ones
    start in turn from the best member, or from the best of 30 candidates: uniform ones, ones
    shrunk towards zero by up to 500 times (boxes are often far too generous), and the best point
    with a few variables drawn again. A descent ends when it cannot catch up with the best point.
    The population never sees the results, so it keeps its own course. While all points fail or
    tie, there is no way down, so it tries 30 uniform ones before each generation instead.
    """

    share: float = option(0.12, within="(0, 1]", doc="Its share of the evaluations")
    leading_share: float = option(0.3, within="(0, 1]", doc="Its share while it has the best point")
    max_variables: int = option(1000, within="[1, 5000]", doc=MAX_VARIABLES_DOC)
    descent: Descent | None = attrs.field(init=False, default=None)
    starts: int = attrs.field(init=False, default=0)
    account: Account = attrs.field(init=False, factory=Account)
    ends_at: int = attrs.field(init=False, default=0)
    scouted_generation: int = attrs.field(init=False, default=-1)

    @hookimpl
    def propose(self, run: Run, rng: Generator) -> Floats | None:
        if run.stop_reason:
            return None
        if self.descent:
            return self.descent.ask(run)
        if run.dim <= self.max_variables and is_blind(run):
            due, self.scouted_generation = self.scouted_generation < run.generation, run.generation
            return _uniform(run, rng) if due else None
        due = self.account.has_credit(run, self.share, self.leading_share)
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
            # Enough for a long curved valley, but never most of a small budget.
            longest = max(0.15 * run.budget, min(200 * run.dim, 0.4 * run.budget))
            self.ends_at = run.nfev + int(longest)
            return
        self.descent.tell(run, points)
        if self.descent.done or run.nfev >= self.ends_at or _is_hopeless(self.descent, run):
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
            redrawn = diffolve.binomial_mask(rng, _CANDIDATES, run.dim, min(1.5 / run.dim, 1.0))
            x = np.where(redrawn, x, run.best.x)
        return x


def _uniform(run: Run, rng: Generator) -> Floats:
    return run.box.from_unit(rng.random((_CANDIDATES, run.dim)))


def _is_hopeless(descent: Descent, run: Run) -> bool:
    if len(descent.gains) < 3 or not run.best.feasible:
        return False
    return float(descent.row[0]) - run.best.f > _HOPELESS * sum(descent.gains)
