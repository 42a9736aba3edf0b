"""The members from which a mutation may build its mutants.

A neighbourhood answers in one of three forms, and each has its class here. Components see only the
methods of `Donors`. An instance serves one call of `mutate`, and draws from that hook's generator.
"""

import numpy as np
from numpy.random import Generator

from diffolve.authoring.arrays import Floats, Rows, all_rows
from diffolve.authoring.box import Box
from diffolve.authoring.draws import distinct_donors, distinct_offsets, random_rows
from diffolve.authoring.run import Run
from diffolve.errors import ConfigError


class Donors:
    """Chooses rows of the population for each of n targets, within that target's neighbourhood.

    The engine passes one to `mutate`. One that you make yourself, as in a test, spans everyone.
    """

    __slots__ = ("_rng", "_run", "_targets")

    def __init__(self, run: Run, targets: Rows, rng: Generator) -> None:
        self._run, self._targets, self._rng = run, targets, rng

    def draw(self, count: int, distinct: bool = True) -> Rows:
        """(count, n) uniform rows, which differ from each other and from their target.

        Without `distinct`, rows may repeat, and the target may be among them.
        """
        size = len(self._run.population.f)
        if not distinct:
            return random_rows(self._rng, size, count * len(self._targets)).reshape(count, -1)
        if count >= size:
            raise _too_few(count, size - 1)
        return distinct_donors(self._rng, size, self._targets, count)

    def use(self, rows: Rows) -> Rows:
        """Name (k, n) or (n,) rows that the mutation has drawn itself, and get those to build from.

        The answer holds the same rows, except that a trial which is built again gets its earlier
        ones.
        """
        rows, n = np.asarray(rows), len(self._targets)
        if rows.ndim not in (1, 2) or rows.shape[-1] != n:
            raise ValueError(f"donors.use got shape {rows.shape}; expected ({n},) or (k, {n})")
        return rows

    def best(self) -> Rows:
        """(n,) the best row of each target's neighbourhood, which may be the target itself."""
        return self._run.population.key.argmin().repeat(len(self._targets))

    def nearest(self) -> Rows:
        """(n,) the row of each target's nearest neighbour, as `nearest_others` measures it."""
        return nearest_others(self._run.box, self._run.population.x, self._targets, 1)[:, 0]

    @property
    def everyone(self) -> "Donors":
        """The donors of the same targets from the whole population, whatever the neighbourhood."""
        return Donors(self._run, self._targets, self._rng)


class _RestrictedDonors(Donors):
    __slots__ = ()

    def use(self, rows: Rows) -> Rows:
        raise ConfigError(
            "it draws rows itself, and so would ignore the neighbourhood. Declare "
            "whole_population = True, or call donors.everyone.use if that is meant."
        )


class ListedDonors(_RestrictedDonors):
    """Donors from an (n, m) table, which lists the neighbours of each target."""

    __slots__ = ("_table",)

    def __init__(self, run: Run, targets: Rows, rng: Generator, neighbours: Rows) -> None:
        super().__init__(run, targets, rng)
        self._table = np.column_stack([targets, neighbours])

    def draw(self, count: int, distinct: bool = True) -> Rows:
        n, size = self._table.shape
        return self._at(_offsets(self._rng, n, size, count, distinct))

    def best(self) -> Rows:
        return self._at(self._run.population.key.take(self._table).argmin(axis=1))

    def nearest(self) -> Rows:
        box, x = self._run.box, self._run.population.x
        own = x.take(self._targets, 0)
        gaps = ((box.unrolled(x.take(rows, 0), own) - own) / box.unit for rows in self._table.T[1:])
        return self._at(1 + np.argmin([np.vecdot(each, each) for each in gaps], axis=0))

    def _at(self, places: Rows) -> Rows:
        return self._table[all_rows(len(self._table)), places]


class GroupedDonors(_RestrictedDonors):
    """Donors from the members that have the same label as their target."""

    __slots__ = ("_labels",)

    def __init__(self, run: Run, targets: Rows, rng: Generator, labels: Rows) -> None:
        super().__init__(run, targets, rng)
        self._labels = labels

    def draw(self, count: int, distinct: bool = True) -> Rows:
        by_label = self._labels.argsort(kind="stable")
        labels, own = self._labels.take(by_label), self._labels.take(self._targets)
        first = labels.searchsorted(own)
        sizes = labels.searchsorted(own, "right") - first
        places = by_label.argsort().take(self._targets) - first
        offsets = _offsets(self._rng, len(own), sizes, count, distinct)
        rows: Rows = by_label.take(first + (places + offsets) % sizes)
        return rows

    def best(self) -> Rows:
        ranked = self._run.population.key.argsort(kind="stable")
        labels, leaders = np.unique(self._labels.take(ranked), return_index=True)
        return ranked.take(leaders.take(labels.searchsorted(self._labels.take(self._targets))))

    def nearest(self) -> Rows:
        box, x = self._run.box, self._run.population.x
        own, found = self._labels.take(self._targets), np.empty_like(self._targets)
        for label in np.unique(own):
            group, asking = np.flatnonzero(self._labels == label), own == label
            if len(group) == 1:
                raise _too_few(1, 0)
            places = group.searchsorted(self._targets[asking])
            found[asking] = group.take(nearest_others(box, x[group], places, 1)[:, 0])
        return found


def nearest_others(box: Box, x: Floats, rows: Rows, count: int) -> Rows:
    """For each of n `rows` of x, the `count` other rows nearest to it, as (n, count).

    They come nearest first. Distance is Euclidean, with each variable as a share of its box width,
    and the shorter way round a periodic one. x must have more than `count` rows.
    """
    from scipy.spatial import KDTree

    # Measured from one of them, so that a gathered population keeps its digits.
    places = (box.unrolled(x, x[0]) - x[0]) / box.unit
    if box.has_periodic:
        places = np.where(box.periodic, (places + 0.5) % 1 % 1, places)  # -1e-17 % 1 is 1
    tree = KDTree(places, boxsize=box.periodic.astype(float) if box.has_periodic else None)
    found = np.asarray(tree.query(places.take(rows, 0), count + 1)[1])
    # Among points that coincide, a row need not be the first of its own answer, or be there at all.
    own = found == rows[:, None]
    own[:, -1] |= ~own.any(axis=1)
    others: Rows = found[~own].reshape(len(rows), count)
    return others


def _offsets(rng: Generator, n: int, sizes: int | Rows, count: int, distinct: bool) -> Rows:
    """(count, n) places in neighbourhoods of these sizes, where 0 is the target's own place."""
    if not distinct:
        return (rng.random((count, n)) * sizes).astype(np.intp)
    if count > (neighbours := int(np.min(sizes)) - 1):
        raise _too_few(count, neighbours)
    return distinct_offsets(rng, n, sizes, count).T


def _too_few(count: int, neighbours: int) -> ConfigError:
    return ConfigError(
        f"it draws {count} donors, but a target has only {neighbours} neighbours. Enlarge the "
        f"neighbourhood or the population. A mutation that declares min_population = {count + 1} "
        "is checked before the run."
    )
