"""Notes which members each trial is built from, so that an immediate update can keep the rest.

A trial that was built ahead is exactly what it would be if built now, until one of those members
is replaced. It is then built again from the same rows. New rows would make a fresh winner a rarer
donor than any other member.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from diffolve.authoring import Donors, Rows, Run, all_rows


class Reads:
    """What the mutations of a run have asked of their donors, while a few trials were built."""

    def __init__(self) -> None:
        self.table: list[list[int]] | None = None
        """A list of all trials' targets, and then one for each donor, with -1 where a trial has
        none. None while nothing is noted, and once a trial may depend on any member."""
        self.best: int | None = None
        """The row of the best member, if a mutation has asked for it."""
        self._building: list[int] | None = None
        """The numbers of the trials that the running mutation is to build, unless it builds all."""
        self._earlier: list[int] = []

    def begin(self, targets: Rows, earlier: Sequence[int]) -> None:
        """Start noting. `earlier` are the donors that the first trial must get again, if any."""
        self.table, self.best = [targets.tolist()], None
        self._earlier = [row for row in earlier if row >= 0] if earlier else []

    def end(self) -> list[Sequence[int]] | None:
        """Stop noting, and return each trial's target and donors, if they are known."""
        table, self.table = self.table, None
        return None if table is None else [*zip(*table, strict=True)]

    def of_child(self, trials: Rows, mutate: Callable[..., Any], *arguments: Any) -> Any:
        """Call a child's `mutate`, and note its donors for just these of its parent's trials."""
        of_parent, own = self._building, np.asarray(trials).tolist()
        self._building = own if of_parent is None else [of_parent[each] for each in own]
        mutants = mutate(*arguments)
        self._building = of_parent
        return mutants

    def donors(self, run: Run, targets: Rows, rng: Generator) -> Donors:
        if self.table:
            known = self.table[0]
            if self._building is not None:
                known = [known[number] for number in self._building]
            if known == targets.tolist():
                return _NotedDonors(run, targets, rng, self)
            self.end()  # a parent has picked these targets without saying whose trials they are
        return Donors(run, targets, rng)

    def note(self, donors: Rows) -> Rows:
        """Add these (k, n) donors, and return them with the first trial's earlier ones put back."""
        table, building, k = self.table, self._building, len(donors)
        if table is None:
            return donors
        if len(self._earlier) >= k and (building is None or 0 in building):
            donors, first = donors.copy(), building.index(0) if building else 0
            donors[:, first], self._earlier = self._earlier[:k], self._earlier[k:]
        if building is None:
            table += donors.tolist()
            return donors
        for rows in donors.tolist():
            table.append([-1] * len(table[0]))
            for number, row in zip(building, rows, strict=True):
                table[-1][number] = row
        return donors


class _NotedDonors(Donors):
    __slots__ = ("_reads",)

    def __init__(self, run: Run, targets: Rows, rng: Generator, reads: Reads) -> None:
        self._run, self._targets, self._rng, self._reads = run, targets, rng, reads

    def draw(self, count: int, distinct: bool = True) -> Rows:
        return self._reads.note(Donors.draw(self, count, distinct))

    def use(self, rows: Rows) -> Rows:
        # Row -1 must be known as the last one when that is replaced.
        rows = all_rows(len(self._run.population.f))[Donors.use(self, rows)]
        return self._reads.note(rows) if rows.ndim == 2 else self._reads.note(rows[None])[0]

    def best(self) -> Rows:
        rows = super().best()
        self._reads.best = rows.item(0) if len(rows) else self._reads.best
        return rows

    def nearest(self) -> Rows:
        self._reads.end()  # any member may come nearer
        return super().nearest()

    @property
    def everyone(self) -> Donors:
        return self
