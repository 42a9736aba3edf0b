"""The last step with a noisy objective: choosing the answer, and then measuring it afresh.

During the search, the race only remembers the best points. It spends its reserved evaluations once
the search has ended. Those that choose the winner never enter its reported value.
"""

import math
from typing import Any, ClassVar

import attrs
import numpy as np

from diffolve import ConfigError, Floats, Points, Run, component, hookimpl, option

_LEAST_BUDGET = 40
_REMEMBERED, _MOST_FINALISTS = 64, 16
_LARGEST_BATCH = 1000
# In standard errors of a difference. A race cannot tell close rivals apart, and of those, a point
# that averages many evaluations is nearly always better than one that had a lucky value.
_NOMINATED, _AVERAGED, _LUCKY = 0.0, 1.5, 2.5


@attrs.define(eq=False)
class Finalist:
    """The mean and scatter of one point's value and constraint values, without its failures."""

    x: Floats
    handicap: float = 0.0
    """By how many standard errors of a difference the point must lead, to count as ahead."""
    tries: int = 0
    count: int = 0
    mean: Floats = attrs.field(factory=lambda: np.full(1, np.inf))
    squares: Floats = attrs.field(factory=lambda: np.zeros(1))
    last: float = math.nan
    repeats: bool = False
    """Whether a value equalled the one before it."""
    jump: float = math.inf
    """The least change from one value to the next, other than none."""

    def add(self, table: Floats) -> None:
        self.tries += len(table)
        if not len(table := table[np.isfinite(table).all(axis=1)]):
            return
        changes, self.last = abs(np.diff(table[:, 0], prepend=self.last)), table.item(-1, 0)
        self.repeats |= bool((changes == 0).any())
        self.jump = float(changes[changes > 0].min(initial=self.jump))
        # Relative to a value of its own, so that equal values have exactly that mean.
        origin = self.mean if self.count else table[0]
        self.count += len(table)
        self.mean = origin + (table - origin).sum(axis=0) / self.count
        self.squares = self.squares + ((table - origin) * (table - self.mean)).sum(axis=0)

    @property
    def error(self) -> Floats:
        """The standard errors of `mean`."""
        pairs = self.count * (self.count - 1)
        return np.sqrt(abs(self.squares) / pairs) if pairs else self.mean * np.nan


@component
class Race:
    """After a noisy search, race its finalists, and estimate the winner's value without bias.

    Finalists are the points that other parts nominate, averages of the best points and of the
    members, and single best points. Each round evaluates all again, and drops the worse half
    (Karnin et al. 2013). The winner's last evaluations have no say in choosing it.
    """

    share: float = option(0.1, within="(0, 0.9]", doc="Its share of a budget of 400 or more")
    nominees: dict[str, Floats] = attrs.field(init=False, factory=dict)
    """`run.shared["nominees"]`, where a part may keep a (d,) point under a name of its own."""
    best: Points | None = attrs.field(init=False, default=None)
    levels: Floats = attrs.field(init=False, factory=lambda: np.zeros(0))
    """The two least distinct values of the search."""
    jump: float = attrs.field(init=False, default=math.inf)
    """The least `jump` of any finalist."""
    served_budget: int = attrs.field(init=False, default=0)
    """The budget for which the last race was held. A run that is extended gets another."""
    finalists: list[Finalist] = attrs.field(init=False, factory=list)
    fresh: int = attrs.field(init=False, default=0)
    """How many evaluations are kept for measuring the winner."""
    wanted: int = attrs.field(init=False, default=0)
    """How many `tries` each finalist has at the end of this round."""
    per_round: int = attrs.field(init=False, default=0)
    winner: Finalist | None = attrs.field(init=False, default=None)
    asynchronous: ClassVar[bool] = True
    several_objectives: ClassVar[bool] = False

    @hookimpl
    def on_start(self, run: Run) -> None:
        self.nominees = run.shared.setdefault("nominees", self.nominees)

    @hookimpl
    def reserve(self, run: Run, budget: int) -> int:
        if run.noisy and budget < _LEAST_BUDGET:
            raise ConfigError(f"noisy=True needs a budget of {_LEAST_BUDGET} or more, got {budget}")
        return self._allowance(budget) if run.noisy else 0

    @hookimpl
    def after_evaluation(self, run: Run, points: Points) -> None:
        if not run.noisy or run.closing:
            return
        self.levels = np.unique(np.append(self.levels, points.f[np.isfinite(points.f)]))[:2]
        old = [self.best] if self.best else []
        x, f, violation = (
            np.concatenate([getattr(each, name) for each in (*old, points)])
            for name in ("x", "f", "violation")
        )
        kept = np.lexsort((f, violation, f == np.inf))[:_REMEMBERED]
        self.best = Points(x[kept], f[kept], f[kept], {"violation": violation[kept]})

    @hookimpl
    def propose(self, run: Run) -> Floats | None:
        if not (run.noisy and run.closing and run.best.f < np.inf):
            return None
        if self.served_budget != run.budget and run.remaining >= self._allowance(run.budget):
            self._line_up(run)
        if not self.finalists:
            return None
        lacking = min(self.wanted - self.finalists[0].tries, _LARGEST_BATCH // len(self.finalists))
        # In turns, so that a drift of the noise meets all alike.
        return np.tile([each.x for each in self.finalists], (lacking, 1))

    @hookimpl
    def receive(self, run: Run, points: Points) -> None:
        table = np.column_stack([points.f, points.inequalities, points.equalities])
        for number, each in enumerate(self.finalists):
            each.add(table[number :: len(self.finalists)])
            self.jump = min(self.jump, each.jump)
        if self.finalists[0].tries < self.wanted:
            return
        if len(self.finalists) == 1:
            self.winner = self.finalists.pop()
        else:
            self._begin_round(_ranked(self.finalists, run)[: math.ceil(len(self.finalists) / 2)])

    @hookimpl
    def conclude(self, run: Run) -> dict[str, Any] | None:
        if not run.noisy:
            return None
        if not (run.closing and (winner := self.winner) and winner.count):
            return {"fun_error": math.nan}
        estimate = {"x": winner.x, "f": winner.mean.item(0), "constraints": winner.mean[1:]}
        return {"estimate": estimate, "fun_error": self._error_of(winner)}

    def _error_of(self, winner: Finalist) -> float:
        """The standard error of the winner's mean value.

        Values that repeat, as of a rare event, scatter too little in a short sample, or not at all.
        So two jumps count as seen (after Agresti and Coull 1998). If no point gave two different
        values, a jump is the gap between the search's two best.
        """
        error = winner.error.item(0)
        if not winner.repeats:
            return error
        jump = self.jump if self.jump < math.inf else float(np.diff(self.levels).sum())
        return math.hypot(error, math.sqrt(2) * jump / winner.count)

    def _allowance(self, budget: int) -> int:
        return max(int(self.share * budget), min(budget // 4, 40))

    def _line_up(self, run: Run) -> None:
        assert self.best is not None
        # A rule may have stopped the search long before a budget that was never meant to be spent.
        used = max(math.ceil(run.nfev / (1 - self.share)), 4 * _LEAST_BUDGET)
        allowance = self._allowance(min(used, run.budget))
        self.served_budget, self.winner, self.jump = run.budget, None, math.inf
        self.fresh = min(allowance // 2, max(20, allowance // 4))
        room = min(max((allowance - self.fresh) // 8, 2), _MOST_FINALISTS)
        distinct: dict[bytes, Finalist] = {}
        for each in _candidates(run, self.best, [*self.nominees.values()]):
            distinct.setdefault(run.box.snap(each.x).tobytes(), each)
        finalists = [*distinct.values()][:room]
        self.per_round = (allowance - self.fresh) // max(math.ceil(math.log2(len(finalists))), 1)
        self._begin_round(finalists)

    def _begin_round(self, finalists: list[Finalist]) -> None:
        if len(finalists) == 1:
            self.finalists, self.wanted = [Finalist(finalists[0].x)], self.fresh
        else:
            self.finalists = finalists
            self.wanted = finalists[0].tries + self.per_round // len(finalists)


def _candidates(run: Run, best: Points, nominees: list[Floats]) -> list[Finalist]:
    """The points that may enter the race, in the order in which they get a place."""
    box, members = run.box, run.population
    ranked = members.x[members.key.argsort(kind="stable")]
    groups = [box.unrolled(each, each[0]) for each in (ranked, best.x[:8], best.x) if len(each)]
    centres = [np.where(box.smooth, box.from_unit(box.to_unit(g).mean(0)), g[0]) for g in groups]
    lucky = [x for pair in zip(best.x, ranked, strict=False) for x in pair]
    found = [Finalist(box.clip(x), _NOMINATED) for x in nominees]
    found += [Finalist(x, _AVERAGED) for x in centres]
    found.insert(1, Finalist(run.best.x, _LUCKY))
    return found + [Finalist(x, _LUCKY) for x in lucky]


def _ranked(finalists: list[Finalist], run: Run) -> list[Finalist]:
    """The finalists, best first. An inequality must hold by two standard errors."""
    split = 1 + run.population.inequalities.shape[1]
    better = sorted(finalists, key=lambda each: each.mean[0])[: len(finalists) // 2 + 1]
    difference = math.sqrt(2 * np.mean([np.nan_to_num(each.error[0]) ** 2 for each in better]))

    def standing(each: Finalist) -> tuple[float, ...]:
        g = each.mean[1:split] + 2 * np.nan_to_num(each.error[1:split])
        excess = np.append(g, abs(each.mean[split:]) - run.equality_tolerance).clip(0).sum()
        return not each.count, excess, each.mean[0] + each.handicap * difference

    return sorted(finalists, key=standing)
