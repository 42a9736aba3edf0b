"""The extra `multistart`, which runs local descents from many starting points.

At most one descent is under way. While there is none, a proposal holds candidates for a start, and
the best of them begins the next descent. Only a descent that started independently of the
population and the best point reports its end to the ledger.
"""

from typing import ClassVar

import attrs
import numpy as np
from numpy.random import Generator

import diffolve
from diffolve import Floats, Points, Run, component, hookimpl, option
from diffolve_auto import linearize
from diffolve_auto.account import SideSearch
from diffolve_auto.descent import QuasiNewton, can_descend
from diffolve_auto.starts import (
    MAX_VARIABLES_DOC,
    centre_of_better_half,
    given_members,
    is_blind,
    is_small_enough,
    of_any_magnitude,
)

_CANDIDATES = 30
_HOPS = 6  # the best of many would be the one that changes least
_HOPELESS = 30  # a gap to the best point of this many times the last three gains
_LONGEST_STRETCH = 0.4  # of the budget; a narrow curved valley takes thousands of steps
_SHORTEST_STRETCH = 200  # evaluations for each variable
_CLEARLY = 1e-6  # of the gap at the start
_HOP_AGAIN = 0.6  # the chance that a hop takes the turn of an independent start
_NEIGHBOURLY = 0.7  # the chance that a start is a neighbour, where there are integers
_RETURNED = 0.03  # the share left of its first distance to the best point
_TURNS = ("small", "hop", "leader", "uniform", "small hop", "uniform", "hop", "small")
_INDEPENDENT = ("first", "small", "uniform")


@component
class Multistart(SideSearch):
    """Quasi-Newton descents between generations, whenever it is below its share of evaluations.

    The first starts from the best of `x0` and the known points, or else from the centre of the
    better members. Later ones start in turn from the best member, or from the best of some
    candidates: uniform ones, ones shrunk towards zero by up to 500 times (boxes are often far too
    generous), and hops, which are the best point with a few variables drawn again. Once a hop has
    paid, more follow. A descent ends when it cannot catch up with the best point, or is merely
    returning to it. The population never sees the results, so it keeps its own course. While all
    points fail or tie, there is no way down, so it tries 30 uniform ones before each generation.

    With integer variables, most starts are instead the best point with one or a few of them moved
    by one, until so many have failed in a row that further ones would be repeats.
    """

    share: float = option(0.12, within="(0, 1]", doc="Its share of the evaluations")
    leading_share: float = option(0.3, within="(0, 1]", doc="Its share while it has the best point")
    max_variables: int | None = option(None, within="[1, inf)", doc=MAX_VARIABLES_DOC)
    descent: QuasiNewton | None = attrs.field(init=False, default=None)
    starts: int = attrs.field(init=False, default=0)
    turn: str = attrs.field(init=False, default="first")
    """The kind of point from which the current descent started."""
    hopping: bool = attrs.field(init=False, default=False)
    """Whether the last descent that clearly beat the best point began with a hop."""
    vain_neighbours: int = attrs.field(init=False, default=0)
    """The descents from neighbours since the best point's integers last changed."""
    neighbours_of: tuple[float, ...] = attrs.field(init=False, default=())
    """The best point's integers at the latest such descent."""
    to_beat: float = attrs.field(init=False, default=-np.inf)
    """The value below which the current descent has clearly beaten the best point."""
    reported: float | None = attrs.field(init=False, default=None)
    """The last descent's final value. If `confirmed` keeps that end, another follows at once."""
    unpaused_until: int = attrs.field(init=False, default=0)
    """The `nfev` from which the current descent waits whenever the share is used up."""
    home_radius: float = attrs.field(init=False, default=0.0)
    """The distance to the best point within which a descent would only repeat an earlier one."""
    scouted_generation: int = attrs.field(init=False, default=-1)
    asynchronous: ClassVar[bool] = True

    @hookimpl
    def on_start(self, run: Run) -> None:
        self.join(run, "multistart", self.share)

    @hookimpl
    def propose(self, run: Run, rng: Generator) -> Floats | None:
        if run.stop_reason:
            return None
        due = self.account.has_credit(run, self.share, self.leading_share)
        if self.descent:
            # Under `shares`, a descent of more than the usual length must earn its evaluations.
            # With constraints it need not, since the other searches follow their edges slowly.
            young = self.descent.moves < 50 + 5 * run.dim
            exempt = young or run.constrained or self.account.share is None
            goes_on = due or (exempt and run.nfev < self.unpaused_until)
            return self.descent.ask(run) if goes_on else None
        if is_small_enough(run, self.max_variables) and is_blind(run):
            if self.scouted_generation == run.generation:
                return None
            self.scouted_generation = run.generation
            return _uniform(run, rng)
        ends = self.ledger.ends
        agreed = bool(ends and ends[-1][1] == self.reported)
        if not ((due or agreed) and can_descend(run, self.max_variables)):
            return None
        self.starts, self.reported = self.starts + 1, None
        if self.starts > 1:
            self.turn = _TURNS[self.starts % len(_TURNS)]
            if agreed:
                self.turn = "uniform"
            elif self.hopping and self.turn in _INDEPENDENT and rng.random() < _HOP_AGAIN:
                self.turn = "hop"
            if not agreed and self.turn != "leader" and self._takes_a_neighbour(run, rng):
                self.turn = "neighbour"
            return _candidates(self.turn, run, rng)
        if given := given_members(run):
            return self._begin(run, given).ask(run)
        return run.given[:1] if len(run.given) else centre_of_better_half(run)[None]

    def _takes_a_neighbour(self, run: Run, rng: Generator) -> bool:
        if not (n := len(linearize.ordered_integers(run.box))):
            return False
        integers = tuple(run.box.snap(run.best.x)[run.box.integers].tolist())
        if integers != self.neighbours_of:
            self.neighbours_of, self.vain_neighbours = integers, 0
        within_two_steps = 2 * n * (n + 1)
        takes = self.vain_neighbours < 2 * within_two_steps and rng.random() < _NEIGHBOURLY
        self.vain_neighbours += takes
        return takes

    @hookimpl
    def receive(self, run: Run, points: Points) -> None:
        if self.descent is None and (is_blind(run) or not can_descend(run, self.max_variables)):
            return
        self.settle(run, points)
        if self.descent is None:
            self._begin(run, points)
            return
        self.descent.tell(run, points)
        if self.home_radius and run.best.f in points.f:
            self.home_radius = 0.0
        if self.descent.line and not self.descent.done:  # it has not moved
            return
        futile = _is_hopeless(self.descent, run) or (
            self.home_radius and _distance_to_best(self.descent, run) < self.home_radius
        )
        if self.descent.done or futile:
            self._end(self.descent)

    def _begin(self, run: Run, candidates: Points) -> QuasiNewton:
        self.descent = descent = QuasiNewton.from_best_of(run, candidates)
        # To confirm the best point, a descent must go all the way.
        known = self.account.record == run.best.f and self.ledger.ends is None
        self.home_radius = _RETURNED * _distance_to_best(descent, run) if known else 0.0
        stretch = max(int(_LONGEST_STRETCH * run.budget), _SHORTEST_STRETCH * run.dim)
        self.unpaused_until = run.nfev + stretch
        self.to_beat = run.best.f - _CLEARLY * (descent.row.item(0) - run.best.f)
        return descent

    def _end(self, descent: QuasiNewton) -> None:
        self.descent, f = None, descent.row.item(0)
        if not descent.gains or descent.row[1:].max(initial=0) > 0:
            return
        if f < self.to_beat:
            self.hopping = self.turn == "hop"
        if self.turn in _INDEPENDENT:
            self.ledger.report_end(descent.x, f)
            self.reported = f


def _candidates(turn: str, run: Run, rng: Generator) -> Floats:
    if turn == "neighbour":
        # There is only one, since its value says little until the other variables have followed.
        x, steps = run.best.x.copy(), rng.geometric(0.5)
        variables = rng.choice(linearize.ordered_integers(run.box), steps)
        np.add.at(x, variables, rng.choice([-1, 1], steps))
        return run.box.clip(x)[None]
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


def _distance_to_best(descent: QuasiNewton, run: Run) -> float:
    return float(abs((run.box.unrolled(descent.x, run.best.x) - run.best.x) / run.box.unit).max())


def _is_hopeless(descent: QuasiNewton, run: Run) -> bool:
    if len(descent.gains) < 3 or not run.best.feasible:
        return False
    return descent.lagrangian - run.best.f > _HOPELESS * sum(descent.gains)
