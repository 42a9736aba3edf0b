"""The mutation of L-SRTDE, which draws on a second population of the best points."""

import math

import attrs
import numpy as np
from numpy.random import Generator

import diffolve
from diffolve import Floats, Outcome, PerTrial, Points, Run, component, hookimpl, option
from diffolve_adaptive.control import accepted_share
from diffolve_adaptive.ranks import biased_ranks


@component
class CurrentToPTop:
    """v = x + F·(ptop - x) + F·(r1 - t2) (Stanovov and Semenkin 2024).

    The top is the N best points ever accepted; under constraints, by violation and then value.
    ptop is one of its max(2, floor(p·N·exp(-7·SR))) best, where SR is the share of trials accepted
    last generation, and 0.5 at the start. t2 is any other point of the top. r1 is a member, with
    a chance proportional to exp(-`rank_pressure`·rank/N).
    """

    p: float = option(0.7, within="(0, 1]", doc="Share of the top to aim at when nothing succeeds")
    rank_pressure: float = option(3.0, within="(0, 100]", doc="How much r1 favours good members")
    success_rate: float = attrs.field(init=False)
    top: Floats = attrs.field(init=False)
    """Best first."""
    standing: Floats = attrs.field(init=False)
    """The top's values and violations, as two columns. Keys would go stale if their rule adapts."""

    @hookimpl
    def on_start(self, run: Run) -> None:
        self.success_rate, self.top, self.standing = 0.5, np.empty((0, run.dim)), np.empty((0, 2))

    @hookimpl
    def mutate(self, run: Run, parents: Points, F: PerTrial, rng: Generator) -> Floats:
        members, size, n = run.population, len(run.population), len(parents)
        if len(self.top) < size:
            self._admit(members[len(self.top) :], size)
        self.top, self.standing = self.top[:size], self.standing[:size]
        count = max(2, int(self.p * size * math.exp(-7 * self.success_rate)))
        ptop = diffolve.random_rows(rng, count, n)
        t2 = diffolve.distinct_donors(rng, size, ptop, 1)[0]
        ranks = biased_ranks(rng, size, n, self.rank_pressure / size)
        r1 = members.key.argsort(kind="stable").take(ranks)
        step = self.top.take(ptop, 0) - parents.x + members.x.take(r1, 0) - self.top.take(t2, 0)
        return parents.x + F * step

    @hookimpl
    def after_generation(self, run: Run, outcome: Outcome) -> None:
        self.success_rate = accepted_share(outcome)
        if self.success_rate:
            self._admit(outcome.trials.take(outcome.accepted.nonzero()[0]), len(run.population))

    def _admit(self, points: Points, size: int) -> None:
        standing = np.concatenate([self.standing, np.column_stack([points.f, points.violation])])
        f, violation = standing.T
        kept = np.lexsort((f, violation, f == np.inf))[:size]
        self.top = np.concatenate([self.top, points.x]).take(kept, 0)
        self.standing = standing.take(kept, 0)
