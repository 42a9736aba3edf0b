"""Runs of CMA-ES, beside the generations."""

import math
from typing import ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import Floats, Points, Run, component, hookimpl, option
from diffolve_auto.account import Account
from diffolve_auto.cma_es import Strategy
from diffolve_auto.starts import centre_of_better_half, is_blind

_WIDE_SIGMA = 0.15  # in box widths


@attrs.define(eq=False)
class Watch:
    """Tells when a run is over, by comparisons that no shift or scale of f can change."""

    levels: list[tuple[float, float]] = attrs.field(factory=list)
    """The violation and value at the first quartile of each recent sample."""
    behind: int = 0
    """Samples in a row whose spread was tiny beside their gap to the best point."""

    def sees_the_end(self, run: Run, strategy: Strategy, ranked: Points) -> bool:
        size, (least, most) = len(ranked), strategy.sigma * strategy.lengths[[0, -1]]
        top, median = ranked.f.item(0), ranked.f.item(size // 2)
        lags = not ranked.violation.any() and top - run.best.f > 50 * (median - top)
        self.behind = self.behind + 1 if lags else 0
        if self.behind > 3 or not 1e-13 < most < 10 or least < 2e-8 * most:
            return True
        window = 10 + 30 * len(strategy.mean) // size
        self.levels.append((ranked.violation.item(size // 4), ranked.f.item(size // 4)))
        del self.levels[: -4 * window]
        if len(self.levels) < window or strategy.generation % 5:
            return False
        if len(set(self.levels[-window:])) == 1:
            return True
        earlier, later = self.levels[: 2 * window], self.levels[2 * window :]
        return len(later) == len(earlier) and sorted(later)[window] >= sorted(earlier)[window]


@component
class Cma:
    """Runs of CMA-ES between generations, whenever it is below its share of the evaluations.

    The first has the usual sample size and starts from the centre of the better members. Then,
    much as in BIPOP (Hansen 2009), wide runs with growing samples take turns with narrow ones,
    mostly around the best point. Samples are ranked by violation and then by value. The
    population never sees them, so it keeps its own course.
    """

    share: float = option(0.35, within="(0, 1]", doc="Its share of the evaluations")
    leading_share: float = option(
        0.55, within="(0, 1]", doc="Its share while it has the best point"
    )
    max_variables: int = option(200, within="[1, 2000]", doc="It stays idle with more than this")
    strategy: Strategy | None = attrs.field(init=False, default=None)
    watch: Watch = attrs.field(init=False, factory=Watch)
    account: Account = attrs.field(init=False, factory=Account)
    wide: bool = attrs.field(init=False, default=False)
    wide_runs: int = attrs.field(init=False, default=0)
    wide_spent: int = attrs.field(init=False, default=0)
    asynchronous: ClassVar[bool] = True

    @hookimpl
    def propose(self, run: Run, rng: Generator) -> Floats | None:
        if run.stop_reason:
            return None
        if self.strategy is None:
            due = self.account.has_credit(run, self.share, self.leading_share)
            if not (due and run.dim <= self.max_variables and run.box.width.any()) or is_blind(run):
                return None
            self.strategy, self.watch = self._next_strategy(run, rng), Watch()
        sample = self.strategy.sample(rng)
        shares = np.zeros((len(sample), run.dim))
        # Mirroring the landscape at the bounds leaves the distribution undistorted. A choice has
        # no ends, so it repeats instead.
        free = run.box.width > 0
        shares[:, free] = np.where(run.box.unordered[free], sample % 1, 1 - abs(sample % 2 - 1))
        return run.box.from_unit(shares)

    @hookimpl
    def receive(self, run: Run, points: Points) -> None:
        strategy, self.strategy = self.strategy, None
        assert strategy is not None
        self.account.charge(run, points)
        self.wide_spent += len(points) * self.wide
        if len(points) == len(strategy.normals):  # else the budget cut it short
            order = np.lexsort((points.f, points.violation, points.f == np.inf))
            strategy.update(order)
            if not self.watch.sees_the_end(run, strategy, points.take(order)):
                self.strategy = strategy

    def _next_strategy(self, run: Run, rng: Generator) -> Strategy:
        box, free = run.box, run.box.width > 0
        d = int(free.sum())
        usual = 4 + int(3 * math.log(d))
        if not self.account.spent:
            mean = box.to_unit(centre_of_better_half(run))[free]
            return Strategy.around(mean, _WIDE_SIGMA, usual)
        margin = np.where(box.unordered[free], 0.0, 0.25)
        mean = rng.uniform(margin, 1 - margin)
        self.wide = self.wide_spent <= self.account.spent / 2
        if self.wide:
            self.wide_runs += 1
            affordable = int(run.remaining / (40 * math.sqrt(d)))
            size = min(usual * (6, 24, 40)[min(self.wide_runs, 3) - 1], affordable)
            return Strategy.around(mean, _WIDE_SIGMA, max(size, usual))
        if rng.random() < 0.7:
            mean = box.to_unit(run.best.x)[free]
        sigma = _WIDE_SIGMA / 10 ** rng.uniform(0.8, 1.8)
        return Strategy.around(mean, sigma, int(usual * rng.uniform(2.5, 5)))
