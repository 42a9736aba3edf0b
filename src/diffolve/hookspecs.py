"""Every hook that the engine calls, in the order of a run.

An implementation names only the parameters that it needs. For n trials in d variables,
`targets` is (n,) row numbers of `run.population`; `parents` holds those rows; `x` and `mutants`
are (n, d); `F` and `CR` are numbers or (n, 1) columns; `params` is all that `control` returned.
`rng` is a NumPy generator of the component's own, one for each hook. Components always minimize,
never change their arguments, and copy any array that they keep.
"""

from collections.abc import Mapping
from typing import Any, Protocol

import pluggy
from numpy.random import Generator

from diffolve.authoring import (
    Child,
    Donors,
    Floats,
    Mask,
    Outcome,
    Params,
    PerTrial,
    Points,
    Rows,
    Run,
)

SLOTS = {
    "initializer": "initialize",
    "population": "population_size",
    "update": "choose_targets",
    "control": "control",
    "mutation": "mutate",
    "repair": "repair",
    "crossover": "crossover",
    "constraint_handling": "sort_key",
    "selection": "select",
    "stopping": "should_stop",
    "extras": None,
    "neighbourhood": "choose_neighbours",
}
"""Each slot, and the hook that its component must implement.

A checkpoint numbers its components in this order, so a new slot goes last.
"""

LIST_SLOTS = ("stopping", "extras")

_event = pluggy.HookspecMarker("diffolve")
_question = _event(firstresult=True)


class Hooks(Protocol):
    """The hook specifications. Any component may wrap any of them with `wrapper=True`."""

    @_question
    def members_for_donors(self, count: int) -> int | None:
        """The fewest members with which each target has `count` neighbours, if that is in doubt.

        Asked before the run, for a mutation that declares `min_population = count + 1`. Raise
        `ConfigError` if no population would do.
        """

    @_event
    def on_start(self, run: Run, rng: Generator) -> None:
        """Called before a population is drawn: at the start, and at each restart.

        Reset state here. Raise `ConfigError` to refuse a run that the component cannot serve.
        """

    @_question
    def population_size(self, run: Run) -> int:
        """The number of members from now on, at least `run.min_population`.

        The worst members go when it falls; the initializer adds members when it rises.
        """

    @_question
    def initialize(self, run: Run, size: int, rng: Generator) -> Floats:
        """At least `size` new members in the box. All are evaluated, and the best are kept."""

    @_question
    def choose_targets(self, run: Run, rng: Generator) -> Rows:
        """The rows that get a trial in this generation, in order. A row may repeat."""

    @_question
    def lookahead(self, run: Run) -> int | None:
        """Declare that trials go stale at an acceptance, and how many to build at once.

        They are then judged in order, and built again once a member that they were built from is
        replaced. Without an answer, the generation is built and evaluated as one batch.
        """

    @_question
    def control(self, run: Run, parents: Points, rng: Generator) -> Params:
        """`F`, `CR` and any other parameters of the generation, each a number or a column.

        Columns travel with accepted trials, and come back in `parents.columns`.
        """

    @_question
    def choose_neighbours(self, run: Run, targets: Rows, rng: Generator) -> Rows | None:
        """The members from which each target may take its donors, or None for all of them.

        Either an (n, m) table, with m different rows other than itself for each target; or a whole
        number for each member of the population, where equal numbers make a group.
        """

    @_question
    def mutate(
        self,
        run: Run,
        targets: Rows,
        parents: Points,
        F: PerTrial,
        params: Params,
        donors: Donors,
        rng: Generator,
    ) -> Floats:
        """One finite mutant for each target. Mutants may leave the box.

        `donors` chooses rows within each target's neighbourhood. A coordinate in `run.box.ring`
        that leaves the box comes back in at the other end.
        """

    @_question
    def repair(self, run: Run, x: Floats, parents: Points, rng: Generator) -> Floats:
        """The mutants, brought into the box. Asked again if crossover leaves the box."""

    @_question
    def crossover(
        self,
        run: Run,
        parents: Points,
        mutants: Floats,
        CR: PerTrial,
        params: Params,
        rng: Generator,
    ) -> Floats:
        """One trial from each parent and its mutant."""

    @_question
    def sort_key(self, run: Run, points: Points) -> Floats | tuple[Floats, Floats]:
        """One number for each point, lower being better; or two, the second breaking ties.

        It becomes `points.key`, so it must not depend on the other points of the call, and its
        rule may change only between generations. Failed points rank last whatever it says. Not
        asked when the problem has no constraints.
        """

    @_event
    def after_evaluation(self, run: Run, points: Points, rng: Generator) -> None:
        """Called once a batch of new members, trials or proposed points has been counted."""

    @_question
    def select(
        self, run: Run, targets: Rows, parents: Points, trials: Points, rng: Generator
    ) -> Rows:
        """The population row that each trial takes, or -1. The best claimant of a row wins."""

    @_question
    def rows_at_stake(self, run: Run, targets: Rows) -> Rows | None:
        """A row for each of the next trials, of which the first k can take only the first k rows.

        A selection in which a trial can only replace its target returns `targets`. An immediate
        update then evaluates independent trials together, so `select` must judge those as it would
        one by one.
        """

    @_question
    def survivors(self, run: Run, points: Points, size: int) -> Rows:
        """Which `size` of these points to keep, where their keys alone cannot tell.

        Asked when the population shrinks, and for the front that a run reports. Changes nothing.
        """

    @_event
    def after_generation(self, run: Run, outcome: Outcome, rng: Generator) -> None:
        """Called once a generation's winners are installed. Adaptive components learn here."""

    @_question
    def choose_migrants(self, run: Run, rng: Generator) -> Rows | None:
        """For each row of the population, the row of which it becomes a copy; or None for no move.

        Asked after `after_generation`. A copy keeps its value, so it costs no evaluation.
        """

    @_question
    def trials_of(self, run: Run, child: Child, outcome: Outcome) -> Mask:
        """Which of these trials were made by a child of this component.

        The child's `after_generation` gets only those, and is skipped if there are none, unless it
        declares `sees_all_trials`. Without this hook, children see what their parent does.
        """

    @_question
    def trace(self, run: Run) -> Mapping[str, float]:
        """Numbers for `result.traces`, by name. Asked after some generations; changes nothing."""

    @_question
    def should_stop(self, run: Run) -> str | None:
        """A reason to stop, or None. Asked between generations and between proposals."""

    @_question
    def propose(self, run: Run, rng: Generator) -> Floats | None:
        """Extra points to evaluate between generations, or None.

        Asked again after each `receive`, until it gives None; but after ten populations' worth
        of points, a generation goes first. It is still asked once a stopping rule has set
        `run.stop_reason`, so that a final polish can run.
        """

    @_question
    def receive(self, run: Run, points: Points, rng: Generator) -> Rows | None:
        """Take this component's proposal back, evaluated, and cut short if the budget ended.

        Returns None or, like `select`, the population row that each point takes. The `control`
        columns of such a row become NaN, as for a new member.
        """

    @_question
    def reserve(self, run: Run, budget: int) -> int:
        """How many evaluations of the whole `budget` to keep back for this component.

        Once the search has ended, unless by the callback, `run.closing` is set and only such
        components are asked to `propose`. A larger budget may let the search go on afterwards.
        """

    @_question
    def should_restart(self, run: Run) -> bool | None:
        """True to discard the population and draw a new one. The best point is remembered."""

    @_question
    def conclude(self, run: Run) -> Mapping[str, Any] | None:
        """Plain data for `result.conclusions`, by name. Changes nothing, and evaluates nothing.

        Asked whenever a result is made, also for a callback. The name `"estimate"` reports a point
        in place of the best: a mapping with `x`, `f` and, if the run has any, `constraints`. The
        name of a field that a result leaves to its parts, such as `fun_error`, fills that field.
        """


HOOK_NAMES = tuple(name for name in vars(Hooks) if not name.startswith("_"))
