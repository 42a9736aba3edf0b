"""Lays out the parts inside other parts as components of the run, and checks calls to them.

A child is a component of the run like any other, with two differences. Only its parent asks for
its slot's hook. And its outcome holds only the trials that its parent says were its own.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from diffolve.authoring import Child, Floats, Outcome, Params, PerTrial, Points, Rows, Run
from diffolve.authoring.outcome import params_at
from diffolve.config.parts import Part
from diffolve.engine import checks
from diffolve.engine.checks import finite, shaped
from diffolve.engine.hook import Hook
from diffolve.engine.reads import Reads
from diffolve.hookspecs import LIST_SLOTS


class Member(NamedTuple):
    part: Part
    component: Any
    identity: str
    """The name of the component's random streams, which stays when other parts come or go."""
    child: Child | None = None
    """The `Child` through which the parent calls this component, if it has a parent."""
    parent: Any = None
    """The component that holds this one, if any does."""


def family(parts: Sequence[Part]) -> Iterator[Member]:
    """New components for the parts and all parts inside them, each after its children."""
    for number, part in enumerate(parts):
        identity = part.slot
        if part.slot in LIST_SLOTS:
            namesakes = [each for each in parts[:number] if each.short_name == part.short_name]
            identity += f" {part.short_name} {len(namesakes)}"
        yield from _descendants(Member(part, part.build(), identity))


def _descendants(member: Member) -> Iterator[Member]:
    place = member.part.place or member.part.slot
    for part, child in member.part.children_of(member.component):
        identity = member.identity + part.place.removeprefix(place)
        yield from _descendants(Member(part, child.component, identity, child, member.component))
    yield member


class CheckedCalls:
    """A child's hook for its parent to call, so that a wrong answer is blamed on the child.

    Each method is named after a slot's hook. With `rows`, the child is asked about those trials
    alone. Only the parameters that it `takes` are cut down to them.
    """

    def __init__(self, hook: Hook, takes: Collection[str], reads: Reads) -> None:
        self._hook, self._call, self._takes, self._reads = hook, hook.call, takes, reads

    def initialize(self, run: Run, size: int) -> Floats:
        return checks.new_points(self._hook, self._call(run, size), run.box, size)

    def population_size(self, run: Run) -> int:
        return checks.count(self._hook, self._call(run))

    def choose_targets(self, run: Run) -> Rows:
        return checks.targets(self._hook, self._call(run), len(run.population), 0)

    def control(self, run: Run, parents: Points, rows: Rows | None = None) -> Params:
        count = len(parents.f if rows is None else rows)
        if rows is not None and "parents" in self._takes:
            parents = parents.take(rows)
        return checks.params(self._hook, self._call(run, parents), count)

    def choose_neighbours(self, run: Run, targets: Rows) -> Rows | None:
        if (answer := self._call(run, targets)) is None:
            return None
        return checks.neighbours(self._hook, answer, targets, len(run.population))

    def mutate(
        self,
        run: Run,
        targets: Rows,
        parents: Points,
        F: PerTrial,
        params: Params,
        rows: Rows | None = None,
    ) -> Floats:
        if rows is not None:
            targets, F = targets[rows], _at(F, rows)
            parents = parents.take(rows) if "parents" in self._takes else parents
            params = params_at(params, rows) if "params" in self._takes else params
        if rows is None or self._reads.table is None:
            x = self._call(run, targets, parents, F, params)
        else:
            x = self._reads.of_child(rows, self._call, run, targets, parents, F, params)
        return finite(self._hook, shaped(self._hook, x, (len(targets), parents.x.shape[1])))

    def repair(self, run: Run, x: Floats, parents: Points, rows: Rows | None = None) -> Floats:
        if rows is not None:
            x, parents = x.take(rows, 0), parents.take(rows)
        repaired = shaped(self._hook, self._call(run, x, parents), x.shape)
        return checks.inside(self._hook, repaired, run.box)

    def crossover(
        self,
        run: Run,
        parents: Points,
        mutants: Floats,
        CR: PerTrial,
        params: Params,
        rows: Rows | None = None,
    ) -> Floats:
        if rows is not None:
            parents, mutants, CR = parents.take(rows), mutants.take(rows, 0), _at(CR, rows)
            params = params_at(params, rows) if "params" in self._takes else params
        x = self._call(run, parents, mutants, CR, params)
        return finite(self._hook, shaped(self._hook, x, mutants.shape))

    def sort_key(self, run: Run, points: Points) -> tuple[Floats, Floats]:
        key = checks.sort_key(self._hook, run, points)
        return key.real, key.imag

    def select(self, run: Run, targets: Rows, parents: Points, trials: Points) -> Rows:
        claims = checks.rows(self._hook, self._call(run, targets, parents, trials), len(trials))
        return checks.within(self._hook, claims, -1, len(run.population))

    def should_stop(self, run: Run) -> str | None:
        answer = self._call(run)
        return None if answer is None else checks.reason(self._hook, answer)


def _at(value: PerTrial, rows: Rows) -> PerTrial:
    return value.take(rows, 0) if isinstance(value, np.ndarray) else value


def on_own_trials(
    after_generation: Callable[..., Any], sorters: Sequence[tuple[Hook, Child]]
) -> Callable[..., Any]:
    """Wrap a child's `after_generation`, so that its outcome holds only the child's own trials.

    `sorters` are the `trials_of` hooks of its ancestors from the top down, each with its child.
    """

    def call(run: Run, outcome: Outcome) -> None:
        for hook, child in sorters:
            own = checks.mask(hook, hook.call(run, child, outcome), len(outcome.targets))
            if not len(rows := own.nonzero()[0]):
                return
            outcome = outcome.take(rows)
        after_generation(run, outcome)

    return call
