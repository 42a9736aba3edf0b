"""A synchronous run, seen point by point: values may arrive in pieces and in any order.

A point's id is its place among all evaluations: the run's `nfev` when its batch opened, plus its
row. The search sees nothing of a batch until all its values are there.
"""

from typing import Any

import attrs
import numpy as np

from diffolve.authoring import Floats, Mask, Rows
from diffolve.engine.search import Search
from diffolve.engine.tally import Tally


@attrs.define(eq=False)
class _Filling:
    """The values of the open batch, row for row, while they arrive."""

    arrived: Mask
    f: Floats
    constraints: Floats | None = None
    residuals: Floats | None = None

    def put(
        self, rows: Rows, f: Floats, constraints: Floats | None, residuals: Floats | None
    ) -> None:
        self.f[rows] = f
        self.constraints = self._with_rows(self.constraints, rows, constraints)
        self.residuals = self._with_rows(self.residuals, rows, residuals)
        self.arrived[rows] = True  # last, so that an interrupt leaves no row half filled

    def _with_rows(self, table: Floats | None, rows: Rows, new: Floats | None) -> Floats | None:
        if new is not None:
            table = np.full((len(self.f), new.shape[1]), np.nan) if table is None else table
            table[rows] = new
        return table


class Batches:
    def __init__(self, search: Search) -> None:
        self.search = search
        self._filling: _Filling | None = None
        self.handed = 0
        """The ids below this have been handed out."""
        self._suggested = 0
        """The same since the run was loaded, but for those to be suggested `_again`."""
        self._again: list[int] = []

    def start(self, x0: Floats | None, alone: bool) -> None:
        self.search.start(x0, alone)

    @property
    def nfev(self) -> int:
        arrived = int(np.count_nonzero(self._filling.arrived)) if self._filling else 0
        return self.search.run.nfev + arrived

    @property
    def waiting_count(self) -> int:
        assert self.search.points is not None
        return len(self.search.points) + self.search.run.nfev - self.nfev

    def waiting(self) -> Rows:
        """The ids of the batch that have no value yet."""
        first, x = self.search.run.nfev, self.search.points
        if self._filling:
            return first + np.flatnonzero(~self._filling.arrived)
        return np.arange(first, first + (0 if x is None else len(x)))

    def is_open(self, ids: Rows) -> Any:
        rows, x = ids - self.search.run.nfev, self.search.points
        found = (rows >= 0) & (rows < (0 if x is None else len(x))) & (ids < self.handed)
        return found & ~self._filling.arrived.take(rows, mode="clip") if self._filling else found

    def suggest(self, n: int) -> Rows:
        ids = self.waiting()
        due = ids >= self._suggested
        ids = ids[due | np.isin(ids, self._again) if self._again else due][:n]
        if len(ids):
            self._again = [each for each in self._again if each not in ids]
            self._suggested = max(self._suggested, ids.item(-1) + 1)
            self.handed = max(self.handed, self._suggested)
        return ids

    def suggest_again(self, id: int) -> None:
        self._again.append(id)

    def ask(self) -> Floats:
        """All points that wait."""
        x = self.search.points
        assert x is not None
        self.handed = self._suggested = self.search.run.nfev + len(x)
        return x[~self._filling.arrived] if self._filling else x

    def points(self, ids: Rows) -> Floats:
        assert self.search.points is not None
        return self.search.points[ids - self.search.run.nfev]

    def sources(self, ids: Rows) -> list[str]:
        return [self.search.source(self.search.phase, self.search.proposer)] * len(ids)

    def constrain(self, inequalities: int, equalities: int) -> None:
        self.search.constrain(inequalities, equalities)
        if self._filling:  # only failed points came before
            self._filling.constraints = None

    def take(
        self, ids: Rows, f: Floats, constraints: Floats | None, residuals: Floats | None = None
    ) -> None:
        """Keep values for `proceed`."""
        assert self.search.points is not None
        search, size = self.search, len(self.search.points)
        rows = ids - search.run.nfev
        if search.phase != "proposal" or not search.wants_residuals(search.proposer):
            residuals = None
        if self._filling is None and rows.tobytes() == np.arange(size).tobytes():
            tables = [None if each is None else each.copy() for each in (constraints, residuals)]
            self._filling = _Filling(np.ones(size, bool), f.copy(), *tables)
            return
        filling = self._filling or _Filling(np.zeros(size, bool), np.empty(size))
        filling.put(rows, f, constraints, residuals)
        self._filling = filling

    def proceed(self) -> None:
        """Go on if the batch is complete, or if the search has paused."""
        if self.search.phase == "paused":
            self.search.plan()
        elif (batch := self._filling) and np.count_nonzero(batch.arrived) == len(batch.f):
            self._filling = None
            self.search.advance(batch.f, batch.constraints, batch.residuals)

    def stop(self, reason: str) -> None:
        self.search.stop(reason)

    def reopen(self, budget: int) -> None:
        pieces, self._filling = self._pieces(), None
        self.search.reopen(budget)
        if pieces:
            self.take(**pieces)

    def tally(self) -> Tally:
        """With the values that have arrived so far."""
        tally = self.search.tally
        if pieces := self._pieces():
            ids, f, constraints, _ = pieces.values()
            tally = attrs.evolve(tally, history=[*tally.history])
            tally.count(self.search.run, self.points(ids), f, constraints, ids)
        return tally

    def uncounted(self, id: int) -> bool:
        """Whether a point that has its value may yet turn out to be the best."""
        return id >= self.search.run.nfev

    def capture(self) -> dict[str, Any]:
        return {
            "told": self._pieces(),
            "handed": self.handed,
            "suggested": self._suggested,
            "again": self._again,
        }

    def restore(self, state: dict[str, Any], as_it_was: bool) -> None:
        """Unless `as_it_was`, the open points will be suggested again."""
        self.handed = state["handed"]
        if as_it_was:
            self._suggested, self._again = state["suggested"], state["again"]
        if state["told"]:
            self.take(**state["told"])

    def _pieces(self) -> dict[str, Any] | None:
        """What has arrived, as `take` takes it."""
        if not (batch := self._filling) or not len(rows := np.flatnonzero(batch.arrived)):
            return None
        return {
            "ids": rows + self.search.run.nfev,
            "f": batch.f[rows],
            "constraints": None if batch.constraints is None else batch.constraints[rows],
            "residuals": None if batch.residuals is None else batch.residuals[rows],
        }
