"""The parts of L-SRTDE and RDEx that set F and CR, and learn from what a trial really crossed.

The controls keep only means and the last success rate, and start anew with each population.
"""

import math
from collections.abc import Generator as Wrapper
from typing import ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import (
    Floats,
    Outcome,
    Params,
    PerTrial,
    Points,
    Run,
    component,
    drawn_ahead,
    hookimpl,
    option,
    random_rows,
)
from diffolve_adaptive.memory import SuccessMemory, lehmer_mean, relative


@component
class SuccessRate:
    """F follows the share SR of trials accepted last generation (Stanovov and Semenkin 2024).

    F = Normal(0.4 + 0.25·tanh(5·SR), 0.02), with SR = 0.5 at the start. CR = Normal(M_CR, 0.05)
    from a random slot, clipped to [0, 1]. After a generation with an accepted trial, the next slot
    moves half-way to Σ gain·s² / Σ gain·s, where s is the share of the variables that a trial took
    from its mutant; or half-way to 1, if there were only ties.
    """

    memory: int = option(5, within="[1, 100000]", doc="Number of slots")
    CR: float = option(1.0, within="[0, 1]", doc="M_CR at the start")
    sees_all_trials: ClassVar[bool] = True  # neither SR nor s depends on who drew the parameters
    success_rate: float = attrs.field(init=False)
    means: Floats = attrs.field(init=False)
    cursor: int = attrs.field(init=False)
    asynchronous: ClassVar[bool] = True

    @hookimpl
    def on_start(self) -> None:
        self.success_rate, self.means, self.cursor = 0.5, np.full(self.memory, self.CR), 0

    @hookimpl
    def control(self, parents: Points, rng: Generator) -> Params:
        n = len(parents.f)
        # The authors redraw an F outside [0, 1], which is over 17 deviations away.
        F = rng.normal(0.4 + 0.25 * math.tanh(5 * self.success_rate), 0.02, n)
        CR = self.means[random_rows(rng, self.memory, n)] + rng.normal(0, 0.05, n)
        return {"F": F[:, None], "CR": CR.clip(0, 1)[:, None]}

    @hookimpl
    def after_generation(self, run: Run, outcome: Outcome) -> None:
        self.success_rate = accepted_share(outcome)
        if self.success_rate:
            mean = _successful_mean(_crossed(run, outcome), outcome)
            self.means[self.cursor] = (self.means[self.cursor] + mean) / 2
            self.cursor = (self.cursor + 1) % self.memory

    @hookimpl
    def trace(self) -> dict[str, float]:
        return {"memory CR": float(self.means.mean())}


@component
class Rdex:
    """SHADE's draws, round means learnt from all trials, as RDEx's ordered trials have them.

    F = Cauchy(M_F, 0.1) above 0 and CR = Normal(M_CR, 0.1), both at most 1, from a random slot.
    One slot more than `memory` holds `anchor` for good. After a generation with an accepted trial,
    the next slot's M_F becomes Σ gain·F² / Σ gain·F, or 1 if there were only ties, and its M_CR
    moves as in `success-rate`.
    """

    memory: int = option(5, within="[1, 100000]", doc="Number of slots that learn")
    F: float = option(1.0, within="(0, 1]", doc="M_F at the start")
    CR: float = option(1.0, within="[0, 1]", doc="M_CR at the start")
    anchor: float = option(0.9, within="(0, 1]", doc="Both means of the further slot")
    sees_all_trials: ClassVar[bool] = True
    history: SuccessMemory = attrs.field(init=False)
    asynchronous: ClassVar[bool] = True

    @hookimpl
    def on_start(self) -> None:
        F, CR = ([start] * self.memory + [self.anchor] for start in (self.F, self.CR))
        self.history = SuccessMemory(F=F, CR=CR)

    @hookimpl
    def control(self, parents: Points, rng: Generator) -> Params:
        F, CR = self.history.draw(rng, len(parents.f))
        return {"F": F, "CR": CR}

    @hookimpl
    def after_generation(self, run: Run, outcome: Outcome) -> None:
        if accepted_share(outcome):
            history, slot = self.history, self.history.cursor
            CR = (history.CR[slot] + _successful_mean(_crossed(run, outcome), outcome)) / 2
            history.write(slot, _successful_mean(outcome.params["F"], outcome), CR)
            history.cursor = (slot + 1) % self.memory

    @hookimpl
    def trace(self) -> dict[str, float]:
        return self.history.trace()


@component
class Perturbed:
    """Binomial crossover, where some trials add Cauchy noise to the variables they keep (RDEx).

    The noise hides which variables were crossed. So their number is drawn when the parameters are,
    and its share of all variables is the column `crossed`, for controls to learn from.
    """

    chance: float = option(0.4, within="[0, 1]", doc="Share of the trials that get noise")
    scale: float = option(5e-4, within="[0, 1]", doc="Of the noise, as a share of the box's width")
    reads_only_donors: ClassVar[bool] = True

    @hookimpl(wrapper=True)
    def control(self, run: Run, parents: Points, rng: Generator) -> Wrapper[None, Params, Params]:
        params = yield
        CR = np.minimum(np.maximum(params["CR"], 0.0), 1.0)
        counts = 1 + rng.binomial(run.dim - 1, CR, (len(parents.f), 1))
        return {**params, "crossed": counts / run.dim}

    @hookimpl
    def crossover(
        self, run: Run, parents: Points, mutants: Floats, params: Params, rng: Generator
    ) -> Floats:
        n, d = mutants.shape
        kept = _noise(rng, n, d, self.chance, self.scale) * run.box.width
        kept += parents.x
        return np.where(_shuffled_levels(rng, n, d) < params["crossed"], mutants, kept)


@drawn_ahead
def _shuffled_levels(rng: Generator, n: int, d: int) -> Floats:
    """Draw rows in which exactly k entries, at random places, are below k/d."""
    return rng.permuted(np.tile((np.arange(d) + 0.5) / d, (n, 1)), axis=1)


@drawn_ahead
def _noise(rng: Generator, n: int, d: int, chance: float, scale: float) -> Floats:
    """Draw Cauchy noise in box widths, cut at 1: that leaves the box, and more could overflow."""
    noise, rows = np.zeros((n, d)), (rng.random(n) < chance).nonzero()[0]
    noise[rows] = (scale * rng.standard_cauchy((len(rows), d))).clip(-1, 1)
    return noise


def accepted_share(outcome: Outcome) -> float:
    return float(np.count_nonzero(outcome.accepted) / len(outcome.accepted))


def _crossed(run: Run, outcome: Outcome) -> PerTrial:
    """The share of variables that each trial crossed: as the crossover says, or as changed."""
    if "crossed" in outcome.params:
        return outcome.params["crossed"]
    changed = (outcome.trials.x != outcome.parents.x).sum(axis=1)
    share: Floats = changed / max(np.count_nonzero(run.box.width), 1)
    return share


def _successful_mean(values: PerTrial, outcome: Outcome) -> float:
    weights = relative(outcome.gain)
    return 1.0 if weights is None else lehmer_mean(values, weights)
