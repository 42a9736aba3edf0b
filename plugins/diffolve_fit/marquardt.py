"""Levenberg-Marquardt descents from many starting points, beside the generations."""

import math
from typing import ClassVar

import attrs
import numpy as np
from numpy.random import Generator

import diffolve
from diffolve import Box, Floats, Mask, Points, Run, component, hookimpl, option
from diffolve_auto import of_any_magnitude
from diffolve_fit.consensus import Ends
from diffolve_fit.descent import Descent, Place

_PROBES = (1e-7, 1e-4, 1e-2)
_SAME = 1e-6  # sums of squares that differ by less than this share count as one minimum
_HOPELESS = 5  # a gap to the best point of this many times the last three gains
_TURNS = ("small", "hop", "small", "uniform", "hop", "leader")
_INDEPENDENT = ("small", "uniform")
_MOST_GIVEN = 3
_LEADING_SHARE = 0.8
_MOST_VARIABLES = 1000
_HEAD_START = 100  # evaluations for each variable, in which most fits are solved
_CANDIDATES_PER_VARIABLE = 3


@component
class LevenbergMarquardt:
    """Descents on a fit's residuals, between generations (Levenberg 1944, Marquardt 1963).

    The first start from the given points. One starts from the best point whenever another part
    has found a better. Others start in turn from the best member, or from the best of some
    candidates: uniform ones, ones shrunk towards zero (boxes are often far too generous), and the
    best point with a few variables drawn again. A descent ends when it cannot catch up with the
    best point. If some variables then have no effect, as of a peak outside the data, those are
    drawn again. One that stalls at the best point tries coarser differences, for rounded residuals.
    While it has the best point, it takes at least 80% of the evaluations; but not with constraints,
    of which its steps know nothing. It is idle with more than 1,000 variables.
    """

    share: float = option(0.5, within="[0, 1]", doc="Its share of the evaluations; 0 turns it off")
    descent: Descent | None = attrs.field(init=False, default=None)
    stranded: Descent | None = attrs.field(init=False, default=None)
    """The last descent, while its idle variables are being drawn again."""
    stranded_at: float = attrs.field(init=False, default=np.inf)
    starts: int = attrs.field(init=False, default=0)
    independent: bool = attrs.field(init=False, default=False)
    """Whether the latest start owed nothing to earlier points."""
    ends: Ends = attrs.field(init=False, factory=Ends)
    spent: int = attrs.field(init=False, default=0)
    record: float = attrs.field(init=False, default=np.inf)
    """The sum of squares of the last best point at which a descent began or ended."""
    responses: int = attrs.field(init=False, default=0)
    """Those of the last descent that ended there."""
    probe: float = attrs.field(init=False, default=_PROBES[0])
    needs_residuals: ClassVar[bool] = True
    asynchronous: ClassVar[bool] = True
    several_objectives: ClassVar[bool] = False

    @hookimpl
    def on_start(self, run: Run) -> None:
        self.ends = self.ends.shared(run)

    @hookimpl
    def propose(self, run: Run, rng: Generator) -> Floats | None:
        if run.stop_reason or not (run.least_squares and self.share):
            return None
        leads = _is_the_best(self.record, run)
        ahead = leads or (self.descent and _is_the_best(self.descent.here.f, run))
        share = max(self.share, _LEADING_SHARE) if ahead and not run.constrained else self.share
        if self.spent > share * run.nfev + min(_HEAD_START * run.dim, run.budget // 10):
            return None
        if self.descent:
            return self.descent.ask(run.box)
        if not 0 < len(run.box.smooth_rows) <= _MOST_VARIABLES:
            return None
        if self.stranded:
            idle = np.zeros(run.dim, bool)
            idle[self.stranded.idle(run.box)] = True
            return _redrawn(self.stranded.here.x, idle, run.box, rng)
        self.starts, self.independent = self.starts + 1, False
        if self.starts <= min(len(run.given), _MOST_GIVEN):
            return run.given[[self.starts - 1]]
        if not leads and run.best.f < np.inf:
            self.record = run.best.f
            return run.best.x[None]
        turn = _TURNS[self.starts % len(_TURNS)]
        self.independent = turn in _INDEPENDENT
        return _candidates(turn, run, rng)

    @hookimpl
    def receive(self, run: Run, points: Points, rng: Generator) -> None:
        self.spent += len(points)
        if self.descent:
            self.descent.tell(run.box, points)
            self._review(self.descent, run)
            return
        stranded, self.stranded = self.stranded, None
        if not stranded:
            self.stranded_at = np.inf
        if points.f.min() < np.inf:
            row = _most_promising(stranded.here, points) if stranded else int(points.key.argmin())
            if points.f[row] < np.inf:
                relative = rng.random() < 0.7
                self.descent = Descent(Place.of(points, row), relative, self.probe)

    def _review(self, descent: Descent, run: Run) -> None:
        here, gained = descent.here, sum(descent.gains) if len(descent.gains) == 3 else np.inf
        if not (descent.done or _HOPELESS * gained < max(here.f - run.best.f, 1e-9 * here.f)):
            return
        self.descent = None
        if _is_the_best(here.f, run):
            # Later descents keep coarser differences that gained, or that saw through rounding.
            if here.f * 1.001 < self.record or descent.responses > 2 * self.responses:
                self.probe = descent.probe
            self.record, self.responses = here.f, descent.responses
            if descent.stalled and descent.probe < _PROBES[-1]:
                coarser = _PROBES[_PROBES.index(descent.probe) + 1]
                self.descent = Descent(here, descent.relative, coarser)
                return
        if here.f < 0.99 * self.stranded_at and len(descent.idle(run.box)):
            self.stranded, self.stranded_at = descent, here.f
        self.ends.add(descent.end(run), self.independent and not self.stranded)


def _is_the_best(f: float, run: Run) -> bool:
    return math.isclose(f, run.best.f, rel_tol=_SAME)


def _candidates(turn: str, run: Run, rng: Generator) -> Floats:
    if turn == "leader":
        return run.population.x[[run.population.key.argmin()]]
    if turn == "hop":
        chosen = diffolve.binomial_mask(rng, 1, run.dim, min(1.5 / run.dim, 1.0))[0]
        return _redrawn(run.best.x, chosen, run.box, rng)
    return _drawn(run.box, rng, shrunk=turn == "small")


def _drawn(box: Box, rng: Generator, shrunk: bool) -> Floats:
    n = min(_CANDIDATES_PER_VARIABLE * len(box.lower), 60)
    x = box.from_unit(rng.random((n, len(box.lower))))
    return of_any_magnitude(box, x, rng, together=False) if shrunk else x


def _redrawn(x: Floats, chosen: Mask, box: Box, rng: Generator) -> Floats:
    return np.where(chosen, _drawn(box, rng, shrunk=rng.random() < 0.7), x)


@np.errstate(all="ignore")
def _most_promising(base: Place, points: Points) -> int:
    """The point whose change in the residuals, at its best strength, would explain the most."""
    changes = points.residuals - base.residuals
    explained = (changes @ base.residuals) ** 2 / np.einsum("ij,ij->i", changes, changes)
    return int(np.nan_to_num(explained, posinf=0.0).argmax())
