"""The default parts that make new points."""

from typing import ClassVar, Literal

from numpy import where
from numpy.random import Generator

from diffolve.authoring import (
    Donors,
    Floats,
    Params,
    PerTrial,
    Points,
    Run,
    add_differences,
    binomial_mask,
    component,
    hookimpl,
    option,
)

_FEW_COORDINATES = 5000


@component
class Uniform:
    """Each coordinate is l + U·(u - l)."""

    @hookimpl
    def initialize(self, run: Run, size: int, rng: Generator) -> Floats:
        return run.box.from_unit(rng.random((size, run.dim)))


@component
class FixedControl:
    """The same F and CR for every trial."""

    F: float = option(0.7, within="[0, 2)", doc="Scale of the differences")
    CR: float = option(0.9, within="[0, 1]", doc="Chance of taking a mutant's coordinate")

    @hookimpl
    def control(self) -> Params:
        return {"F": self.F, "CR": self.CR}


@component
class Everyone:
    """Any member may be a donor for any target."""

    whole_population: ClassVar[bool] = True

    @hookimpl
    def choose_neighbours(self) -> None:
        return None


@component
class Rand:
    """v = r1 + F·(r2 - r3), from distinct random members (Storn and Price 1997)."""

    pairs: int = option(1, within="[1, 100]", doc="Number of differences")
    reads_only_donors: ClassVar[bool] = True

    @property
    def min_population(self) -> int:
        return 2 * self.pairs + 2

    @hookimpl
    def mutate(self, run: Run, F: PerTrial, donors: Donors) -> Floats:
        x, rows = run.population.x, donors.draw(2 * self.pairs + 1)
        if run.box.has_periodic:
            return add_differences(x.take(rows[0], 0), x, rows[1:], F, run.box)
        if self.pairs > 1 or x.size > _FEW_COORDINATES:
            return add_differences(x.take(rows[0], 0), x, rows[1:], F)
        drawn = x.take(rows, 0)  # on small arrays, one gather for all three is faster
        step: Floats = drawn[1]
        step -= drawn[2]
        step *= F
        step += drawn[0]
        return step


@component
class Clip:
    """Put a coordinate on the bound that it crossed."""

    reads_only_donors: ClassVar[bool] = True

    @hookimpl
    def repair(self, run: Run, x: Floats) -> Floats:
        return run.box.clip(x)


@component
class Binomial:
    """Take each mutant coordinate with chance CR, and one for certain (Storn and Price 1997)."""

    forced: Literal["always", "if-needed"] = option(
        "always", doc="Force a coordinate in every trial, or only where none was taken"
    )
    reads_only_donors: ClassVar[bool] = True

    @hookimpl
    def crossover(self, parents: Points, mutants: Floats, CR: PerTrial, rng: Generator) -> Floats:
        n, d = mutants.shape
        mask = binomial_mask(rng, n, d, CR, self.forced == "always")
        return where(mask, mutants, parents.x)
