"""The user's objective and constraints as one task, which turns points into values.

Each function gets a point of its own, so one that edits it harms nobody. The objective is called
before the constraints, except those that say where it must not be called.
"""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np
from numpy import array

from diffolve.authoring import Floats
from diffolve.errors import add_note
from diffolve.space.constraints import Constraint
from diffolve.space.returns import as_batch_values, as_number
from diffolve.space.space import Space

Values: TypeAlias = tuple[Floats, Floats | None, Floats | None]
"""For k points: (k,) values with the user's sign, (k, m) inequalities and (k, p) equalities."""


@attrs.frozen(eq=False)
class Task:
    objective: Callable[..., Any]
    args: tuple[Any, ...]
    constraints: tuple[Constraint, ...]
    vectorized: bool
    space: Space
    worst: float = math.inf
    """The value of a point at which the objective must not be called."""
    _plain: bool = attrs.field(init=False)

    @_plain.default
    def _takes_just_an_array(self) -> bool:
        return not (self.args or self.constraints or self.space.variables)

    def evaluate(
        self, points: Floats, seconds: float = 0.0
    ) -> tuple[Values | None, BaseException | None]:
        """The values of the first points, and the exception that kept the next from having one.

        With `seconds`, it stops at the first point that ends later. `points` may be changed.
        """
        values: list[float] = []
        rows: list[list[Floats]] = []
        objective = self.objective
        try:
            if self.vectorized and self._plain:
                return (as_batch_values(objective(points), points), None, None), None
            if self.vectorized:
                return self._at_batch(points), None
            if self._plain and not seconds:
                # Iterating over an array ends in a costly IndexError.
                for point in points if len(points) > 1 else (points[0],):
                    value = objective(point)
                    values.append(value if isinstance(value, float) else as_number(value))
                return (array(values), None, None), None
            self._at_each(points, values, rows, seconds and time.monotonic() + seconds)
        except BaseException as error:
            return self._gathered(values, rows), error
        return self._gathered(values, rows), None

    def _gathered(self, values: list[float], rows: list[list[Floats]]) -> Values | None:
        if not (values and self.constraints):
            return (np.array(values), None, None) if values else None
        tables = [np.array(column) for column in zip(*rows[: len(values)], strict=True)]
        return self._joined(np.array(values), tables)

    def _at_each(
        self, points: Floats, values: list[float], rows: list[list[Floats]], deadline: float
    ) -> None:
        objective, args, constraints = self.objective, self.args, self.constraints
        guards = [each for each in constraints if each.keep_feasible is not None]
        for point in points:
            early = (
                {each: each.at_point(self._own(point, each)) for each in guards} if guards else {}
            )
            if early and any(each.forbids(found) for each, found in early.items()):
                value = self.worst
            elif not isinstance(value := objective(self._own(point), *args), float):
                value = as_number(value)
            if constraints:
                row = [
                    early[each] if each in early else each.at_point(self._own(point, each))
                    for each in constraints
                ]
                _check_same_widths(constraints, row, rows[0] if rows else row)
                rows.append(row)
            values.append(value)
            if deadline and time.monotonic() > deadline:
                return

    def _at_batch(self, points: Floats) -> Values:
        n = len(points)
        if not self.constraints:
            returned = self.objective(self._own(points), *self.args)
            return as_batch_values(returned, points), None, None
        guards = [each for each in self.constraints if each.keep_feasible is not None]
        early = {each: each.at_batch(self._own(points, each), n) for each in guards}
        values, allowed = np.full(n, self.worst), np.ones(n, bool)
        for each, table in early.items():
            allowed &= ~each.forbids(table)
        if len(given := points[allowed]):
            values[allowed] = as_batch_values(self.objective(self._own(given), *self.args), given)
        tables = [
            early[each] if each in early else each.at_batch(self._own(points, each), n)
            for each in self.constraints
        ]
        return self._joined(values, tables)

    def _own(self, points: Floats, taker: Constraint | None = None) -> Floats | dict[str, Any]:
        """One point or a batch, as a function gets it: a copy, or a dict for named variables."""
        if not self.space.variables or (taker and taker.takes_array):
            return points.copy()
        return self.space.params(points) if points.ndim == 1 else self.space.columns(points.copy())

    def _joined(self, values: Floats, tables: Sequence[Floats]) -> Values:
        pairs = [each.split(table) for each, table in zip(self.constraints, tables, strict=True)]
        g, h = (np.concatenate(parts, axis=1) for parts in zip(*pairs, strict=True))
        return values, g, h


def _check_same_widths(
    constraints: Sequence[Constraint], row: Sequence[Floats], first: Sequence[Floats]
) -> None:
    for constraint, now, before in zip(constraints, row, first, strict=True):
        if len(now) != len(before):
            raise ValueError(
                f"{constraint.label} returned {len(now)} values, but {len(before)} earlier"
            )


def note_point(error: BaseException, space: Space, point: Floats) -> None:
    """Say at which point an evaluation went wrong, with all its digits."""
    if isinstance(error, Exception):
        shown = repr(space.params(point) if space.variables else point.tolist())
        add_note(error, f"At the point {shown[:2000]}{' ...' * (len(shown) > 2000)}")
