"""Whether two minima are distinct: the hill-valley test (Ursem 1999), and a search for a way round.

Two minima are one if no point on the line between them is higher than both. Two equal ones are also
one if a bent path at their level joins them, as along a ring.
"""

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import Box, Floats, Points, Run
from diffolve_optima.archive import Archive, Minimum
from diffolve_optima.local import ShortDescent
from diffolve_optima.spots import between, distance

# Shares of the way from the higher end. Being irrational, they miss the minima of a regular grid.
# They crowd near that end, since a shallow minimum lies close behind its hill.
_GOLDEN = (3 - 5**0.5) / 2
SHARES = np.array([2**0.5 / 3, 0.5**0.5, *(_GOLDEN ** np.array([1.5, 3, 5, 7, 10]))])
_NEAREST = 5
_MOST_BRIDGES = 8
_MOST_WAYPOINTS = 40
_STUCK = 0.95  # the share of a piece that its longer half may have
_KICK = 30  # times the blur
_NEAR = 0.02  # in box widths; curved valleys that are closer may count as one


def hill_valley_points(box: Box, higher: Floats, lower: Floats) -> Floats:
    """Where the hill-valley test evaluates the line between two minima."""
    return between(box, higher, lower, SHARES)


def has_hill(points: Points, level: float) -> bool:
    """Whether any of the points is above the level, infeasible or failed."""
    return bool(_hill(points, level).any())


def _hill(points: Points, level: float) -> Floats:
    """How far the points rise above a level, and how far they leave the feasible region."""
    top = points.f.max()
    return np.array([top - level if top > level else 0.0, points.violation.max()])


def _level(one: Minimum, other: Minimum) -> float:
    return max(one.f, other.f) + max(one.margin, other.margin)


@attrs.define(eq=False)
class Piece:
    """A straight part of a path."""

    start: Floats
    end: Floats
    passable: Floats = attrs.field(factory=lambda: np.zeros(2))
    """The highest `_hill` that it may cross."""

    def length(self, box: Box) -> float:
        return distance(box, self.start, self.end)


@attrs.define(eq=False)
class Bridge:
    """A search for a path between two points that stays at their level, however it bends.

    A descent from the middle of a piece gives a waypoint, which splits the piece in two. Along a
    valley the waypoints soon lie near their pieces, and the hills shrink with each split. Between
    distinct minima, a descent only returns to one end.
    """

    level: float
    pieces: list[Piece]
    """Those that are yet to be passed. The last one is being worked on."""
    hill: Floats = attrs.field(factory=lambda: np.zeros(2))
    descent: ShortDescent | None = None
    waypoints: int = 0
    broken: bool = False

    @property
    def done(self) -> bool:
        return self.broken or not self.pieces

    def ask(self, run: Run, rng: Generator) -> Floats:
        if self.descent:
            return self.descent.ask(run, rng)
        return hill_valley_points(run.box, self.pieces[-1].start, self.pieces[-1].end)

    def tell(self, run: Run, points: Points) -> None:
        piece = self.pieces[-1]
        if self.descent:
            self.descent.tell(run, points, self.level)
            self._follow(run.box, self.descent, piece)
            return
        self.hill = _hill(points, self.level)
        if not np.isfinite(self.hill).all():
            self.broken = True
        elif (self.hill <= piece.passable).all():
            self.pieces.pop()
        else:
            step = piece.length(run.box) / 10
            self.descent = ShortDescent.starting_at(run.box, points.x[0], step)

    def _follow(self, box: Box, descent: ShortDescent, piece: Piece) -> None:
        found, length = descent.spot, piece.length(box)
        ends = sorted([piece.start, piece.end], key=lambda end: distance(box, end, found.x))
        if distance(box, ends[1], found.x) > _STUCK * length or self.waypoints > _MOST_WAYPOINTS:
            self.broken = True
        elif found.rank > (0, self.level):
            self.broken = descent.done
        else:
            middle = between(box, piece.start, piece.end, SHARES[:1])[0]
            is_near = distance(box, middle, found.x) < min(_NEAR, length / 8)
            # The longer half goes first, as the more likely to fail.
            self.pieces[-1:] = [Piece(end, found.x, is_near * self.hill / 2) for end in ends]
            self.descent, self.waypoints = None, self.waypoints + 1


@attrs.define(eq=False)
class Kick:
    """A descent from beside a minimum, which comes back to it unless it lies in a valley."""

    minimum: Minimum
    descent: ShortDescent | None = None
    bridge: Bridge | None = None
    is_refuted: bool = False
    """Whether a path without a hill leads to a lower point, so that it is no minimum after all."""
    done: bool = False

    def ask(self, run: Run, rng: Generator) -> Floats:
        box, size = run.box, min(_KICK * self.minimum.blur, 0.1)
        if self.descent is None:
            step = rng.standard_normal(run.dim) * box.smooth
            x = self.minimum.x + size * box.width * step / abs(step).max()
            self.descent = ShortDescent.starting_at(box, box.clip(x), size)
        return (self.bridge or self.descent).ask(run, rng)

    def tell(self, run: Run, points: Points, bar: float) -> None:
        assert self.descent is not None
        minimum, level = self.minimum, self.minimum.f + self.minimum.margin
        if self.bridge:
            self.bridge.tell(run, points)
            self.done = self.bridge.done
            if not self.bridge.pieces:
                minimum.valley, self.is_refuted = True, self.descent.spot.f < minimum.floor
            return
        self.descent.tell(run, points, level)
        found = self.descent.spot
        if distance(run.box, found.x, minimum.x) < minimum.blur:
            self.done = True
        elif found.rank <= (0, level):
            self.bridge = Bridge(level, [Piece(minimum.x, found.x)])
        else:
            self.done = self.descent.done


@attrs.define(eq=False)
class Comparison:
    """Compares a new minimum with the known ones that might be the same."""

    new: Minimum
    same: list[Minimum] = attrs.field(factory=list)
    rivals: list[Minimum] = attrs.field(factory=list)
    """Those that await their first test point, which mostly suffices."""
    unclear: list[Minimum] = attrs.field(factory=list)
    """Those that await the other test points."""
    bridge: Bridge | None = None
    tested: list[Minimum] = attrs.field(factory=list)
    bridged: list[Minimum] = attrs.field(factory=list)

    @property
    def done(self) -> bool:
        return not (self.rivals or self.unclear or self.bridge)

    def go_on(self, box: Box, archive: Archive) -> None:
        """Take on what is left to compare. Other minima may have entered since the last call."""
        new, near = self.new, archive.nearest(box, self.new.x, _NEAREST)
        valleys = [each for each in archive.valleys if each.is_level_with(new)]
        rivals = near + [each for each in valleys if each not in near]
        self.rivals = [each for each in rivals if each not in self.tested]
        self.tested += self.rivals
        is_settled = not self.bridged and any(each.valley for each in self.same)
        if self.rivals or is_settled or len(self.bridged) >= _MOST_BRIDGES:
            return
        for each in rivals:
            likely = (each.valley or new.valley) and each.is_level_with(new)
            if likely and each not in self.bridged and each not in self.same:
                self.bridged.append(each)
                self.bridge = Bridge(_level(new, each), [Piece(new.x, each.x)])
                return

    def ask(self, run: Run, rng: Generator) -> Floats:
        if self.bridge:
            return self.bridge.ask(run, rng)
        if self.rivals:
            ends = np.array([each.x for each in self.rivals])
            return between(run.box, self.new.x, ends, SHARES[:1])
        lower, higher = sorted([self.new, self.unclear[-1]], key=lambda each: each.f)
        return hill_valley_points(run.box, higher.x, lower.x)[1:]

    def tell(self, run: Run, points: Points, bar: float) -> None:
        if bridge := self.bridge:
            bridge.tell(run, points)
            if not bridge.pieces:
                self._join(self.bridged[-1], valley=True)
            self.bridge = None if bridge.done else bridge
        elif self.rivals:
            levels = [_level(self.new, each) for each in self.rivals]
            no_hill = (points.f <= levels) & (points.violation == 0)
            self.unclear, self.rivals = [self.rivals[row] for row in no_hill.nonzero()[0]], []
        else:
            rival = self.unclear.pop()
            if not has_hill(points, _level(self.new, rival)):
                self._join(
                    rival,
                    valley=distance(run.box, rival.x, self.new.x) > max(rival.blur, self.new.blur),
                )

    def _join(self, rival: Minimum, valley: bool) -> None:
        self.same.append(rival)
        self.new.valley |= (valley or rival.valley) and rival.is_level_with(self.new)
