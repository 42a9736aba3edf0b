"""Levenberg-Marquardt descents from many starting points, beside the generations.

One proposal is open at a time. It belongs to the `descent` if there is one, else to the `scan`, and
else it holds the candidates for the next start. Each descent's end goes to `Ends`, for the stopping
rule, and to `Minima`, for the alternatives.
"""

import math
from typing import Any, ClassVar

import attrs
import numpy as np
from numpy.random import Generator

import diffolve
from diffolve import Box, Floats, Mask, Points, Run, component, hookimpl, option
from diffolve_auto import of_any_magnitude
from diffolve_fit.alternatives import Minima
from diffolve_fit.consensus import Ends, Origin
from diffolve_fit.descent import USUAL_PROBE, Descent, Place
from diffolve_fit.scan import Scan

_SAME = 1e-6  # sums of squares that differ by less than this share count as one minimum
_TURNS = ("small", "hop", "small", "uniform", "scan", "hop", "leader")
_RANDOM = ("small", "uniform")
_MOST_GIVEN = 3
_LEADING_SHARE = 0.8
_MOST_VARIABLES = 1000
_HEAD_START = 100  # evaluations for each variable, in which most fits are solved
_CANDIDATES_PER_VARIABLE = 3
_LEAST_SCAN, _LEAST_SCAN_FOR_STRUCTURE = 20, 100  # candidates for each variable
_SCANS_IN_BUDGET = 100  # the longer scans for structure are cut until this many would fit


@component
class LevenbergMarquardt:
    """Descents on a fit's residuals, between generations (Levenberg 1944, Marquardt 1963).

    The first descents start from the given points, and one starts from the best point whenever
    another part has found a better. The others start in turn from the best member, from what a
    scan round the best point finds, or from the best of some candidates: uniform ones, ones shrunk
    towards zero (boxes are often far too generous), and the best point with a few variables drawn
    again. A descent ends when it cannot reach the best point's confidence region, or settles as low
    as the lowest before it. If some variables then have no effect, as of a peak outside the data,
    those are drawn again. The separate minima within that region are concluded as `alternatives`.

    While this part has the best point, it takes at least 80% of the evaluations; but not with
    constraints, of which its steps know nothing. It is idle with more than 1,000 variables.
    """

    share: float = option(0.5, within="[0, 1]", doc="Its share of the evaluations; 0 turns it off")
    descent: Descent | None = attrs.field(init=False, default=None)
    stranded: Descent | None = attrs.field(init=False, default=None)
    """The last descent, while its idle variables are being drawn again."""
    stranded_at: float = attrs.field(init=False, default=np.inf)
    scan: Scan | None = attrs.field(init=False, default=None)
    waiting: list[Floats] = attrs.field(init=False, factory=list)
    """The starts that `scan` has found, and that have not had their descent."""
    starts: int = attrs.field(init=False, default=0)
    origin: Origin = attrs.field(init=False, default="other")
    """Where the latest descent started."""
    ends: Ends = attrs.field(init=False, factory=Ends)
    minima: Minima = attrs.field(init=False, factory=Minima)
    spent: int = attrs.field(init=False, default=0)
    record: float = attrs.field(init=False, default=np.inf)
    """The sum of squares of the last best point at which a descent began or ended."""
    responses: int = attrs.field(init=False, default=0)
    """The `responses` of the last descent that ended at the best point."""
    probe: float = attrs.field(init=False, default=USUAL_PROBE)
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
        if self.minima.untested:
            return self.minima.ask(run.box)
        leads = _is_the_best(self.record, run)
        ahead = leads or (self.descent and _is_the_best(self.descent.here.f, run))
        share = max(self.share, _LEADING_SHARE) if ahead and not run.constrained else self.share
        if self.spent > share * run.nfev + min(_HEAD_START * run.dim, run.budget // 10):
            return None
        if self.descent:
            return self.descent.ask(run.box)
        if self.scan:
            return self.waiting[0][None] if self.waiting else self.scan.ask(run.box, rng)
        if not 0 < len(run.box.smooth_rows) <= _MOST_VARIABLES:
            return None
        if self.stranded:
            idle = np.zeros(run.dim, bool)
            idle[self.stranded.idle(run.box)] = True
            return _redrawn(self.stranded.here.x, idle, run.box, rng)
        self.starts, self.origin = self.starts + 1, "other"
        if self.starts <= min(len(run.given), _MOST_GIVEN):
            return run.given[[self.starts - 1]]
        if not leads and run.best.f < np.inf:
            self.record = run.best.f
            return run.best.x[None]
        turn = _TURNS[self.starts % len(_TURNS)]
        if turn == "scan" and run.best.f < np.inf:
            self.scan, self.origin = self._new_scan(run), "scan"
            return self.scan.ask(run.box, rng)
        if turn in _RANDOM:
            self.origin = "random"
        return _candidates(turn, run, rng)

    @hookimpl
    def receive(self, run: Run, points: Points, rng: Generator) -> None:
        self.spent += len(points)
        if self.minima.untested:
            self.minima.tell(run, points)
            return
        if self.descent:
            self.descent.tell(run.box, points)
            self._review(self.descent, run)
            return
        if self.scan:
            self._go_on_with(self.scan, run, points)
            return
        stranded, self.stranded = self.stranded, None
        if not stranded:
            self.stranded_at = np.inf
        if points.f.min() < np.inf:
            row = _most_promising(stranded.here, points) if stranded else int(points.key.argmin())
            if points.f[row] < np.inf:
                relative = rng.random() < 0.7
                self.descent = Descent(Place.of(points, row), relative, self.probe)

    @hookimpl
    def conclude(self, run: Run) -> dict[str, Any] | None:
        return {"alternatives": self.minima.alternatives(run)} if run.least_squares else None

    def _new_scan(self, run: Run) -> Scan:
        """A scan grows with the run, so that an easy fit never pays for a long one."""
        each = _LEAST_SCAN_FOR_STRUCTURE if self.ends.lowest.structured else _LEAST_SCAN
        affordable = max(run.budget // (_SCANS_IN_BUDGET * run.dim), _LEAST_SCAN)
        least = min(each, affordable) * len(run.box.smooth_rows)
        return Scan(run.best.x, self.probe, least, most=max(least, self.spent // 3))

    def _go_on_with(self, scan: Scan, run: Run, points: Points) -> None:
        """Take a scan's candidates, or one of the starts that it has found."""
        if self.waiting:
            del self.waiting[0]
            if points.f[0] < np.inf:
                pinned = scan.narrow if scan.narrow.any() else None
                self.descent = Descent(Place.of(points, 0), False, self.probe, pinned)
        else:
            scan.tell(run.box, points)
            if scan.remaining:
                return
            self.waiting = scan.starts()
        if not self.waiting:
            self.scan, self.origin = None, "full scan" if scan.full else "scan"

    def _review(self, descent: Descent, run: Run) -> None:
        ceiling = self.minima.ceiling(run)
        if not (descent.cannot_reach(ceiling) or descent.repeats(self.ends.lowest)):
            return
        self.descent, here = None, descent.here
        self.minima.add(descent, run)
        if _is_the_best(here.f, run):
            self.descent = self._with_other_probes(descent, run.box)
            if self.descent:
                return
        scanned = self.origin in ("scan", "full scan")  # the scan has just redrawn all variables
        if not scanned and here.f < 0.99 * self.stranded_at and len(descent.idle(run.box)):
            self.stranded, self.stranded_at = descent, here.f
        self.ends.add(descent.end(run), "other" if self.stranded else self.origin)

    def _with_other_probes(self, descent: Descent, box: Box) -> Descent | None:
        """Choose the `probe` by a descent that ended at the best point, and say what follows it.

        Long probes see through rounding, but miss the minimum of a smooth model. They also help on
        a plateau, so wherever they have led, the usual ones get another try.
        """
        here = descent.here
        gained = here.f * 1.001 < self.record
        on_plateau = len(descent.idle(box)) == len(box.smooth_rows)
        if (gained or descent.responses > 2 * self.responses) and not on_plateau:
            self.probe = descent.probe
        if not descent.stalled:
            self.probe = min(self.probe, max(descent.probe, USUAL_PROBE))
        self.record, self.responses = here.f, descent.responses
        if gained and descent.probe > USUAL_PROBE:
            return Descent(here, descent.relative, USUAL_PROBE)
        return descent.with_next_probe()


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
