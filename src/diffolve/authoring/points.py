"""Evaluated points, held as one array for each property."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from diffolve.authoring.arrays import Array, Floats, Rows, locked


@attrs.frozen(eq=False, slots=False)  # a frozen class without slots is three times as fast to make
class Points:
    """n evaluated points. The arrays are read-only."""

    x: Floats
    """(n, d) coordinates."""
    f: Floats
    """(n,) values to minimize. A failed evaluation is +inf, never NaN.

    With several objectives it is only a standing among the members: the second part of `key`.
    """
    key: Array
    """(n,) what the search steers by, lower being better: compare it, or use `argsort` or `argmin`.

    Without constraints it is `f`. With them it is complex, because NumPy orders complex numbers
    by real part first and imaginary part second.
    """
    columns: Mapping[str, Floats] = attrs.field(factory=dict)
    """Further arrays with a row for each point. A `control` column is NaN for a new member."""

    @property
    def violation(self) -> Floats:
        """(n,) sum of constraint violations: 0 if feasible, +inf if a constraint was NaN."""
        return self._column("violation")

    @property
    def inequalities(self) -> Floats:
        """(n, m) values that should be at most 0."""
        return self._column("inequalities", 0)

    @property
    def equalities(self) -> Floats:
        """(n, p) values that should be 0, within `run.equality_tolerance`."""
        return self._column("equalities", 0)

    @property
    def objectives(self) -> Floats:
        """(n, m) values to minimize, where there are several. A failed point has +inf in all."""
        return self._column("objectives", 0)

    @property
    def residuals(self) -> Floats:
        """(n, m) residuals of a fit, given to `receive` if the component `needs_residuals`.

        m is 0 if all n evaluations failed.
        """
        return self._column("residuals", 0)

    @property
    def weighted_residuals(self) -> Floats:
        """(n, m) `residuals` before a robust loss has shrunk them, in units of their `sigma`."""
        return self._column("weighted_residuals", 0)

    def _column(self, name: str, *width: int) -> Floats:
        column = self.columns.get(name)
        return locked(np.zeros((len(self), *width))) if column is None else column

    def __len__(self) -> int:
        return len(self.f)

    def __getitem__(self, rows: slice) -> "Points":
        """A view of a range of rows."""
        f = self.f[rows]
        key = f if self.key is self.f else self.key[rows]
        columns = {name: each[rows] for name, each in self.columns.items()} if self.columns else {}
        return Points(self.x[rows], f, key, columns)

    def read_only(self) -> "Points":
        """A read-only view of points whose arrays are writable."""
        view = self[:]
        for array in (view.x, view.f, view.key, *view.columns.values()):
            locked(array)
        return view

    def copy(self) -> "Points":
        """A read-only copy of the points, which later changes to the population leave alone."""
        f, columns = locked(self.f.copy()), {}
        for name, column in self.columns.items():
            columns[name] = locked(column.copy())
        key = f if self.key is self.f else locked(self.key.copy())
        return Points(locked(self.x.copy()), f, key, columns)

    def take(self, rows: Rows) -> "Points":
        """A read-only copy of the given rows."""
        f = locked(self.f.take(rows))
        key = f if self.key is self.f else locked(self.key.take(rows))
        columns = {}
        for name, column in self.columns.items():
            columns[name] = locked(column.take(rows, 0))
        return Points(locked(self.x.take(rows, 0)), f, key, columns)


def blank_column(like: Floats, rows: int) -> Floats:
    return np.full((rows, *like.shape[1:]), np.nan)


def concatenate(parts: Sequence[Points]) -> Points:
    """The rows of all parts, in new writable arrays."""
    f = np.concatenate([part.f for part in parts])
    plain = all(part.key is part.f for part in parts)
    key = f if plain else np.concatenate([part.key for part in parts])
    examples = {name: column for part in parts for name, column in part.columns.items()}
    columns = {
        name: np.concatenate(
            [
                part.columns[name] if name in part.columns else blank_column(like, len(part))
                for part in parts
            ]
        )
        for name, like in examples.items()
    }
    return Points(np.ascontiguousarray(np.concatenate([part.x for part in parts])), f, key, columns)


def joined(parts: Sequence[Points]) -> Points:
    return concatenate(parts).read_only()


def table_of(points: Points) -> dict[str, Any]:
    """The points as plain data, from which `Points(**table)` makes them again."""
    return {"x": points.x, "f": points.f, "key": points.key, "columns": points.columns}
