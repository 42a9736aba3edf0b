"""The mutation of DE/rand/1/either-or (Price, Storn and Lampinen 2005)."""

from typing import ClassVar

import numpy as np
from numpy.random import Generator

from diffolve import Donors, Floats, PerTrial, Rows, Run, component, hookimpl, option


@component
class EitherOr:
    """Either v = r0 + F·(r1 - r2), or v = r0 + K·(r1 + r2 - 2·r0) with K = (F + 1)/2."""

    chance: float = option(0.5, within="[0, 1]", doc="Chance of the first formula, for each trial")
    min_population: ClassVar[int] = 4  # three donors and the target

    @hookimpl
    def mutate(
        self, run: Run, targets: Rows, F: PerTrial, donors: Donors, rng: Generator
    ) -> Floats:
        r0, r1, r2 = run.population.x[donors.draw(3)]
        mutated = r0 + F * (r1 - r2)
        recombined = r0 + (F + 1) / 2 * (r1 + r2 - 2 * r0)
        mutates = rng.random((len(targets), 1)) < self.chance
        mutants: Floats = np.where(mutates, mutated, recombined)
        return mutants
