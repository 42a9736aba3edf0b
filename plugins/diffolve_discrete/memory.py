"""The scores of recent points, so that a walk pays for each neighbour only once.

A point is known by a 64-bit hash of its coordinates, so it must be in normal form. The table never
grows, and a point that has been pushed out is merely evaluated again.
"""

import functools

import attrs
import numpy as np

from diffolve import Array, Floats, Mask

_SLOTS = 1 << 13
_MIXER = np.uint64(0xBF58476D1CE4E5B9)  # of SplitMix64
_SHIFT = np.uint64(31)


@attrs.frozen(eq=False)
class Memory:
    """A hash table of fixed size, in which a new point replaces the one in its slot."""

    hashes: Array = attrs.Factory(lambda: np.zeros(_SLOTS, np.uint64))
    scores: Floats = attrs.Factory(lambda: np.zeros((_SLOTS, 2)))

    def store(self, x: Floats, scores: Floats) -> None:
        hashes = _hashes(x)
        slots, rows = np.unique(hashes % _SLOTS, return_index=True)
        self.hashes[slots], self.scores[slots] = hashes[rows], scores[rows]

    def recall(self, x: Floats) -> tuple[Mask, Mask, Floats]:
        """Masks of the rows that are new, without repeats, and that are known; and known scores."""
        hashes, first = _hashes(x), np.zeros(len(x), bool)
        first[np.unique(hashes, return_index=True)[1]] = True
        slots = hashes % _SLOTS
        known = self.hashes[slots] == hashes
        return first & ~known, known, self.scores[slots]


def _hashes(x: Floats) -> Array:
    bits = np.ascontiguousarray(x).view(np.uint64) + _salts(x.shape[1])
    for _ in range(2):
        bits ^= bits >> _SHIFT
        bits *= _MIXER
    hashes: Array = (bits ^ (bits >> _SHIFT)).sum(axis=1)
    return hashes


@functools.lru_cache(maxsize=2)
def _salts(dim: int) -> Array:
    return np.arange(1, dim + 1, dtype=np.uint64) * _MIXER
