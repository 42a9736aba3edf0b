"""The local searches: CMA-ES, a quasi-Newton descent, and a walk over whole numbers.

Each is asked for points and told their values until it is `done`, and `spot` is then where it
ended. A search gives up as soon as it cannot get below the `bar` that it is told.
"""

import math

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import Box, Floats, Points, Rows, Run
from diffolve_auto import QuasiNewton, Strategy, in_the_box
from diffolve_optima.spots import RESOLUTION, Spot, dimension, distance, distances, ranking

_HOPELESS = 30  # a gap to the bar of this many times the recent gains, or the spread of values
_SETTLED = 1e-8  # of the first spread of values; a descent is quicker from there on
_MOST_ROTATED = 200  # variables; beyond that, few budgets suffice to learn a whole covariance
_LONGEST_TABOO = 100  # generations
_NEARLY_THERE = 1e-4  # a step, in box widths


@attrs.frozen(eq=False)
class Taboo:
    """Balls round known minima, which keep a run of CMA-ES out of their basins while it is wide."""

    centres: Floats
    radius: float
    until: float
    """The step size below which they no longer hold."""

    def holds_for(self, strategy: Strategy) -> bool:
        return strategy.sigma > self.until and strategy.generation < _LONGEST_TABOO

    def reorder(self, box: Box, x: Floats, order: Rows) -> Rows:
        """The same order, but with the samples inside a ball last, and the deepest very last."""
        depths = (self.radius - distances(box, x[:, None], self.centres)).clip(0).sum(axis=1)
        return order.take(np.argsort(depths[order], kind="stable"))


@attrs.define(eq=False)
class Evolution:
    """A run of CMA-ES, which sees through a rugged surface and follows a sharp ridge."""

    strategy: Strategy
    spot: Spot
    """The best of the start and all samples."""
    to_beat: float
    """A value below this refutes that the start is a minimum. Infinite if none was claimed."""
    taboo: Taboo | None = None
    first_spread: float = 0.0
    most_sigma: float = 0.0
    """The greatest step size so far. Until that has fallen, the spread says little."""
    behind: int = 0
    """How many generations in a row were hopelessly far above the bar."""
    levels: list[tuple[float, float]] = attrs.field(factory=list)
    """The violation and value at the first quartile of each recent generation."""
    done: bool = False

    @classmethod
    def around(
        cls, box: Box, spot: Spot, sigma: float, size: int, to_beat: float = math.inf
    ) -> "Evolution":
        mean, diagonal = box.to_unit(spot.x)[box.width > 0], dimension(box) > _MOST_ROTATED
        return cls(Strategy.around(mean, sigma, size, diagonal), spot, to_beat)

    @property
    def hopeless(self) -> bool:
        return self.behind > 2

    def is_conclusive(self, box: Box) -> bool:
        """Whether it has shown that nothing near the spot is lower."""
        mean = in_the_box(box, self.strategy.mean[None])[0]
        closed_in = self.strategy.widest + distance(box, mean, self.spot.x) < RESOLUTION
        return closed_in or self.spot.f >= self.to_beat

    def ask(self, run: Run, rng: Generator) -> Floats:
        return in_the_box(run.box, self.strategy.sample(rng))

    def tell(self, run: Run, points: Points, bar: float) -> None:
        order, self.most_sigma = ranking(points), max(self.most_sigma, self.strategy.sigma)
        if self.taboo and self.taboo.holds_for(self.strategy):
            self.strategy.update(self.taboo.reorder(run.box, points.x, order))
            return
        self.taboo = None
        self.strategy.update(order)
        top, median = Spot.of(points, order.item(0)), Spot.of(points, order.item(len(order) // 2))
        if top.rank < self.spot.rank:
            self.spot = top
        spread = math.inf if median.violation else median.f - top.f
        if not self.first_spread and spread < math.inf:
            self.first_spread = spread
        has_narrowed = self.strategy.sigma < 0.7 * self.most_sigma
        lags = has_narrowed and self.spot.f - bar > _HOPELESS * spread
        self.behind = self.behind + 1 if lags else 0
        self.levels.append(Spot.of(points, order.item(len(order) // 4)).rank)
        self.done = self.hopeless or self._has_converged(run, spread) or self._has_stalled()

    def _has_converged(self, run: Run, spread: float) -> bool:
        widest, narrowest = self.strategy.widest, self.strategy.narrowest
        if not 1e-14 < widest < 10 or narrowest < 2e-8 * widest:
            return True
        if self.to_beat == math.inf and widest > RESOLUTION:
            return 0 < spread < _SETTLED * self.first_spread
        # Along a valley it narrows in some directions only, and finds nothing lower.
        width = narrowest if self.spot.f >= self.to_beat else widest
        within = (run.optima and run.optima.within) or math.inf
        return width < RESOLUTION / 100 and spread <= within / 100

    def _has_stalled(self) -> bool:
        window = 10 + 30 * len(self.strategy.mean) // self.strategy.size
        del self.levels[: -2 * window]
        if self.levels[-5:].count(self.levels[-1]) == 5:
            return True
        earlier, later = self.levels[:window], self.levels[window:]
        return len(later) == window and sorted(later)[window // 2] >= sorted(earlier)[window // 2]


@attrs.define(eq=False)
class ShortDescent:
    """A quasi-Newton descent that starts with a short step, and stops once its steps are tiny."""

    newton: QuasiNewton
    first_step: float
    """In box widths. A longer step might leave the basin."""
    hopeless: bool = False
    converged: bool = False

    @classmethod
    def starting_at(cls, box: Box, x: Floats, first_step: float) -> "ShortDescent":
        return cls(QuasiNewton(box.clip(box.snap(x))), first_step)

    @property
    def done(self) -> bool:
        return self.newton.done or self.hopeless or self.converged

    @property
    def spot(self) -> Spot:
        row = self.newton.row.tolist()
        if not row or not all(map(math.isfinite, row)):
            return Spot(self.newton.x)
        return Spot(self.newton.x, row[0], math.fsum(each for each in row[1:] if each > 0))

    def ask(self, run: Run, rng: Generator) -> Floats:
        return self.newton.ask(run) if len(run.box.smooth_rows) else self.newton.x[None]

    def tell(self, run: Run, points: Points, bar: float) -> None:
        newton, tried = self.newton, self.newton.line
        if not len(run.box.smooth_rows):
            spot = Spot.of(points, 0)
            newton.row, self.converged = np.array([spot.f, spot.violation]), True
            return
        central = len(newton.probes.positions) == 2  # the slopes were probed from both sides
        newton.tell(run, points)
        if tried and (step := abs(tried.step).max()) < _NEARLY_THERE:
            if central:
                spot, gain = self.spot, sum(newton.gains[-1:])
                may_yet_pass = 0 < spot.f - bar < gain
                self.converged = step < RESOLUTION / 10 and not (spot.violation or may_yet_pass)
            else:  # one-sided slopes mislead from here on, and a line search would fail slowly
                newton.both_sides = True
                newton.line = newton.line if tried.found or step > RESOLUTION else None
        elif newton.line and not (tried or newton.moves):
            longest = self.first_step / float(abs(newton.line.step).max())
            newton.line.length = min(newton.line.length, longest)
        if len(newton.gains) == 3:
            self.hopeless = newton.lagrangian - bar > _HOPELESS * sum(newton.gains)


@attrs.define(eq=False)
class IntegerWalk:
    """Steps of one in a whole variable, each with a descent of the others, while any leads down."""

    spot: Spot
    untried: list[Floats] = attrs.field(factory=list)
    """The neighbours that await their descent, best first."""
    descent: ShortDescent | None = None
    stride: int = 1
    """Doubles with each success, so that a wide range is crossed quickly."""
    done: bool = False

    def ask(self, run: Run, rng: Generator) -> Floats:
        if self.descent:
            return self.descent.ask(run, rng)
        return neighbours(run.box, self.spot.x, self.stride)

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
        found = attrs.evolve(found, x=run.box.snap(found.x))
        if found.rank < self.spot.rank and (found.x != self.spot.x)[~run.box.smooth].any():
            self.spot, self.untried = found, []
            self.stride *= 2
        elif self.untried:
            self.descent = ShortDescent.starting_at(run.box, self.untried.pop(0), 0.01)
        else:
            self.done, self.stride = self.stride == 1, max(self.stride // 4, 1)


def neighbours(box: Box, x: Floats, stride: int = 1) -> Floats:
    """The points that differ from x by the stride in one whole variable."""
    steps, logs = np.eye(len(x))[box.integers | box.log_integers], box.log_integers
    steps = float(stride) * np.vstack([steps, -steps])
    points = x + steps
    points[:, logs] = np.log((np.exp(x[logs]) + steps[:, logs]).clip(0.5))
    points = box.snap(box.clip(points))
    return box.clip(points[(points != box.snap(x)).any(axis=1)])
