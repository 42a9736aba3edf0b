"""Update orders other than the deferred one."""

import math

from numpy.random import Generator

from diffolve import Rows, Run, all_rows, component, hookimpl, option, random_rows


@component
class Immediate:
    """A later trial of a generation uses the winners installed earlier in it."""

    ahead: int = option(20, within="[1, inf)", doc="Trials built at once; it only affects speed")

    @hookimpl
    def choose_targets(self, run: Run) -> Rows:
        return all_rows(len(run.population))

    @hookimpl
    def lookahead(self) -> int:
        return self.ahead


@component
class RandomTargets:
    """N targets, drawn uniformly with replacement (Stanovov and Semenkin 2024)."""

    immediate: bool = option(False, doc="Later trials use the winners installed before them")

    @hookimpl
    def choose_targets(self, run: Run, rng: Generator) -> Rows:
        return random_rows(rng, len(run.population), len(run.population))

    @hookimpl
    def lookahead(self, run: Run) -> int | None:
        # Among N members, a donor has been replaced after about √N trials, as birthdays coincide.
        return 3 * math.isqrt(len(run.population.f) + 1) if self.immediate else None
