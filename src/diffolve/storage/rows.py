"""The columns of a record, and evaluations as lines of CSV.

Numbers are formatted a block at a time by orjson, which gives the same digits as `repr` in a
tenth of the time.
"""

import codecs
import copy
import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import orjson

from diffolve.authoring import Array, Floats, Rows
from diffolve.space.space import Space
from diffolve.space.values import NOTHING, Values
from diffolve.storage import cells


class RecordColumns:
    """A constraint or an output gets its column when it first appears, and keeps its header."""

    def __init__(self, space: Space) -> None:
        self.constraints: dict[str, str] = {}
        self.outputs: dict[str, str] = {}
        """Both give the header for each name."""
        self._variables = cells.variable_titles(space)
        kinds: list[Any] = space.whole.tolist()
        for name, variable in space.variables.items():
            if variable.options is not None:
                written = [*map(_encoded, cells.choice_cells(variable.options)), b""]
                kinds[space.blocks[name]] = [written] * variable.size
        self._blocks: list[tuple[slice, Any]] = []
        """Neighbouring variables of one kind: real (False), whole (True), or options' cells."""
        start = 0
        for kind, group in itertools.groupby(kinds):
            self._blocks.append((slice(start, start := start + len([*group])), kind))

    @property
    def titles(self) -> list[str]:
        own = [*self.constraints.values(), *self.outputs.values()]
        return [*cells.FIRST, *self._variables, *cells.MIDDLE, *own, *cells.LAST]

    def extend(self, constraints: Sequence[str], outputs: list[dict[str, Any]] | None) -> bool:
        """Make room for these, and say whether any column is new."""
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
        n, details = len(ids), values[1] or NOTHING
        columns = [orjson.dumps(ids.tolist())[1:-1].split(b","), *self._variable_cells(points)]
        numbers = np.zeros((n, 2 + len(self.constraints)))
        numbers[:, 0] = values[0]
        if violation is not None:
            numbers[:, 1] = violation
        for column, name in enumerate(self.constraints, 2):
            numbers[:, column] = constraints[name]
        columns.append(_numbers(numbers))
        if self.outputs:
            columns += self._output_cells(details.outputs or [{}] * n)
        columns.append([*map(_text, sources)])
        seconds = details.seconds
        columns.append([b""] * n if seconds is None else [b"%.9f" % s for s in seconds.tolist()])
        failure = _text(details.failure or "returned NaN") + b"\n"
        columns.append([failure if math.isnan(f) else b"\n" for f in values[0].tolist()])
        return b"".join(map(b",".join, zip(*columns, strict=True)))

    def plain_table(
        self, points: Floats, numbers: dict[str, Floats], outputs: list[dict[str, Any]]
    ) -> bytes:
        """A whole file, without the columns that only a record has."""
        own = copy.deepcopy(self)
        own.extend([*numbers], outputs)
        text = line([*own._variables, *own.constraints.values(), *own.outputs.values()])
        if len(points):
            table = _numbers(np.column_stack([*numbers.values()]))
            columns = [*own._variable_cells(points), table, *own._output_cells(outputs)]
            text += b"".join(b",".join(row) + b"\n" for row in zip(*columns, strict=True))
        return text if text.isascii() else codecs.BOM_UTF8 + text

    def _variable_cells(self, points: Floats) -> Iterator[list[bytes]]:
        for block, kind in self._blocks:
            if isinstance(kind, list):
                places = np.nan_to_num(points.T[block], nan=-1).astype(int).tolist()
                yield from ([kind[i] for i in each] for each in places)
            else:
                yield _variables(points[:, block], whole=kind)

    def _output_cells(self, outputs: list[dict[str, Any]]) -> list[list[bytes]]:
        return [_outputs([row.get(name) for row in outputs]) for name in self.outputs]


def line(row: Sequence[str]) -> bytes:
    return b",".join(map(_encoded, row)) + b"\n"


def _encoded(cell: str) -> bytes:
    return cells.quoted(cell).encode(errors="backslashreplace")


@functools.lru_cache(maxsize=256)
def _text(cell: str) -> bytes:
    return _encoded(cells.guarded(cell))


def _variables(points: Floats, whole: bool) -> list[bytes]:
    """Each row's cells, joined. That of an absent variable is empty."""
    text = _json(points).replace(b"null", b"")
    if whole:
        text = text.replace(b".0,", b",").replace(b".0]", b"]")
    return text[2:-2].split(b"],[")


def _json(table: Array) -> bytes:
    return orjson.dumps(np.ascontiguousarray(table), option=orjson.OPT_SERIALIZE_NUMPY)


def _numbers(table: Array) -> list[bytes]:
    """Each row's cells, joined."""
    text = _json(table)
    rows = text[2:-2].split(b"],[")
    if b"n" in text:  # JSON has only null for NaN and the infinities
        for row in np.flatnonzero(~np.isfinite(table).all(axis=1)):
            rows[row] = ",".join(map(repr, table[row].tolist())).encode()
    return rows


def _outputs(column: list[Any]) -> list[bytes]:
    if set(map(type, column)) == {float}:
        return _numbers(np.array(column)[:, None])
    return [_encoded(cells.output_cell(each)) for each in column]
