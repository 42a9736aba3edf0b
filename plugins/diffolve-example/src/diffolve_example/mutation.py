"""The mutation of DE/rand/1/either-or (Price, Storn and Lampinen 2005)."""

import numpy as np
from numpy.random import Generator

import diffolve
from diffolve import Floats, PerTrial, Rows, Run, component, hookimpl, option


@component
class EitherOr:
    """Either v = r0 + F·(r1 - r2), or v = r0 + K·(r1 + r2 - 2·r0) with K = (F + 1)/2."""

    chance: float = option(0.5, within="[0, 1]", doc="Chance of the first formula, for each trial")

    @hookimpl
    def mutate(self, run: Run, targets: Rows, F: PerTrial, rng: Generator) -> Floats:
        x = run.population.x
        r0, r1, r2 = x[diffolve.distinct_donors(rng, len(x), targets, 3)]
        mutated = r0 + F * (r1 - r2)
        recombined = r0 + (F + 1) / 2 * (r1 + r2 - 2 * r0)
        mutates = rng.random((len(targets), 1)) < self.chance
        mutants: Floats = np.where(mutates, mutated, recombined)
        return mutants
