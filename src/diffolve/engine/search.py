"""The search: which points to evaluate next, and what to do with their values.

`Search` is a state machine. It does no I/O, holds no lock, and calls nothing but components. While
`points` is not None, that batch awaits its values, and `phase` says what the points are. `advance`
takes the values of the whole batch, and opens the next.

Every point is checked against the box before it is handed out, and every batch is cut to the
budget. Nothing else writes to the `Run`. A small generation costs what its lines of Python cost, so
the usual answer of a hook passes a short test here, and any other goes to `checks`.
"""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias, cast

import numpy as np

from diffolve import limits
from diffolve.authoring import (
    Box,
    Floats,
    OptimaSettings,
    Outcome,
    Params,
    Points,
    Rows,
    Run,
    all_rows,
)
from diffolve.authoring.arrays import Array, locked
from diffolve.authoring.outcome import outcome_of, params_at
from diffolve.authoring.points import joined
from diffolve.authoring.run import Best, NoBest
from diffolve.config.parts import Part
from diffolve.engine import checks
from diffolve.engine.checks import finite, shaped
from diffolve.engine.dispatch import Dispatcher
from diffolve.engine.members import Members, keep_heap_for
from diffolve.engine.neighbours import members_for_mutations
from diffolve.engine.reserves import Reserves
from diffolve.engine.sweep import Sweep
from diffolve.engine.tally import Tally
from diffolve.engine.traces import Traces
from diffolve.space.goal import Goal
from diffolve.space.values import Values

Phase: TypeAlias = Literal["members", "trials", "proposal", "paused", "done", "busy"]
"""What a search waits for. "members", "trials" and "proposal" say what the open batch holds. A
search that `pauses` is "paused" after each generation and proposal, until `plan` is called. It is
"busy" within a call, and after an exception in one: its state is then not whole."""

# Proposals give way after this many points, or they could starve the population and the callback.
POPULATIONS_BETWEEN_GENERATIONS = 10


class Search:
    def __init__(
        self, parts: Sequence[Part], box: Box, seed: int, goal: Goal, **settings: Any
    ) -> None:
        """Make a search that is yet to `start`. `settings` are more fields of the `Run`."""
        self.hooks, self.goal = Dispatcher(parts, seed, goal.noisy), goal
        needs = map(checks.min_population, self.hooks.parts, self.hooks.components)
        self.tally = Tally.empty(len(box.lower), goal)
        self.traces = Traces({})
        self.members = Members.nobody(len(box.lower))
        self.run = Run(
            box=box,
            maximize=goal.maximize,
            objectives=len(goal.objectives) or 1,
            front_size=goal.size if goal.objectives else 0,
            least_squares=goal.residuals,
            fit=goal.fit,
            optima=OptimaSettings(goal.within, goal.size) if goal.optima else None,
            noisy=goal.noisy,
            min_population=max(limits.MIN_POPULATION, members_for_mutations(self.hooks), *needs),
            population=self.members.view,
            best=cast(Best, NoBest()) if goal.objectives else self.tally.best,
            given=self.members.view.x,
            **settings,
        )
        self.facts = vars(self.run)
        """The run's fields, writable. For a component, assigning to one is an error."""
        self.phase: Phase = "busy"
        self.pauses = False
        self.joins_trials = False
        """Whether an immediate update may open several independent trials as one batch."""
        self.points: Floats | None = None
        self.beyond: Floats | None = None
        """The rest of the open batch, for which the budget has no room."""
        self.generation: tuple[Rows, Points, Params] | None = None
        """The targets, parents and parameters of the generation under way."""
        self.sweep: Sweep | None = None
        self.proposer: int | None = None
        """The number of the component whose proposal is open."""
        self.proposals = 0
        self.known: Points | None = None
        """Points whose values are taken on trust. They may be members, but never the best."""
        self._ring = box.round_the_ring if box.ring.any() else None
        self.reserves = Reserves(self.run, self.hooks)
        if goal.objectives:
            self.constrain(0, 0)  # a front's points get their keys as constrained ones do

    def start(self, x0: Floats | None = None, alone: bool = False) -> None:
        """Draw a new population, whose first members are `x0`. If `alone`, the rest comes later."""
        self.set_members(Members.nobody(self.run.dim))
        if x0 is not None:
            self.facts["given"] = locked(x0.copy())
        self.hooks.on_start.call(self.run)
        self.run.shared.clear()
        hook = self.hooks.population_size
        size = checks.population_size(hook, hook.call(self.run), self.run)
        keep_heap_for(size * self.run.dim)
        x = np.empty((0, self.run.dim)) if alone else self.new_members(size)
        self.open("members", x if x0 is None else locked(np.concatenate([x0, x[len(x0) :]])))

    def plan(self) -> None:
        """Resize the population, and then stop, refill, propose, restart or begin a generation."""
        run, hooks, self.phase = self.run, self.hooks, "busy"
        size = self.review()
        if run.nfev >= run.budget:
            self._end(run.stop_reason or "budget")
        elif size > self.members.size and not run.stop_reason:
            self.open("members", self.new_members(size - self.members.size))
        elif (
            hooks.propose.providers
            and (
                run.nfev - run.bred_at <= POPULATIONS_BETWEEN_GENERATIONS * size or run.stop_reason
            )
            and (x := hooks.propose.call(run)) is not None
        ):
            self.proposer = hooks.latest_proposer()
            self.open("proposal", checks.new_points(hooks.propose, x, run.box, 1))
        elif run.stop_reason:
            self._end(run.stop_reason)
        elif hooks.should_restart.providers and self.should_restart():
            self.count_restart()
            self.start()
        else:
            self._begin_generation()

    def _end(self, reason: str) -> None:
        self.stop(reason)
        if self.reserves.hand_out():
            self.plan()

    def advance(self, values: Values) -> None:
        """Take the values of the whole open batch, and go on to the next batch."""
        run, x, phase = self.run, self.points, self.phase
        assert x is not None
        f = -values.f if run.maximize else values.f
        self.points, self.phase = None, "busy"
        least = f.item() if len(f) == 1 else f.item(f.argmin())
        if not run.constrained and least > run.best.f:  # there is nothing to remember
            points = Points(x, locked(f), f, {})
            self.facts["nfev"] += len(f)
        else:
            points = self.count(x, values)
        if run.constrained or self.hooks.after_evaluation.providers:
            points = self.shown(points)
        if phase == "trials":
            self.sweep.select(self, points) if self.sweep else self._select(points)
        elif phase == "members":
            self.admit(points)
            self.plan()
        else:
            self.receive(self.proposer, points, values.residuals)
            self.pause_or_plan()

    # One generation, from top to bottom.

    def _begin_generation(self) -> None:
        targets, parents, params = self.choose_targets()
        if self.hooks.lookahead.providers and (lookahead := self.lookahead()):
            self.sweep = Sweep(lookahead)
            self.sweep.open_next(self, targets, params)
        else:
            self.open("trials", self.breed(targets, parents, params))

    def choose_targets(self, at_least: int = 0) -> tuple[Rows, Points, Params]:
        """Open a generation, with its targets repeated until there are `at_least` so many."""
        run, hooks, parents = self.run, self.hooks, self.members.view
        targets = hooks.choose_targets.call(run)
        if at_least or targets is not all_rows(self.members.size):
            targets = checks.targets(hooks.choose_targets, targets, self.members.size, at_least)
            parents = parents.take(targets)
        elif hooks.outcome_wanted:  # which shows the parents after they have been overwritten
            parents = parents.copy()
        params = checks.params(hooks.control, hooks.control.call(run, parents), len(targets))
        self.generation = generation = targets, parents, params
        return generation

    def breed(self, targets: Rows, parents: Points, params: Params) -> Floats:
        """Make a trial for each target by mutation, repair and crossover. All are in the box."""
        run, hooks, ring, shape = self.run, self.hooks, self._ring, parents.x.shape
        x = hooks.mutate.call(run, targets, parents, params["F"], params)
        x = finite(hooks.mutate, shaped(hooks.mutate, x, shape))
        x = hooks.repair.call(run, ring(x) if ring else x, parents)
        mutants = shaped(hooks.repair, x, shape)
        x = hooks.crossover.call(run, parents, mutants, params["CR"], params)
        if not run.box.contains(x := shaped(hooks.crossover, x, shape)):
            checks.inside(hooks.repair, mutants, run.box)
            finite(hooks.crossover, x)
            x = hooks.repair.call(run, ring(x) if ring else x, parents)
            x = checks.inside(hooks.repair, shaped(hooks.repair, x, shape), run.box)
        return locked(x.view())  # a view, because the array may be a component's own

    def _select(self, trials: Points) -> None:
        assert self.generation is not None
        (targets, parents, params), hook = self.generation, self.hooks.select
        if self.beyond is not None:
            cut = slice(len(trials))
            targets, parents, params = targets[cut], parents[cut], params_at(params, cut)
        winners = self.members.install(
            hook, hook.call(self.run, targets, parents, trials), trials, params
        )
        wanted = self.hooks.outcome_wanted
        outcome = outcome_of(targets, parents, trials, params, winners) if wanted else None
        self.end_generation(outcome, params, len(winners) / len(targets))
        self.pause_or_plan()

    def end_generation(self, outcome: Outcome | None, params: Params, success_rate: float) -> None:
        run, facts, self.generation = self.run, self.facts, None
        facts["generation"] += 1
        facts["bred_at"] = run.nfev
        if self.hooks.after_generation.providers:
            self.hooks.after_generation.call(run, outcome)
        if self.hooks.choose_migrants.providers:
            self._migrate()
        if run.nfev >= self.traces.due:
            self.traces.sample(run, self.hooks, params, success_rate)

    def _migrate(self) -> None:
        hook, size = self.hooks.choose_migrants, self.members.size
        if (answer := hook.call(self.run)) is not None:
            sources = checks.within(hook, checks.rows(hook, answer, size), 0, size)
            self.set_members(self.members.only(sources))

    def pause_or_plan(self) -> None:
        if self.pauses:
            self.phase = "paused"
        else:
            self.plan()

    # The other steps, which an asynchronous run takes too.

    def count(self, x: Floats, values: Values, ids: Rows | None = None) -> Points:
        """Add evaluated points to the tally and to `nfev`, and return them keyed by value."""
        points = self.tally.count(self.run, x, values, ids)
        self.facts.update(nfailed=self.tally.nfailed, nfev=self.run.nfev + len(x))
        self.show_best()
        return points

    def show_best(self) -> None:
        if not self.goal.objectives:
            self.facts["best"] = self.tally.best

    def shown(self, points: Points) -> Points:
        """Give counted points their keys, show them to `after_evaluation`, and return them."""
        if self.run.constrained:
            points = self._keyed(points)
        self.hooks.after_evaluation.call(self.run, points)
        return points

    def _keyed(self, points: Points) -> Points:
        f, key = points.f, checks.sort_key(self.hooks.sort_key, self.run, points)
        if self.goal.objectives:
            f = locked(np.where(f == np.inf, f, key.imag))
        return Points(points.x, f, key, points.columns)

    def survivors(self, points: Points, size: int) -> Rows:
        """The numbers of the points to keep, in rising order."""
        hook = self.hooks.survivors
        if hook.providers and (answer := hook.call(self.run, points, size)) is not None:
            return checks.survivors(hook, answer, len(points), size)
        return np.sort(points.key.argsort(kind="stable")[:size])

    def admit(self, points: Points) -> None:
        """Add new members, and with the first ones the points that were known beforehand."""
        known, self.known = self.known, None
        self.set_members(self.members.joined_by(joined([points, known]) if known else points))

    def wants_residuals(self, proposer: int | None) -> bool:
        asking = None if proposer is None else self.hooks.components[proposer]
        return getattr(asking, "needs_residuals", False)

    def receive(
        self,
        proposer: int | None,
        points: Points,
        residuals: Floats | None = None,
        seen: Array | None = None,
    ) -> None:
        """Give evaluated points back to their proposer, and install those that claim a row.

        `seen` are the members' keys as the proposer saw them, if trials have come in since.
        """
        self.proposals += 1
        if residuals is not None:
            columns = {**points.columns, **self.goal.residual_reader.columns(residuals, points.f)}
            points = Points(points.x, points.f, points.key, columns)
        hook = None if proposer is None else self.hooks.receivers.get(proposer)
        if hook and (claims := hook.call(self.run, points)) is not None:
            claims = claims if seen is None else self.members.still_fair(hook, claims, points, seen)
            self.members.install(hook, claims, points, {})

    def review(self) -> int:
        """Key the members anew, drop any surplus, ask whether to stop, and return the due size."""
        run, hooks = self.run, self.hooks
        if run.constrained:
            self.set_members(self.members.keyed(self._keyed(run.population)))
        size: int = hooks.population_size.call(run)
        if type(size) is not int or size != self.members.size:
            size = checks.population_size(hooks.population_size, size, run)
            if size < self.members.size:
                self.set_members(self.members.only(self.survivors(run.population, size)))
        self.ask_to_stop()
        return size

    def ask_to_stop(self) -> None:
        if (
            not self.run.stop_reason
            and (reason := self.hooks.should_stop.call(self.run)) is not None
        ):
            self.facts["stop_reason"] = checks.reason(self.hooks.should_stop, reason)

    def should_restart(self) -> bool:
        return checks.flag(self.hooks.should_restart, self.hooks.should_restart.call(self.run))

    def count_restart(self) -> None:
        self.facts.update(restarts=self.run.restarts + 1, restarted_at=self.run.nfev)

    def source(self, kind: str, proposer: int | None) -> str:
        """The name of the part that made a point of this kind."""
        parts, slot = self.hooks.parts, {"members": "initializer", "trials": "mutation"}.get(kind)
        if slot:
            return next(part.short_name for part in parts if part.slot == slot and not part.place)
        return "wrapper" if proposer is None else parts[proposer].short_name

    def open(self, phase: Phase, batch: Floats) -> None:
        """Make these points the open batch. They must be read-only, and in the box."""
        self.points, self.beyond, self.phase = batch, None, phase
        if len(batch) > (room := self.run.budget - self.run.nfev):
            self.points, self.beyond = batch[:room], batch[room:]

    def whole_batch(self) -> Floats:
        """The open batch, with the points for which the budget has no room."""
        return np.concatenate([each for each in (self.points, self.beyond) if each is not None])

    def stop(self, reason: str) -> None:
        self.facts["stop_reason"], self.phase = reason, "done"

    def reopen(self, budget: int) -> None:
        self.reserves.raise_budget(budget)
        if self.points is None:
            self.phase = "paused"
        elif self.beyond is not None:
            self.open(self.phase, locked(self.whole_batch()))

    def constrain(self, inequalities: int, equalities: int) -> None:
        """Make the run a constrained one, in which each point has so many constraint values."""
        self.tally.constraint_counts, self.facts["constrained"] = (inequalities, equalities), True
        self.hooks.wire(constrained=True)
        if self.members.size:  # all of which failed before they could reveal the constraints
            self.set_members(Members.nobody(self.run.dim))
            self.generation = self.sweep = None
            self.phase = "members"

    def lookahead(self) -> int | None:
        answer = self.hooks.lookahead.call(self.run)
        return None if answer is None else checks.count(self.hooks.lookahead, answer)

    def set_members(self, members: Members) -> None:
        self.members, self.facts["population"] = members, members.view

    def new_members(self, count: int) -> Floats:
        hook = self.hooks.initialize
        return checks.new_points(hook, hook.call(self.run, count), self.run.box, count)
