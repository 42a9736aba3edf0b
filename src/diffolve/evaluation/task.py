"""The user's objective and constraints as one job, which turns points into what `tell` takes."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from diffolve.arrays import Floats
from diffolve.evaluation.constraints import Constraint
from diffolve.returns import as_batch_values, as_number
from diffolve.space import Space


class Values(NamedTuple):
    """The arguments of `Optimizer.tell`."""

    values: Floats | list[float]
    inequalities: Floats | None = None
    equalities: Floats | None = None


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
        n = len(points)
        given = points.copy() if self.constraints else points
        returned = self.objective(self._columns(given), *self.args)
        values = as_batch_values(returned, n, points.shape[1])
        tables = [
            each.at_batch(points if each.takes_array else self._columns(points.copy()), n)
            for each in self.constraints
        ]
        return self._joined(values, tables)

    def at_each(self, points: Floats, raw: list[list[Floats]]) -> Iterator[float]:
        """Yield the value of each point, after adding its constraint values to `raw`."""
        objective, args = self.objective, self.args
        named = bool(self.space.variables)
        prepare = self.space.params if named else np.ndarray.copy
        prepared = named or bool(self.constraints)
        for point in points:
            value = objective(prepare(point) if prepared else point, *args)
            if not isinstance(value, float):
                value = as_number(value)
            if self.constraints:
                row = [
                    c.at_point(point if c.takes_array else prepare(point)) for c in self.constraints
                ]
                _check_same_widths(self.constraints, row, raw[0] if raw else row)
                raw.append(row)
            yield value

    def gathered(self, values: list[float], raw: list[list[Floats]]) -> Values:
        """What `at_each` gave, ready for `tell`."""
        tables = [np.array(column) for column in zip(*raw[: len(values)], strict=True)]
        return self._joined(np.array(values, float), tables)

    def _columns(self, points: Floats) -> Floats | dict[str, Any]:
        """For named variables, a batch is a dict of one array for each."""
        return self.space.columns(points) if self.space.variables else points

    def _joined(self, values: Floats, tables: Sequence[Floats]) -> Values:
        if not tables:
            return Values(values)
        pairs = [each.split(table) for each, table in zip(self.constraints, tables, strict=True)]
        return Values(values, np.hstack([g for g, _ in pairs]), np.hstack([h for _, h in pairs]))


def _check_same_widths(
    constraints: Sequence[Constraint], row: Sequence[Floats], first: Sequence[Floats]
) -> None:
    for constraint, now, before in zip(constraints, row, first, strict=True):
        if len(now) != len(before):
            raise ValueError(
                f"{constraint.label} returned {len(now)} values, but {len(before)} earlier"
            )
