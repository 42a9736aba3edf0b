"""Stopping rules. Each is checked between generations, and the budget always holds too."""

from typing import ClassVar

import attrs
import numpy as np

from diffolve import Run, component, hookimpl, option


@component
class Generations:
    """Stop after a number of generations."""

    limit: int = option(1000, within="[0, inf)", doc="Generations after the first population")

    @hookimpl
    def should_stop(self, run: Run) -> str | None:
        return "generations" if run.generation >= self.limit else None


@component
class Target:
    """Stop once a feasible point is at least as good as a value."""

    value: float = option(0.0, doc="The value to reach, with the sign that the user sees")
    several_objectives: ClassVar[bool] = False

    @hookimpl
    def should_stop(self, run: Run) -> str | None:
        goal = -self.value if run.maximize else self.value
        return "target" if run.best.feasible and run.best.f <= goal else None


@component
class Spread:
    """Stop when the members have gathered. Equal values alone, as on a plateau, do not count.

    Members that coincide in a variable, but for rounding, may have been put there by clipping or
    by `x0`. They get one more generation, so that a part such as `escape` has its turn.
    """

    tolerance: float = option(
        1e-8, within="(0, 1]", doc="Each variable's range, as a share of its box width"
    )
    value_tolerance: float | None = option(
        None, within="[0, 1]", doc="Also the values' range, as a share of their widest so far"
    )
    widest: float = attrs.field(init=False, default=0.0)
    """Half of the widest range of the members' values so far."""
    put_off_at: int | None = attrs.field(init=False, default=None)
    """The generation in which the members were given one more, if they are still gathered."""

    @property
    def several_objectives(self) -> bool:
        return self.value_tolerance is None

    @hookimpl
    def should_stop(self, run: Run) -> str | None:
        if self.put_off_at == run.generation:
            return None
        if not self._gathered(run):
            self.put_off_at = None
            return None
        ranges = np.ptp(run.population.x, axis=0)
        if self.put_off_at is None and (ranges < 1e-14 * run.box.width).any():
            self.put_off_at = run.generation
            return None
        return "spread"

    def _gathered(self, run: Run) -> bool:
        if self.value_tolerance is not None:
            f = run.population.f
            finite = f[np.isfinite(f)]
            # Halved, so that it cannot overflow.
            value_range = float(np.ptp(finite / 2)) if len(finite) else 0.0
            self.widest = max(self.widest, value_range)
            if len(finite) < len(f) or value_range > self.value_tolerance * self.widest:
                return False
        whole = len(run.population) >= run.min_population
        return whole and run.box.spread(run.population.x) < self.tolerance


@component
class Stall:
    """Stop after some generations with no strict gain in the best point."""

    generations: int = option(100, within="[1, inf)", doc="Generations to wait for a gain")
    several_objectives: ClassVar[bool] = False

    @hookimpl
    def should_stop(self, run: Run) -> str | None:
        return "stall" if run.generation - run.best.generation >= self.generations else None


@component
class Time:
    """Stop after a wall-clock time. Such a run cannot be repeated exactly."""

    seconds: float = option(60.0, within="(0, inf)", doc="Time limit")

    @hookimpl
    def should_stop(self, run: Run) -> str | None:
        return "time" if run.elapsed >= self.seconds else None
