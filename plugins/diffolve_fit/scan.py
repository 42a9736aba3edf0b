"""A scan round a fit's best point, for a start in a basin that is too narrow to be hit by chance.

Its candidates are the best point with some variables drawn again. The sum of squares says little
about them: a peak in the right place is as bad as any other while its height is wrong. So each is
scored by how much of the best point's residuals its change would explain, at its best strength and
with all variables adjusted to first order. That solves for the heights and offsets, and needs no
knowledge of which variables those are.

The score cannot tell which of several like terms should move to the feature that it has found, so
there is a start for each variable with narrow basins, such as each frequency. The score also
overlooks an alias, which changes the residuals little. For that, the lowest candidate in another
basin is a start too.
"""

from operator import itemgetter
from typing import TypeAlias

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import Box, Floats, Mask, Points, Rows
from diffolve_auto import of_any_magnitude
from diffolve_fit.descent import nudged

_BATCH = 60
_PER_BASIN = 3
_MANY_BASINS, _BASINS_APART = 10, 3
_MOST_STARTS = 3  # of each kind
_OTHERS_DRAWN = 3  # at most, on average

_Leaders: TypeAlias = dict[int, tuple[float, Floats]]
"""By a variable's number, the least key of any candidate drawn for it, and that candidate."""


@attrs.define(eq=False)
class Scan:
    """Measures how finely each variable must be scanned, and then tries candidates in batches."""

    centre: Floats
    probe: float
    """The finite differences' step, as a share of each variable's size."""
    least: int
    """The fewest candidates to try."""
    most: int
    """The most candidates to try."""
    residuals: Floats | None = None
    """The residuals at the centre; None until it has been measured."""
    tangents: Floats = attrs.field(init=False)
    """(m, k) an orthonormal basis of the changes that small steps make to the residuals."""
    basins: Floats = attrs.field(init=False)
    """About how many basins would fit into the range of each smooth variable."""
    remaining: int = 0
    full: bool = False
    """Whether the scan has enough candidates for all the `basins`."""
    along: Rows = attrs.field(init=False)
    """For each open candidate, the number of the smooth variable that it was drawn for."""
    promising: _Leaders = attrs.field(factory=dict)
    """The best candidates by score, for each `narrow` variable, and under -1 for all the others."""
    lowest: _Leaders = attrs.field(factory=dict)
    """The best candidates by sum of squares, for each `narrow` variable."""

    @property
    def narrow(self) -> Mask:
        """Which smooth variables have many basins in their range."""
        return self.basins > _MANY_BASINS

    def starts(self) -> list[Floats]:
        """The points to descend from once no candidates remain."""
        ranked = (
            sorted(each.values(), key=itemgetter(0)) for each in (self.lowest, self.promising)
        )
        return [x for leaders in ranked for _, x in leaders[:_MOST_STARTS]]

    def ask(self, box: Box, rng: Generator) -> Floats:
        if self.residuals is None:
            return self._gauges(box, rng)
        n, free = min(self.remaining, _BATCH), box.smooth_rows
        uniform = box.from_unit(rng.random((n, len(self.centre))))
        shrunk = of_any_magnitude(box, uniform, rng, together=False)
        drawn = np.where(rng.random(uniform.shape) < 1 / 3, shrunk, uniform)
        rates = rng.random((n, 1)) * min(_OTHERS_DRAWN / len(self.centre), 1.0)
        chosen = rng.random(uniform.shape) < rates
        self.along = rng.choice(len(free), n, p=self.basins / self.basins.sum())
        chosen[np.arange(n), free[self.along]] = True
        return np.where(chosen, drawn, self.centre)

    @np.errstate(all="ignore")
    def tell(self, box: Box, points: Points) -> None:
        if self.residuals is None:
            self._measure(box, points)
            return
        self.remaining -= len(points)
        if points.f.min() == np.inf:
            return
        changes = points.residuals - self.residuals
        changes -= changes @ self.tangents @ self.tangents.T
        # Negative for a change that leads down. Any other would need a height of the other sign.
        scores = changes @ self.residuals / np.linalg.norm(changes, axis=1)
        along = self.along[: len(points)]
        narrow, moved = self.narrow[along], box.smooth_rows[along]
        leaps = abs(points.x[np.arange(len(points)), moved] - self.centre[moved])
        elsewhere = leaps / box.width[moved] * self.basins[along] > _BASINS_APART
        _lead(self.promising, np.where(narrow, along, -1), scores, points.x, scores < 0)
        _lead(self.lowest, along, points.f, points.x, narrow & elsewhere)

    def _gauges(self, box: Box, rng: Generator) -> Floats:
        """The centre, and for each smooth variable a small step, a leap, and a small step on."""
        free, centre = box.smooth_rows, self.centre
        farther = np.where(centre - box.lower > box.upper - centre, box.lower, box.upper)
        far = centre + (farther - centre) * rng.uniform(0.5, 1, len(centre))
        values = [nudged(box, centre, self.probe), far[free], nudged(box, far, self.probe)]
        return np.vstack([centre, box.one_at_a_time(centre, np.array(values))])

    def _measure(self, box: Box, points: Points) -> None:
        free = box.smooth_rows
        if len(points) <= 3 * len(free) or points.f[0] == np.inf:
            return
        self.residuals = points.residuals[0].copy()
        near, far, farther = np.split(np.arange(1, len(points)), 3)
        jacobian = _secants(points, 0, near)
        slope_here = np.linalg.norm(jacobian, axis=1)
        slope_there = np.linalg.norm(_secants(points, far, farther), axis=1)
        slope_between = np.linalg.norm(_secants(points, 0, far), axis=1)
        # A height changes the residuals as fast over a leap as over a small step. A frequency or a
        # narrow peak has changed them all that it can once it has left its basin.
        ratios = np.sqrt(slope_here * slope_there) / slope_between
        self.basins = np.nan_to_num(ratios, posinf=1.0).clip(1, 1e12)
        inside = ((self.centre > box.walls[0]) & (self.centre < box.walls[1]))[free]
        adjustable = inside & (slope_here > 0) & (slope_here < np.inf)
        self.tangents = np.linalg.qr(jacobian[adjustable].T)[0]
        wanted = int(_PER_BASIN * self.basins.sum())
        self.remaining = max(min(wanted, self.most), self.least)
        self.full = self.remaining >= wanted


def _lead(leaders: _Leaders, groups: Rows, keys: Floats, x: Floats, eligible: Mask) -> None:
    """Make each eligible point its group's leader, if its key is the least so far."""
    for row in np.flatnonzero(eligible & np.isfinite(keys)):
        group, key = groups.item(row), keys.item(row)
        if group not in leaders or key < leaders[group][0]:
            leaders[group] = key, x[row].copy()


def _secants(points: Points, starts: Rows | int, ends: Rows) -> Floats:
    """(k, m) the slopes of the residuals between pairs of points that differ in one variable."""
    steps = (points.x[ends] - points.x[starts]).sum(axis=1, keepdims=True)
    slopes: Floats = (points.residuals[ends] - points.residuals[starts]) / steps
    return slopes
