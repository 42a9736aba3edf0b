"""The stopping rule of the SciPy interface.

SciPy stops once the members' values agree within `tol` and `atol`, which also happens on a plateau
or under a large offset. This rule also needs evidence that the members have gathered at a minimum.
It collects that between generations, and evaluates nothing. A restart forgets how the values have
closed in, but not how much of the box has been covered.
"""

import math

import attrs
import numpy as np
from numpy.linalg import matrix_rank

from diffolve import Floats, Run, component, hookimpl

CONVERGED, STUCK = "converged", "stuck"

# Standard deviations and ranges of a variable, as shares of its width.
_NEAR, _VERY_NEAR, _NARROW = 0.01, 0.001, 0.25
# Shares of the box's volume.
_TINY_REGION, _SMALL_REGION = 0.01, 0.1
_FALLS, _FALLS_WITHIN_TOLERANCE = 6, 3
_PATIENCE = 30
_ROUNDING = 1e-12


def deviation_and_size(values: Floats) -> tuple[float, float]:
    """The standard deviation and the mean's magnitude; (inf, 0) unless both are finite."""
    with np.errstate(all="ignore"):
        mean = float(values.sum()) / len(values)
        centred = values - mean
        deviation = math.sqrt(centred.dot(centred) / len(values))
    return (deviation, abs(mean)) if math.isfinite(deviation) else (math.inf, 0.0)


@attrs.define
class _GapHistory:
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


@attrs.define
class _Coverage:
    """How much of the box the members have covered, in the unit cube of the free variables.

    Members that start close together have gathered before any search, which proves nothing. So
    in a variable where they were never far apart, gathering is judged against the range they had.
    """

    first: Floats
    flat: bool
    """Whether the members can never leave the line or plane that they started on."""
    tied: bool
    reach: Floats
    """The widest range that each variable has had, up to `_NARROW`."""
    complete: bool = False

    def record(self, shares: Floats) -> None:
        self.reach = np.ptp(shares, axis=0).clip(self.reach, _NARROW)
        self.complete = bool((self.reach == _NARROW).all())

    def magnified(self, shares: Floats) -> Floats:
        return shares * (_NARROW / np.where(self.reach > _ROUNDING, self.reach, _NARROW))

    @property
    def blind(self) -> bool:
        """Whether the members have seen only one spot, where all values are equal."""
        return self.tied and 0 < self.reach.size == np.count_nonzero(self.reach < _NEAR)

    def supports(self, shares: Floats) -> bool:
        """Whether members that end here were free to go elsewhere.

        A tight cluster that walks down a slope often stalls on the way. One that closes in on a
        point in its midst has found a minimum.
        """
        walked = abs(shares.mean(axis=0) - self.first.mean(axis=0))
        began = np.ptp(self.first, axis=0)
        closed_in = (began > _ROUNDING) & (walked <= began)
        spread_out = (began >= _NEAR) | (self.reach == _NARROW)
        return not (self.flat or self.blind) and bool((closed_in | spread_out).all())


@component
class Converged:
    """Stop when std(f) <= atol + tol·|mean(f)| and the members have gathered."""

    tol: float
    atol: float
    gives_up: bool = True
    """Whether to stop members that are stuck. A config may have a part that frees them."""
    needs_full_rank: bool = False
    """Whether trials stay in the plane through the members, as they do without crossover."""
    coverage: _Coverage | None = attrs.field(init=False, default=None)
    descent: _GapHistory = attrs.field(init=False, factory=_GapHistory)
    rare_level: float | None = attrs.field(init=False, default=None)
    """The value below which only a small part of the box lies, going by the first members."""
    informed: bool = attrs.field(init=False, default=False)
    """Whether gathering means anything: among equal values, members also drift together."""
    members: Floats | None = attrs.field(init=False, default=None)
    """The latest population, since a restart removes it before `on_start`."""
    settled_at: float = attrs.field(init=False, default=math.inf)
    """The best value, when a restart last gave up a population that had gathered round it."""

    @hookimpl
    def on_start(self, run: Run) -> None:
        if self.members is not None and self.informed and run.best.feasible:
            best, shares = _snapped(run, run.best.x[None]), _snapped(run, self.members)
            if max(_widest(shares), abs(shares.mean(axis=0) - best).max(initial=0)) <= _NEAR:
                self.settled_at = run.best.f
        self.descent, self.rare_level = _GapHistory(), None

    @hookimpl
    def should_stop(self, run: Run) -> str | None:
        self.members = run.population.x
        # Near a minimum of 0, a restart comes before the values can meet a relative tolerance.
        if run.nfev >= run.budget and self._has_not_improved_since_settling(run.best.f):
            return CONVERGED
        values = run.population.f.copy()
        values.sort()
        best, worst = values.item(0), values.item(-1)
        coverage = self._covered(run, tied=best == worst)
        if self.rare_level is None:
            self.rare_level = values.item(int(_SMALL_REGION * len(values)))
            self.informed = best < worst or _widest(_snapped(run, self.members)) <= _NEAR
        self.informed |= best < self.rare_level
        within = self._within_tolerance(values, best, worst)
        self.descent.record(values.item(len(values) // 2) - best, within)
        if not (within and run.generation and self._has_finished(run, values, coverage)):
            return None
        if coverage.supports(_shares(run, self.members)):
            return CONVERGED
        return STUCK if self.gives_up else None

    def _covered(self, run: Run, tied: bool) -> _Coverage:
        if self.coverage is None:
            first = _shares(run, run.population.x)
            dim = first.shape[1]
            flat = (
                self.needs_full_rank and dim > 0 and matrix_rank(first - first[0], _ROUNDING) < dim
            )
            self.coverage = _Coverage(first, bool(flat), tied, reach=np.zeros(dim))
        if not self.coverage.complete:
            self.coverage.record(_shares(run, run.population.x))
        return self.coverage

    def _has_finished(self, run: Run, values: Floats, coverage: _Coverage) -> bool:
        """Whether members whose values meet the tolerance have no more to find."""
        # Only the user can give `atol`, which says what differences are too small to matter.
        met_atol = self.atol > 0 and deviation_and_size(values)[0] <= self.atol
        if coverage.blind or (met_atol and (coverage.reach >= _NEAR).all()):
            return True
        shares = coverage.magnified(_snapped(run, run.population.x))
        return self.informed and (
            self._at_a_point(shares)
            or self._along_equal_minima()
            or self._on_a_small_floor(shares, values.item(0))
        )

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
        """Whether the values closed in step by step, as at equal minima but on no plateau."""
        descent = self.descent
        settled = descent.tied_for > 0 or descent.falls_within_tolerance >= _FALLS_WITHIN_TOLERANCE
        return settled and descent.falls >= _FALLS

    def _on_a_small_floor(self, shares: Floats, level: float) -> bool:
        """Whether the members tie on a small, low step, as an objective of whole numbers has."""
        if not self.descent.tied_for:
            return False
        # Mildly narrow ranges do not count, or many variables would make any region tiny.
        volume = math.prod(span for span in np.ptp(shares, axis=0).tolist() if span <= _NARROW)
        rare = self.rare_level is not None and level < self.rare_level
        return volume <= _TINY_REGION or (rare and self.descent.tied_for >= _PATIENCE)


def _shares(run: Run, x: Floats) -> Floats:
    """Points in the unit cube of the variables that can vary."""
    box = run.box
    least, greatest = box.snap(np.stack([box.lower, box.upper]))
    return box.to_unit(x)[:, least < greatest]


def _snapped(run: Run, x: Floats) -> Floats:
    """Points with their integers rounded, in the unit cube of the variables that can vary."""
    return _shares(run, run.box.snap(x))


def _widest(shares: Floats) -> float:
    return float(shares.std(axis=0).max(initial=0))
