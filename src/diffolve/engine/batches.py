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
from diffolve.space.values import Values

_TABLES = ("objectives", "constraints", "residuals")
"""The fields of `Values` that the search takes besides `f`."""


@attrs.define(eq=False)
class _Filling:
    """The values of the open batch, row for row, while they arrive."""

    arrived: Mask
    f: Floats
    tables: dict[str, Floats]

    def put(self, rows: Rows, f: Floats, tables: dict[str, Floats]) -> None:
        self.f[rows] = f
        for name, table in tables.items():
            if name not in self.tables:
                self.tables[name] = np.full((len(self.f), table.shape[1]), np.nan)
            self.tables[name][rows] = table
        self.arrived[rows] = True  # last, so that an interrupt leaves no row half filled

    def values(self) -> Values:
        return Values(self.f, *map(self.tables.get, _TABLES))  # type: ignore[arg-type]


class Batches:
    """The flow of a synchronous run. `Overlap` has the same methods, for an asynchronous one."""

    def __init__(self, search: Search) -> None:
        self.search = search
        self._filling: _Filling | None = None
        self._handed = 0
        """Points with an id below this have been handed out, so their values may be told."""
        self._suggested = 0
        """Points with an id below this are not suggested again, unless they are in `_again`."""
        self._again: list[int] = []

    def start(self, x0: Floats | None, alone: bool) -> None:
        self.search.start(x0, alone)

    @property
    def nfev(self) -> int:
        """The number of values that have arrived, including those of the open batch."""
        arrived = int(np.count_nonzero(self._filling.arrived)) if self._filling else 0
        return self.search.run.nfev + arrived

    @property
    def waiting_count(self) -> int:
        assert self.search.points is not None
        return len(self.search.points) + self.search.run.nfev - self.nfev

    def waiting(self) -> Rows:
        """The ids of the open batch that have no value yet."""
        first, x = self.search.run.nfev, self.search.points
        if self._filling:
            return first + np.flatnonzero(~self._filling.arrived)
        return np.arange(first, first + (0 if x is None else len(x)))

    def is_open(self, ids: Rows) -> Any:
        """Which of these ids have been handed out, and await their values."""
        rows, x = ids - self.search.run.nfev, self.search.points
        found = (rows >= 0) & (rows < (0 if x is None else len(x))) & (ids < self._handed)
        return found & ~self._filling.arrived.take(rows, mode="clip") if self._filling else found

    def suggest(self, n: int) -> Rows:
        """Hand out the ids of up to n waiting points that have not been suggested."""
        ids = self.waiting()
        due = ids >= self._suggested
        ids = ids[due | np.isin(ids, self._again) if self._again else due][:n]
        if len(ids):
            self._again = [each for each in self._again if each not in ids]
            self._suggested = max(self._suggested, ids.item(-1) + 1)
            self._handed = max(self._handed, self._suggested)
        return ids

    def suggest_again(self, id: int) -> None:
        self._again.append(id)

    def suggest_all_again(self) -> None:
        """Let `suggest` give the open points once more, since whoever had them may be gone."""
        self._suggested, self._again = 0, []

    def ask(self) -> Floats:
        """Hand out all points of the open batch that have no value yet."""
        x = self.search.points
        assert x is not None
        self._handed = self._suggested = self.search.run.nfev + len(x)
        return x[~self._filling.arrived] if self._filling else x

    def points(self, ids: Rows) -> Floats:
        assert self.search.points is not None
        return self.search.points[ids - self.search.run.nfev]

    def sources(self, ids: Rows) -> list[str]:
        """The name of the part that made each of these open points."""
        return [self.search.source(self.search.phase, self.search.proposer)] * len(ids)

    def constrain(self, inequalities: int, equalities: int) -> None:
        self.search.constrain(inequalities, equalities)
        if self._filling:  # only failed points came before
            self._filling.tables.pop("constraints", None)

    def take(self, ids: Rows, values: Values) -> None:
        """Keep the values of these open points until `proceed` finds the batch complete."""
        assert self.search.points is not None
        search, size = self.search, len(self.search.points)
        rows = ids - search.run.nfev
        tables = {name: table for name in _TABLES if (table := getattr(values, name)) is not None}
        if search.phase != "proposal" or not search.wants_residuals(search.proposer):
            tables.pop("residuals", None)
        if self._filling is None and rows.tobytes() == np.arange(size).tobytes():
            copies = {name: table.copy() for name, table in tables.items()}
            self._filling = _Filling(np.ones(size, bool), values.f.copy(), copies)
            return
        filling = self._filling or _Filling(np.zeros(size, bool), np.empty(size), {})
        filling.put(rows, values.f, tables)
        self._filling = filling

    def proceed(self) -> None:
        """Let the search go on if the open batch is complete, or if the search has paused."""
        if self.search.phase == "paused":
            self.search.plan()
        elif (batch := self._filling) and np.count_nonzero(batch.arrived) == len(batch.f):
            self._filling = None
            self.search.advance(batch.values())

    def stop(self, reason: str) -> None:
        self.search.stop(reason)

    def reopen(self, budget: int) -> None:
        """Go on after a stop, or to a larger budget, which may lengthen the open batch."""
        arrived, self._filling = self._arrived(), None
        self.search.reopen(budget)
        if arrived:
            self.take(*arrived)

    def tally(self) -> Tally:
        """The search's tally, with the values of the open batch that have arrived so far."""
        tally = self.search.tally
        if arrived := self._arrived():
            ids, values = arrived
            tally = attrs.evolve(tally, history=[*tally.history])
            tally.count(self.search.run, self.points(ids), values, ids)
        return tally

    def uncounted(self, id: int) -> bool:
        """Whether a point that has its value may yet turn out to be the best."""
        return id >= self.search.run.nfev

    def capture(self) -> dict[str, Any]:
        told = None
        if arrived := self._arrived():
            ids, values = arrived
            told = {"ids": ids} | {name: getattr(values, name) for name in ("f", *_TABLES)}
        return {
            "told": told,
            "handed": self._handed,
            "suggested": self._suggested,
            "again": self._again,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._handed, self._suggested = state["handed"], state["suggested"]
        self._again = state["again"]
        if told := state["told"]:
            self.take(told["ids"], Values(**{name: told[name] for name in ("f", *_TABLES)}))

    def _arrived(self) -> tuple[Rows, Values] | None:
        """The ids and values of the open batch that have arrived, if any have."""
        if not (batch := self._filling) or not len(rows := np.flatnonzero(batch.arrived)):
            return None
        return rows + self.search.run.nfev, batch.values().take(rows)
