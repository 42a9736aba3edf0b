"""SciPy's `tol` and `atol`, and the evidence of gathering that must come with them."""

import math

import attrs
import numpy as np

from diffolve import Floats, Run, component, hookimpl

CONVERGED = "converged"

# Standard deviations and ranges of a variable, as shares of its width.
_NEAR, _VERY_NEAR, _NARROW = 0.01, 0.001, 0.25
# Shares of the box's volume.
_TINY_REGION, _SMALL_REGION = 0.01, 0.1
_FALLS, _FALLS_WITHIN_TOLERANCE = 6, 3
_PATIENCE = 30


def deviation_and_size(values: Floats) -> tuple[float, float]:
    """The standard deviation and the mean's magnitude; (inf, 0) unless both are finite."""
    with np.errstate(all="ignore"):
        mean = float(values.sum()) / len(values)
        centred = values - mean
        deviation = math.sqrt(centred.dot(centred) / len(values))
    return (deviation, abs(mean)) if math.isfinite(deviation) else (math.inf, 0.0)


@attrs.define
class _Descent:
    """How the gap from the best value to the median has closed.

    It is counted in tenfold falls, a greater one counting once. That needs no scale, so neither
    an offset nor a huge penalty value can stand in for progress.
    """

    mark: float = math.inf
    falls: int = 0
    falls_within_tolerance: int = 0
    was_within: bool = False
    tied_for: int = 0
    """Generations since the gap was last above 0."""

    def record(self, gap: float, within: bool) -> None:
        if 0 < gap < self.mark / 10:
            self.falls += self.mark < math.inf
            self.falls_within_tolerance += within and self.was_within
            self.mark = gap
        self.was_within = within
        self.tied_for = self.tied_for + 1 if gap == 0 else 0


@component
class Converged:
    """Stop when std(f) <= atol + tol·|mean(f)| and the members have gathered."""

    tol: float
    atol: float
    descent: _Descent = attrs.field(init=False, factory=_Descent)
    rare_level: float | None = attrs.field(init=False, default=None)
    """A lower value than this is found in only a small region, going by the first members."""
    informed: bool = attrs.field(init=False, default=False)
    """Whether gathering means anything: among equal values, members also drift together."""
    members: Floats | None = attrs.field(init=False, default=None)
    """The latest population, since a restart removes it before `on_start`."""
    settled_at: float = attrs.field(init=False, default=math.inf)
    """The best value, when a restart last gave up a population that had gathered round it."""

    @hookimpl
    def on_start(self, run: Run) -> None:
        if self.members is not None and self.informed and run.best.feasible:
            best, shares = _shares(run, run.best.x[None]), _shares(run, self.members)
            if max(_widest(shares), abs(shares.mean(axis=0) - best).max(initial=0)) <= _NEAR:
                self.settled_at = run.best.f
        self.descent, self.rare_level = _Descent(), None

    @hookimpl
    def should_stop(self, run: Run) -> str | None:
        self.members = run.population.x
        # Near a minimum of 0, a restart comes before the values can meet a relative tolerance.
        if run.nfev >= run.budget and self._has_not_improved_since_settling(run.best.f):
            return CONVERGED
        values = run.population.f.copy()
        values.sort()
        best, worst = values.item(0), values.item(-1)
        if self.rare_level is None:
            self.rare_level = values.item(int(_SMALL_REGION * len(values)))
            self.informed = best < worst or _widest(_shares(run, self.members)) <= _NEAR
        self.informed |= best < self.rare_level
        within = self._within_tolerance(values, best, worst)
        self.descent.record(values.item(len(values) // 2) - best, within)
        if not (within and self.informed and run.generation):
            return None
        shares = _shares(run, self.members)
        gathered = self._at_a_point(shares) or self._along_equal_minima()
        return CONVERGED if gathered or self._on_a_small_floor(shares, best) else None

    def _has_not_improved_since_settling(self, best: float) -> bool:
        return math.isfinite(best) and self.settled_at - best <= self.atol + self.tol * abs(best)

    def _within_tolerance(self, values: Floats, best: float, worst: float) -> bool:
        # The two ends alone rule out most generations, at a tenth of the cost.
        least_deviation = (worst - best) / math.sqrt(2 * len(values))
        if least_deviation > self.atol + self.tol * max(-best, worst):
            return False
        deviation, size = deviation_and_size(values)
        return deviation < math.inf and deviation <= self.atol + self.tol * size

    def _at_a_point(self, shares: Floats) -> bool:
        # A tolerance that was met long before says little about precision, as with an offset.
        return _widest(shares) <= (_NEAR if self.descent.falls_within_tolerance < 2 else _VERY_NEAR)

    def _along_equal_minima(self) -> bool:
        """Values that close in step by step belong to a line or to separate points, no plateau."""
        descent = self.descent
        settled = descent.tied_for > 0 or descent.falls_within_tolerance >= _FALLS_WITHIN_TOLERANCE
        return settled and descent.falls >= _FALLS

    def _on_a_small_floor(self, shares: Floats, level: float) -> bool:
        """The lowest step of a staircase, such as an objective of whole numbers has."""
        if not self.descent.tied_for:
            return False
        # Mildly narrow ranges do not count, or many variables would make any region tiny.
        volume = math.prod(span for span in np.ptp(shares, axis=0).tolist() if span <= _NARROW)
        rare = self.rare_level is not None and level < self.rare_level
        return volume <= _TINY_REGION or (rare and self.descent.tied_for >= _PATIENCE)


def _shares(run: Run, x: Floats) -> Floats:
    """Points in the unit cube of the variables that can vary."""
    box = run.box
    varying = box.width > 0
    return (box.snap(x) - box.lower)[:, varying] / box.width[varying]


def _widest(shares: Floats) -> float:
    return float(shares.std(axis=0).max(initial=0))
