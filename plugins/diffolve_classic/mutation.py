"""Mutations built from the target x, the best member and distinct random donors r1, r2, ..."""

from typing import ClassVar, Literal

import numpy as np
from numpy.random import Generator

import diffolve
from diffolve import Floats, PerTrial, Points, Rows, Run, component, hookimpl, option


@component
class _Differences:
    pairs: int = option(1, within="[1, 100]", doc="Number of differences")


@component
class _OnGivenBase(_Differences):
    """The base class of mutations whose base vector is not a random member."""

    @property
    def min_population(self) -> int:
        return 2 * self.pairs + 1

    def _step(self, base: Floats, run: Run, targets: Rows, F: PerTrial, rng: Generator) -> Floats:
        x = run.population.x
        donors = diffolve.distinct_donors(rng, len(x), targets, 2 * self.pairs)
        return diffolve.add_differences(base, x, donors, F, run.box)


@component
class _OnRandomBase(_Differences):
    """The base class of mutations that draw one more donor, for their base vector."""

    @property
    def min_population(self) -> int:
        return 2 * self.pairs + 2

    def _donors(self, run: Run, targets: Rows, rng: Generator) -> Rows:
        return diffolve.distinct_donors(rng, len(run.population.x), targets, 2 * self.pairs + 1)


def _best(run: Run) -> Floats:
    best: Floats = run.population.x[run.population.key.argmin()]
    return best


@component
class BestBase(_OnGivenBase):
    """v = best + F·(r1 - r2) (Storn and Price 1997)."""

    @hookimpl
    def mutate(self, run: Run, targets: Rows, F: PerTrial, rng: Generator) -> Floats:
        return self._step(_best(run), run, targets, F, rng)


@component
class CurrentToBest(_OnGivenBase):
    """v = x + F·(best - x) + F·(r1 - r2) (Storn 1996)."""

    @hookimpl
    def mutate(
        self, run: Run, targets: Rows, parents: Points, F: PerTrial, rng: Generator
    ) -> Floats:
        return self._step(
            parents.x + F * run.box.shortest(_best(run) - parents.x), run, targets, F, rng
        )


@component
class RandToBest(_OnRandomBase):
    """v = r1 + F·(best - r1) + F·(r2 - r3), as in SciPy's `randtobest1`."""

    @hookimpl
    def mutate(self, run: Run, targets: Rows, F: PerTrial, rng: Generator) -> Floats:
        x, donors = run.population.x, self._donors(run, targets, rng)
        r1 = x.take(donors[0], 0)
        return diffolve.add_differences(
            r1 + F * run.box.shortest(_best(run) - r1), x, donors[1:], F, run.box
        )


@component
class CurrentToRand(_OnRandomBase):
    """v = x + U·(r1 - x) + F·(r2 - r3), with one U for each trial (Price 1999).

    With CR = 1 the search does not depend on how the axes are rotated.
    """

    distinct: bool = option(True, doc="The donors differ from each other and from x; not in CoDE")
    U_per: Literal["trial", "variable"] = option("trial", doc="EPSDE draws U for each variable")

    @hookimpl
    def mutate(
        self, run: Run, targets: Rows, parents: Points, F: PerTrial, rng: Generator
    ) -> Floats:
        x, n = run.population.x, len(targets)
        if self.distinct:
            donors = self._donors(run, targets, rng)
        else:
            donors = diffolve.random_rows(rng, len(x), n * (2 * self.pairs + 1)).reshape(-1, n)
        U = rng.random((n, 1 if self.U_per == "trial" else run.dim))
        base = parents.x + U * run.box.shortest(x.take(donors[0], 0) - parents.x)
        return diffolve.add_differences(base, x, donors[1:], F, run.box)


@component
class RandUniform(_OnRandomBase):
    """v = r1 + U·(r2 - r3) + F·(r4 - r5), with one U for each trial (Wang, Cai and Zhang 2011).

    It is `rand` whose first difference has a uniform scale in place of F.
    """

    pairs: int = option(2, within="[1, 100]", doc="Number of differences")

    @hookimpl
    def mutate(self, run: Run, targets: Rows, F: PerTrial, rng: Generator) -> Floats:
        x, donors = run.population.x, self._donors(run, targets, rng)
        U = rng.random((len(targets), 1))
        v = diffolve.add_differences(x.take(donors[0], 0), x, donors[1:3], U, run.box)
        return diffolve.add_differences(v, x, donors[3:], F, run.box) if self.pairs > 1 else v


@component
class Trigonometric(_OnRandomBase):
    """Mostly `rand`; sometimes a step from three donors' centre (Fan and Lampinen 2003).

    v = (r1 + r2 + r3)/3 + (p2 - p1)(r1 - r2) + (p3 - p2)(r2 - r3) + (p1 - p3)(r3 - r1),
    where pk is donor k's share of their three |f|. Donors with an infinite f share the whole among
    them. Unlike the other mutations, it changes when a constant is added to f.
    """

    chance: float = option(0.05, within="[0, 1]", doc="Share of trigonometric trials")
    several_objectives: ClassVar[bool] = False

    @hookimpl
    def mutate(self, run: Run, targets: Rows, F: PerTrial, rng: Generator) -> Floats:
        x, donors = run.population.x, self._donors(run, targets, rng)
        mutants = diffolve.add_differences(x.take(donors[0], 0), x, donors[1:], F, run.box)
        chosen = np.flatnonzero(rng.random(len(targets)) < self.chance)
        if len(chosen):
            corners = donors[:3, chosen]
            # The formula, gathered by donor: rk has the coefficient 1/3 + 1 - 3·pk.
            coefficients = 4 / 3 - 3 * _shares(abs(run.population.f[corners]))
            points = run.box.unrolled(x[corners], x[corners[0]])
            mutants[chosen] = (coefficients[:, :, None] * points).sum(axis=0)
        return mutants


def _shares(sizes: Floats) -> Floats:
    """Each column divided by its sum, also where that is 0 or overflows."""
    greatest = sizes.max(axis=0)
    scaled = np.divide(sizes, greatest, out=np.ones_like(sizes), where=sizes < greatest)
    shares: Floats = scaled / scaled.sum(axis=0)
    return shares
