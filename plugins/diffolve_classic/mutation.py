"""Mutations built from the best member and random donors."""

from numpy.random import Generator

import diffolve
from diffolve import Floats, PerTrial, Rows, Run, component, hookimpl, option


@component
class BestBase:
    """v = best + F·(r1 - r2) (Storn and Price 1997)."""

    pairs: int = option(1, within="[1, 100]", doc="Number of differences")

    @property
    def min_population(self) -> int:
        return 2 * self.pairs + 1

    @hookimpl
    def mutate(self, run: Run, targets: Rows, F: PerTrial, rng: Generator) -> Floats:
        x = run.population.x
        donors = diffolve.distinct_donors(rng, len(x), targets, 2 * self.pairs)
        return diffolve.add_differences(x[run.population.key.argmin()], x, donors, F)
