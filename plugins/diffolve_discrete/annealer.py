"""What a walk tries next, and how hot it is.

The walk's point is always in normal form. It goes through rounds, each from hot to cold. Rounds are
timed by the run's evaluations, so the last one ends cold however few of those the walk has had.
`due` says what the open proposal holds, and changes only between proposals.
"""

import math
from typing import Literal

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import Floats, Points, Run
from diffolve_discrete.memory import Memory
from diffolve_discrete.moves import Neighbourhood, normal_form, nudged
from diffolve_discrete.walk import Walk

_SMALL_RISES = 20  # among all neighbours; the greatest of them is the unit of heat
_LEVELS = 0.02, 0.25  # the quantiles that recent rises can tell
_HOT, _COOLING = 1.7, 0.05
_ROUND_POWER = 1.5  # a round has at least the number of neighbours to this power
_SWEEPS_TO_COOL = 6  # a round that cannot try each neighbour so often starts colder
_LEAST_BATCH, _BATCHES_PER_SWEEP, _DRAWS_PER_POINT = 8, 10, 3
_FORGETTING, _SHARPNESS, _LEAST_ODDS = 0.995, 4, 0.15
_REACH, _LEAST_REACH = 0.3, 1e-6
_CLOSING = 0.1  # of the budget
_WORTHWHILE = 0.2  # the gain, in temperatures, for which nudges go on


@attrs.define(eq=False)
class Annealer:
    """Chooses the points that a `Walk` tries, and sets its heat."""

    near: Neighbourhood
    share: float
    batch: int
    walk: Walk = attrs.Factory(Walk)
    memory: Memory = attrs.Factory(Memory)
    spent: int = 0
    """The walk's evaluations. A batch of known points counts too, or a small problem would spin."""
    round_start: int = 0
    round_length: float = 0.0
    record: tuple[float, float] = (math.inf, math.inf)
    """The violation and value of the last best point that the walk found or went to."""
    due: Literal["start", "nudge", "move"] = "start"
    nudged: bool = False
    """Whether the smooth variables have had their turn since the last step."""
    reach: float = _REACH
    """A nudge's longest step, in box widths. It shrinks while the best point is refined."""
    move: int = 0
    outcomes: Floats = attrs.Factory(lambda self: np.zeros((len(self.near.moves), 2)), True)
    """For each move, the counts of its recent promising neighbours and of all."""
    recalled: tuple[Floats, Floats] | None = None
    """Known neighbours and their scores, to be judged with those that are being evaluated."""

    def ask(self, run: Run, rng: Generator) -> Floats | None:
        """The next points to evaluate, or None while the walk has had its share."""
        while self.spent <= self.share * run.nfev:
            batch = min(self.batch, max(int(self.near.size / _BATCHES_PER_SWEEP), _LEAST_BATCH))
            batch = max(batch, run.in_flight)  # or trials would take the other workers
            self._follow(run, batch)
            if self.due == "start":
                return normal_form(run.box, run.box.from_unit(rng.random(run.dim)))[None]
            if self.due == "nudge":
                return nudged(run.box, self.walk.x, self.reach, batch, rng)
            self.move = self._next_move(rng)
            move = self.near.moves[self.move]
            x = move.neighbours(run.box, self.walk.x, _DRAWS_PER_POINT * batch, rng)
            new, known, scores = self.memory.recall(x)
            wanted = new.cumsum() <= batch
            self.recalled = x[known & wanted], scores[known & wanted]
            if new.any():
                return x.compress(new & wanted, axis=0)
            self.spent += batch
            self._step(run, *self.recalled, rng)
        return None

    def tell(self, run: Run, points: Points, rng: Generator) -> None:
        scores = np.column_stack([points.f, points.violation])
        self.spent += len(points)
        if run.best.f in points.f:
            self.record = run.best.violation, run.best.f
        if self.due == "start":
            self._go_to(run, points.x[0], scores[0])
        elif self.due == "nudge":
            row = (rises := self.walk.rises(scores)).argmin()
            if rises[row] < 0:
                self._go_to(run, points.x[row], scores[row])
            self.nudged = bool(rises[row] >= -_WORTHWHILE * self.walk.temperature)
            self.due = "move" if self.nudged else "nudge"
            if _is_closing(run):
                self.reach = min(self.reach * (1.2 if rises[row] < 0 else 0.4), _REACH)
        else:
            assert self.recalled is not None
            self.memory.store(points.x, scores)
            x, known = self.recalled
            self._step(run, np.concatenate([points.x, x]), np.concatenate([scores, known]), rng)

    def _follow(self, run: Run, batch: int) -> None:
        """Begin a round if one is due, and take up a best point that another part has found."""
        if run.nfev >= self.round_start + self.round_length:
            shortest = max(self.near.size**_ROUND_POWER, _BATCHES_PER_SWEEP * batch) / self.share
            self.round_start, self.due = run.nfev, "start"
            self.round_length = max(run.remaining, 1) / max(run.remaining // shortest, 1)
        best, refining = run.best, _is_closing(run) and self.reach > _LEAST_REACH
        if refining or (best.violation, best.f + self.walk.temperature) < self.record:
            self.record = best.violation, best.f
            self._go_to(run, best.x, np.array([best.f, best.violation]))
        if refining:
            self.due = "nudge"
        elif not _is_closing(run):  # also once the budget has been raised
            self.reach = _REACH

    def _go_to(self, run: Run, x: Floats, score: Floats) -> None:
        self.walk.x, self.walk.score = normal_form(run.box, x), score.copy()
        self.memory.store(self.walk.x[None], score[None])
        self.due, self.nudged = "move", False

    def _next_move(self, rng: Generator) -> int:
        promising, tried = self.outcomes.T
        odds = ((promising + 0.1) / (tried + 1)) ** _SHARPNESS
        odds *= [move.size for move in self.near.moves]
        limits = (odds / odds.sum() + _LEAST_ODDS / len(odds)).cumsum()
        return int(limits.searchsorted(rng.random() * limits[-1]))

    def _step(self, run: Run, x: Floats, scores: Floats, rng: Generator) -> None:
        size, before = self.near.size, self.walk.x
        level = min(max(_SMALL_RISES / size, _LEVELS[0]), _LEVELS[1])
        heat = _HOT * _COOLING ** ((run.nfev - self.round_start) / self.round_length)
        heat *= min(_SMALL_RISES / size / level, 1)
        heat *= min(self.share * self.round_length / size / _SWEEPS_TO_COOL, 1)
        promising = self.walk.step(x, scores, level, heat, rng)
        self.outcomes *= _FORGETTING
        self.outcomes[self.move] += promising, len(x)
        if self.walk.x is not before:
            self.nudged = False
        elif not self.nudged and run.box.smooth.any():
            self.due = "nudge"


def _is_closing(run: Run) -> bool:
    """Whether to refine a sparse simplex, most of whose coordinates a descent probes in vain."""
    return run.remaining < _CLOSING * run.budget and any(
        1 < held < at.stop - at.start for at, held in run.box.simplexes
    )
