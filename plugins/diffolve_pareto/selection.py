"""Who survives among several objectives. The first part of a point's key is its violation.

Only `non-dominated` has state, which `repeats.py` and `equalities.py` describe. On a problem with
real variables and no equality that stays empty, and no random number is drawn for it.
"""

import functools
from collections.abc import Callable
from collections.abc import Generator as Wrapper
from typing import ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import REJECTED, Array, Floats, Mask, Points, Rows, Run, component, hookimpl
from diffolve_pareto import thinning
from diffolve_pareto.equalities import Corrections
from diffolve_pareto.repeats import TriedPoints, is_discrete


class _RankedSelection:
    """The meeting of trial and parent, and the cut by rank, which both selections share."""

    @hookimpl
    def select(self, run: Run, targets: Rows, parents: Points, trials: Points) -> Rows:
        if run.objectives == 1:
            return np.where(trials.key <= parents.key, targets, REJECTED)
        members, size = run.population, len(run.population)
        feasible = (trials.key.real == 0) & (parents.key.real == 0)
        wins: Mask = np.logical_and.reduce(trials.objectives <= parents.objectives, 1)
        if np.count_nonzero(feasible) < len(feasible):
            wins = np.where(feasible, wins, self._violates_no_more(run, trials, parents))
        ties = feasible & (trials.objectives < parents.objectives).any(axis=1)
        stays = np.concatenate([np.ones(size, bool), wins | ties])
        stays[targets[wins]] = False
        if len(rows := stays.nonzero()[0]) > size:
            stays = self._cut_back(members, trials, rows)
        return _claims(targets, wins, ~stays[:size], stays[size:])

    @hookimpl
    def survivors(self, run: Run, points: Points, size: int) -> Rows:
        if run.objectives == 1:
            return points.key.argsort(kind="stable")[:size]
        thin = functools.partial(thinning.for_a_front, on_a_grid=is_discrete(run))
        return _cut(points.objectives, _violation(points), size, thin)

    def _cut_back(self, members: Points, newcomers: Points, rows: Rows) -> Mask:
        """Which of the members and then the newcomers stay, if those at `rows` compete."""
        objectives = np.concatenate([members.objectives, newcomers.objectives]).take(rows, 0)
        violation = np.concatenate([_violation(members), _violation(newcomers)])[rows]
        stays = np.zeros(len(members) + len(newcomers), bool)
        stays[rows[_cut(objectives, violation, len(members), self._thin)]] = True
        return stays

    def _violates_no_more(self, run: Run, trials: Points, parents: Points) -> Mask:
        return _violation(trials) <= _violation(parents)

    def _thin(self, objectives: Floats, size: int) -> Rows:
        return thinning.by_lead(objectives, size)


@component
class NonDominated(_RankedSelection):
    """A trial meets its parent; if neither dominates, both stay, and the population is cut back.

    Between points that are not both feasible, less violation wins. The cut goes by violation, then
    by non-dominated rank, and then by the lead over the other points of that rank (Li, Yang and Liu
    2014). With one objective it is `greedy`.

    The front that is reported has the best point in each objective. Its other points are chosen
    for their hypervolume, or above three objectives for their leads.

    With discrete variables, a trial that repeats an earlier point is changed before it is
    evaluated. A trial that would be on the front but for an equality is moved onto the equalities,
    and the ends of the front are pushed along them.
    """

    tried: TriedPoints | None = attrs.field(init=False, default=None)
    corrections: Corrections = attrs.field(init=False, factory=Corrections)
    asynchronous: ClassVar[bool] = True

    @hookimpl
    def on_start(self, run: Run) -> None:
        self.tried = TriedPoints() if run.objectives > 1 and is_discrete(run) else None
        self.corrections = Corrections()

    @hookimpl(wrapper=True)
    def crossover(self, run: Run, rng: Generator) -> Wrapper[None, Floats, Floats]:
        trials = yield
        if self.tried is not None:
            trials = self.tried.avoided(run, trials, rng)
            if run.in_flight:  # more are bred before these come back
                self.tried.add(run, run.box.clip(trials))
        return trials

    @hookimpl
    def after_evaluation(self, run: Run, points: Points) -> None:
        if self.tried is not None:
            self.tried.add(run, points.x)

    @hookimpl
    def select(self, run: Run, targets: Rows, parents: Points, trials: Points) -> Rows:
        if run.objectives > 1 and trials.equalities.size:
            self.corrections.consider(run, trials)
        return super().select(run, targets, parents, trials)

    @hookimpl
    def propose(self, run: Run, rng: Generator) -> Floats | None:
        return None if run.stop_reason else self.corrections.ask(run, rng)

    @hookimpl
    def receive(self, run: Run, points: Points, rng: Generator) -> Rows:
        size, claims = len(run.population), np.full(len(points), REJECTED)
        are_probes = self.corrections.probed is not None
        self.corrections.tell(run, points, rng)
        if not are_probes:
            stays = self._cut_back(run.population, points, np.arange(size + len(points)))
            claims[stays[size:]] = (~stays[:size]).nonzero()[0]
        return claims


@component
class Gde3(_RankedSelection):
    """As `non-dominated`, but the cut ends with crowding distances (Kukkonen and Lampinen 2005).

    The most crowded point goes, and the distances are worked out again. An infeasible trial beats
    an infeasible parent only if it violates no constraint more.
    """

    def _violates_no_more(self, run: Run, trials: Points, parents: Points) -> Mask:
        comparable = (trials.key.real > 0) & (parents.key.real < np.inf)
        worse = (_excesses(run, trials) > _excesses(run, parents)).any(axis=1)
        return super()._violates_no_more(run, trials, parents) & ~(comparable & worse)

    def _thin(self, objectives: Floats, size: int) -> Rows:
        return thinning.by_crowding(objectives, size)


def _claims(targets: Rows, wins: Mask, vacant: Mask, enters: Mask) -> Rows:
    """The row that each trial takes: its parent's if it can, so a row is a line of descent."""
    claims, heirs = np.full(len(targets), REJECTED), (enters & wins).nonzero()[0][::-1]
    first = dict(zip(targets[heirs].tolist(), heirs.tolist(), strict=True))
    claims[[*first.values()]], vacant[[*first]] = [*first], False
    claims[enters & (claims == REJECTED)] = vacant.nonzero()[0]
    return claims


def _excesses(run: Run, points: Points) -> Floats:
    return np.hstack([points.inequalities, abs(points.equalities) - run.equality_tolerance]).clip(0)


def _violation(points: Points) -> Array:
    """The violation in each point's key, or the whole key of a failed point, which sorts last."""
    return np.where(points.f == np.inf, points.key, points.key.real)


def _cut(
    objectives: Floats, violation: Array, size: int, thin: Callable[[Floats, int], Rows]
) -> Rows:
    """The rows of the best `size` points."""
    import moocore

    feasible = (violation == 0).nonzero()[0]
    if len(feasible) <= size:
        return violation.argsort(kind="stable")[:size]
    ranks = moocore.pareto_rank(objectives.take(feasible, 0))
    last = np.partition(ranks, size - 1)[size - 1]
    safe, rest = feasible[ranks < last], feasible[ranks == last]
    if len(rest) > (room := size - len(safe)):
        rest = rest[thin(objectives.take(rest, 0), room)]
    return np.concatenate([safe, rest])
