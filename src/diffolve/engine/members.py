"""The population's own arrays, which components see only through a read-only view."""

from typing import Any, cast

import numpy as np
from numpy import frombuffer, ndarray

from diffolve.authoring import REJECTED, Array, Floats, Params, Points, Rows
from diffolve.authoring.arrays import locked
from diffolve.authoring.points import concatenate
from diffolve.engine import checks
from diffolve.engine.dispatch import Hook

_NONE = locked(np.empty(0, np.intp))
_INDEX = np.dtype(np.intp)


class Members:
    """`install` changes rows in place. Any other change makes new `Members`."""

    def __init__(self, store: Points) -> None:
        self.store = store
        self.view = store.read_only()
        self.size, dim = store.x.shape
        # With each row as one item, rows are written twice as fast.
        self._whole_rows = store.x.view(f"V{8 * dim}")[:, 0]

    @classmethod
    def nobody(cls, dim: int) -> "Members":
        f = np.empty(0)
        return cls(Points(np.empty((0, dim)), f, f))

    def joined_by(self, points: Points) -> "Members":
        return Members(concatenate([self.store, points]))

    def keyed(self, key: Array) -> "Members":
        return Members(Points(self.store.x, self.store.f, key.copy(), self.store.columns))

    def best(self, size: int) -> "Members":
        """Without the worst members; the others keep their order."""
        kept = self.store.key.argsort(kind="stable")[:size]
        kept.sort()
        return Members(concatenate([self.store.take(kept)]))

    def install(
        self, hook: Hook, claims: Any, points: Points, params: Params, first: int = 0
    ) -> Rows:
        """Write points over the rows that they claim, and return those points' numbers.

        The best claimant of a row wins it. The columns among `params`, from row `first` on, travel
        with the points. Any other column of the row is blanked, since it was the evicted member's.
        """
        if (
            type(claims) is not ndarray
            or claims.dtype is not _INDEX
            or claims.shape != points.f.shape
        ):
            claims = checks.rows(hook, claims, len(points))
        if len(claims) == 1 and claims.item() == -1:
            return _NONE
        winners: Rows = (claims != REJECTED).nonzero()[0]
        rows, store = claims[winners], self.store
        # Claims are sound if each point takes the row of its own number.
        if rows.tobytes() != winners.tobytes() or len(claims) > self.size:
            winners, rows = _settled(
                checks.within(hook, claims, -1, self.size), winners, points.key
            )
        self._whole_rows[rows] = frombuffer(points.x.take(winners, 0), self._whole_rows.dtype)
        store.f[rows] = points.f[winners]
        if store.key is not store.f:
            store.key[rows] = points.key[winners]
        for name, value in params.items():
            if type(value) is not float and name not in store.columns:
                self._add_column(name)
        for name, column in store.columns.items():
            if name in points.columns:
                column[rows] = points.columns[name].take(winners, 0)
            elif isinstance(given := params.get(name, np.nan), float):
                column.put(rows, np.nan)
            else:
                column.put(rows, given[first:].take(winners))
        return winners

    def _add_column(self, name: str) -> None:
        column = np.full((self.size, 1), np.nan)
        cast(dict[str, Floats], self.store.columns)[name] = column
        cast(dict[str, Floats], self.view.columns)[name] = locked(column.view())


def _settled(claims: Rows, winners: Rows, key: Array) -> tuple[Rows, Rows]:
    """Of the points that claim a row, the best for each row; and those rows."""
    rows = claims[winners]
    if len(set(rows.tolist())) == len(rows):
        return winners, rows
    winners = winners[key[winners].argsort(kind="stable")]
    rows, best_claimants = np.unique(claims[winners], return_index=True)
    return winners[best_claimants], rows
