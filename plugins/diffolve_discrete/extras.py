"""The extras `anneal` and `revive`, which search among discrete values and sparse shares.

Both keep their state through restarts, and put a point into the population only in place of a
leader that it beats. The walk itself is in `annealer.py`.
"""

import math
from typing import ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import REJECTED, Floats, Points, Rows, Run, component, hookimpl, option
from diffolve_discrete.annealer import Annealer
from diffolve_discrete.moves import Neighbourhood, normal_form

_MOST_REVIVED = 100
_REVIVING_SHARE = 0.03  # of the evaluations


@component
class Anneal:
    """Simulated annealing for orders, choices, whole numbers and sparse shares; idle without them.

    It gives a variable another value, exchanges the values of two, reverses a stretch of an order,
    swaps or moves its items, or hands a share to an entry at 0, favouring the moves that have
    lately succeeded. Where no move is taken, it nudges the real variables. It needs no scale:
    the temperature follows the smallest rises that it meets. A budget that allows
    several rounds starts each later one at random. The walk takes up a best point that another
    part finds, and its own replaces the population's leader.
    """

    share: float = option(
        0.85,
        within="(0, 1]",
        doc="Its share of the evaluations, which real and wide integer variables reduce",
    )
    batch: int = option(
        16, within="[1, 10000]", doc="The most neighbours at once, unless more points are in flight"
    )
    annealer: Annealer | None = attrs.field(init=False, default=None)
    asynchronous: ClassVar[bool] = True
    several_objectives: ClassVar[bool] = False

    @hookimpl
    def on_start(self, run: Run) -> None:
        if self.annealer is None and (near := Neighbourhood.of(run.box)).moves:
            self.annealer = Annealer(near, self.share * near.weight, self.batch)

    @hookimpl
    def propose(self, run: Run, rng: Generator) -> Floats | None:
        if self.annealer is None or run.stop_reason or not math.isfinite(run.best.f):
            return None
        return self.annealer.ask(run, rng)

    @hookimpl
    def receive(self, run: Run, points: Points, rng: Generator) -> Rows:
        assert self.annealer is not None
        self.annealer.tell(run, points, rng)
        return _claims_on_leader(run, points)


@component
class Revive:
    """Try 0.01% to 1% for each share of the best point that is 0, if its `Simplex` has room.

    Below 0 a share's coordinate has no effect, so no descent can see that it should grow again.
    """

    spent: int = attrs.field(init=False, default=0)
    checked: float = attrs.field(init=False, default=math.inf)
    """The value of the last best point whose shares were tried."""
    asynchronous: ClassVar[bool] = True
    several_objectives: ClassVar[bool] = False

    @hookimpl
    def propose(self, run: Run, rng: Generator) -> Floats | None:
        box = run.box
        if not box.simplexes or run.stop_reason or run.best.f in (self.checked, math.inf):
            return None
        if self.spent > _REVIVING_SHARE * run.nfev:
            return None
        x, self.checked = normal_form(box, run.best.x), run.best.f
        empty = np.zeros(run.dim, bool)
        for block, at_most in box.simplexes:
            empty[block] = (x[block] <= 0) & (np.count_nonzero(x[block] > 0) < at_most)
        at = rng.permutation(empty.nonzero()[0])[:_MOST_REVIVED]
        points = np.tile(x, (len(at), 1))
        points[np.arange(len(at)), at] = box.upper[at] * 10 ** rng.uniform(-4, -2)
        return points if len(at) else None

    @hookimpl
    def receive(self, run: Run, points: Points) -> Rows:
        self.spent += len(points)
        return _claims_on_leader(run, points)


def _claims_on_leader(run: Run, points: Points) -> Rows:
    leader = run.population.key.argmin()
    return np.where(points.key < run.population.key[leader], leader, REJECTED)
