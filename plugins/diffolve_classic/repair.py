"""Ways to bring a mutant back into the box. None touches a coordinate that is inside."""

import numpy as np
from numpy.random import Generator

from diffolve import Floats, Run, component, hookimpl


@component
class Reflect:
    """Mirror a coordinate at the bound that it crossed, as often as needed."""

    @hookimpl
    def repair(self, run: Run, x: Floats) -> Floats:
        box = run.box
        if box.contains(x):
            return x
        below = x < box.low
        overshoot = np.where(below, box.low - x, x - box.high)
        period = np.where(box.width > 0, 2 * box.width, 1.0)
        folded = overshoot % period
        depth = np.minimum(folded, period - folded)
        mirrored = np.where(below, box.low + depth, box.high - depth)
        return box.clip(np.where(overshoot > 0, mirrored, x))


@component
class Reinitialize:
    """Draw a violating coordinate again, uniformly on its whole range."""

    @hookimpl
    def repair(self, run: Run, x: Floats, rng: Generator) -> Floats:
        box = run.box
        if box.contains(x):
            return x
        return np.where(box.outside(x), box.from_unit(rng.random(x.shape)), x)
