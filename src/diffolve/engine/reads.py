"""Notes which members each trial is built from, so that an immediate update can keep the rest.

A trial that was built ahead is exactly what it would be if built now, until one of those members
is replaced. It is then built again from the same rows. New rows would make a fresh winner a rarer
donor than any other member.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.random import Generator

from diffolve.authoring import Donors, Rows, Run


class Reads:
    """What the mutations of a run have asked of their donors, while a few trials were built."""

    def __init__(self) -> None:
        self.rows: list[list[int]] | None = None
        """For each trial, its target and then its donors. None while nothing is noted."""
        self.best: int | None = None
        """The row of the best member, if a mutation has asked for it."""
        self.everything = False
        """Whether a mutation has asked for something that depends on every member."""
        self._of_call: list[list[int]] = []
        """The items of `rows` for the trials that the running mutation is to build."""
        self._earlier: list[int] = []

    def begin(self, targets: Rows, earlier: list[int]) -> None:
        """Start noting. `earlier` are the donors that the first trial must get again, if any."""
        self.rows = self._of_call = targets[:, None].tolist()
        self.best, self.everything, self._earlier = None, False, earlier

    def end(self) -> list[list[int]] | None:
        """Stop noting, and return each trial's rows, unless all members were read."""
        rows, self.rows = self.rows, None
        return None if self.everything else rows

    @contextmanager
    def only(self, trials: Rows) -> Iterator[None]:
        """Note the donors of a child that builds only these of its parent's trials."""
        of_parent = self._of_call
        self._of_call = [of_parent[each] for each in trials.tolist()]
        yield
        self._of_call = of_parent

    def donors(self, run: Run, targets: Rows, rng: Generator) -> Donors:
        if self.rows is None:
            return Donors(run, targets, rng)
        return _NotedDonors(run, targets, rng, self)

    def note(self, donors: Rows) -> Rows:
        """Add these (k, n) donors, and return them with the first trial's earlier ones put back."""
        assert self.rows is not None
        if len(self._of_call) != donors.shape[1]:  # a parent has not said whose they are
            self.everything = True
            return donors
        if len(self._earlier) >= len(donors) and self._of_call[0] is self.rows[0]:
            donors = donors.copy()
            donors[:, 0], self._earlier = self._earlier[: len(donors)], self._earlier[len(donors) :]
        for rows, more in zip(self._of_call, donors.T.tolist(), strict=True):
            rows += more
        return donors


class _NotedDonors(Donors):
    __slots__ = ("_reads",)

    def __init__(self, run: Run, targets: Rows, rng: Generator, reads: Reads) -> None:
        self._run, self._targets, self._rng, self._reads = run, targets, rng, reads

    def draw(self, count: int, distinct: bool = True) -> Rows:
        return self._reads.note(super().draw(count, distinct))

    def use(self, rows: Rows) -> Rows:
        return self._reads.note(np.atleast_2d(rows)).reshape(rows.shape)

    def best(self) -> Rows:
        rows = super().best()
        self._reads.best = rows.item(0)
        return rows

    def nearest(self) -> Rows:
        self._reads.everything = True
        return super().nearest()

    @property
    def everyone(self) -> Donors:
        return self
