"""The user's objective and constraints as one job, which turns points into what `tell` takes."""

import time
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from diffolve.authoring.arrays import Floats
from diffolve.space.constraints import Constraint
from diffolve.space.returns import as_batch_values, as_number
from diffolve.space.space import Space

Values: TypeAlias = tuple[Floats, Floats | None, Floats | None]
"""The arguments of `Optimizer.tell`: values, inequalities and equalities."""


@attrs.frozen(eq=False)
class Task:
    """Each function gets a point of its own, so one that edits it harms nobody."""

    objective: Callable[..., Any]
    args: tuple[Any, ...]
    constraints: tuple[Constraint, ...]
    vectorized: bool
    space: Space

    def at_batch(self, points: Floats) -> Values:
        """Call vectorized functions. `points` may be changed."""
        n, dim = points.shape
        given = self._columns(points.copy() if self.constraints else points)
        values = as_batch_values(self.objective(given, *self.args), n, dim)
        if not self.constraints:
            return values, None, None
        tables = [
            each.at_batch(points if each.takes_array else self._columns(points.copy()), n)
            for each in self.constraints
        ]
        return self._joined(values, tables)

    def at_each(
        self, points: Floats, values: list[float], raw: list[list[Floats]], deadline: float = 0.0
    ) -> None:
        """Add each point's value to `values`, and what its constraints returned to `raw`.

        With a `deadline` on the monotonic clock, stop at the first point that ends after it.
        """
        objective, args, constraints = self.objective, self.args, self.constraints
        prepared = constraints or self.space.variables
        for row in range(len(points)):  # iterating over an array ends in a costly IndexError
            point = self._private(points[row]) if prepared else points[row]
            value = objective(point, *args) if args else objective(point)
            if not isinstance(value, float):
                value = as_number(value)
            if constraints:
                found = self._constraints_at(points[row])
                _check_same_widths(constraints, found, raw[0] if raw else found)
                raw.append(found)
            values.append(value)
            if deadline and time.monotonic() > deadline:
                return

    def gathered(self, values: list[float], raw: list[list[Floats]]) -> Values:
        """What `at_each` collected, ready for `tell`."""
        if not self.constraints:
            return np.array(values), None, None
        tables = [np.array(column) for column in zip(*raw[: len(values)], strict=True)]
        return self._joined(np.array(values), tables)

    def _constraints_at(self, point: Floats) -> list[Floats]:
        return [
            each.at_point(point if each.takes_array else self._private(point))
            for each in self.constraints
        ]

    def _private(self, point: Floats) -> Floats | dict[str, Any]:
        return self.space.params(point) if self.space.variables else point.copy()

    def _columns(self, points: Floats) -> Floats | dict[str, Any]:
        """For named variables, a batch is a dict of one array for each."""
        return self.space.columns(points) if self.space.variables else points

    def _joined(self, values: Floats, tables: Sequence[Floats]) -> Values:
        pairs = [each.split(table) for each, table in zip(self.constraints, tables, strict=True)]
        return values, np.hstack([g for g, _ in pairs]), np.hstack([h for _, h in pairs])


def _check_same_widths(
    constraints: Sequence[Constraint], row: Sequence[Floats], first: Sequence[Floats]
) -> None:
    for constraint, now, before in zip(constraints, row, first, strict=True):
        if len(now) != len(before):
            raise ValueError(
                f"{constraint.label} returned {len(now)} values, but {len(before)} earlier"
            )
