"""Holds the population's arrays, and writes the winners of selection into them.

Components see the arrays only through a read-only view. Installing changes rows in place, so that
view stays current. Any other change, such as one of size, makes a new `Members`.
"""

from typing import Any, cast

import numpy as np
from numpy import frombuffer, ndarray

from diffolve.authoring import REJECTED, Array, Floats, Params, Points, Rows
from diffolve.authoring.arrays import locked
from diffolve.authoring.outcome import params_at
from diffolve.authoring.points import concatenate
from diffolve.engine import checks
from diffolve.engine.hook import Hook

_NONE = locked(np.empty(0, np.intp))
_INDEX = np.dtype(np.intp)
_FEW_WINNERS = 5  # up to here, writing row by row is faster than indexing with arrays


class Members:
    """The population: its writable `store`, and the read-only `view` that components get."""

    def __init__(self, store: Points, kept: Rows = _NONE) -> None:
        self.store, self.kept = store, kept
        """After a shrinking or a migration, the row that each member came from."""
        self.view = store.read_only()
        self.size, dim = store.x.shape
        # With each row as one item, rows are written twice as fast.
        self._whole_rows = store.x.view(f"V{8 * dim}")[:, 0]
        self._row_type = self._whole_rows.dtype

    @classmethod
    def nobody(cls, dim: int) -> "Members":
        f = np.empty(0)
        return cls(Points(np.empty((0, dim)), f, f))

    def joined_by(self, points: Points) -> "Members":
        return Members(concatenate([self.store, points]))

    def keyed(self, like: Points) -> "Members":
        return Members(Points(self.store.x, like.f.copy(), like.key.copy(), self.store.columns))

    def only(self, kept: Rows) -> "Members":
        return Members(concatenate([self.store.take(kept)]), kept)

    def install(self, hook: Hook, claims: Any, points: Points, params: Params) -> Rows:
        """Write points over the rows that they claim, and return those points' numbers.

        The best claimant of a row wins it. The columns among `params` travel with the points. Any
        other column of the row is blanked, since it was the evicted member's.
        """
        f, store = points.f, self.store
        if type(claims) is not ndarray or claims.dtype is not _INDEX or claims.shape != f.shape:
            claims = checks.rows(hook, claims, len(f))
        winners: Rows = (claims != REJECTED).nonzero()[0]
        rows = claims[winners]
        # Claims are sound if each point takes the row of its own number.
        if rows.tobytes() != winners.tobytes() or len(f) > self.size:
            winners, rows = self._settled(hook, claims, winners, points)
        self._whole_rows[rows] = frombuffer(points.x.take(winners, 0), self._row_type)
        store.f[rows] = f[winners]
        if store.columns or ndarray in map(type, params.values()):
            if points.columns:
                self._install_evaluated(points, winners, rows)
            for column, given in self._other_columns(points, params):
                column.put(rows, np.nan if given is None else given.take(winners))
        return winners

    def install_few(
        self, hook: Hook, claims: Any, points: Points, params: Params, first: int = 0
    ) -> tuple[list[int], list[int]]:
        """Do as `install`, but faster where few points win, and return their numbers and rows.

        The points' parameters begin at row `first` of `params`.
        """
        f, store = points.f, self.store
        if type(claims) is not ndarray or claims.dtype is not _INDEX or claims.shape != f.shape:
            claims = checks.rows(hook, claims, len(f))
        listed = claims.tolist()
        if not (count := len(listed) - listed.count(-1)):
            return [], []
        winners = {row: number for number, row in enumerate(listed) if row != -1}
        if count > _FEW_WINNERS or count > len(winners):  # the second, if two claim one row
            found = self.install(hook, claims, points, params_at(params, slice(first, None)))
            return found.tolist(), claims[found].tolist()
        has_columns = store.columns or ndarray in map(type, params.values())
        others = self._other_columns(points, params) if has_columns else ()
        for row, number in winners.items():
            if not 0 <= row < self.size:
                checks.within(hook, claims, -1, self.size)
            store.x[row], store.f[row] = points.x[number], f[number]
            if points.columns:
                self._install_evaluated(points, number, row)
            for column, given in others:
                column[row, 0] = np.nan if given is None else given.item(first + number)
        return [*winners.values()], [*winners]

    def still_fair(self, hook: Hook, claims: Any, points: Points, seen: Array) -> Rows:
        """The claims, but for those on a member that has improved on `seen` and now wins."""
        rows = checks.within(hook, checks.rows(hook, claims, len(points)), -1, self.size)
        now = self.store.key[rows]
        return np.where((now < seen[rows]) & (now < points.key), REJECTED, rows)

    def _settled(
        self, hook: Hook, claims: Rows, winners: Rows, points: Points
    ) -> tuple[Rows, Rows]:
        """The number of the best claimant of each claimed row, and those rows."""
        rows = claims[winners]
        claimed = set(rows.tolist())
        if claimed and not 0 <= min(claimed) <= max(claimed) < self.size:
            checks.within(hook, claims, -1, self.size)
        if len(claimed) == len(rows):
            return winners, rows
        winners = winners[points.key[winners].argsort(kind="stable")]
        rows, best_claimants = np.unique(claims[winners], return_index=True)
        return winners[best_claimants], rows

    def _install_evaluated(self, points: Points, winners: Any, rows: Any) -> None:
        """Write the key and the points' own columns, for one winner or an array of them."""
        store = self.store
        if store.key is not store.f:
            store.key[rows] = points.key[winners]
        for name, column in points.columns.items():
            if name in store.columns:
                store.columns[name][rows] = column.take(winners, 0)

    def _other_columns(self, points: Points, params: Params) -> list[tuple[Floats, Floats | None]]:
        """Each column of the members that the points lack, with its parameter if there is one."""
        columns = self.store.columns
        for name, value in params.items():
            if name not in columns and type(value) is ndarray:
                self._add_column(name)
        return [
            (column, given if type(given := params.get(name)) is ndarray else None)
            for name, column in columns.items()
            if name not in points.columns
        ]

    def _add_column(self, name: str) -> None:
        column = np.full((self.size, 1), np.nan)
        cast(dict[str, Floats], self.store.columns)[name] = column
        cast(dict[str, Floats], self.view.columns)[name] = locked(column.view())


def keep_heap_for(coordinates: int) -> None:
    """Stop glibc from returning a generation's scratch memory, only to fault it in again.

    glibc keeps twice the largest block freed so far, counting blocks up to 32 MiB. Without this
    untouched block, large populations run at half speed.
    """
    np.empty(min(max(5 * coordinates, 200_000), 4_000_000))
