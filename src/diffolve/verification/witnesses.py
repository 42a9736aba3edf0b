"""The sample of a run's evaluations that is kept, so that it can be evaluated again.

It holds the run's first evaluations, which lie all over the box; later ones, about 3.5% of the run
apart; and a recent point that breaks a constraint. All have a finite value, and none is chosen by
that value, so noise does not bias them.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np

from diffolve.authoring import Floats, Rows
from diffolve.space.space import Space
from diffolve.space.values import Values
from diffolve.verification.comparison import MOST_POINTS, Witness, typical_sizes

_FOR_SIZES = 16
_MOST_NUMBERS = 2_000_000
_SPACING, _MOST_AT_ONCE = 1.035, 4
_VIOLATING_SPACING = 1.1
# Finer near the bounds, where a search spends little time and a change is easily missed.
_CELL_EDGES = (0.05, 0.2, 0.4, 0.6, 0.8, 0.95)


@attrs.define(eq=False)
class Witnesses:
    """A run's sample. Only one that is `resumable` keeps more than its first few points."""

    dim: int
    resumable: bool = False
    blocks: list[Floats] = attrs.field(factory=list)
    """Tables with a row for each witness, in the order of the run: its x, then what it gave."""
    count: int = 0
    due: float = 0.0
    """The number of evaluations after which the next witness is wanted."""
    violating: Witness | None = None
    """A point that shows whether a constraint was loosened, if that gives 0 wherever it is met."""
    violating_due: float = 0.0

    @property
    def wants_more(self) -> bool:
        return self.due < math.inf

    def keep_none(self) -> None:
        """Spare the work in a run that nothing will be checked against."""
        self.due = self.violating_due = math.inf

    def offer(self, nfev: int, values: Values, points_at: Callable[[Rows], Floats]) -> None:
        """Keep some of the evaluations that follow the first `nfev`, if any are due.

        `points_at` gives rows of their points, in the user's units.
        """
        if nfev + len(values.f) > self.due:
            self._keep(nfev, values, points_at)
        if values.constraints is not None and nfev >= self.violating_due:
            breaks = (values.constraints > 0).any(axis=1) & np.isfinite(values.f)
            if len(rows := np.flatnonzero(breaks)[:1]):
                self.violating = Witness(points_at(rows)[0], values.take(rows).rows()[0])
                self.violating_due = _VIOLATING_SPACING * nfev

    def _keep(self, nfev: int, values: Values, points_at: Callable[[Rows], Floats]) -> None:
        most = max(_MOST_NUMBERS // self.dim, _FOR_SIZES) if self.resumable else _FOR_SIZES
        early = min(max(most // 2, _FOR_SIZES), MOST_POINTS)
        wanted = early - self.count if self.count < early else _MOST_AT_ONCE
        if len(rows := np.isfinite(values.f).nonzero()[0][:wanted]):
            numbers = values.f[rows, None] if values.is_bare else values.take(rows).rows()
            self.blocks.append(np.concatenate([points_at(rows), numbers], axis=1))
            self.count += len(rows)
            if self.count >= early:
                growth = _SPACING ** min(len(rows), _MOST_AT_ONCE)
                self.due = math.inf if self.count >= most else (nfev + len(values.f)) * growth

    def first(self, count: int) -> list[Witness]:
        """The earliest witnesses, as far as there are so many."""
        return [*map(self._witness, self._table()[:count])]

    def few(self) -> list[Witness]:
        """The witnesses that a study stores: the first two, and one that breaks a constraint."""
        return [*self.first(2), *filter(None, [self.violating])]

    def sizes(self, width: int) -> Floats:
        """The `typical_sizes` of the `width` numbers that each point gives."""
        return typical_sizes(self._table()[:_FOR_SIZES, self.dim :].reshape(-1, width))

    def spread(self, space: Space, count: int) -> list[Witness]:
        """Up to `count` witnesses, of which any first few are spread over the box and the run."""
        if not self.count:
            return []
        table = self._table()
        by_place = _covering(space.box.to_unit(space.encode(table[:, : self.dim])))
        by_time = _halving(len(table))
        chosen: dict[int, None] = {}
        for order in itertools.cycle([by_place, by_time, by_place]):
            if len(chosen) == min(count, len(table)):
                break
            chosen[next(row for row in order if row not in chosen)] = None
        return [*filter(None, [self.violating]), *map(self._witness, table[[*chosen]])]

    def capture(self) -> dict[str, Any]:
        violating = self.violating and np.append(self.violating.x, self.violating.row)
        return {"table": self._table(), "due": self.due, "violating": violating}

    def restore(self, state: dict[str, Any]) -> None:
        self.count, self.due = len(state["table"]), state["due"]
        self.blocks = [state["table"]] if self.count else []
        self.violating = None if state["violating"] is None else self._witness(state["violating"])

    def _table(self) -> Floats:
        if len(self.blocks) > 1:
            self.blocks = [np.concatenate(self.blocks)]
        return self.blocks[0] if self.blocks else np.empty((0, self.dim + 1))

    def _witness(self, row: Floats) -> Witness:
        return Witness(row[: self.dim], row[self.dim :])


def _covering(unit: Floats) -> Iterator[int]:
    """All rows of these points in the unit cube, each next one reaching the most new ground.

    The range of each variable is cut into cells. Once no point adds a cell, all count as new again.
    """
    cells, variables = np.digitize(unit, _CELL_EDGES), np.arange(unit.shape[1])
    covered = np.zeros((len(_CELL_EDGES) + 1, unit.shape[1]), bool)
    left = np.arange(len(unit))
    while len(left):
        gains = np.count_nonzero(~covered[cells[left], variables], axis=1)
        if not gains.any():
            covered[:] = False
            continue
        row = left.item(gains.argmax())
        covered[cells[row], variables], left = True, left[left != row]
        yield row


def _halving(count: int) -> Iterator[int]:
    """The numbers below `count`: the last, and then ever finer steps. Some come more than once."""
    step = 1 << count.bit_length()
    while step:
        yield from range(count - 1, -1, -step)
        step //= 2
