"""Whether two minima are distinct: the hill-valley test (Ursem 1999), and a search for a way round.

Two minima are one if no point on the line between them is higher than both. Two equal ones are also
one if a bent path at their level joins them, as along a ring.
"""

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import Floats, Points, Run
from diffolve_optima.archive import Archive, Minimum
from diffolve_optima.local import Descent
from diffolve_optima.spots import FAR, between, distance

# Shares of the way from the higher end. Being irrational, they miss the minima of a regular grid.
# They crowd near that end, since a shallow minimum lies close behind its hill.
_GOLDEN = (3 - 5**0.5) / 2
SHARES = np.array([_GOLDEN, 0.5**0.5, *(_GOLDEN ** np.array([2, 3, 5, 7, 10]))])
_NEAREST, _NEAREST_LEVEL, _MOST_VALLEYS = 5, 20, 8
_SHRUNK = 1e-3  # of the hill on the straight line
_MOST_WAYPOINTS = 40


def _hill(points: Points, level: float) -> Floats:
    """How far the points rise above a level, and how far they leave the feasible region."""
    return np.array([max(points.f.max() - level, 0.0), points.violation.max()])


@attrs.define(eq=False)
class Bridge:
    """A search for a level path between two equal minima that have a hill between them.

    A descent from a point of the line gives a waypoint, which splits the line in two. Along a
    valley the hills on these pieces soon shrink. Between distinct minima, one never does.
    """

    level: float
    negligible: Floats
    pieces: list[tuple[Floats, Floats]]
    """The lines that may still cross a hill. The last one is being worked on."""
    descent: Descent | None = None
    waypoints: int = 0
    broken: bool = False

    @property
    def done(self) -> bool:
        return self.broken or not self.pieces

    def ask(self, run: Run, rng: Generator) -> Floats:
        if self.descent:
            return self.descent.ask(run, rng)
        return between(run.box, *self.pieces[-1], SHARES[:3])

    def tell(self, run: Run, points: Points) -> None:
        box, (start, end) = run.box, self.pieces[-1]
        length = distance(box, start, end)
        if self.descent is None:
            if (_hill(points, self.level) <= self.negligible).all():
                self.pieces.pop()
            else:
                self.descent = Descent.starting_at(box, points.x[0], length / 10)
            return
        self.descent.tell(run, points, self.level)
        found = self.descent.spot
        is_level = found.rank <= (0, self.level)
        if is_level or self.descent.done:
            halves = [(start, found.x), (found.x, end)]
            self.pieces[-1:] = sorted(halves, key=lambda piece: distance(box, *piece))
            self.descent, self.waypoints = None, self.waypoints + 1
            stuck = distance(box, *self.pieces[-1]) > 0.95 * length
            self.broken = not is_level or stuck or self.waypoints > _MOST_WAYPOINTS


@attrs.define(eq=False)
class Comparison:
    """Compares a new minimum with the known ones that might be the same, one after the other."""

    new: Minimum
    compared: list[int] = attrs.field(factory=list)
    same: list[Minimum] = attrs.field(factory=list)
    rivals: list[Minimum] = attrs.field(factory=list)
    """Those that await the hill-valley test."""
    unclear: list[Minimum] = attrs.field(factory=list)
    """Those whose first test point showed no hill, or that may be joined by a bent path."""
    bridge: Bridge | None = None

    @property
    def done(self) -> bool:
        return not self.rivals and not self.unclear

    def choose_rivals(self, run: Run, archive: Archive) -> None:
        """Take on those not yet compared. Others may have entered since the last call."""
        new, near = self.new, archive.nearest(run.box, self.new.x, _NEAREST_LEVEL)
        rivals = near[:_NEAREST] + [each for each in near[_NEAREST:] if each.is_level_with(new)]
        rivals += [e for e in archive.minima if e.valley and e.is_level_with(new) and e not in near]
        self.rivals = [each for each in rivals if each.number not in self.compared]

    def ask(self, run: Run, rng: Generator) -> Floats:
        if self.bridge:
            return self.bridge.ask(run, rng)
        if self.rivals:
            return between(run.box, self.new.x, np.array([e.x for e in self.rivals]), SHARES[:1])
        lower, higher = sorted([self.new, self.unclear[0]], key=lambda each: each.f)
        return between(run.box, higher.x, lower.x, SHARES)

    def tell(self, run: Run, points: Points, bar: float) -> None:
        if self.rivals:
            self._sift(points)
            return
        rival = self.unclear[0]
        if self.bridge:
            self.bridge.tell(run, points)
            if self.bridge.done:
                self._settle(same=not self.bridge.broken, valley=True, run=run)
            return
        level = self._level(rival)
        hill = _hill(points, level)
        if hill.any() and rival.is_level_with(self.new) and np.isfinite(hill).all():
            self.bridge = Bridge(level, _SHRUNK * hill, [(self.new.x, rival.x)])
        else:
            self._settle(same=not hill.any(), valley=True, run=run)

    def _level(self, rival: Minimum) -> float:
        return max(self.new.f, rival.f) + max(self.new.margin, rival.margin)

    def _sift(self, points: Points) -> None:
        level = [each for each in self.rivals if each.is_level_with(self.new)]
        bent = [] if self.compared else level[:1]
        bent += [each for each in level if each.valley][:_MOST_VALLEYS]
        for rival, f, violation in zip(self.rivals, points.f, points.violation, strict=True):
            if rival in bent or (f <= self._level(rival) and not violation):
                self.unclear.append(rival)
        self.compared += [each.number for each in self.rivals]
        self.rivals = []

    def _settle(self, same: bool, valley: bool, run: Run) -> None:
        rival, self.bridge = self.unclear.pop(0), None
        if same:
            self.same.append(rival)
            if rival.is_level_with(self.new):
                far = distance(run.box, rival.x, self.new.x) > FAR
                rival.valley = self.new.valley = far or rival.valley or self.new.valley
