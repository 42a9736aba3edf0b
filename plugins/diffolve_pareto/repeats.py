"""Steers trials away from the points that a run with discrete variables has already paid for.

A point is remembered as a 64-bit digest of the numbers that the function gets, since many points of
the box stand for the same ones. The digests are kept sorted, and are all forgotten when there are
too many, so that time, memory and checkpoints stay bounded.
"""

import hashlib

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import Array, Floats, Mask, Run

_MOST_REMEMBERED = 100_000
_MOST_MOVES = 20  # of one trial, after which nearly all points near it must have been tried


def is_discrete(run: Run) -> bool:
    """Whether any variable takes only separate values."""
    return len(run.box.smooth_rows) < int(np.count_nonzero(run.box.width))


@attrs.define(eq=False)
class TriedPoints:
    digests: Array = attrs.Factory(lambda: np.empty(0, np.uint64))

    def add(self, run: Run, x: Floats) -> None:
        if len(self.digests) >= _MOST_REMEMBERED:
            self.digests = self.digests[:0]
        digests = _digests(run, x)
        new = np.sort(digests[~self._are_repeats(digests)])
        self.digests = np.insert(self.digests, self.digests.searchsorted(new), new)

    def avoided(self, run: Run, trials: Floats, rng: Generator) -> Floats:
        """The trials, with one variable after another changed in each repeat until it is new.

        The values come in turn from a random member, which favours those that have proved good, and
        from a random point, which has also those that the members have lost.
        """
        box, members, x = run.box, run.population.x, trials.copy()
        digests = _digests(run, box.clip(x))
        for move in range(_MOST_MOVES):
            if not len(rows := self._are_repeats(digests).nonzero()[0]):
                break
            if move % 2:
                donors = box.from_unit(rng.random((len(rows), run.dim)))
            else:
                donors = members[rng.integers(len(members), size=len(rows))]
            differs = box.snap(donors) != box.snap(x[rows])
            at = (differs + rng.random(donors.shape)).argmax(axis=1)  # any one that differs
            x[rows, at] = donors[np.arange(len(rows)), at]
            digests[rows] = _digests(run, box.clip(x[rows]))
        return x

    def _are_repeats(self, digests: Array) -> Mask:
        """Which of these digests are remembered, or equal an earlier one among them."""
        repeats = np.ones(len(digests), bool)
        repeats[np.unique(digests, return_index=True)[1]] = False
        first, past = (self.digests.searchsorted(digests, side) for side in ("left", "right"))
        return repeats | (first < past)


def _digests(run: Run, x: Floats) -> Array:
    numbers = run.units.decode(x) + 0.0  # which turns -0.0 into 0.0
    each = (hashlib.blake2b(row.tobytes(), digest_size=8).digest() for row in numbers)
    return np.fromiter(map(int.from_bytes, each), np.uint64)
