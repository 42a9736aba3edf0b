"""The user's objective and constraints as one task, which turns points into values.

Each function gets a point of its own, so one that edits it harms nobody. The objective is called
before the constraints, except those that say where it must not be called.
"""

import math
import time
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import attrs
import numpy as np
from numpy import array

from diffolve.authoring import Floats
from diffolve.errors import add_note
from diffolve.space import evaluation
from diffolve.space.constraints import Constraint
from diffolve.space.evaluation import Evaluation
from diffolve.space.goal import Goal
from diffolve.space.returns import as_batch_values, as_number
from diffolve.space.space import Batch, Space
from diffolve.space.values import Values, stacked, stacked_rows

_RESIDUAL_BYTES = 8 << 20  # beyond this, a batch is handed on in pieces


@attrs.frozen(eq=False)
class Task:
    """The user's functions, with all that is needed to call them and read their answers."""

    objective: Callable[..., Any]
    args: tuple[Any, ...]
    constraints: tuple[Constraint, ...]
    vectorized: bool
    space: Space
    goal: Goal = Goal()
    timed: bool = False
    """Whether the values come with the seconds that each took."""
    _plain: bool = attrs.field(init=False)

    @_plain.default
    def _takes_just_an_array(self) -> bool:
        more = self.timed or self.goal.has_rows
        return not (self.args or self.constraints or self.space.variables or more)

    def evaluate(
        self, points: Floats, seconds: float = 0.0
    ) -> tuple[Values | None, BaseException | None]:
        """The values of the first points, and the exception that kept the next from having one.

        With `seconds`, it stops at the first point that ends later. It also stops once residuals
        pile up. `points` may be changed.
        """
        f: list[float] = []
        objective, found = self.objective, None
        try:
            if self.vectorized:
                if self._plain:
                    return _read_batch(objective(points), points), None
                return self._at_batch(points), None
            if not self._plain:
                self._at_each(points, f, found := _Found(), seconds)
            else:
                deadline = seconds and time.monotonic() + seconds
                # Iterating to the end of an array would raise a costly IndexError.
                for point in islice(points, len(points)):
                    if not isinstance(value := objective(point), float):
                        value = (found := found or _Found()).number(value, len(f))
                    f.append(value)
                    if deadline and time.monotonic() > deadline:
                        break
        except BaseException as error:
            return self._gathered(f, found) if f else None, error
        return self._gathered(f, found) if found else Values(array(f)), None

    def without_objective(self) -> "Task":
        """The task whose values are all NaN, for the sake of its constraints."""
        return attrs.evolve(self, objective=self._no_values, args=())

    def constraints_at(self, points: Floats) -> Values | None:
        """The values of the `constraints` functions alone, or None if there are none."""
        if not (self.constraints and len(points)):
            return None
        values, error = attrs.evolve(self.without_objective(), goal=Goal()).evaluate(points)
        if error is not None or values is None:
            raise error or AssertionError
        return values

    def _no_values(self, given: Any) -> Any:
        if not self.vectorized:
            return np.nan
        return np.full(given.size if isinstance(given, Batch) else len(given), np.nan)

    def _at_each(self, points: Floats, f: list[float], found: "_Found", seconds: float) -> None:
        objective, args, constraints = self.objective, self.args, self.constraints
        guards = [each for each in constraints if each.keep_feasible is not None]
        now = time.monotonic()
        deadline, early = now + (seconds or math.inf), {}
        room, has_rows = _RESIDUAL_BYTES, self.goal.has_rows
        for point in points:
            if guards:
                early = {each: each.at_point(self._own(point, each)) for each in guards}
            if early and any(each.forbids(row) for each, row in early.items()):
                value = self.goal.worst
            else:
                value = objective(self._own(point), *args)
                if has_rows:
                    value, found.tables[len(f)] = self.goal.split(value)
                    room -= getattr(found.tables[len(f)], "nbytes", 0)
                if not isinstance(value, float):
                    value = found.number(value, len(f))
            if constraints:
                row = [
                    early[c] if c in early else c.at_point(self._own(point, c)) for c in constraints
                ]
                _check_same_widths(constraints, row, found.rows[0] if found.rows else row)
                found.rows.append(row)
            start, now = now, time.monotonic()
            found.seconds.append(now - start)
            f.append(value)
            if now > deadline or room < 0:
                return

    def _gathered(self, f: list[float], found: "_Found | None") -> Values:
        values, n = Values(np.array(f)), len(f)
        if found is None:
            return values
        if found.evaluations:
            each = (found.evaluations.get(i) or Values(values.f[i, None]) for i in range(n))
            values = stacked([*each])
        if self.constraints:
            tables = [np.array(column) for column in zip(*found.rows[:n], strict=True)]
            values = self._with_constraints(values, tables)
        if self.timed:
            values = values.having(seconds=np.array(found.seconds[:n]))
        if self.goal.has_rows:
            table = stacked_rows([(1, found.tables.get(i)) for i in range(n)])
            values = self.goal.joined(values, table)
        return values

    def _at_batch(self, points: Floats) -> Values:
        n, start = len(points), time.monotonic()
        guards = [each for each in self.constraints if each.keep_feasible is not None]
        early = {each: each.at_batch(self._own(points, each), n) for each in guards}
        forbidden = np.zeros(n, bool)
        for each, table in early.items():
            forbidden |= each.forbids(table)
        pieces = [Values(np.full(np.count_nonzero(forbidden), self.goal.worst))]
        found = None
        if len(given := points[~forbidden] if early else points):
            returned = self.objective(self._own(given), *self.args)
            if self.goal.has_rows:
                returned, found = self.goal.split(returned, len(given))
            pieces.insert(0, _read_batch(returned, given))
        order = forbidden.argsort(kind="stable").argsort() if early else None
        values = pieces[0] if order is None else stacked(pieces).take(order)
        if self.constraints:
            tables = [
                early[c] if c in early else c.at_batch(self._own(points, c), n)
                for c in self.constraints
            ]
            values = self._with_constraints(values, tables)
        if self.timed:
            values = values.having(seconds=np.full(n, (time.monotonic() - start) / n))
        if found is not None and order is not None:
            found = np.pad(found, ((0, n - len(found)), (0, 0)), constant_values=np.nan)[order]
        return self.goal.joined(values, found) if self.goal.has_rows else values

    def _own(self, points: Floats, taker: Constraint | None = None) -> Floats | dict[str, Any]:
        """One point or a batch, as a function gets it: a copy, or a dict for named variables."""
        if not self.space.variables:
            return points.copy()
        if taker and taker.takes_array:  # an absent variable adds nothing to a sum
            return np.where(np.isnan(points), 0.0, points)
        return self.space.params(points) if points.ndim == 1 else self.space.columns(points.copy())

    def _with_constraints(self, values: Values, tables: Sequence[Floats]) -> Values:
        """The values with what the `constraints` functions gave, which is a table from each."""
        pairs = [each.split(table) for each, table in zip(self.constraints, tables, strict=True)]
        g, h = (np.concatenate(parts, axis=1) for parts in zip(*pairs, strict=True))
        return values.after_constraints_of(Values.with_unnamed(values.f, g, h))


class _Found:
    """Collects what the points of a batch gave besides their values, while each is evaluated."""

    def __init__(self) -> None:
        self.evaluations: dict[int, Values] = {}
        self.tables: dict[int, Floats | None] = {}
        self.rows: list[list[Floats]] = []
        self.seconds: list[float] = []

    def number(self, returned: Any, index: int) -> float:
        if isinstance(returned, Evaluation):
            values = self.evaluations[index] = evaluation.at_point(returned)
            return values.f.item()
        return as_number(returned)


def _read_batch(returned: Any, points: Floats) -> Values:
    if isinstance(returned, Evaluation):
        return evaluation.at_batch(returned, points)
    return Values(as_batch_values(returned, points))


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
