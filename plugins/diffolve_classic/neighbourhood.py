"""Neighbourhoods, which give a population a structure by limiting where donors come from.

Islands and rings are made of rows. When the number of members changes, the rows are dealt out
anew, so a member at the edge of an island may move to the next one.
"""

import numpy as np

import diffolve
from diffolve import ConfigError, Rows, Run, all_rows, component, hookimpl, option

_MEMBERS_PER_RADIUS = 20
_LEAST_USUAL_RADIUS = 2
_MOST_USUAL_RADIUS = 100  # or the table of neighbours would grow with the square of the members


@component
class Islands:
    """Blocks of rows that breed apart, and now and then pass their best members on.

    Copies of an island's best members replace the worst of the next island, and the last island
    sends to the first. Migration costs no evaluations.
    """

    count: int = option(4, within="[1, inf)", doc="Islands, whose sizes differ by at most one")
    every: int = option(20, within="[1, inf)", doc="Generations from one migration to the next")
    migrants: int = option(1, within="[0, inf)", doc="Members that each island sends")

    @property
    def min_population(self) -> int:
        return self.count * (self.migrants + 1)  # so that no island loses its best member

    @hookimpl
    def members_for_donors(self, count: int) -> int:
        return self.count * (count + 1)

    @hookimpl
    def choose_neighbours(self, run: Run) -> Rows:
        return self._island_of_each_row(run)

    @hookimpl
    def choose_migrants(self, run: Run) -> Rows | None:
        if run.generation % self.every or self.count == 1 or not self.migrants:
            return None
        islands = self._island_of_each_row(run)
        ranked = run.population.key.argsort(kind="stable")
        ranked = ranked[islands[ranked].argsort(kind="stable")]  # by island, and best first in each
        edges, places = islands.searchsorted(np.arange(self.count + 1)), np.arange(self.migrants)
        best, worst = ranked[edges[:-1, None] + places], ranked[edges[1:, None] - 1 - places]
        sources = np.arange(len(islands))
        sources[worst] = np.roll(best, 1, axis=0)
        return sources

    def _island_of_each_row(self, run: Run) -> Rows:
        size = len(run.population)
        return all_rows(size) * self.count // size


@component
class Ring:
    """The rows on each side of the target, where the last row lies next to the first."""

    radius: int | None = option(
        None,
        within="[1, inf)",
        doc="Rows on each side; by default a twentieth of the members, from 2 to 100",
    )

    @hookimpl
    def members_for_donors(self, count: int) -> int | None:
        radius = (count + 1) // 2
        if self.radius is None:
            return radius * _MEMBERS_PER_RADIUS if radius > _LEAST_USUAL_RADIUS else None
        if self.radius < radius:
            raise ConfigError(f"radius must be at least {radius} for that, got {self.radius}")
        return None

    @hookimpl
    def choose_neighbours(self, run: Run, targets: Rows) -> Rows | None:
        size = len(run.population)
        usual = min(max(size // _MEMBERS_PER_RADIUS, _LEAST_USUAL_RADIUS), _MOST_USUAL_RADIUS)
        radius = self.radius or usual
        if 2 * radius + 1 >= size:
            return None
        steps = np.arange(-radius, radius)
        steps[radius:] += 1
        return (targets[:, None] + steps) % size


@component
class Nearest:
    """The members nearest to the target, with each variable as a share of its box width."""

    size: int = option(8, within="[1, inf)", doc="Neighbours, not counting the target")

    @hookimpl
    def members_for_donors(self, count: int) -> None:
        if self.size < count:
            raise ConfigError(f"size must be at least {count} for that, got {self.size}")

    @hookimpl
    def choose_neighbours(self, run: Run, targets: Rows) -> Rows | None:
        if self.size + 1 >= len(run.population):
            return None
        return diffolve.nearest_others(run.box, run.population.x, targets, self.size)
