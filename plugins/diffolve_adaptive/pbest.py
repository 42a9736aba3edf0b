"""The mutation of JADE and all its descendants.

Its only state is the archive of beaten parents, which is emptied at a restart. Donors are numbered
as the members followed by the archive's entries.
"""

from typing import Any, ClassVar, Literal

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import (
    Floats,
    Outcome,
    PerTrial,
    Points,
    Rows,
    Run,
    all_rows,
    component,
    drawn_ahead,
    hookimpl,
    option,
    random_rows,
)
from diffolve_adaptive.archive import BeatenParents
from diffolve_adaptive.ranks import biased_ranks
from diffolve_adaptive.schedule import Schedule, check_schedule, value_at


@component
class CurrentToPBest:
    """v = x + w·F·(pbest - x) + F·(r1 - r2) (Zhang and Sanderson 2009).

    pbest is one of the max(2, round(p·N)) best members. r1 is a member, and r2 a member or a
    parent that was beaten and archived; they differ from each other and from x. With more
    `pairs`, only the last donor may come from the archive. w is 1 unless `weights` says otherwise.
    """

    p: float = option(0.11, within="(0, 1]", doc="Share of the members that count as the best")
    p_final: float | None = option(
        None, within="(0, 1]", doc="p moves linearly to this as the budget is spent (jSO)"
    )
    p_random: bool = option(False, doc="Each trial draws its own share from 2/N to p (SHADE 1.0)")
    pairs: int = option(1, within="[1, 100]", doc="Number of differences")
    archive: float = option(1.0, within="[0, 10]", doc="Archive entries for each member")
    eviction: Literal["overwrite", "trim"] = option(
        "overwrite",
        doc="In a full archive a newcomer overwrites a random entry, or a random subset stays",
    )
    weights: Schedule = option((), doc="[until, w] pairs, by share of the budget (jSO)")
    distinct_until: float = option(
        0.0, within="[0, 1]", doc="pbest is not x itself until this share of the budget (jSO)"
    )
    rank_pressure: float = option(
        0.0,
        within="[0, 100]",
        doc="r1 has a chance proportional to exp(-this·rank/N), by its rank among the others",
    )
    sees_all_trials: ClassVar[bool] = True  # in a pool, every beaten parent is archived
    beaten: BeatenParents = attrs.field(init=False)
    asynchronous: ClassVar[bool] = True

    def __attrs_post_init__(self) -> None:
        check_schedule("weights", self.weights, 10)

    @property
    def min_population(self) -> int:
        return 2 * self.pairs + 1

    @hookimpl
    def on_start(self, run: Run) -> None:
        self.beaten = BeatenParents(self.archive, np.empty((0, run.dim)))

    @hookimpl
    def mutate(
        self, run: Run, targets: Rows, parents: Points, F: PerTrial, rng: Generator
    ) -> Floats:
        x, order = run.population.x, run.population.key.argsort()
        self.beaten.fit(len(x))
        pbest, donors = self._draw(run.progress, order, targets, rng)
        pool = self.beaten.behind(x, donors)
        step: Floats = x.take(pbest, 0)
        step -= parents.x
        if self.weights:
            step = run.box.shortest(step)
            step *= value_at(self.weights, run.progress, 1.0)
        for plus in range(0, len(donors), 2):
            step += pool.take(donors[plus], 0)
            step -= pool.take(donors[plus + 1], 0)
        step = run.box.shortest(step)
        step *= F
        step += parents.x
        return step

    @hookimpl
    def after_generation(self, run: Run, outcome: Outcome, rng: Generator) -> None:
        improved = outcome.gain.nonzero()[0]
        if len(improved):
            beaten = outcome.parents.x.take(improved, 0)
            if not self.beaten.room:  # in a pool, it may not have had a trial yet
                self.beaten.fit(len(run.population.f))
            self.beaten.add(beaten, len(run.population.f), self.eviction == "trim", rng)

    @hookimpl
    def trace(self) -> dict[str, float]:
        return {"archive size": self.beaten.count}

    def _draw(
        self, progress: float, order: Rows, targets: Rows, rng: Generator
    ) -> tuple[Rows, Rows]:
        """The rows of pbest, and the donors' rows among the members followed by the archive."""
        size, n = len(order), len(targets)
        p = self.p if self.p_final is None else self.p + (self.p_final - self.p) * progress
        share = max(2.0, p * size)
        count: Any = int(share + 0.5)
        if targets is all_rows(size):
            picks = _picks_for_all(rng, 1, count, size, self.beaten.count, 2 * self.pairs)[0]
        else:
            picks = _picks(rng, n, count, size, self.beaten.count, 2 * self.pairs).T.copy()
            picks[1:] += picks[1:] >= targets
        ranks, donors = picks[0], picks[1:]
        if self.p_random:
            count = np.floor(rng.uniform(2, share, n) + 0.5)
            ranks = (rng.random(n) * count).astype(np.intp)
        if progress < self.distinct_until:
            others = (ranks + 1 + (rng.random(n) * (count - 1)).astype(np.intp)) % count
            ranks = np.where(order.take(ranks) == targets, others.astype(np.intp), ranks)
        if self.rank_pressure:
            among_others = biased_ranks(rng, size - 1, n, self.rank_pressure / size)
            first = order.take(among_others + (among_others >= order.argsort().take(targets)))
            # A later donor that clashes takes the row given up, which keeps it uniform.
            donors = np.vstack([first, np.where(donors[1:] == first, donors[0], donors[1:])])
        return order[ranks], donors


def _fresh_picks(rng: Generator, n: int, best: int, size: int, archived: int, k: int) -> Rows:
    """Draw n rows, each of a rank below `best` and then k different numbers below `size` - 1.

    The last number may reach `archived` further.
    """
    choices = [best, *range(size - 1, size - k, -1), size - k + archived]
    picks: Rows = np.array([random_rows(rng, each, n) for each in choices])
    for earlier in range(k - 1, 0, -1):  # each draw skips those before it
        picks[earlier + 1 :] += picks[earlier + 1 :] >= picks[earlier]
    return picks.T


_picks = drawn_ahead(_fresh_picks)


@drawn_ahead
def _picks_for_all(rng: Generator, n: int, best: int, size: int, archived: int, k: int) -> Rows:
    """Draw the picks of n generations in which every row is a target, and not its own donor."""
    picks = _fresh_picks(rng, n * size, best, size, archived, k).T.reshape(k + 1, n, size)
    picks[1:] += picks[1:] >= all_rows(size)
    return np.ascontiguousarray(picks.swapaxes(0, 1))
