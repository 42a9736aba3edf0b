"""The local searches: CMA-ES, a quasi-Newton descent, and a walk over whole numbers.

Each `ask`s for points and is `tell`-ed their values until it is `done`, and `spot` is then where it
ended. A search gives up as soon as it cannot get below the `bar` that it is told.
"""

import math

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import Box, Floats, Points, Run
from diffolve_auto import QuasiNewton, Strategy, in_the_box
from diffolve_optima.spots import Spot, ranking

_HOPELESS = 30  # a gap to the bar of this many times the recent gains, or the spread of values
_SETTLED = 1e-10  # of the first spread of values; a descent is quicker from there on


@attrs.define(eq=False)
class Evolution:
    """A run of CMA-ES, which sees through a rugged surface and follows a sharp ridge."""

    strategy: Strategy
    spot: Spot
    """The best of the start and all samples."""
    first_spread: float = 0.0
    behind: int = 0
    """How many generations in a row were hopelessly far above the bar."""
    levels: list[tuple[float, float]] = attrs.field(factory=list)
    """The violation and value of the median sample of each recent generation."""
    hopeless: bool = False
    done: bool = False

    @classmethod
    def around(cls, box: Box, spot: Spot, sigma: float, size: int) -> "Evolution":
        return cls(Strategy.around(box.to_unit(spot.x)[box.width > 0], sigma, size), spot)

    def ask(self, run: Run, rng: Generator) -> Floats:
        return in_the_box(run.box, self.strategy.sample(rng))

    def tell(self, run: Run, points: Points, bar: float) -> None:
        strategy, order = self.strategy, ranking(points)
        strategy.update(order)
        top, median = Spot.of(points, order.item(0)), Spot.of(points, order.item(len(order) // 2))
        if top.rank < self.spot.rank:
            self.spot = top
        spread = math.inf if median.violation else median.f - top.f
        if not self.first_spread and spread < math.inf:
            self.first_spread = spread
        self.behind = self.behind + 1 if self.spot.f - bar > _HOPELESS * spread else 0
        self.hopeless = self.behind > 2
        self.levels.append(median.rank)
        self.done = (
            self.hopeless
            or 0 < spread < _SETTLED * self.first_spread
            or not 1e-14 < strategy.widest < 10
            or strategy.narrowest < 2e-8 * strategy.widest
            or self._has_stalled()
        )

    def _has_stalled(self) -> bool:
        window = 10 + 30 * len(self.strategy.mean) // self.strategy.size
        del self.levels[: -2 * window]
        if len(self.levels) >= 5 and len(set(self.levels[-5:])) == 1:
            return True
        earlier, later = self.levels[:window], self.levels[window:]
        return len(later) == window and sorted(later)[window // 2] >= sorted(earlier)[window // 2]


@attrs.define(eq=False)
class Descent:
    """A quasi-Newton descent, whose first step is short enough to stay in its basin."""

    newton: QuasiNewton
    first_step: float
    """In box widths."""
    hopeless: bool = False

    @classmethod
    def starting_at(cls, box: Box, x: Floats, first_step: float) -> "Descent":
        return cls(QuasiNewton(box.clip(box.snap(x))), first_step)

    @property
    def done(self) -> bool:
        return self.newton.done or self.hopeless

    @property
    def spot(self) -> Spot:
        x, row = self.newton.x, self.newton.row
        if not len(row) or not np.isfinite(row).all():
            return Spot(x)
        return Spot(x, row.item(0), float(row[1:].clip(0).sum()))

    def ask(self, run: Run, rng: Generator) -> Floats:
        return self.newton.ask(run) if len(run.box.smooth_rows) else self.newton.x[None]

    def tell(self, run: Run, points: Points, bar: float) -> None:
        newton = self.newton
        if not len(run.box.smooth_rows):
            spot = Spot.of(points, 0)
            newton.row, newton.done = np.array([spot.f, spot.violation]), True
            return
        newton.tell(run, points)
        if (line := newton.line) and not newton.moves and not line.tries:
            line.length = min(line.length, self.first_step / float(abs(line.step).max()))
        if len(newton.gains) == 3:
            self.hopeless = newton.lagrangian - bar > _HOPELESS * sum(newton.gains)


@attrs.define(eq=False)
class IntegerWalk:
    """Steps of one in a whole variable, each with a descent of the others, while any leads down."""

    spot: Spot
    untried: list[Floats] | None = None
    """The neighbours that await their descent, or None until all have been evaluated."""
    descent: Descent | None = None
    done: bool = False

    def ask(self, run: Run, rng: Generator) -> Floats:
        return self.descent.ask(run, rng) if self.descent else _neighbours(run.box, self.spot.x)

    def tell(self, run: Run, points: Points, bar: float) -> None:
        if self.descent:
            self.descent.tell(run, points, self.spot.f)
            if not self.descent.done:
                return
            found, self.descent = self.descent.spot, None
        elif len(run.box.smooth_rows):
            found, self.untried = self.spot, list(points.x[ranking(points)])
        else:
            found = Spot.best_of(points)
        if found.rank < self.spot.rank:
            self.spot, self.untried = found, None
        elif self.untried:
            self.descent = Descent.starting_at(run.box, self.untried.pop(0), 0.01)
        else:
            self.done = True


def has_whole_variables(box: Box) -> bool:
    return len(box.smooth_rows) < int(np.count_nonzero(box.width)) and (
        len(_neighbours(box, box.snap(box.lower))) > 0
    )


def _neighbours(box: Box, x: Floats) -> Floats:
    steps = np.eye(len(x))[box.integers | box.log_integers]
    steps, logs = np.vstack([steps, -steps]), box.log_integers
    points = x + steps
    points[:, logs] = np.log((np.exp(x[logs]) + steps[:, logs]).clip(0.5))
    points = box.snap(box.clip(points))
    return box.clip(points[(points != box.snap(x)).any(axis=1)])
