"""Objectives without their units."""

from collections.abc import Iterator

import numpy as np

from diffolve import Floats

_HALF, _STEPS = np.array(0.5), np.array(2.0**26)  # NumPy takes arrays faster than numbers
_FARTHEST = 1e9
_BLOCK_PAIRS = 1 << 16


@np.errstate(all="ignore")
def scaled(objectives: Floats, like: Floats) -> Floats:
    """The objectives as shares of the range of `like`, which must be finite.

    They are rounded, so that the last digits, which a change of units alters, decide nothing. An
    infinity becomes a large number. An objective in which all of `like` agree has no scale, and
    only its sign is left.
    """
    halves = np.multiply(objectives.T, _HALF, order="C")  # cannot overflow; rows reduce faster
    ends = halves if like is objectives else np.multiply(like.T, _HALF, order="C")
    low = np.minimum.reduce(ends, 1, keepdims=True)
    shares = (halves - low) / (np.maximum.reduce(ends, 1, keepdims=True) - low)
    shares[np.isnan(shares)] = 0
    shares = np.minimum(np.maximum(shares, -_FARTHEST), _FARTHEST)
    rounded: Floats = (np.rint(shares * _STEPS) / _STEPS).T
    return rounded


def differences(ours: Floats, theirs: Floats) -> Iterator[Floats]:
    """Yield ours - theirs for all pairs, in small (m, some of ours, all of theirs) blocks."""
    rows = max(_BLOCK_PAIRS // theirs.size, 1)
    ours, theirs = np.ascontiguousarray(ours.T), np.ascontiguousarray(theirs.T)
    for start in range(0, ours.shape[1], rows):
        yield ours[:, start : start + rows, None] - theirs[:, None]
