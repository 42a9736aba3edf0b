"""A crossover for diffolve."""

import numpy as np
from numpy.random import Generator

import diffolve
from diffolve import Floats, PerTrial, Points, component, hookimpl, option


@component
class Starter:
    """Choose coordinates as binomial crossover does, but go only part of the way to the mutant."""

    reach: float = option(0.9, within="(0, 1]", doc="Share of the way from parent to mutant")

    @hookimpl
    def crossover(self, parents: Points, mutants: Floats, CR: PerTrial, rng: Generator) -> Floats:
        """Return one trial for each parent, as (n, d)."""
        n, d = mutants.shape
        chosen = diffolve.binomial_mask(rng, n, d, CR)
        return np.where(chosen, parents.x + self.reach * (mutants - parents.x), parents.x)
