"""Objectives without their units."""

from collections.abc import Iterator

import numpy as np

from diffolve import Floats

_HALF, _STEPS = np.array(0.5), np.array(2.0**26)  # NumPy takes arrays faster than numbers
_FARTHEST = 1e9
_SQUEEZED, _CLOSE = 1e-3, 0.01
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


@np.errstate(all="ignore")
def capped(objectives: Floats) -> Floats:
    """These finite objectives, with each outlier lowered to the worst usual value.

    Values in the upper half of a range are outliers, such as penalties, if they squeeze a whole
    stretch of the front into a thousandth of that range.
    """
    columns = objectives.T.copy()  # rows reduce faster
    heights = columns - columns.min(axis=1, keepdims=True)
    ranges = heights.max(axis=1)
    usual = heights < ranges[:, None] / 2
    for number in (np.where(usual, heights, 0).max(axis=1) < _SQUEEZED * ranges).nonzero()[0]:
        if _is_a_stretch(heights[:, usual[number]], number, ranges):
            columns[number] = columns[number].clip(max=columns[number, usual[number]].max())
            return capped(columns.T)
    return objectives


def _is_a_stretch(heights: Floats, number: int, ranges: Floats) -> bool:
    """Whether points with these (m, n) heights have a scale of their own in objective `number`.

    Two points may lie close by chance. Those on an edge of the front crowd towards the best value,
    and those of a small island are close in every objective.
    """
    middle, high = np.quantile(heights[number], [0.5, 0.9], method="lower")
    is_island = (np.ptp(heights, axis=1) <= _CLOSE * ranges).all()
    return bool(heights.shape[1] > 2 and middle > _CLOSE * high and not is_island)


def differences(ours: Floats, theirs: Floats) -> Iterator[Floats]:
    """Yield ours - theirs for all pairs, in small (m, some of ours, all of theirs) blocks."""
    rows = max(_BLOCK_PAIRS // theirs.size, 1)
    ours, theirs = np.ascontiguousarray(ours.T), np.ascontiguousarray(theirs.T)
    for start in range(0, ours.shape[1], rows):
        yield ours[:, start : start + rows, None] - theirs[:, None]
