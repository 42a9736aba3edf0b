"""A repair for diffolve."""

import numpy as np
from numpy.random import Generator

from diffolve import Floats, Run, component, hookimpl, option


@component
class Starter:
    """Put a coordinate that left the box a random step inside the bound that it crossed."""

    depth: float = option(0.1, within="[0, 1]", doc="Longest step, as a share of the box's width")

    @hookimpl
    def repair(self, run: Run, x: Floats, rng: Generator) -> Floats:
        """Return (n, d) points inside the box, and leave `x` as it is."""
        step = self.depth * rng.random(x.shape)
        inside = run.box.from_unit(np.where(x < run.lower, step, 1 - step))
        return np.where(run.box.outside(x), inside, x)
