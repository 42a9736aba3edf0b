"""Ways to bring a mutant back into the box. Only `project` moves coordinates that are inside."""

from typing import ClassVar

import numpy as np
from numpy.random import Generator

from diffolve import Floats, Points, Run, component, hookimpl


@component
class Reflect:
    """Mirror a coordinate at the bound that it crossed, as often as needed."""

    reads_only_donors: ClassVar[bool] = True

    @hookimpl
    def repair(self, run: Run, x: Floats) -> Floats:
        box = run.box
        if box.contains(x):
            return x
        below = x < box.low
        overshoot = np.where(below, box.low - x, x - box.high)
        period = 2 * box.unit
        folded = overshoot % period
        depth = np.minimum(folded, period - folded)
        mirrored = np.where(below, box.low + depth, box.high - depth)
        return box.clip(np.where(overshoot > 0, mirrored, x))


@component
class Reinitialize:
    """Draw a violating coordinate again, uniformly on its whole range."""

    reads_only_donors: ClassVar[bool] = True

    @hookimpl
    def repair(self, run: Run, x: Floats, rng: Generator) -> Floats:
        box = run.box
        if box.contains(x):
            return x
        return np.where(box.outside(x), box.from_unit(rng.random(x.shape)), x)


@component
class Midpoint:
    """Put a violating coordinate half-way from its parent to the bound (Zhang, Sanderson 2009)."""

    reads_only_donors: ClassVar[bool] = True

    @hookimpl
    def repair(self, run: Run, x: Floats, parents: Points) -> Floats:
        if run.box.contains(x):
            return x
        repaired = run.box.clip(x)
        outside = (repaired != x).ravel().nonzero()[0]
        repaired.put(outside, (repaired.take(outside) + parents.x.take(outside)) / 2)
        return repaired


@component
class Wrap:
    """A violating coordinate comes back in at the other side: l + (v - l) mod (u - l)."""

    reads_only_donors: ClassVar[bool] = True

    @hookimpl
    def repair(self, run: Run, x: Floats) -> Floats:
        box = run.box
        if box.contains(x):
            return x
        wrapped = box.low + (x - box.low) % box.unit
        return np.where(box.outside(x), box.clip(wrapped), x)


@component
class Bounce:
    """Draw a violating coordinate uniformly from its parent to the bound (Price et al. 2005)."""

    reads_only_donors: ClassVar[bool] = True

    @hookimpl
    def repair(self, run: Run, x: Floats, parents: Points, rng: Generator) -> Floats:
        box = run.box
        if box.contains(x):
            return x
        clipped = box.clip(x)
        between = parents.x + rng.random(x.shape) * (clipped - parents.x)
        return np.where(clipped == x, x, box.clip(between))


@component
class Project:
    """Shorten the step from the parent: x + a·(v - x), with the largest a <= 1 that is inside."""

    reads_only_donors: ClassVar[bool] = True

    @hookimpl
    def repair(self, run: Run, x: Floats, parents: Points) -> Floats:
        box = run.box
        if box.contains(x):
            return x
        clipped, step = box.clip(x), box.unrolled(x, parents.x) - parents.x
        # A fixed variable can only be out by a rounding error, which must not cancel the step.
        blocked = (clipped != x) & (box.width > 0)
        room = np.divide(clipped - parents.x, step, out=np.ones_like(x), where=blocked)
        share = room.min(axis=1, keepdims=True)
        # A choice has no values between two others.
        return np.where((share < 1) & ~box.unordered, box.clip(parents.x + share * step), clipped)


@component
class Parent:
    """A violating coordinate keeps its parent's value."""

    reads_only_donors: ClassVar[bool] = True

    @hookimpl
    def repair(self, run: Run, x: Floats, parents: Points) -> Floats:
        return np.where(run.box.outside(x), parents.x, x)
