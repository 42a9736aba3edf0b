"""Notes which members each trial is built from, so that an immediate update can keep the rest.

A trial that was built ahead is exactly what it would be if built now, until one of those members
is replaced. It is then built again from the same rows. New rows would make a fresh winner a rarer
donor than any other member.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.random import Generator

from diffolve.authoring import Donors, Rows, Run


class Reads:
    """What the mutations of a run have asked of their donors, while a few trials were built."""

    def __init__(self) -> None:
        self.rows: list[list[int]] | None = None
        """For each trial, its target and then its donors. None while nothing is noted, and once a
        trial may depend on any member."""
        self.best: int | None = None
        """The row of the best member, if a mutation has asked for it."""
        self._building: Sequence[int] = ()
        """The numbers of the trials that the running mutation is to build."""
        self._earlier: list[int] = []

    def begin(self, targets: Rows, earlier: list[int]) -> None:
        """Start noting. `earlier` are the donors that the first trial must get again, if any."""
        self.rows, self._building = targets[:, None].tolist(), range(len(targets))
        self.best, self._earlier = None, earlier

    def end(self) -> list[list[int]] | None:
        """Stop noting, and return each trial's rows if they are known."""
        rows, self.rows = self.rows, None
        return rows

    @contextmanager
    def only(self, trials: Rows) -> Iterator[None]:
        """Note the donors of a child that builds only these of its parent's trials."""
        of_parent = self._building
        self._building = [of_parent[each] for each in np.asarray(trials).tolist()]
        yield
        self._building = of_parent

    def donors(self, run: Run, targets: Rows, rng: Generator) -> Donors:
        rows = self.rows
        if rows and [rows[number][0] for number in self._building] == targets.tolist():
            return _NotedDonors(run, targets, rng, self)
        self.end()  # a parent has picked these targets without saying whose trials they are
        return Donors(run, targets, rng)

    def note(self, donors: Rows) -> Rows:
        """Add these (k, n) donors, and return them with the first trial's earlier ones put back."""
        if (rows := self.rows) is None:
            return donors
        if len(self._earlier) >= (k := len(donors)) and 0 in self._building:
            donors = donors.copy()
            donors[:, self._building.index(0)], self._earlier = self._earlier[:k], self._earlier[k:]
        for number, more in zip(self._building, donors.T.tolist(), strict=True):
            rows[number] += more
        return donors


class _NotedDonors(Donors):
    __slots__ = ("_reads",)

    def __init__(self, run: Run, targets: Rows, rng: Generator, reads: Reads) -> None:
        self._run, self._targets, self._rng, self._reads = run, targets, rng, reads

    def draw(self, count: int, distinct: bool = True) -> Rows:
        return self._reads.note(super().draw(count, distinct))

    def use(self, rows: Rows) -> Rows:
        rows, size = super().use(rows), len(self._run.population.f)
        # Row -1 must be known as the last one when that is replaced.
        return self._reads.note(np.atleast_2d(rows % size)).reshape(rows.shape)

    def best(self) -> Rows:
        self._reads.best = int(self._run.population.key.argmin())
        return super().best()

    def nearest(self) -> Rows:
        self._reads.end()  # any member may come nearer
        return super().nearest()

    @property
    def everyone(self) -> Donors:
        return self
