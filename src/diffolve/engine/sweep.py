"""A generation under immediate update, whose trials are judged one by one.

Trials are built a few at a time, and again after each acceptance, so no trial that goes out was
built from an outdated population. The open batch is the next trial alone, unless the caller knows
that several are independent, and opens those together.
"""

from typing import TYPE_CHECKING

import attrs
import numpy as np

from diffolve.authoring import Floats, Mask, Params, Points, Rows
from diffolve.authoring.arrays import locked
from diffolve.authoring.outcome import outcome_of, params_at
from diffolve.authoring.points import joined

if TYPE_CHECKING:
    from diffolve.engine.search import Search

_FEW_COORDINATES = 400  # up to this, a copy would cost more time than its memory is worth
_WON, _LOST = locked(np.ones(1, bool)), locked(np.zeros(1, bool))


@attrs.define(eq=False)
class Sweep:
    """How far a generation under immediate update has come."""

    lookahead: int
    """How many trials are built at once."""
    judged: int = 0
    accepted: int = 0
    parents: Points | None = None
    trials: Floats | None = None
    """The trials that were built ahead and are not yet stale, row for row with `parents`."""
    offset: int = 0
    """How many of `trials` have been judged."""
    verdicts: list[tuple[Points, Points, Mask]] = attrs.field(factory=list)
    """Each parent, trial and acceptance so far, if a component wants the outcome."""

    def open_next(self, search: "Search", targets: Rows, params: Params) -> None:
        if self.trials is None or self.offset == len(self.trials):
            ahead = slice(self.judged, self.judged + self.lookahead)
            targets, self.offset = targets[ahead], 0
            self.parents = search.members.view.take(targets)
            trials = search.breed(targets, self.parents, params_at(params, ahead))
            # A copy, because a component may build the next ones in the same array.
            self.trials = locked(trials.copy())
        search.points, search.beyond, search.phase = self.trials[self.offset, None], None, "trials"

    @property
    def ahead(self) -> Floats:
        """The open trial, and those built to follow it."""
        assert self.trials is not None
        return self.trials[self.offset :]

    def open_together(self, search: "Search", count: int) -> None:
        """Open the first `count` of `ahead`, none of whose verdicts may affect a later one."""
        search.open("trials", self.ahead[:count])

    def select(self, search: "Search", trials: Points) -> None:
        assert search.generation is not None and self.parents is not None
        (targets, _, params), run, hook = search.generation, search.run, search.hooks.select
        first, offset, count = self.judged, self.offset, len(trials.f)
        self.offset, self.judged = offset + count, (judged := first + count)
        parents = self.parents[offset : offset + count]
        claims = hook.call(run, targets[first:judged], parents, trials)
        if count == 1:
            accepted = int(search.members.install_one(hook, claims, trials, params, first))
            won = _WON if accepted else _LOST
        else:
            own = params_at(params, slice(first, judged))
            won = np.zeros(count, bool)
            won[winners := search.members.install(hook, claims, trials, own)] = True
            accepted = len(winners)
        if accepted:
            self.trials, self.accepted = None, self.accepted + accepted
        if search.hooks.outcome_wanted:
            # A slice keeps alive all the rows that were built with it.
            if self.lookahead * parents.x.shape[1] > _FEW_COORDINATES:
                parents, trials = parents.copy(), trials.copy()
            self.verdicts.append((parents, trials, won))
        if judged < len(targets) and run.nfev < run.budget:
            self.open_next(search, targets, params)
        else:
            self._close(search, targets[:judged], params_at(params, slice(judged)))

    def _close(self, search: "Search", targets: Rows, params: Params) -> None:
        search.sweep, outcome = None, None
        if self.verdicts:
            parents, trials, verdicts = zip(*self.verdicts, strict=True)
            won = np.concatenate(verdicts).nonzero()[0]
            outcome = outcome_of(targets, joined(parents), joined(trials), params, won)
        search.end_generation(outcome, params, self.accepted / self.judged)
        search.pause_or_plan()
