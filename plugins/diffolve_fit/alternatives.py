"""The separate minima of a fit that the data cannot tell from the best one.

`Minima` holds the lowest points at which descents have converged, each minimum once. It keeps a
short sketch in place of their residuals, so its size does not grow with the data.

Two minima are separate if they pass the hill-valley test of `optima`, and the data tell them apart.
The second test comes first, since it needs no evaluations and sees a valley however it bends.
"""

import math
from typing import Any

import attrs
import numpy as np

from diffolve import Box, Floats, Points, Run
from diffolve_fit.descent import Descent
from diffolve_optima import has_hill, hill_valley_points

_LEVEL = 0.95
_MOST_KEPT = 21  # the best, and 20 alternatives
_SKETCH_SIZE = 64
_LEAST_PROBES = 100
_FLAT = 1e-7  # a slope of this share of the others is lost in the finite differences


@attrs.frozen(eq=False)
class FitMinimum:
    """A feasible point at which a descent converged."""

    x: Floats
    f: float
    margin: float
    """A difference in the sum of squares that means nothing."""
    errors: Floats
    """(d,) rough standard errors, which are inf or huge for what the data do not determine."""
    sketch: Floats
    """A random projection of the residuals, which about keeps the distances between them."""

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, descent: Descent, box: Box) -> "FitMinimum":
        assert descent.measured is not None and descent.slopes is not None
        here, slopes = descent.here, descent.slopes
        live = (slopes > 0) & (slopes < np.inf)
        columns = descent.measured[:, live] / slopes[live]
        curvatures, directions = np.linalg.eigh(columns.T @ columns)
        inflation = np.sqrt(directions**2 @ (1 / curvatures.clip(_FLAT**2)))
        # Exact data have no scatter, but their valleys are just as flat.
        least_scatter = 10 * _FLAT * np.max((slopes * descent.sizes)[live], initial=0.0)
        scatter = max(math.sqrt(here.f / max(descent.dof, 1)), least_scatter)
        errors = np.full(len(here.x), np.inf)
        # A probe that crosses a step of a rounded model shows a slope that is far too steep.
        resolution = _LEAST_PROBES * descent.probe * descent.sizes[live]
        errors[box.smooth_rows[live]] = np.maximum(scatter * inflation / slopes[live], resolution)
        return cls(here.x, here.f, descent.margin(box), errors, _sketch(here.residuals))

    def has_residuals_of(self, other: "FitMinimum") -> bool:
        gap = self.sketch - other.sketch
        return bool(gap @ gap <= 4 * max(self.margin, other.margin))

    def is_apart_from(self, other: "FitMinimum", box: Box) -> bool:
        """Whether they differ in a variable that both determine, or in a discrete one that matters.

        So the points of a flat valley count as one minimum, however the valley bends.
        """
        if (abs(box.shortest(self.x - other.x)) > np.maximum(self.errors, other.errors)).any():
            return True
        whole = box.integers | box.log_integers
        differs = (box.snap(self.x) != box.snap(other.x))[whole].any()
        return bool(differs) and not self.has_residuals_of(other)


@attrs.define(eq=False)
class Minima:
    """The separate minima that lie in the confidence region of the lowest, best first."""

    kept: list[FitMinimum] = attrs.field(factory=list)
    dof: int = 0
    """The number of data, less the number of variables."""
    untested: list[FitMinimum] = attrs.field(factory=list)
    """The latest new minimum and its neighbour, best first, until their hill-valley test."""

    def ceiling(self, run: Run) -> float:
        """The sum of squares at the edge of the best point's confidence region.

        That is by the F-test, or by the chi-squared test if the scatter is known.
        """
        from scipy.special import chdtri, fdtri

        count = len(run.box.smooth_rows)
        if run.fit and run.fit.absolute_sigma:
            return run.best.f + float(chdtri(count, 1 - _LEVEL))
        if self.dof < 1:
            return run.best.f
        return run.best.f * (1 + count / self.dof * float(fdtri(count, self.dof, _LEVEL)))

    def add(self, descent: Descent, run: Run) -> None:
        """Note the end of a descent, if it is a minimum that may be worth reporting."""
        here = descent.here
        if here.violation or descent.measured is None:
            return
        self.dof = max(self.dof, descent.dof)
        if here.f > self.ceiling(run) + descent.margin(run.box) or not descent.at_minimum(run.box):
            return
        new = FitMinimum.of(descent, run.box)
        same = [each for each in self.kept if not each.is_apart_from(new, run.box)]
        if all(new.f < each.f for each in same):
            others = [each for each in self.kept if each not in same]
            self.kept = sorted([new, *others], key=lambda each: each.f)[:_MOST_KEPT]
        if not same and new in self.kept:
            self._pair_with_neighbour(new, run)

    def _pair_with_neighbour(self, new: FitMinimum, run: Run) -> None:
        box, ceiling = run.box, self.ceiling(run)
        # No line joins points that differ in a discrete variable.
        rivals = [
            each
            for each in self.kept
            if each is not new
            and each.f <= ceiling + each.margin
            and (box.snap(each.x) == box.snap(new.x))[~box.smooth].all()
        ]
        if rivals:
            gaps = [abs(box.shortest(each.x - new.x) / box.unit).max() for each in rivals]
            self.untested = sorted([new, rivals[np.argmin(gaps)]], key=lambda each: each.f)

    def ask(self, box: Box) -> Floats:
        lower, higher = self.untested
        return hill_valley_points(box, higher.x, lower.x)

    def tell(self, run: Run, points: Points) -> None:
        """Drop the higher of the untested minima unless a hill parts them."""
        (_, higher), self.untested = self.untested, []
        if run.remaining and not has_hill(points, higher.f):  # else the test may be cut short
            self.kept.remove(higher)

    def alternatives(self, run: Run) -> list[dict[str, Any]]:
        """The minima other than the best point's own, as the conclusion `alternatives`."""
        if not self.kept:
            return []
        best, ceiling = self._at_best(run), self.ceiling(run)
        return [
            {"x": each.x, "f": each.f, "same_model": each.has_residuals_of(best)}
            for each in self.kept
            if each.f <= ceiling + each.margin and each.is_apart_from(best, run.box)
        ]

    def _at_best(self, run: Run) -> FitMinimum:
        """The run's best point, which another part may have found since the last descent."""
        lowest = self.kept[0]
        if lowest.f - lowest.margin <= run.best.f:
            return attrs.evolve(lowest, x=run.best.x)
        unknown = np.full(_SKETCH_SIZE, np.nan)
        return FitMinimum(run.best.x, run.best.f, 0.0, np.where(run.box.smooth, 0, np.inf), unknown)


def _sketch(residuals: Floats) -> Floats:
    """Sums of the residuals in a few groups, under fixed random signs (Charikar et al. 2002)."""
    signs = np.random.default_rng(0).choice([-1.0, 1.0], len(residuals))
    groups = np.arange(len(residuals)) % _SKETCH_SIZE
    return np.asarray(np.bincount(groups, signs * residuals, _SKETCH_SIZE), float)
