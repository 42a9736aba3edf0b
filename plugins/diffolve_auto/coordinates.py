"""A global search along each variable, for as long as the variables act independently.

`Profiles` holds what is known of f along each variable through one point, the base. If f is a sum
of one term for each variable, that knowledge stays true when the base moves, up to a constant.
Every round tests this, and the search ends for good when it fails.
"""

import math
from typing import ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import Box, Floats, Points, Run, component, hookimpl, option
from diffolve_auto.account import SideSearch
from diffolve_auto.probes import Probes
from diffolve_auto.starts import MAX_VARIABLES_DOC, is_blind, is_small_enough

_MOST_ROUNDS = 400
_IDLE_ROUNDS = 30
_EVEN_OUT_EVERY, _GLOBAL_EVERY = 3, 10  # rounds
_INTERACTION = 0.05  # the most that is tolerated, as a share of the single changes
_INEXACT_SHARE = 0.5
_LOPSIDED = 4.0
_NEGLIGIBLE = 1e-5  # of a typical change in f
_EXACT = 1e-3  # of a negligible change
_CLOSEST = 1e-13  # in box widths
_SEAM_MARGIN = 1e-3  # the two ends of a periodic variable's profile would be one point


@attrs.define(eq=False)
class Profiles:
    """What is known of f along each variable through the base point."""

    positions: Floats
    """A sorted row for each variable, in box widths."""
    heights: Floats
    """The value of f at each position, less that at the base."""

    def add(self, positions: Floats, heights: Floats) -> None:
        positions = np.hstack([self.positions, positions])
        order = np.arange(len(positions))[:, None], positions.argsort(axis=1, kind="stable")
        self.positions, self.heights = positions[order], np.hstack([self.heights, heights])[order]

    def lowest(self) -> tuple[Floats, Floats]:
        at = np.arange(len(self.heights)), self.heights.argmin(axis=1)
        return self.positions[at], self.heights[at]

    def easiest(self, margin: float, count: int) -> Floats:
        """The middles of the intervals in which the flattest parabolas reach a new low (STEP)."""
        depths = np.sqrt(self.heights - self.heights.min(axis=1, keepdims=True) + margin)
        widths = np.diff(self.positions)
        ease = np.nan_to_num(widths / (depths[:, 1:] + depths[:, :-1]))
        at = np.arange(len(ease))[:, None], (-ease).argsort(axis=1, kind="stable")[:, :count]
        middles: Floats = self.positions[at] + widths[at] / 2
        return middles

    def vertices(self, margin: float, even_out: bool) -> Floats:
        """Each variable's lowest vertex of a parabola through a dip, or NaN if it is no new low.

        Parabolas crawl when one side of a dip is far wider, so `even_out` splits that side instead.
        """
        widths, middle = np.diff(self.positions), self.heights[:, 1:-1]
        slopes = np.diff(self.heights) / widths
        left, right = slopes[:, :-1], slopes[:, 1:]
        bend = (right - left) / (widths[:, :-1] + widths[:, 1:])
        move = -(left + bend * widths[:, :-1]) / (2 * bend)
        gain = self.heights.min(axis=1, keepdims=True) - middle + bend * move**2
        gain = np.where((left < 0) & (right > 0) & (abs(move) > _CLOSEST), gain, 0.0)
        at = np.arange(len(gain)), gain.argmax(axis=1)
        if even_out:
            before, after = widths[:, :-1], widths[:, 1:]
            lopsided = np.maximum(before / after, after / before) > _LOPSIDED
            move = np.where(lopsided, np.sqrt(before * after) * np.sign(after - before), move)
        return np.where(gain[at] > margin, self.positions[:, 1:-1][at] + move[at], np.nan)


@component
class Coordinates(SideSearch):
    """Searches the whole range of each variable at once, if the variables act independently.

    Each round changes the variables of the best point one at a time, and then all together. It
    goes on only while the joint change in f is the sum of the single ones, so on other problems
    it costs about d + 1 evaluations, once. The positions come from parabolas through the dips
    and from STEP, as in Brent-STEP (Baudiš and Pošík 2015). While the sum is exact, it takes all
    the evaluations that it wants, and otherwise half. It is idle under constraints.
    """

    max_variables: int | None = option(None, within="[1, inf)", doc=MAX_VARIABLES_DOC)
    turns: Floats | float = attrs.field(init=False, default=0.0)
    """How far each periodic variable's profile is turned, so that it starts in its middle."""
    profiles: Profiles | None = attrs.field(init=False, default=None)
    probes: Probes = attrs.field(init=False, factory=Probes)
    base: Floats = attrs.field(init=False, factory=lambda: np.zeros(0))
    value: float = attrs.field(init=False, default=0.0)
    joint: tuple[Floats, Floats] | None = attrs.field(init=False, default=None)
    """The positions and heights of the joint change, while that is the next point."""
    negligible: float = attrs.field(init=False, default=0.0)
    rounds: int = attrs.field(init=False, default=0)
    gained_in: int = attrs.field(init=False, default=0)
    exact: bool = attrs.field(init=False, default=True)
    done: bool = attrs.field(init=False, default=False)
    asynchronous: ClassVar[bool] = True

    @hookimpl
    def on_start(self, run: Run) -> None:
        self.join(run, "coordinates", 0.0)

    @hookimpl
    def propose(self, run: Run, rng: Generator) -> Floats | None:
        if self.done or run.stop_reason:
            return None
        if not self.exact and self.account.spent > _INEXACT_SHARE * run.nfev:
            return None
        box, free = run.box, run.box.smooth_rows
        if self.profiles is None:
            able = len(free) > 0 and is_small_enough(run, self.max_variables)
            self.done = run.constrained or not able
            if self.done or is_blind(run):
                return None
            self.base, self.value = run.best.x, run.best.f
            shares = box.to_unit(self.base)[free]
            self.turns = np.where(box.periodic[free], 0.5 - shares, 0.0)
            start = (shares + self.turns)[:, None]
            self.profiles = Profiles(start, np.zeros_like(start))
        if self.joint:
            x = self.base.copy()
            x[free] = self._values(box, self.joint[0])
            return box.clip(x)[None]
        if not self.probes.done:
            with np.errstate(all="ignore"):
                positions = self._next_positions(run, self.profiles, rng).T
            self.probes.positions = self._values(box, positions)
        return self.probes.next_batch(box, self.base)

    def _values(self, box: Box, positions: Floats) -> Floats:
        free = box.smooth_rows
        return box.lower[free] + _turned(box, positions, -self.turns) * box.width[free]

    def _next_positions(self, run: Run, profiles: Profiles, rng: Generator) -> Floats:
        n = len(profiles.positions)
        if self.rounds == 0:
            return (profiles.positions + rng.uniform(0.2, 0.8, (n, 1))) % 1
        if self.rounds == 1:
            margin = _SEAM_MARGIN * run.box.periodic[run.box.smooth_rows]
            return np.column_stack([margin, 1 - margin])
        positions = profiles.easiest(self.negligible, max(run.in_flight // n, 1))
        if self.rounds % _GLOBAL_EVERY or positions.shape[1] > 1:
            rounding = 4 * math.ulp(self.value)
            vertices = profiles.vertices(rounding, self.rounds % _EVEN_OUT_EVERY == 0)
            positions[:, -1] = np.where(np.isnan(vertices), positions[:, -1], vertices)
        return positions

    @hookimpl
    def receive(self, run: Run, points: Points) -> None:
        assert self.profiles is not None
        self.settle(run, points)
        with np.errstate(all="ignore"):
            if not run.remaining:  # the batch may have been cut short
                self.done = True
            elif self.joint:
                self._judge(self.profiles, self.joint[1], points)
            elif whole := self.probes.collect(run.box, points.x, points.f):
                self._record(run.box, self.profiles, *whole)
        if self.done:
            self.profiles = None

    def _record(self, box: Box, profiles: Profiles, probed: Floats, f: Floats) -> None:
        shares = (probed - box.lower[box.smooth_rows]) / box.width[box.smooth_rows]
        positions = _turned(box, shares, self.turns).T
        heights = f.reshape(-1, len(positions)).T - self.value
        profiles.add(positions, heights)
        if self.rounds == 0:
            self.negligible = _NEGLIGIBLE * float(np.median(abs(heights)))
        self.rounds += 1
        self.joint = profiles.lowest()
        # The first test is as hard as it can be, and a round without gain is used for another.
        if self.rounds == 1 or not self.joint[1].any():
            self.joint = positions[:, 0], heights[:, 0]

    def _judge(self, profiles: Profiles, heights: Floats, joint: Points) -> None:
        change, self.joint = joint.f.item() - self.value, None
        allowed = _INTERACTION * abs(heights).sum() + len(heights) * self.negligible
        interaction = float(abs(change - heights.sum()))
        self.exact = self.exact and interaction < _EXACT * self.negligible
        if change < 0:
            self.base, self.value, self.gained_in = joint.x[0].copy(), joint.f.item(), self.rounds
            profiles.heights -= heights[:, None]
        last = min(1.5 * self.gained_in + _IDLE_ROUNDS, _MOST_ROUNDS)
        self.done = not interaction < allowed < np.inf or self.rounds >= last


def _turned(box: Box, shares: Floats, turns: Floats | float) -> Floats:
    if not box.has_periodic:
        return shares
    return np.where(box.periodic[box.smooth_rows], (shares + turns) % 1, shares)
