"""The population's own arrays. Components see them only through a read-only view."""

import attrs
import numpy as np

from diffolve.authoring.arrays import REJECTED, Array, Params, PerTrial, Rows
from diffolve.authoring.points import Points, blank_column, concatenate
from diffolve.authoring.run import Run, writable


@attrs.define(eq=False)
class Members:
    """Changes the population, and keeps `run.population` looking at it."""

    run: Run
    store: Points

    def replace(self, store: Points) -> None:
        self.store = store
        writable(self.run)["population"] = store.read_only()

    def add(self, points: Points) -> None:
        self.replace(concatenate([self.store, points]))

    def set_key(self, key: Array) -> None:
        self.replace(attrs.evolve(self.store, key=key))

    def keep_best(self, size: int) -> None:
        """Drop the worst members; the others keep their order."""
        kept = self.store.key.argsort(kind="stable")[:size]
        kept.sort()
        self.replace(concatenate([self.store.take(kept)]))

    def install(self, points: Points, claims: Rows, params: Params, first_param: int = 0) -> None:
        """Write points over the rows that they claim.

        The columns among `params`, from row `first_param` on, travel with the points.
        """
        winners, rows = _settled(claims, points.key)
        store = self.store
        store.x[rows] = points.x.take(winners, 0)
        store.f[rows] = points.f[winners]
        if store.key is not store.f:
            store.key[rows] = points.key[winners]
        for name, column in points.columns.items():
            store.columns[name][rows] = column.take(winners, 0)
        for name, value in params.items():
            if not isinstance(value, float):
                self._column(name, value)[rows] = value[first_param:].take(winners, 0)

    def _column(self, name: str, like: Array) -> Array:
        if name not in self.store.columns:
            columns = {**self.store.columns, name: blank_column(like, len(self.store))}
            self.replace(attrs.evolve(self.store, columns=columns))
        return self.store.columns[name]


def _settled(claims: Rows, key: Array) -> tuple[Rows, Rows] | tuple[int, int]:
    """Which points win a row, and those rows. The best claimant of a row wins it."""
    if len(claims) == 1 and claims.item() >= 0:
        return 0, claims.item()  # numbers index several times faster than arrays
    winners = (claims != REJECTED).nonzero()[0]
    rows = claims[winners]
    if len(set(rows.tolist())) < len(rows):
        winners = winners[key[winners].argsort(kind="stable")]
        rows, best_claimants = np.unique(claims[winners], return_index=True)
        winners = winners[best_claimants]
    return winners, rows


def params_at(params: Params, rows: slice) -> dict[str, PerTrial]:
    return {
        name: value[rows] if isinstance(value, np.ndarray) else value
        for name, value in params.items()
    }
