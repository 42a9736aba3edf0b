"""The columns of a record, and evaluations as lines of CSV.

Numbers are written by `repr`, so they read back exactly.
"""

import codecs
import copy
import functools
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from diffolve.authoring import Floats, Rows
from diffolve.space.space import Space
from diffolve.space.values import Values
from diffolve.storage import cells


class RecordColumns:
    """The columns of a record. A constraint or an output gets one when it first appears."""

    def __init__(self, space: Space) -> None:
        self.constraints: dict[str, str] = {}
        """The title of each constraint's column, by the constraint's name."""
        self.outputs: dict[str, str] = {}
        """The title of each output's column, by the output's name."""
        self._variables = cells.variable_titles(space)
        self._formats: list[Callable[[float], str]] = [
            _whole_cell if whole else repr for whole in space.whole
        ]
        for name, variable in space.variables.items():
            if variable.options is not None:
                options = [*map(cells.quoted, cells.choice_cells(variable.options))]
                option_cell = functools.partial(_option_cell, options)
                self._formats[space.blocks[name]] = [option_cell] * variable.size

    @property
    def titles(self) -> list[str]:
        own = [*self.constraints.values(), *self.outputs.values()]
        return [*cells.FIRST, *self._variables, *cells.MIDDLE, *own, *cells.LAST]

    def extend(self, constraints: Sequence[str], outputs: list[dict[str, Any]] | None) -> bool:
        """Give these constraints and outputs their columns, and say whether any is new."""
        new = [("constraint", name) for name in constraints if name not in self.constraints]
        if outputs:
            names = dict.fromkeys(itertools.chain.from_iterable(outputs))
            new += [("output", name) for name in names if name not in self.outputs]
        taken = {*map(cells.bare, self.titles)} if new else set()
        for kind, name in new:
            titles = self.outputs if kind == "output" else self.constraints
            titles[name] = cells.title(name, kind, taken)
            taken.add(cells.bare(titles[name]))
        return bool(new)

    def lines(
        self,
        ids: Rows,
        points: Floats,
        values: Values,
        violation: Floats | None,
        constraints: dict[str, Floats],
        sources: list[str],
    ) -> bytes:
        """A line of the record for each of these evaluations."""
        n, f = len(ids), values.f
        numbers: list[Floats | Rows] = [ids, f, np.zeros(n) if violation is None else violation]
        numbers += [constraints[name] for name in self.constraints]
        id_cells, *number_cells = map(_number_cells, numbers)
        seconds = values.seconds
        failure = _text_cell(values.failure or "returned NaN")
        return _joined(
            id_cells,
            map(self._point_cells, points.tolist()),
            *number_cells,
            *self._output_cells(values.outputs or [{}] * n),
            map(_text_cell, sources),
            [""] * n if seconds is None else [f"{each:.9f}" for each in seconds.tolist()],
            [failure if math.isnan(value) else "" for value in f.tolist()],
        )

    def plain_table(
        self,
        points: Floats,
        value: Floats | None,
        numbers: dict[str, Floats],
        outputs: list[dict[str, Any]],
    ) -> bytes:
        """A whole CSV file of points with their `value` if any, other numbers, and outputs."""
        own = copy.deepcopy(self)
        own.extend([*numbers], outputs)
        values = {} if value is None else {"value": value}
        text = line([*own._variables, *values, *own.constraints.values(), *own.outputs.values()])
        text += _joined(
            map(own._point_cells, points.tolist()),
            *map(_number_cells, [*values.values(), *numbers.values()]),
            *own._output_cells(outputs),
        )
        return text if text.isascii() else codecs.BOM_UTF8 + text

    def _point_cells(self, point: list[float]) -> str:
        """The cells of a point, joined. An absent variable is NaN, and its cell is empty."""
        pairs = zip(self._formats, point, strict=True)
        return ",".join(["" if math.isnan(value) else cell(value) for cell, value in pairs])

    def _output_cells(self, outputs: list[dict[str, Any]]) -> list[list[str]]:
        return [
            [cells.quoted(cells.output_cell(row.get(name))) for row in outputs]
            for name in self.outputs
        ]


def line(row: Sequence[str]) -> bytes:
    """One line of CSV, from cells that are not quoted yet."""
    return _encoded(",".join(map(cells.quoted, row)) + "\n")


def _joined(*columns: Iterable[str]) -> bytes:
    return _encoded("".join([",".join(row) + "\n" for row in zip(*columns, strict=True)]))


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def _number_cells(column: Floats | Rows) -> Iterable[str]:
    return map(repr, column.tolist())


def _whole_cell(value: float) -> str:
    return str(int(value))


def _option_cell(options: list[str], place: float) -> str:
    return options[int(place)]


@functools.lru_cache(maxsize=256)
def _text_cell(text: str) -> str:
    return cells.quoted(cells.guarded(text))
