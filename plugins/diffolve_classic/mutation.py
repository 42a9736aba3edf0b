"""Mutations built from the target x, the best member and distinct random donors r1, r2, ...

The best member and the donors are those of the target's neighbourhood.
"""

from collections.abc import Generator as Wrapper
from typing import ClassVar, Literal

import numpy as np
from numpy.random import Generator

import diffolve
from diffolve import (
    Donors,
    Floats,
    Params,
    PerTrial,
    Points,
    Rows,
    Run,
    component,
    hookimpl,
    option,
)

_WEIGHT = "global weight"
_WEIGHT_LIMITS = 0.05, 0.95


@component
class _Differences:
    pairs: int = option(1, within="[1, 100]", doc="Number of differences")


@component
class _OnGivenBase(_Differences):
    """The base class of mutations whose base vector is not a random member."""

    @property
    def min_population(self) -> int:
        return 2 * self.pairs + 1

    def _step(self, base: Floats, run: Run, F: PerTrial, donors: Donors) -> Floats:
        rows = donors.draw(2 * self.pairs)
        return diffolve.add_differences(base, run.population.x, rows, F, run.box)


@component
class _OnRandomBase(_Differences):
    """The base class of mutations that draw one more donor, for their base vector."""

    @property
    def min_population(self) -> int:
        return 2 * self.pairs + 2

    def _draw(self, donors: Donors, distinct: bool = True) -> Rows:
        return donors.draw(2 * self.pairs + 1, distinct)


def _towards_best(start: Floats, run: Run, F: PerTrial, donors: Donors) -> Floats:
    return start + F * run.box.shortest(run.population.x.take(donors.best(), 0) - start)


@component
class BestBase(_OnGivenBase):
    """v = best + F·(r1 - r2) (Storn and Price 1997)."""

    reads_only_donors: ClassVar[bool] = True

    @hookimpl
    def mutate(self, run: Run, F: PerTrial, donors: Donors) -> Floats:
        return self._step(run.population.x.take(donors.best(), 0), run, F, donors)


@component
class CurrentToBest(_OnGivenBase):
    """v = x + F·(best - x) + F·(r1 - r2) (Storn 1996)."""

    reads_only_donors: ClassVar[bool] = True

    @hookimpl
    def mutate(self, run: Run, parents: Points, F: PerTrial, donors: Donors) -> Floats:
        return self._step(_towards_best(parents.x, run, F, donors), run, F, donors)


@component
class NearestBase(_OnGivenBase):
    """v = n + F·(r1 - r2), where n is the member nearest to x (Epitropakis et al. 2011).

    Trials stay near their target, so the members gather at several optima. Distance is Euclidean,
    with each variable as a share of its box width.
    """

    reads_only_donors: ClassVar[bool] = True

    @hookimpl
    def mutate(self, run: Run, F: PerTrial, donors: Donors) -> Floats:
        return self._step(run.population.x.take(donors.nearest(), 0), run, F, donors)


@component
class GlobalAndLocal(_OnGivenBase):
    """v = w·g + (1 - w)·l, of two `current-to-best` mutants (Das et al. 2009).

    g comes from the whole population, and l from the target's neighbourhood. Unless `weight` fixes
    it, each member carries a w. A trial's is w + F·(w_best - w) + F·(w_1 - w_2), with two random
    members, and is kept within 0.05 to 0.95. A member that no trial has replaced has a random one.
    """

    weight: float | None = option(None, within="[0, 1]", doc="A fixed w for all trials")
    reads_only_donors: ClassVar[bool] = True

    @hookimpl(wrapper=True)
    def control(self, run: Run, parents: Points, rng: Generator) -> Wrapper[None, Params, Params]:
        params = yield
        if self.weight is not None:
            return params
        of_members, w = _weights(run.population, rng), _weights(parents, rng)
        first = diffolve.random_rows(rng, len(of_members), len(w))
        (second,) = diffolve.distinct_donors(rng, len(of_members), first, 1)
        step = of_members[run.population.key.argmin()] - w + of_members[first] - of_members[second]
        return {**params, _WEIGHT: (w + params["F"] * step).clip(*_WEIGHT_LIMITS)}

    @hookimpl
    def mutate(
        self, run: Run, parents: Points, F: PerTrial, params: Params, donors: Donors
    ) -> Floats:
        local, whole = (
            self._step(_towards_best(parents.x, run, F, among), run, F, among)
            for among in (donors, donors.everyone)
        )
        w = params[_WEIGHT] if self.weight is None else self.weight
        return local + w * (whole - local)


def _weights(points: Points, rng: Generator) -> Floats:
    fresh = rng.uniform(*_WEIGHT_LIMITS, (len(points), 1))
    carried = points.columns.get(_WEIGHT, fresh)
    return np.where(np.isnan(carried), fresh, carried)


@component
class RandToBest(_OnRandomBase):
    """v = r1 + F·(best - r1) + F·(r2 - r3), as in SciPy's `randtobest1`."""

    reads_only_donors: ClassVar[bool] = True

    @hookimpl
    def mutate(self, run: Run, F: PerTrial, donors: Donors) -> Floats:
        x, rows = run.population.x, self._draw(donors)
        base = _towards_best(x.take(rows[0], 0), run, F, donors)
        return diffolve.add_differences(base, x, rows[1:], F, run.box)


@component
class CurrentToRand(_OnRandomBase):
    """v = x + U·(r1 - x) + F·(r2 - r3), with one U for each trial (Price 1999).

    With CR = 1 the search does not depend on how the axes are rotated.
    """

    distinct: bool = option(True, doc="The donors differ from each other and from x; not in CoDE")
    U_per: Literal["trial", "variable"] = option("trial", doc="EPSDE draws U for each variable")
    reads_only_donors: ClassVar[bool] = True

    @hookimpl
    def mutate(
        self, run: Run, parents: Points, F: PerTrial, donors: Donors, rng: Generator
    ) -> Floats:
        x, rows = run.population.x, self._draw(donors, self.distinct)
        U = rng.random((len(parents), 1 if self.U_per == "trial" else run.dim))
        base = parents.x + U * run.box.shortest(x.take(rows[0], 0) - parents.x)
        return diffolve.add_differences(base, x, rows[1:], F, run.box)


@component
class RandUniform(_OnRandomBase):
    """v = r1 + U·(r2 - r3) + F·(r4 - r5), with one U for each trial (Wang, Cai and Zhang 2011).

    It is `rand` whose first difference has a uniform scale in place of F.
    """

    pairs: int = option(2, within="[1, 100]", doc="Number of differences")
    reads_only_donors: ClassVar[bool] = True

    @hookimpl
    def mutate(
        self, run: Run, targets: Rows, F: PerTrial, donors: Donors, rng: Generator
    ) -> Floats:
        x, rows = run.population.x, self._draw(donors)
        U = rng.random((len(targets), 1))
        v = diffolve.add_differences(x.take(rows[0], 0), x, rows[1:3], U, run.box)
        return diffolve.add_differences(v, x, rows[3:], F, run.box) if self.pairs > 1 else v


@component
class Trigonometric(_OnRandomBase):
    """Mostly `rand`; sometimes a step from three donors' centre (Fan and Lampinen 2003).

    v = (r1 + r2 + r3)/3 + (p2 - p1)(r1 - r2) + (p3 - p2)(r2 - r3) + (p1 - p3)(r3 - r1),
    where pk is donor k's share of their three |f|. Donors with an infinite f share the whole among
    them. Unlike the other mutations, it changes when a constant is added to f.
    """

    chance: float = option(0.05, within="[0, 1]", doc="Share of trigonometric trials")
    several_objectives: ClassVar[bool] = False
    reads_only_donors: ClassVar[bool] = True

    @hookimpl
    def mutate(
        self, run: Run, targets: Rows, F: PerTrial, donors: Donors, rng: Generator
    ) -> Floats:
        x, rows = run.population.x, self._draw(donors)
        mutants = diffolve.add_differences(x.take(rows[0], 0), x, rows[1:], F, run.box)
        chosen = np.flatnonzero(rng.random(len(targets)) < self.chance)
        if len(chosen):
            corners = rows[:3, chosen]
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
