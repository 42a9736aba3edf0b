"""The default parts that act only where differences between members can no longer work.

That is so in a variable on which all members agree, since every difference in it is 0, and when
all members tie, since selection then has nothing to go by. Until then these parts evaluate
nothing, and most generations cost them no NumPy call. They read no scale into x or f but that of
rounding. `Escape` has at most one set of rays open, and a restart drops it.
"""

import math
from typing import ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from diffolve.authoring import (
    REJECTED,
    Array,
    Floats,
    Mask,
    Points,
    Rows,
    Run,
    component,
    hookimpl,
    option,
)

_ROUNDING = 1e-13  # values that differ by less than this share count as equal
_RESIDUE = 1e-14  # of a box width; what rounding leaves when long differences cancel
_LOOK_EVERY = 16  # generations
_SHORTEST_PAUSE = 8  # generations
_LONGEST_PAUSE = 64  # generations
_SHORTEST_STEP = 1e-40  # as a share of the longest, where floats would allow less
_FEWEST_STEPS = 4  # on each ray, in one batch
_FEWEST_PLATEAU_RAYS = 16
_MOST_RAYS = 64
_FOLLOW_UPS = 3


def _alike(key: Array, other: Array) -> Mask:
    with np.errstate(all="ignore"):
        alike: Mask = np.isclose(key.real, other.real, _ROUNDING, 0)
        alike &= np.isclose(key.imag, other.imag, _ROUNDING, 0)
    return alike


def _gains(key: Array, other: Array) -> Mask:
    return (key < other) & ~_alike(key, other)


def _all_tie(members: Points) -> bool:
    f, key = members.f, members.key
    two_tie = math.isclose(f.item(0), f.item(-1), rel_tol=_ROUNDING)
    return two_tie and bool(_alike(key, key[0]).all())


def _agreed(run: Run, slack: float) -> list[int]:
    """The free variables in which all members have the same coordinate, or lie on one bound.

    Coordinates are the same if they differ by at most the share `slack` of their size.
    """
    x, box = run.population.x, run.box
    residue = _RESIDUE * box.width
    if not (slack or np.count_nonzero(abs(x[0] - x[-1]) <= residue)):
        return []
    least, greatest = x.min(axis=0), x.max(axis=0)
    on_a_bound = np.minimum(greatest - box.lower, box.upper - least) <= residue
    same = greatest - least <= slack * abs(least)
    return np.flatnonzero((same | on_a_bound) & (box.width > 0)).tolist()


@attrs.define(eq=False)
class Rays:
    """Searches along single variables, each from one member towards one bound.

    Each ray narrows down the length at which a step turns from no worse to worse. Any gain lies
    short of that length, whether the ray starts on a slope or far out on a plateau.
    """

    rows: Rows
    """For each ray, the member that a gain on it replaces."""
    starts: Floats
    keys: Array
    """The keys of `starts`."""
    variables: Rows
    signs: Floats
    near: Floats
    """For each ray, the longest step that was no worse than its start."""
    far: Floats
    """For each ray, the shortest step tried beyond `near`, or else the way to the bound."""
    gained: Mask
    lengths: Floats
    """The steps of the open batch, a row for each ray."""

    @classmethod
    def along(
        cls, run: Run, variables: Rows, rng: Generator, from_leader: bool = False
    ) -> "Rays | None":
        """Two rays for each variable, except those that start on their bound. None if all do."""
        box, members = run.box, run.population
        variables, signs = variables.repeat(2), np.tile([-1.0, 1.0], len(variables))
        chosen = rng.permutation(len(variables))[:_MOST_RAYS]
        variables, signs = variables[chosen], signs[chosen]
        rows = np.resize(rng.permutation(len(members)), len(chosen))
        bases = np.full_like(rows, members.key.argmin()) if from_leader else rows
        starts = members.x[bases]
        at = starts[np.arange(len(rows)), variables]
        far = abs(np.where(signs > 0, box.upper[variables], box.lower[variables]) - at)
        far = np.where(box.periodic[variables], box.width[variables] / 2, far)
        near = np.maximum(np.spacing(abs(at)), _SHORTEST_STEP * far)
        near[box.integers[variables]] = 0.5
        keys, gained = members.key[bases], np.zeros(len(rows), bool)
        rays = cls(rows, starts, keys, variables, signs, near, far, gained, np.empty(len(rows)))
        return rays.only((far > near / 2) | box.unordered[variables])

    def only(self, kept: Mask) -> "Rays | None":
        arrays = attrs.astuple(self, recurse=False)
        return Rays(*(array[kept] for array in arrays)) if kept.any() else None

    def steps(self, run: Run, rng: Generator) -> Floats:
        """About a population's worth of points, evenly spaced in the logarithm of their step."""
        box, n = run.box, len(self.rows)
        count = max(len(run.population) // n, _FEWEST_STEPS)
        shares = (np.arange(count) + rng.random((n, 1))) / count
        near, far, j = self.near[:, None], self.far[:, None], self.variables[:, None]
        self.lengths = near * (far / near) ** shares
        ends = np.take_along_axis(self.starts, j, 1) + self.signs[:, None] * self.lengths
        # No value of a choice is nearer than another.
        anywhere = box.lower[j] + (shares + rng.random((n, 1))) % 1 * box.width[j]
        ends = np.where(box.unordered[j], anywhere, ends)
        x = self.starts.repeat(count, axis=0)
        x[np.arange(len(x)), j.repeat(count)] = ends.ravel()
        return box.clip(x)

    def narrowed(self, run: Run, points: Points, plateau: bool) -> "Rays | None":
        """Take in the values of the steps, and give the rays that go on."""
        count = self.lengths.shape[1]
        keys, base = points.key.reshape(-1, count), self.keys[:, None]
        each = np.arange(len(keys))
        self.gained |= _gains(keys, base).any(axis=1)
        last = (~_gains(base, keys) * np.arange(1, count + 1)).max(axis=1)
        marks = np.column_stack([self.near, self.lengths, self.far])
        self.near, self.far = marks[each, last], marks[each, last + 1]
        unsettled = self.far / 3 > self.near
        if plateau:
            # Its edge may be narrow, so go on until the first worse value is only just worse.
            rise = keys[each, np.minimum(last, count - 1)]
            with np.errstate(all="ignore"):
                smooth = (rise > self.keys) & _alike(self.keys + (rise - self.keys) / 9, self.keys)
            at = abs(self.starts[each, self.variables])
            grain = 4 * np.spacing(np.maximum(at, self.near))
            grain[run.box.integers[self.variables]] = 0.5
            unsettled |= ~self.gained & ~smooth & (self.far - self.near > grain)
        return self.only(unsettled & ~run.box.unordered[self.variables])


@component
class Escape:
    """Where members cannot move by their differences, search along single variables.

    That is in each variable on which all members agree, as when clipping has put them all on a
    bound; and in every variable once all members tie, as on a plateau. From random members it
    tries steps of all sizes, and a step that gains replaces its member. While it finds nothing,
    as at an optimum on a bound, its pauses grow to 64 generations.
    """

    patience: int = option(
        16,
        within="[0, inf)",
        doc="Generations without a new best before a tie counts; five times that before any gain",
    )
    rays: Rays | None = attrs.field(init=False, default=None)
    plateau: bool = attrs.field(init=False, default=False)
    follow_ups: int = attrs.field(init=False, default=0)
    """How many more searches may follow at once, each if the one before has gained."""
    searched: list[int] = attrs.field(init=False, factory=list)
    """The variables that were stuck at the latest search."""
    searched_at: int = attrs.field(init=False, default=-1)
    pause: int = attrs.field(init=False, default=0)
    """Generations before the same variables are searched again; 0 after a gain."""
    asynchronous: ClassVar[bool] = True
    several_objectives: ClassVar[bool] = False

    @hookimpl
    def on_start(self) -> None:
        self.rays, self.follow_ups, self.searched = None, 0, []

    @hookimpl
    def propose(self, run: Run, rng: Generator) -> Floats | None:
        if self.rays is None:
            f = run.population.f
            # Equal values call for a look at once, or a stopping rule might come first.
            if run.generation % _LOOK_EVERY and f.item(0) != f.item(-1) and not self.follow_ups:
                return None
            self.rays = self._follow_up(run, rng) or self._rays_if_stuck(run, rng)
        return None if self.rays is None or run.stop_reason else self.rays.steps(run, rng)

    @hookimpl
    def receive(self, run: Run, points: Points) -> Rows | None:
        rays, members = self.rays, run.population
        assert rays is not None
        if len(points) < rays.lengths.size:  # the budget cut it short
            return None
        self.rays, self.searched_at = rays.narrowed(run, points, self.plateau), run.generation
        count = rays.lengths.shape[1]
        # The population may have shrunk since the rays began.
        rows = rays.rows.repeat(count) % len(members)
        if rays.gained.any():
            self.pause = 0
        wins = _gains(points.key, rays.keys.repeat(count))
        if self.plateau and self.pause:
            # A ray's longest tie spreads the members, for a gain that needs several variables.
            wins |= (rays.lengths == rays.near[:, None]).ravel()
        return np.where(wins & (points.key <= members.key[rows]), rows, REJECTED)

    def _follow_up(self, run: Run, rng: Generator) -> Rays | None:
        """Rays from the leader after a gain on a plateau, which may have outdated the others."""
        if self.pause or not self.follow_ups:
            self.follow_ups = 0
            return None
        self.follow_ups, self.pause, self.plateau = self.follow_ups - 1, _SHORTEST_PAUSE, False
        return Rays.along(run, run.box.width.nonzero()[0], rng, from_leader=True)

    def _rays_if_stuck(self, run: Run, rng: Generator) -> Rays | None:
        # A search that has never gained has seen no sign of an edge, so ties drift for longer.
        patience = self.patience if run.best.generation else 5 * self.patience
        overdue = run.generation - run.best.generation >= patience
        adrift = overdue and _all_tie(run.population)
        # After a search a variable has few values, on which members gather but for rounding.
        slack = _ROUNDING if self.searched else 0.0
        stuck = run.box.width.nonzero()[0].tolist() if adrift else _agreed(run, slack)
        if not stuck:
            return None
        known = set(self.searched).issuperset(stuck)
        if known and run.generation <= self.searched_at + self.pause:
            return None
        self.searched, self.searched_at = stuck, run.generation
        self.pause = min(_SHORTEST_PAUSE + 2 * self.pause * known, _LONGEST_PAUSE)
        self.plateau = _all_tie(run.population)
        self.follow_ups = _FOLLOW_UPS if self.plateau else 0
        # The members on a plateau differ, and may each face another edge.
        count = max(len(stuck), _FEWEST_PLATEAU_RAYS // 2 if adrift else 0)
        return Rays.along(run, np.resize(stuck, count), rng)


@component
class StartOver:
    """Draw a new population when all members have long tied at one value.

    Such a population has converged, or drifts on a plateau, and the rest of the budget would be
    lost on it. The best point is always remembered.
    """

    patience: int = option(
        64,
        within="[1, inf)",
        doc="Generations of the tie; five times that before any gain, or if it is infeasible",
    )
    level: float = attrs.field(init=False, default=0.0)
    since: int | None = attrs.field(init=False, default=None)
    """The generation from which all members had the value `level`."""
    several_objectives: ClassVar[bool] = False

    @hookimpl
    def on_start(self) -> None:
        self.since = None

    @hookimpl
    def should_restart(self, run: Run) -> bool | None:
        if run.generation % _LOOK_EVERY:
            return None
        members = run.population
        if not _all_tie(members):
            self.since = None
            return None
        value = members.f.item(0)
        if self.since is None or not math.isclose(value, self.level, rel_tol=_ROUNDING):
            self.level, self.since = value, run.generation
        # Constraints that are relaxed for now may yet tighten, and move the members on.
        unproven = members.violation.any() or not run.best.generation
        return run.generation - self.since >= self.patience * (5 if unproven else 1)
