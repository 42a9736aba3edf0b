"""The control of LSHADE-cnEpSin.

It keeps two success memories, for F and for the frequency, whose CR stay equal while the waves
last. Each trial's wave and frequency travel in `params`.
"""

import math
from typing import ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import Outcome, Params, PerTrial, Points, Run, component, hookimpl, option
from diffolve_adaptive.memory import SuccessMemory

_FADING, _GROWING = 0, 1
_IDLE = (1, 2)
"""The successes and trials that a wave is credited with in a generation of the other."""


@component
class Sinusoidal:
    """F follows one of two waves, and later SHADE's rule (Awad, Ali and Suganthan 2017).

    In generation g of G, the fading wave gives F = (1 - (1 - g/G)·sin(2π·`frequency`·g))/2, and
    the growing wave F = (1 + (g/G)·sin(2π·φ·g))/2, where each trial's φ is drawn and learnt like
    SHADE's F. A generation takes the wave with the higher success rate over the last `period`
    generations, or until then a random one. CR is SHADE's, but a slot that is terminal stays so.
    """

    memory: int = option(5, within="[1, 100000]", doc="Number of slots")
    until: float = option(0.5, within="[0, 1]", doc="Share of the budget that the waves get")
    frequency: float = option(0.5, within="(0, 1]", doc="The fading wave's, and φ at the start")
    period: int = option(20, within="[1, 100000]", doc="Generations that decide between the waves")
    generations: int | None = option(
        None,
        within="[1, inf)",
        doc="G; by default as many as there are if the population shrinks linearly to 4",
    )
    history: SuccessMemory = attrs.field(init=False)
    frequencies: SuccessMemory = attrs.field(init=False)
    """The memory of φ, which takes the place of F. Its CR are those of `history`."""
    records: list[list[tuple[int, int]]] = attrs.field(init=False)
    """For each wave, the successes and trials of recent generations."""
    finished: int = attrs.field(init=False)
    horizon: float = attrs.field(init=False)
    """The number of generations G, or 0 until the first population is known."""
    asynchronous: ClassVar[bool] = True

    @hookimpl
    def on_start(self) -> None:
        self.history, self.frequencies = (
            SuccessMemory(F=[start] * self.memory, CR=[0.5] * self.memory)
            for start in (0.5, self.frequency)
        )
        self.records, self.finished, self.horizon = [[], []], 0, self.generations or 0

    @hookimpl
    def control(self, run: Run, parents: Points, rng: Generator) -> Params:
        n, g = len(parents.f), self.finished + 1
        if run.progress > self.until:
            late_F, CR = self.history.draw(rng, n)
            return {"F": late_F, "CR": CR, "frequency": 0.0, "wave": -1.0}
        self.horizon = self.horizon or _shrinking_generations(run)
        frequency, CR = self.frequencies.draw(rng, n)
        wave, age = self._wave(rng), min(g / self.horizon, 1)
        F: PerTrial
        if wave == _FADING:
            F = (1 - (1 - age) * math.sin(2 * math.pi * self.frequency * g)) / 2
        else:
            F = 0.5 + age / 2 * np.sin(2 * math.pi * g * frequency)
        return {"F": F, "CR": CR, "frequency": frequency, "wave": float(wave)}

    @hookimpl
    def after_generation(self, run: Run, outcome: Outcome) -> None:
        params, gain = outcome.params, outcome.gain
        self.finished += 1
        _learn(self.history, params["F"], params["CR"], outcome)
        if run.progress > self.until:
            return
        _learn(self.frequencies, params["frequency"], params["CR"], outcome)
        waves = np.full((len(gain), 1), params["wave"]).ravel()  # they mix if generations overlap
        for wave, record in enumerate(self.records):
            own = gain[waves == wave]
            record.append((int(np.count_nonzero(own)), len(own)) if len(own) else _IDLE)
            del record[: -self.period]

    @hookimpl
    def trace(self) -> dict[str, float]:
        return {**self.history.trace(), "memory frequency": self.frequencies.trace()["memory F"]}

    def _wave(self, rng: Generator) -> int:
        if len(self.records[_FADING]) < self.period:
            return _FADING if rng.random() < 0.5 else _GROWING
        fading, growing = (
            sum(won) / sum(tried) for won, tried in (zip(*r, strict=True) for r in self.records)
        )
        return _FADING if fading > growing else _GROWING


def _learn(memory: SuccessMemory, F: PerTrial, CR: PerTrial, outcome: Outcome) -> None:
    """Let the memory learn, but keep a terminal CR as it is."""
    slot = memory.cursor
    before = memory.CR[slot]
    memory.learn(F, CR, outcome.gain)
    if before < 0:
        memory.write(slot, memory.F[slot], before)


def _shrinking_generations(run: Run) -> float:
    """How many generations the budget allows if the population shrinks linearly to 4."""
    first = len(run.population)
    mean_size = (first - 4) / math.log(first / 4) if first > 4 else 4
    return (run.budget - run.restarted_at) / mean_size
