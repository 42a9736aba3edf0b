"""`known=` from a record, or from any table with a column for each variable and for `value`."""

import contextlib
import math
import re
import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from diffolve.authoring import Floats
from diffolve.errors import ConfigError
from diffolve.space.space import Space
from diffolve.space.variables import Choice
from diffolve.storage import cells
from diffolve.storage.table import Table

_ROUNDING = 1e-5
"""How far a number that was printed with six digits may be off, relative to its size."""


def read_table(
    table: Table, space: Space
) -> tuple[Floats, Floats, dict[str, Floats], dict[str, str]]:
    """Points, values, the other columns of numbers by name, and what is wrong with the rest."""
    *variables, value = used = _needed_columns(table, space)
    kinds: list[Any] = [*space.variables.values()] or [None] * space.dim
    table.numeric = [
        *(at for at, kind in zip(variables, kinds, strict=True) if not isinstance(kind, Choice)),
        *(at for at, title in enumerate(table.titles) if at == value or title == "seconds"),
    ]
    f, x = table.numbers(value), np.empty((len(table.places), space.dim))
    valued = ~np.isnan(f)
    for i, (column, kind) in enumerate(zip(variables, kinds, strict=True)):
        if isinstance(kind, Choice):
            x[:, i] = _positions(table, column, kind.values, valued)
            continue
        numbers = table.numbers(column)
        for row in np.flatnonzero(valued & np.isnan(numbers))[:1]:
            raise table.refusal(row, column, "is not a number, though the row has a value")
        inside = numbers.clip(space.lower[i], space.upper[i])
        if not space.box.integers[i]:  # rounding may have moved a point off its bound
            numbers = np.where(abs(numbers - inside) <= _ROUNDING * abs(inside), inside, numbers)
        elif (fractions := valued & (inside % 1 != 0) & (inside == numbers)).any():
            raise table.refusal(int(fractions.argmax()), column, "is not a whole number")
        x[:, i] = numbers
    return x, f, *_other_columns(table, used)


def _needed_columns(table: Table, space: Space) -> list[int]:
    titles = [*cells.variable_titles(space), "value"]
    found = [table.find(title) for title in titles]
    for title, column in zip(titles, found, strict=True):
        if column is None or (found.count(column) > 1 and table.titles[column] != title):
            raise ConfigError(
                f"{table.origin} has no column {cells.bare(title)!r}; "
                f"its columns are {', '.join(table.titles)[:500]}"
            )
    others = [title for column, title in enumerate(table.titles) if column not in found]
    if not space.variables:
        for title in others:
            if re.fullmatch(r"[xX]\d+", title):
                raise ConfigError(
                    f"{table.origin} has a column {title!r}, but the problem has only "
                    f"{space.dim} variables, x0 to x{space.dim - 1}"
                )
    elif table.titles[:1] + table.titles[-3:] == cells.FIRST + cells.LAST:
        # In a record's own order, the columns that stand before `value` are variables.
        last = table.titles.index("value") if "value" in table.titles else 0
        for column in range(1, last if table.titles[last:][:2] == cells.MIDDLE else 0):
            if column not in found and table.titles[column]:
                raise ConfigError(
                    f"{table.origin} has the variable {table.titles[column]!r}, which the problem "
                    "lacks. If that column is no variable, move it to the right of 'violation'."
                )
    return [column for column in found if column is not None]


def _other_columns(table: Table, used: list[int]) -> tuple[dict[str, Floats], dict[str, str]]:
    found, unreadable = {}, {}
    titles = {title: at for at, title in enumerate(table.titles) if at not in used}
    # Last, so that a constraint that had to make way for another column gets its name back.
    for title in sorted(titles, key=lambda title: title.lower().endswith(" (constraint)")):
        if title and title not in (*cells.FIRST, *cells.LAST):
            name = re.sub(r"( \(constraint\))+$", "", title, flags=re.I)
            if re.fullmatch(r"violation|[gh]\d+", title, re.I) and title.lower() not in titles:
                name = title.lower()
            elif name == "violation":
                name = title
            try:
                table.find(title)  # refuses two of one name
                found[name] = table.numbers(titles[title])
            except ConfigError as error:
                found.pop(name, None)
                unreadable[name] = str(error)
    if "violation" in unreadable:
        raise ConfigError(unreadable["violation"])
    return found, unreadable


def _positions(table: Table, column: int, values: Sequence[Any], needed: Any) -> Floats:
    """Where each cell stands among the values of a choice."""
    written = cells.choice_cells(values)
    plain = [*map(cells.choice_cell, values)]

    def candidates(cell: Any) -> list[int]:
        text = cell if isinstance(cell, str) else "" if cell is None else cells.choice_cell(cell)
        text, number = "" if text == "nan" and text is not cell else text, math.nan
        with contextlib.suppress(ValueError):
            number = table.number(text) if isinstance(cell, str) else float(text)
        # Only a DataFrame has the values themselves.
        own = None if table.separator else (type(cell), cells.choice_cell(cell))
        likeness = cells.likeness(text)
        tests = (
            lambda i: written[i] == text,
            lambda i: (type(values[i]), plain[i]) == own,
            lambda i: cells.likeness(plain[i]) == number,
            lambda i: likeness in (cells.likeness(written[i]), cells.likeness(plain[i])),
            lambda i: values[i] is None and likeness == "",
            lambda i: _is_near(cells.likeness(plain[i]), number),
        )
        return next(filter(None, ([*filter(test, range(len(values)))] for test in tests)), [])

    found = np.full(len(needed), np.nan)
    seen = {(str, cell): i for i, cell in enumerate(written)}
    for row in np.flatnonzero(needed).tolist():
        cell = table.columns[column][row]
        if (key := (type(cell), str(cell))) not in seen:
            if len(matches := candidates(cell)) != 1:
                listed = reprlib.repr([written[i] for i in matches] or written)
                raise table.refusal(
                    row, column, f"{'may be any' if matches else 'is none'} of {listed}"
                )
            seen[key] = matches[0]
        found[row] = seen[key]
    return found


def _is_near(likeness: str | float, number: float) -> bool:
    return isinstance(likeness, float) and math.isclose(likeness, number, rel_tol=_ROUNDING)
