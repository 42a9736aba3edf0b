"""The engine's loop: what to evaluate next, and what to do with the values."""

import math
from collections.abc import Callable, Sequence

import attrs
import numpy as np

from diffolve import limits
from diffolve.authoring.arrays import Floats, locked
from diffolve.authoring.box import Box
from diffolve.authoring.points import Points, no_points
from diffolve.authoring.run import Best, Run, writable
from diffolve.config.parts import Part
from diffolve.engine import checks
from diffolve.engine.dispatch import Dispatcher
from diffolve.engine.gate import Gate
from diffolve.engine.generation import Generation
from diffolve.engine.members import Members
from diffolve.engine.steps import Steps

# Proposals give way after this many points, or they could starve the population and the callback.
_POPULATIONS_BETWEEN_GENERATIONS = 10


class Search:
    """Always has a batch open at its gate, until the run has stopped.

    The batch holds the trials of `generation`, or the proposal of component number `proposer`,
    or else new members.
    """

    def __init__(
        self,
        parts: Sequence[Part],
        box: Box,
        *,
        budget: int,
        seed: int,
        equality_tolerance: float,
        maximize: bool,
    ) -> None:
        self.dispatcher = Dispatcher(parts, seed)
        needs = map(checks.min_population, parts, self.dispatcher.components)
        nobody = no_points(len(box.lower))
        self.run = Run(
            box=box,
            budget=budget,
            equality_tolerance=equality_tolerance,
            maximize=maximize,
            min_population=max(limits.MIN_POPULATION, *needs),
            population=nobody,
            best=Best(locked(np.full(len(box.lower), np.nan)), math.inf, math.inf, 0),
        )
        self.steps = Steps(self.dispatcher, self.run)
        self.gate = Gate(self.run)
        self.members = Members(self.run, nobody)
        self.generation: Generation | None = None
        self.proposer: int | None = None

    def start(self, x0: Floats | None = None) -> None:
        """Draw a new population, whose first members are `x0`."""
        self.members.replace(no_points(self.run.dim))
        self.steps.on_start.call(self.run)
        size = self.steps.population_size()
        _keep_heap_for(size * self.run.dim)
        x = self.steps.initialize(size)
        self.gate.admit(x if x0 is None else locked(np.concatenate([x0, x[len(x0) :]])))

    def advance(self, stop_requested: Callable[[], bool] | None) -> None:
        """Digest the finished batch and open the next. Asks about stopping after a generation."""
        run, steps, generation = self.run, self.steps, self.generation
        points = self.gate.close()
        if run.constrained:
            points = attrs.evolve(points, key=locked(steps.sort_key(points)))
            if "violation" not in run.population.columns:
                # Any earlier evaluation failed before it could reveal the constraints.
                self.members.replace(no_points(run.dim))
                self.generation = generation = self.proposer = None
        if steps.after_evaluation.providers:
            steps.after_evaluation.call(run, points)
        if generation is None:
            self._take_in(points)
        else:
            generation.judge(steps, self.members, points)
            if generation.judged < len(generation.targets) and run.nfev < run.budget:
                self.gate.admit(generation.next_trials(steps, run.population))
                return
            self.generation = None
            writable(run).update(generation=run.generation + 1, bred_at=run.nfev)
            if generation.verdicts:
                steps.after_generation.call(run, generation.outcome())
            if stop_requested and stop_requested():
                writable(run)["stop_reason"] = "callback"
                return
        self.plan()

    def plan(self) -> None:
        """Between generations: resize, then propose, stop, restart, refill or breed."""
        run, steps, members = self.run, self.steps, self.members
        if run.constrained:
            members.set_key(steps.sort_key(run.population))
        size = steps.population_size()
        if size < len(run.population.f):
            members.keep_best(size)
        if not run.stop_reason and (reason := steps.stop_reason()):
            writable(run)["stop_reason"] = reason
        overdue = run.nfev - run.bred_at > _POPULATIONS_BETWEEN_GENERATIONS * size
        if run.nfev >= run.budget:
            writable(run)["stop_reason"] = run.stop_reason or "budget"
        elif size > len(run.population.f) and not run.stop_reason:
            self.gate.admit(steps.initialize(size - len(run.population.f)))
        elif (run.stop_reason or not overdue) and (proposal := steps.proposal()):
            self.proposer = proposal[0]
            self.gate.admit(proposal[1])
        elif run.stop_reason:
            return
        elif steps.should_restart():
            writable(run).update(restarts=run.restarts + 1, restarted_at=run.nfev)
            self.start()
        else:
            self.generation = Generation.begin(steps, run.population)
            self.gate.admit(self.generation.next_trials(steps, run.population))

    def _take_in(self, points: Points) -> None:
        proposer, self.proposer = self.proposer, None
        if proposer is None:
            self.members.add(points)
        elif (claims := self.steps.receive(proposer, points)) is not None:
            self.members.install(points, claims, {})


def _keep_heap_for(coordinates: int) -> None:
    """Stop glibc from returning a generation's scratch memory, only to fault it in again.

    It keeps twice the largest block freed so far, counting blocks up to 32 MiB. Without this
    untouched block, large populations run at half speed.
    """
    np.empty(min(5 * coordinates, 4_000_000))
