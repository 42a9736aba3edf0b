"""The mutations of L-SRTDE and RDEx, which draw on a second population of the best points.

That population is called the top. It is sorted from best to worst, starts as a copy of the members,
and takes in the accepted trials after each generation. It has at least as many points as there are
members whenever a trial is built.
"""

import math
from typing import ClassVar

import attrs
import numpy as np
from numpy.random import Generator

import diffolve
from diffolve import (
    Donors,
    Floats,
    Outcome,
    PerTrial,
    Points,
    Rows,
    Run,
    component,
    hookimpl,
    option,
)
from diffolve_adaptive.ranks import biased_ranks
from diffolve_adaptive.success_rate import accepted_share


@component
class _OnTop:
    """The base of the mutations that keep the N best points ever accepted."""

    asynchronous: ClassVar[bool] = True  # `order` is of members, not of trials
    sees_all_trials: ClassVar[bool] = True
    success_rate: float = attrs.field(init=False)
    top: Floats = attrs.field(init=False)
    """The best points ever accepted, best first; under constraints, by violation and value."""
    standing: Floats = attrs.field(init=False)
    """The top's values and violations, as two columns. Keys would go stale if their rule adapts."""
    order: Rows = attrs.field(init=False)
    """The members' rows by rank, as they were when the generation began."""
    several_objectives: ClassVar[bool] = False
    whole_population: ClassVar[bool] = True

    @hookimpl
    def on_start(self, run: Run) -> None:
        self.success_rate, self.top, self.standing = 0.5, np.empty((0, run.dim)), np.empty((0, 2))
        self.order = np.empty(0, np.intp)

    @hookimpl
    def after_generation(self, run: Run, outcome: Outcome) -> None:
        self.success_rate, self.order = accepted_share(outcome), self.order[:0]
        if not len(self.top):  # a pool gave it no trial, and the winners are members by now
            self._admit(run.population, len(run.population))
        elif self.success_rate:
            self._admit(outcome.trials.take(outcome.accepted.nonzero()[0]), len(run.population))

    def _catch_up(self, members: Points) -> None:
        size = len(members.f)
        if len(self.order) != size:
            self.order = members.key.argsort()
        if len(self.top) < size:  # at the start, or new members have been added
            self._admit(members[len(self.top) :], size)

    def _admit(self, points: Points, size: int) -> None:
        standing = np.concatenate([self.standing, _standing(points)])
        kept = _best_first(standing)[:size]
        self.top = np.concatenate([self.top, points.x]).take(kept, 0)
        self.standing = standing.take(kept, 0)


def _standing(points: Points) -> Floats:
    standing = np.empty((len(points.f), 2))
    standing[:, 0], standing[:, 1] = points.f, points.columns.get("violation", 0.0)
    return standing


def _best_first(standing: Floats) -> Rows:
    """The order of standings along the first axis: by failure, violation and then value."""
    f, violation = standing[..., 0], standing[..., 1]
    return np.lexsort((f, violation, f == np.inf), 0)


@component
class CurrentToPTop(_OnTop):
    """v = x + F·(ptop - x) + F·(r1 - t2) (Stanovov and Semenkin 2024).

    The top is the N best points ever accepted; under constraints, by violation and then value.
    ptop is one of its max(2, floor(p·N·exp(-7·SR))) best, where SR is the share of trials accepted
    last generation, and 0.5 at the start. t2 is any other point of the top. r1 is a member, with
    a chance proportional to exp(-`rank_pressure`·rank/N), by its rank when the generation began.
    """

    p: float = option(0.7, within="(0, 1]", doc="Share of the top to aim at when nothing succeeds")
    rank_pressure: float = option(3.0, within="[0, 100]", doc="How much r1 favours good members")
    reads_only_donors: ClassVar[bool] = True

    @hookimpl
    def mutate(
        self, run: Run, parents: Points, F: PerTrial, donors: Donors, rng: Generator
    ) -> Floats:
        members, size = run.population, len(run.population.f)
        self._catch_up(members)
        count = max(2, int(self.p * size * math.exp(-7 * self.success_rate)))
        ranks = _ranks(rng, len(parents.f), count, size, self.rank_pressure).T
        step: Floats = self.top.take(ranks[0], 0)
        step -= parents.x
        step += members.x.take(donors.use(self.order[ranks[1]]), 0)
        step -= self.top.take(ranks[2], 0)
        step = run.box.shortest(step)
        step *= F
        step += parents.x
        return step


@diffolve.drawn_ahead
def _ranks(rng: Generator, n: int, count: int, size: int, pressure: float) -> Rows:
    """Draw n rows with the ranks of ptop, r1 and t2."""
    ptop, t2 = diffolve.random_rows(rng, count, n), diffolve.random_rows(rng, size - 1, n)
    return np.array([ptop, biased_ranks(rng, size, n, pressure / size), t2 + (t2 >= ptop)]).T


@component
class Ordered(_OnTop):
    """v = x + F·(best - x) + F·(middle - worst), of three points sorted by value (RDEx).

    With the top of `current-to-ptop`, they are one of its max(2, floor(p·N)) best, a member, and
    another point of the top. Each is drawn with a chance proportional to N - rank.
    """

    p: float = option(0.17, within="(0, 1]", doc="Share of the top that gives the first point")
    p_final: float = option(
        0.085, within="(0, 1]", doc="p moves linearly to this as the budget is spent"
    )
    reads_only_donors: ClassVar[bool] = True

    @hookimpl
    def mutate(
        self, run: Run, parents: Points, F: PerTrial, donors: Donors, rng: Generator
    ) -> Floats:
        members, size, n = run.population, len(run.population.f), len(parents.f)
        self._catch_up(members)
        count = max(2, int(size * (self.p + (self.p_final - self.p) * run.progress)))
        ranks = _linear_ranks(rng, n, count, size).T
        of_top, rows = ranks[:2], donors.use(self.order[ranks[2:]])
        x = np.concatenate([self.top.take(of_top, 0), members.x.take(rows, 0)])
        if run.constrained:
            standings = self.standing.take(of_top, 0), _standing(members).take(rows, 0)
            places = _best_first(np.concatenate(standings))
        else:  # the same, but faster
            places = np.concatenate([self.standing[:, 0][of_top], members.f[rows]]).argsort(0)
        ordered = x[places, np.arange(n)]
        step: Floats = run.box.shortest(ordered[0] - parents.x + ordered[1] - ordered[2])
        step *= F
        step += parents.x
        return step


@diffolve.drawn_ahead
def _linear_ranks(rng: Generator, n: int, count: int, size: int) -> Rows:
    """Draw n rows of two distinct ranks in the top, the first below `count`, and a member's."""
    edges = np.arange(size, 0, -1).cumsum()
    first, second, member = rng.random((3, n))
    first = edges.searchsorted(first * edges[count - 1], "right")
    # The second is drawn from the weight that is left, and skips that of the first.
    weight = size - first
    second *= edges[-1] - weight
    second += weight * (second >= edges[first] - weight)
    others = edges[:-1].searchsorted([second, member * edges[-1]], "right")
    return np.vstack([first, others]).T
