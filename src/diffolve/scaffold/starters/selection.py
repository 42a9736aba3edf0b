"""A selection for diffolve."""

import numpy as np
from numpy.random import Generator

from diffolve import Points, Rows, Run, component, hookimpl, option


@component
class Starter:
    """Now and then accept a worse trial, less often as the budget is spent."""

    chance: float = option(0.05, within="[0, 1]", doc="Chance of accepting a worse trial at first")

    @hookimpl
    def select(
        self, run: Run, targets: Rows, parents: Points, trials: Points, rng: Generator
    ) -> Rows:
        """Return the population row that each trial takes, or -1."""
        lucky = rng.random(len(trials)) < self.chance * (1 - run.progress)
        return np.where((trials.key <= parents.key) | lucky, targets, -1)
