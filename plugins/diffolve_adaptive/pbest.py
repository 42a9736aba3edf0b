"""The mutation of JADE and all its descendants."""

from typing import Literal

import attrs
import numpy as np
from numpy.random import Generator

import diffolve
from diffolve import Floats, Outcome, PerTrial, Points, Rows, Run, component, hookimpl, option
from diffolve_adaptive.archive import Archive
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
    beaten: Archive = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        check_schedule("weights", self.weights, 10)

    @property
    def min_population(self) -> int:
        return 2 * self.pairs + 1

    @hookimpl
    def on_start(self, run: Run) -> None:
        self.beaten = Archive(np.empty((0, run.dim)))

    @hookimpl
    def mutate(
        self, run: Run, targets: Rows, parents: Points, F: PerTrial, rng: Generator
    ) -> Floats:
        x, order = run.population.x, run.population.key.argsort(kind="stable")
        donors = diffolve.distinct_donors(rng, len(x), targets, 2 * self.pairs)
        if self.rank_pressure:
            donors = self._with_ranked_first(donors, order, targets, rng)
        step: Floats = x.take(self._pbest(run.progress, order, targets, rng), 0)
        step -= parents.x
        if self.weights:
            step *= value_at(self.weights, run.progress, 1.0)
        for plus in range(0, len(donors) - 2, 2):
            step += x.take(donors[plus], 0) - x.take(donors[plus + 1], 0)
        step += x.take(donors[-2], 0)
        step -= self._member_or_beaten(x, donors[-1], rng)
        step *= F
        step += parents.x
        return step

    @hookimpl
    def after_generation(self, run: Run, outcome: Outcome, rng: Generator) -> None:
        improved = outcome.gain.nonzero()[0]
        if len(improved):
            capacity = int(self.archive * len(run.population.f))
            beaten = outcome.parents.x.take(improved, 0)
            self.beaten.add(beaten, capacity, self.eviction == "trim", rng)

    def _pbest(self, progress: float, order: Rows, targets: Rows, rng: Generator) -> Rows:
        n, p = len(targets), self.p
        if self.p_final is not None:
            p += (self.p_final - p) * progress
        share = max(2.0, p * len(order))
        count = np.floor(rng.uniform(2, share, n) + 0.5) if self.p_random else int(share + 0.5)
        ranks = (rng.random(n) * count).astype(np.intp)
        if progress < self.distinct_until:
            other_ranks = (ranks + 1 + rng.random(n) * (count - 1)) % count
            ranks = np.where(order.take(ranks) == targets, other_ranks.astype(np.intp), ranks)
        return order.take(ranks)

    def _with_ranked_first(self, donors: Rows, order: Rows, targets: Rows, rng: Generator) -> Rows:
        size = len(order)
        ranks = biased_ranks(rng, size - 1, len(targets), self.rank_pressure / size)
        first = order.take(ranks + (ranks >= order.argsort().take(targets)))
        # A later donor that clashes takes the place given up, which keeps it uniform.
        return np.vstack([first, np.where(donors[1:] == first, donors[0], donors[1:])])

    def _member_or_beaten(self, x: Floats, rows: Rows, rng: Generator) -> Floats:
        archive, points = self.beaten, x.take(rows, 0)
        archive.count = min(archive.count, int(self.archive * len(x)))
        if archive.count:
            picks = diffolve.random_rows(rng, archive.count + len(x) - 2 * self.pairs, len(rows))
            archived = (picks < archive.count).nonzero()[0]
            points[archived] = archive.x.take(picks.take(archived), 0)
        return points
