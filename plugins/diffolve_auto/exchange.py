"""The extra `exchange`, which changes one or two variables of the best point.

It remembers the point from which its open batch started, so that it can merge the changes that
paid. The merged point is the first of the next batch.
"""

from typing import ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import Floats, Points, Run, component, hookimpl, option
from diffolve_auto.account import SideSearch

_BATCH = 20
_PAIRED = 0.7  # the chance that a trial changes two variables
_DECADES = 3


@component
class Exchange(SideSearch):
    """Trials that add an amount to one variable of the best point, and take it from another.

    Such a move keeps the total, so it can follow a balance or a budget that a penalty or a
    constraint enforces, where almost any other step is punished. The amounts range from half the
    variable's width down to a thousandth of that. The other trials change one variable alone.
    Improvements to different variables are then tried together.
    """

    share: float = option(0.03, within="(0, 1]", doc="Its share of the evaluations")
    start: Floats | None = attrs.field(init=False, default=None)
    start_rank: tuple[float, float] = attrs.field(init=False, default=(0.0, 0.0))
    merged: Floats | None = attrs.field(init=False, default=None)
    asynchronous: ClassVar[bool] = True

    @hookimpl
    def on_start(self, run: Run) -> None:
        self.join(run, "exchange", self.share)

    @hookimpl
    def propose(self, run: Run, rng: Generator) -> Floats | None:
        if run.stop_reason or not self.account.has_credit(run, self.share, self.share):
            return None
        free, best = run.box.smooth_rows, run.best
        if len(free) < 2 or best.f == np.inf:
            return None
        n, x = max(_BATCH, run.in_flight // 2), best.x
        taker = rng.integers(len(free), size=n)
        taker, giver = free[taker], free[taker - rng.integers(1, len(free), size=n)]
        chance, size = rng.random((2, n))
        paired = chance < _PAIRED
        amount = rng.normal(0, 0.5, n).clip(-1, 1) * 10 ** (-_DECADES * size**2)
        down, up = (wall - x for wall in run.box.walls)
        amount = (amount * run.box.width[taker]).clip(down[taker], up[taker])
        amount = np.where(paired, amount.clip(-up[giver], -down[giver]), amount)
        trials, rows = np.tile(x, (n, 1)), np.arange(n)
        trials[rows, taker] += amount
        trials[rows, giver] -= amount * paired
        if self.merged is not None:
            trials[0] = self.merged
        self.start, self.start_rank = x, (best.violation, best.f)
        trials = trials[(trials != x).any(axis=1)]
        return run.box.clip(trials) if len(trials) else None

    @hookimpl
    def receive(self, run: Run, points: Points) -> None:
        assert self.start is not None
        self.settle(run, points)
        self.merged = None
        if self.start_rank == (run.best.violation, run.best.f):
            return
        violation, f = self.start_rank
        better = np.flatnonzero((points.violation <= violation) & (points.f < f))
        if len(better) > 1:
            self.merged = merged = self.start.copy()
            for x in points.x[better[points.f[better].argsort()]]:
                changed = x != self.start
                if (merged == self.start)[changed].all():
                    merged[changed] = x[changed]
