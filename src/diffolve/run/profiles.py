"""Profile intervals: how far each variable can go before the best fit with it held is too poor.

Each end is found by walking outwards from the best point until the profile has risen too far, and
then by Brent's method. A refit starts from the farthest point known to be inside, so the walk
follows the valley of the result's own minimum.
"""

import logging
import math
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from diffolve.authoring import FitSettings, Floats
from diffolve.errors import ConfigError
from diffolve.results.fit_result import FitResult
from diffolve.results.intervals import Intervals
from diffolve.results.propagation import errors_within
from diffolve.run.refits import Refits

_FIRST_STRIDE, _LONGEST_STRIDE = 1e-3, 1 / 8
"""Shares of a variable's range. The first is for one that has no standard error."""
_FAR_OUTSIDE = 10.0
_PRECISION = 1e-4


class _Minimum(NamedTuple):
    x: Floats
    fun: float
    covariance: Floats
    rise: float
    """How far above `fun` the profile is at an interval's end."""


def unit_rise(result: FitResult, fit: FitSettings) -> float:
    """By how much `fun` rises when a variable is held one standard error from its best value."""
    if fit.likelihood:
        return 0.5
    if fit.absolute_sigma and fit.loss == "linear":
        return 1.0
    if not result.dof or result.dof < 0 or not result.ndata or result.weighted_residuals is None:
        raise ConfigError(
            "intervals need the scatter of the data, which only a finished fit with more data than "
            "variables can estimate"
        )
    # For a robust loss, this is the scale of the drop-in-dispersion test. For squares it is χ²/dof.
    slopes, curvatures = fit.influence(np.nan_to_num(result.weighted_residuals))
    curvature = (curvatures.sum() - (len(curvatures) - result.ndata)) / result.ndata
    if not curvature > 0:
        raise ConfigError(
            f"intervals cannot serve the loss {fit.loss!r} when it takes most data for outliers. "
            "Raise f_scale"
        )
    rise = float(slopes @ slopes / result.dof / curvature)
    if not fit.absolute_sigma:
        return rise
    # As for the standard errors, outliers may widen what sigma states, but nothing narrows it.
    slopes, curvatures = fit.influence(special.ndtri(np.linspace(0, 1, 2001)[1::2]))
    return max(rise, float(slopes @ slopes / curvatures.sum()))


def intervals_of(result: FitResult, refits: Refits, fit: FitSettings, level: float) -> Intervals:
    unit, reach = unit_rise(result, fit), errors_within(level, fit, result.dof)
    outline, box = result.outline, refits.space.box
    ends = np.column_stack([outline.least, outline.greatest])
    remarks = np.full(ends.shape, "fixed", "U11")
    refits.holding([], result.x[None])  # the result may be a little way off its minimum
    minimum = _Minimum(refits.best, refits.least, result.covariance, max(unit * reach**2, 1e-300))
    for column in np.flatnonzero(box.width > 0).tolist():
        for side, direction in enumerate((-1, 1)):
            walk = _Walk(minimum, refits, column, direction)
            end, remarks[column, side] = walk.to_the_end(reach * result.stderr[column])
            if remarks[column, side] != "bound":
                ends[column, side] = end
    moved = not np.allclose(refits.best, result.x, rtol=1e-9, atol=0)  # not just by rounding
    better = refits.best if moved and refits.least < result.fun - unit / 10 else None
    if better is not None:
        logging.getLogger("diffolve").warning(
            "A refit found a point with fun = %.10g, where the result has %.10g. "
            "Fit again with x0=intervals.better.",
            refits.least,
            result.fun,
        )
    return Intervals.of(
        ends,
        level=level,
        labels=[*map(outline.label, range(len(ends)))],
        values=result.x,
        remarks=remarks,
        better=better,
        alternatives=sum(not each.same_model for each in result.alternatives),
    )


class _Walk:
    """The search for one end. Distances from the best point are in the coordinates of the box."""

    def __init__(self, minimum: _Minimum, refits: Refits, column: int, direction: int) -> None:
        self._minimum, self._refits, self._space = minimum, refits, refits.space
        self._column, self._direction = column, direction
        self._centre = self._space.encode(minimum.x[None])[0]
        self._inside = self._centre
        """The refit with the farthest held value that is inside the interval."""
        self._excesses = {self._key(0.0): -1.0}
        self._fails = False
        """Whether the model failed at the nearest held value that is outside."""

    def to_the_end(self, expected: float) -> tuple[float, str]:
        """The end and its remark. `expected` is its likely distance, in the user's units."""
        box, column = self._space.box, self._column
        width, centre = box.width[column], self._centre[column]
        bound = box.upper[column] if self._direction > 0 else box.lower[column]
        farthest = width if box.periodic[column] else abs(bound - centre)
        near, far = 0.0, self._in_box(expected) or _FIRST_STRIDE * width
        while True:
            far = min(far, near + _LONGEST_STRIDE * width, farthest)
            if (excess := self._excess(far)) >= 0:
                break
            if far == farthest:
                return math.nan, "bound"
            near, far = far, far * min(1.05 / max(excess + 1, 1e-9), 3.0)
        least = 4 * np.spacing(abs(centre)) + 1e-12 * far
        distance = optimize.brentq(self._excess, near, far, xtol=least, rtol=_PRECISION)
        if box.periodic[column]:  # not wrapped, so that the low end is below the high one
            end = centre + self._direction * distance
        elif box.smooth[column]:
            end = self._held(distance)
        else:
            end = self._space.decode(self._inside[None])[0, column]
        return end, "model fails" * self._fails

    def _in_box(self, length: float) -> float:
        """A length at the best point in the coordinates of the box, or 0 if there is none."""
        kind, x = self._refits.variables[self._column], self._minimum.x[self._column]
        length = max(length, 16 * np.spacing(abs(x))) / (x if kind.log else kind.step or 1)
        return length if math.isfinite(length) else 0.0

    def _moved(self, distance: float) -> Floats:
        """The last point inside, with the held variable at this distance."""
        point: Floats = self._inside.copy()
        point[self._column] = self._centre[self._column] + self._direction * distance
        return point

    def _held(self, distance: float) -> float:
        return float(self._decoded(self._moved(distance))[self._column])

    def _key(self, distance: float) -> float:
        """Distances with the same key need only one refit."""
        return distance if self._space.box.periodic[self._column] else self._held(distance)

    def _decoded(self, point: Floats) -> Floats:
        box = self._space.box
        wrapped = np.where(box.periodic, box.lower + (point - box.lower) % box.unit, point)
        return self._space.decode(box.clip(wrapped[None])).ravel()

    def _excess(self, distance: float) -> float:
        """Below 0 inside the interval. For a linear model, it is linear in the distance."""
        if (key := self._key(distance)) in self._excesses:
            return self._excesses[key]
        f, x = self._refits.holding([self._column], self._starts(distance))
        with np.errstate(all="ignore"):
            ratio = np.sqrt(np.maximum(f - self._minimum.fun, 0.0) / self._minimum.rise)
        excess = self._excesses[key] = float(np.fmin(ratio - 1, _FAR_OUTSIDE))
        if excess < 0:
            self._inside = self._space.encode(x[None])[0]
        else:
            self._fails = math.isnan(f)
        return excess

    def _starts(self, distance: float) -> Floats:
        """The last point inside, with the others as they were, and as the covariance moves them."""
        column, covariance = self._column, self._minimum.covariance
        plain, last = self._decoded(self._moved(distance)), self._decoded(self._inside)
        with np.errstate(all="ignore"):
            shift = covariance[column] / covariance[column, column] * (plain - last)[column]
        guess = (last + np.nan_to_num(shift)).clip(self._space.lower, self._space.upper)
        guess = self._decoded(self._space.encode(guess[None])[0])
        guess[column] = plain[column]
        return np.array([guess, plain])
