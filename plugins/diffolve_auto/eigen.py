"""Crossover along the population's own axes, and a control that learns when it pays.

`Eigen` keeps its axes for as many evaluations as make up for the cost of finding them. `DualShade`
marks each trial as rotated or plain in the column `eigen`, and learns from that column alone, so
neither part keeps anything about single trials.
"""

from typing import ClassVar

import attrs
import numpy as np
from numpy.random import Generator

import diffolve
from diffolve import Floats, Outcome, Params, PerTrial, Points, Run, component, hookimpl, option
from diffolve_adaptive import SuccessMemory

_MANY_VARIABLES = 200
_LEAST_VARIANCE = 1e-9  # of the greatest


@component
class Eigen:
    """u = x + Q·(m ⊙ Qᵀ(v - x)): binomial crossover in a rotated frame (Awad et al. 2017).

    Q holds the principal axes of the members nearest to the best, with each variable measured in
    box widths. Where those members span too few axes, the rest of the space counts as one more.
    If `control` gives a column `eigen`, it says which trials are rotated; otherwise one coin
    decides for each batch. The other trials, and all choices, get plain binomial crossover.
    """

    chance: float = option(0.4, within="[0, 1]", doc="Chance that a batch is rotated")
    neighbours: float = option(0.5, within="(0, 1]", doc="Share of the members that give the axes")
    axes: Floats = attrs.field(init=False)
    stale_at: int = attrs.field(init=False)
    asynchronous: ClassVar[bool] = True

    @hookimpl
    def on_start(self, run: Run) -> None:
        self.axes, self.stale_at = np.empty((0, run.dim)), 0

    @hookimpl
    def crossover(
        self,
        run: Run,
        parents: Points,
        mutants: Floats,
        CR: PerTrial,
        params: Params,
        rng: Generator,
    ) -> Floats:
        n, d = mutants.shape
        mask = diffolve.binomial_mask(rng, n, d, CR)
        trials = np.where(mask, mutants, parents.x)
        wanted = params["eigen"] if "eigen" in params else float(rng.random() < self.chance)
        rows = (wanted if isinstance(wanted, np.ndarray) else np.full(n, wanted)).nonzero()[0]
        if len(rows):
            unit, start = self._unit(run), parents.x.take(rows, 0)
            steps = (run.box.unrolled(mutants.take(rows, 0), start) - start) / unit
            kept = masked_along(self._axes(run), steps, mask.take(rows, 0))
            rotated = start + kept * run.box.width
            if unit is not run.box.unit:
                rotated = np.where(run.box.unordered, trials[rows], rotated)
            trials[rows] = rotated
        return trials

    def _unit(self, run: Run) -> Floats:
        """Each variable's unit of length. It is infinite for a choice, which has no distances."""
        box = run.box
        return (
            np.where(box.unordered, np.inf, box.unit)
            if np.count_nonzero(box.unordered)
            else box.unit
        )

    def _axes(self, run: Run) -> Floats:
        if run.nfev >= self.stale_at:
            x = run.population.x
            best = x[run.population.key.argmin()]
            offsets = (run.box.unrolled(x, best) - best) / self._unit(run)
            count = max(2, int(self.neighbours * len(x) + 0.5))
            if count < len(x):
                offsets = offsets[np.einsum("ij,ij->i", offsets, offsets).argsort()[:count]]
            self.axes = principal_axes(offsets - offsets.mean(axis=0))
            # Spread over this many evaluations, the decomposition costs less than using it.
            self.stale_at = run.nfev + min(offsets.shape) ** 2 // 10
        return self.axes


def principal_axes(centred: Floats) -> Floats:
    """Orthonormal rows that span the centred points, in the order of their variances."""
    n, d = centred.shape
    if d <= max(n, _MANY_VARIABLES):
        return np.linalg.svd(centred, full_matrices=False)[2]
    # The points' products with each other give the same axes five times as fast, but lose any
    # along which the points hardly spread.
    centred = centred / (abs(centred).max() or 1.0)
    variances, blends = np.linalg.eigh(centred @ centred.T)
    kept = np.flatnonzero(variances > _LEAST_VARIANCE * variances[-1])[::-1]
    axes: Floats = (blends[:, kept] / np.sqrt(variances[kept])).T @ centred
    return axes


def masked_along(axes: Floats, steps: Floats, mask: diffolve.Mask) -> Floats:
    """The parts of each step along the orthonormal rows of `axes` that its mask keeps."""
    rank, d = axes.shape
    parts = steps @ axes.T
    if rank == d:
        return (parts * mask) @ axes
    keeps_rest = mask[:, rank : rank + 1] | ~mask[:, :rank].any(axis=1, keepdims=True)
    kept: Floats = (parts * mask[:, :rank] - parts * keeps_rest) @ axes + steps * keeps_rest
    return kept


@component
class DualShade:
    """SHADE's control twice over: for plain trials, and for those that `eigen` rotates.

    The column `eigen` marks a trial as rotated, with a chance proportional to that kind's recent
    rate of strict successes. Each kind has its own memory of F and CR. Under another crossover
    the column has no effect, and the two memories merely compete.
    """

    memory: int = option(5, within="[1, 100000]", doc="Slots in each memory")
    floor: float = option(0.1, within="[0, 0.5]", doc="Least chance of each kind")
    rate: float = option(0.1, within="(0, 1]", doc="Weight of the latest generation's successes")
    memories: list[SuccessMemory] = attrs.field(init=False)
    tried: list[float] = attrs.field(init=False)
    won: list[float] = attrs.field(init=False)
    asynchronous: ClassVar[bool] = True

    @hookimpl
    def on_start(self) -> None:
        self.memories = [
            SuccessMemory(F=[0.5] * self.memory, CR=[CR] * self.memory) for CR in (0.5, 0.8)
        ]
        self.tried, self.won = [2.0, 2.0], [1.0, 1.0]

    @property
    def rotated_share(self) -> float:
        plain, rotated = (
            (won + 1e-3) / (n + 1) for won, n in zip(self.won, self.tried, strict=True)
        )
        return min(max(rotated / (plain + rotated), self.floor), 1 - self.floor)

    @hookimpl
    def control(self, parents: Points, rng: Generator) -> Params:
        n = len(parents.f)
        rotated = rng.random((n, 1)) < self.rotated_share
        plain_F, plain_CR = self.memories[0].draw(rng, n)
        F, CR = self.memories[1].draw(rng, n)
        return {
            "F": np.where(rotated, F, plain_F),
            "CR": np.where(rotated, CR, plain_CR),
            "eigen": rotated.astype(float),
        }

    @hookimpl
    def after_generation(self, outcome: Outcome) -> None:
        params, keep = outcome.params, 1 - self.rate
        rotated = np.ravel(params["eigen"])
        for kind, chosen in enumerate((1 - rotated, rotated)):
            gain = outcome.gain * chosen
            self.memories[kind].learn(params["F"], params["CR"], gain)
            self.tried[kind] = keep * self.tried[kind] + int(np.count_nonzero(chosen))
            self.won[kind] = keep * self.won[kind] + int(np.count_nonzero(gain))
