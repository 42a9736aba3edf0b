"""A generation under immediate update, in which each trial sees the winners before it.

Trials are built a few at a time. None goes out that was built from a member which has been replaced
since: it is built again, with those that follow it. Unless the parts declare that they read only
their donors, that is after every acceptance.

The open batch is the next trial, and with `search.joins_trials` also those after it that no verdict
in the batch can affect. Either way, the same points are evaluated in the same order.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import attrs
import numpy as np

from diffolve.authoring import Floats, Mask, Params, Points, Rows
from diffolve.authoring.arrays import locked
from diffolve.authoring.outcome import outcome_of, params_at
from diffolve.authoring.points import joined
from diffolve.engine import checks

if TYPE_CHECKING:
    from diffolve.engine.search import Search

# Up to so many coordinates in the trials built at once, copies save too little memory to pay.
_FEW_IF_MOST_ARE_DROPPED = 400
_FEW_IF_MOST_ARE_USED = 4000


@attrs.define(eq=False)
class Sweep:
    """How far a generation under immediate update has come."""

    lookahead: int
    """How many trials are built at once."""
    judged: int = 0
    accepted: int = 0
    parents: Points | None = None
    trials: Floats | None = None
    """The trials that were built ahead, row for row with `parents`; None once all are outdated."""
    offset: int = 0
    """How many of `trials` have been judged."""
    reads: list[Sequence[int]] | None = None
    """The rows that each of `trials` was built from, its target first; None if they are unknown."""
    best: int | None = None
    """The row of the best member, if `trials` were built from it."""
    replaced: set[int] = attrs.field(factory=set)
    """The rows that have been written since `trials` were built."""
    verdicts: list[tuple[Points, Points, Mask]] = attrs.field(factory=list)
    """Each parent, trial and acceptance so far, if a component wants the outcome."""

    def open_next(self, search: "Search", targets: Rows, params: Params) -> None:
        if self.trials is None or self.offset == len(self.trials):
            self._build(search, targets, params, [])
        elif self.reads and not self.replaced.isdisjoint(rows := self.reads[self.offset]):
            self._build(search, targets, params, rows[1:])
        # Until a point has a value, any trial may reveal constraints, and so end the generation.
        joins = search.joins_trials and self._reads_few_rows and search.tally.best.f < math.inf
        self.open_together(search, self._count_independent(search, targets) if joins else 1)

    @property
    def _reads_few_rows(self) -> bool:
        """Whether each of `trials` depends on a few known rows, and so on few of the verdicts."""
        return self.reads is not None and self.best is None

    def _build(
        self, search: "Search", targets: Rows, params: Params, donors: Sequence[int]
    ) -> None:
        """Build the next trials. If the first has been built before, it keeps its `donors`."""
        ahead, reads = slice(self.judged, self.judged + self.lookahead), search.hooks.reads
        targets, self.offset = targets[ahead], 0
        self.parents = search.members.view.take(targets)
        if search.hooks.reads_only_donors:
            reads.begin(targets, donors)
        trials = search.breed(targets, self.parents, params_at(params, ahead))
        # A copy, because a component may build the next ones in the same array.
        self.trials = locked(trials.copy())
        self.reads, self.best, self.replaced = reads.end(), reads.best, set()

    def _count_independent(self, search: "Search", targets: Rows) -> int:
        """How many of the next trials read no row that an earlier one of them may take."""
        assert self.reads is not None
        hook, reads = search.hooks.rows_at_stake, self.reads[self.offset :]
        targets = targets[self.judged : self.judged + len(reads)]
        if hook is None or (answer := hook.call(search.run, targets)) is None:
            return 1
        unsure = self.replaced.copy()
        for count, row in enumerate(checks.rows(hook, answer, len(reads)).tolist()):
            if not unsure.isdisjoint(reads[count]):
                return count
            unsure.add(row)
        return len(reads)

    @property
    def ahead(self) -> Floats:
        """The open trial, and those built to follow it."""
        assert self.trials is not None
        return self.trials[self.offset :]

    def open_together(self, search: "Search", count: int) -> None:
        """Open the first `count` of `ahead`, none of whose verdicts may affect a later one."""
        assert self.trials is not None
        search.open("trials", self.trials[self.offset : self.offset + count])

    def select(self, search: "Search", trials: Points) -> None:
        assert search.generation is not None and self.parents is not None
        (targets, _, params), run, hook = search.generation, search.run, search.hooks.select
        first, offset, count = self.judged, self.offset, len(trials.f)
        self.offset, self.judged = offset + count, (judged := first + count)
        parents = self.parents[offset : offset + count]
        answer = hook.call(run, targets[first:judged], parents, trials)
        winners, rows = search.members.install_few(hook, answer, trials, params, first)
        if winners:
            self.accepted += len(winners)
            self._note_replaced(search, rows)
        if search.hooks.outcome_wanted:
            few = _FEW_IF_MOST_ARE_USED if self._reads_few_rows else _FEW_IF_MOST_ARE_DROPPED
            if self.parents.x.size > few:  # a slice keeps alive all the rows built with it
                parents, trials = parents.copy(), trials.copy()
            won = np.zeros(count, bool)
            won.put(winners, True)
            self.verdicts.append((parents, trials, won))
        if judged < len(targets) and run.nfev < run.budget:
            self.open_next(search, targets, params)
        else:
            self._close(search, targets[:judged], params_at(params, slice(judged)))

    def _note_replaced(self, search: "Search", rows: list[int]) -> None:
        self.replaced.update(rows)
        if self.reads is None or (
            self.best is not None
            and (self.best in self.replaced or self.best != search.members.view.key.argmin())
        ):
            self.trials = None

    def _close(self, search: "Search", targets: Rows, params: Params) -> None:
        search.sweep, outcome = None, None
        if self.verdicts:
            parents, trials, verdicts = zip(*self.verdicts, strict=True)
            won = np.concatenate(verdicts).nonzero()[0]
            outcome = outcome_of(targets, joined(parents), joined(trials), params, won)
        search.end_generation(outcome, params, self.accepted / self.judged)
        search.pause_or_plan()
