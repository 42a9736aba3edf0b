"""When to give a population up, and how large the next one is.

The number of restarts tells the stage, so these parts need not know of each other. The only state
is the count of generations without a success, which each new population starts at 0.
"""

import functools
import math
from typing import ClassVar

import attrs
import numpy as np

from diffolve import Outcome, Run, component, hookimpl, option

_GATHERED = 0.01  # in box widths
_GENEROUS = 1e6  # a width beyond this many times a variable's size says nothing of its scale
_CHECK_EVERY = 5  # generations; measuring the spread costs a tenth of one
_MOST_COORDINATES = 10_000_000


@component
class Restart:
    """Draw a new population when this one has converged, stalled, or settled in a worse basin.

    No shift or scale of f changes when that happens. The best point is always remembered. For
    convergence, a width counts as at most 1e6·max(|x|, 1), since bounds like ±1e30 give no scale.
    """

    tolerance: float = option(
        1e-12, within="[0, 1]", doc="Converged: each variable's range, as a share of its box width"
    )
    stall: int = option(50, within="[1, inf)", doc="Stalled: generations with no strict success")
    lag: float = option(
        1e4,
        within="(0, inf)",
        doc="Settled: within 1% of the box, and behind the best by this many times its own range",
    )
    idle: int = attrs.field(init=False, default=0)
    several_objectives: ClassVar[bool] = False

    @hookimpl
    def on_start(self) -> None:
        self.idle = 0

    @hookimpl
    def after_generation(self, outcome: Outcome) -> None:
        self.idle = 0 if np.count_nonzero(outcome.gain) else self.idle + 1

    @hookimpl
    def should_restart(self, run: Run) -> bool:
        members = run.population
        if self.idle >= self.stall:
            return True
        if run.generation % _CHECK_EVERY or run.nfev - run.restarted_at <= 2 * len(members):
            return False
        spread = run.box.spread(members.x)
        if spread < _GATHERED and not members.violation.any():
            least, greatest = float(members.f.min()), float(members.f.max())
            if least - run.best.f > self.lag * (greatest - least):
                return True
        if spread >= self.tolerance:
            return False
        x = run.box.snap(run.box.unrolled(members.x, members.x[0]))
        return bool((np.ptp(x, axis=0) < self.tolerance * _GENEROUS * abs(x[0]).clip(1)).all())


@component
class Stages:
    """A small population, then a large one that shrinks linearly, then small ones again.

    A small one has 10 + 2·d members, but at most 100, and at most a 30th of the budget or 10. In
    an asynchronous run it has at least a quarter as many as there are points under way. The
    large one starts with d·(2 + 2·(log10(B/d) - 2)^1.6), at most 3,000, where B is the budget
    left: a rule like ARRDE's (Muzakka et al. 2025). Each restart begins the next stage.
    """

    @hookimpl
    def population_size(self, run: Run) -> int:
        fewest = run.min_population
        small = _small_size(run.dim, run.budget, run.in_flight, fewest)
        if run.restarts == 0:
            return small
        if run.restarts > 1:
            return max(min(small, run.remaining // 20), fewest)
        decades = max(math.log10((run.budget - run.restarted_at) / run.dim) - 2, 0.0)
        room = _MOST_COORDINATES // run.dim
        large = max(min(run.dim * (2 + 2 * math.pow(decades, 1.6)), 3000, room), small)
        return int(large + (fewest - large) * run.progress + 0.5)


@functools.lru_cache(maxsize=16)  # since it is asked before every batch
def _small_size(dim: int, budget: int, in_flight: int, fewest: int) -> int:
    size = min(10 + 2 * dim, 100, max(budget // 30, 10))
    return max(min(max(size, in_flight // 4), _MOST_COORDINATES // dim), fewest)


@component
class Opening:
    """Give the first population up at a share of the budget, if that is above 2,000·d."""

    share: float = option(0.5, within="(0, 1]", doc="The most that the first population gets")

    @hookimpl
    def should_restart(self, run: Run) -> bool:
        return not run.restarts and run.budget > 2000 * run.dim and run.progress > self.share
