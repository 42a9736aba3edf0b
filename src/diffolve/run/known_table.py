"""`known=` from a record, or from any table with a column for each variable and for `value`."""

import contextlib
import itertools
import math
import re
import textwrap
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from diffolve.authoring import Floats, Mask
from diffolve.errors import ConfigError
from diffolve.run.known import ROUNDING
from diffolve.space.goal import Goal
from diffolve.space.kind import Variable
from diffolve.space.space import Space
from diffolve.storage import cells
from diffolve.storage.table import InputTable


def read_table(
    table: InputTable, space: Space, goal: Goal
) -> tuple[Floats, Floats, dict[str, Floats], dict[str, str]]:
    """A table's points, their values, its other numbers by name, and why a column is unreadable."""
    *variables, value = used = _needed_columns(table, space, goal)
    listed = {name: kind for name, kind in space.variables.items() if kind.options is not None}
    numeric = np.ones(space.dim, bool)
    for name in listed:
        numeric[space.blocks[name]] = False
    table.numeric = [
        *itertools.compress(variables, numeric),
        *(at for at, title in enumerate(table.titles) if at == value or title == "seconds"),
    ]
    f, x = table.numbers(value), np.empty((len(table.places), space.dim))
    valued = ~np.isnan(f)
    for name, kind in listed.items():
        x[:, space.blocks[name]] = _positions(table, variables[space.blocks[name]], kind, valued)
    for i in np.flatnonzero(numeric):
        x[:, i] = numbers = table.numbers(variables[i])
        if not space.whole[i]:  # rounding may have moved a point off its bound
            inside = numbers.clip(space.lower[i], space.upper[i])
            x[:, i] = np.where(abs(numbers - inside) <= ROUNDING * abs(inside), inside, numbers)
    x[_with_other_constants(table, space, used)] = np.inf  # which counts as outside the bounds
    x, outside, wrong = space.settled(x, ROUNDING)
    needed = valued & ~outside.any(axis=1)
    for row, i in np.argwhere(wrong & valued[:, None] & np.isnan(x))[:1].tolist():
        raise table.refusal(row, variables[i], "is not a number, though the row has a value")
    for row, i in np.argwhere(wrong & needed[:, None])[:1].tolist():
        raise table.refusal(row, variables[i], f"is not {space.rule(i)}")
    columns, unreadable = _other_columns(table, {*used})
    if goal.objectives:
        columns.setdefault(goal.labels[0], f)
    return x, f, columns, unreadable


def _with_other_constants(table: InputTable, space: Space, used: list[int]) -> Mask:
    """The rows in which a variable that is now a constant had another value."""
    other = np.zeros(len(table.places), bool)
    # In a record, what follows `value` is no variable, whatever its name.
    end = used[-1] if table.titles[-3:] == cells.LAST else len(table.titles)
    for name, kind in space.variables.items():
        column = None if kind.size else table.find(cells.title(name, "variable", ()))
        if column is not None and column < end and column not in used:
            constant = kind.reader()(None)
            matches = _matcher(table, [constant])
            differs = np.array([not matches(cell) for cell in table.columns[column]], bool)
            if len(differs) and differs.all():
                fault = f"is not the constant {cells.choice_cell(constant)}, nor is it in any row"
                raise table.refusal(0, column, fault)
            other |= differs
    return other


def value_title(space: Space, goal: Goal) -> str:
    """The title that may stand in for "value": for a front, that of its first objective."""
    return cells.objective_title(space, goal.labels[0]) if goal.objectives else "value"


def _needed_columns(table: InputTable, space: Space, goal: Goal) -> list[int]:
    """The index of each variable's column, and last that of the values."""
    value = "value" if "value" in table.titles else value_title(space, goal)
    titles = [*cells.variable_titles(space), value]
    found = [table.find(title) for title in titles]
    uses = Counter(found)
    for title, column in zip(titles, found, strict=True):
        if column is None or (uses[column] > 1 and table.titles[column] != title):
            raise ConfigError(
                f"{table.origin} has no column {cells.bare(title)!r}; "
                f"its columns are {', '.join(table.titles)[:500]}"
            )
    others = [title for column, title in enumerate(table.titles) if column not in uses]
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
            if column not in uses and table.titles[column] not in ("", *space.variables):
                raise ConfigError(
                    f"{table.origin} has the variable {table.titles[column]!r}, which the problem "
                    "lacks. If that column is no variable, move it to the right of 'violation'."
                )
    return [column for column in found if column is not None]


def _other_columns(table: InputTable, used: set[int]) -> tuple[dict[str, Floats], dict[str, str]]:
    """The numbers in each column that is not `used`, and the error for each that holds none."""
    found, unreadable = {}, {}
    titles = {title: at for at, title in enumerate(table.titles) if at not in used}
    # "mass (constraint)" is read last, so that it wins the name "mass" over any other column.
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


def _positions(table: InputTable, columns: list[int], kind: Variable, needed: Mask) -> Floats:
    """For each cell of the `needed` rows, its position among the options, or NaN if absent."""
    assert kind.options is not None
    matcher = _matcher(table, kind.options)
    found = np.full((len(needed), len(columns)), np.nan)
    for row, (i, column) in itertools.product(np.flatnonzero(needed).tolist(), enumerate(columns)):
        cell = table.columns[column][row]
        if len(matches := matcher(cell)) == 1:
            found[row, i] = matches[0]
        elif not (kind.when and cells.bare(str(cell)).lower() in ("", "none", "nan")):
            written = cells.choice_cells(kind.options)
            listed = ", ".join([written[i] for i in matches] or written)
            fault = f"{'may be any' if matches else 'is none'} of {textwrap.shorten(listed, 500)}"
            raise table.refusal(row, column, fault)
    return found


def _matcher(table: InputTable, values: Sequence[Any]) -> Callable[[Any], list[int]]:
    """A function that gives the positions of the values which a cell may stand for."""
    written = cells.choice_cells(values)
    plain = [*map(cells.choice_cell, values)]
    seen: dict[tuple[type, str], list[int]] = {(str, cell): [i] for i, cell in enumerate(written)}

    def noted(i: int, note: object) -> str | float:
        return cells.likeness(f"{plain[i]} ({note})")

    def candidates(cell: Any) -> list[int]:
        text = cell if isinstance(cell, str) else "" if cell is None else cells.choice_cell(cell)
        text, number = "" if text == "nan" and text is not cell else text, math.nan
        with contextlib.suppress(ValueError):
            number = table.number(text) if isinstance(cell, str) else float(text)
        # A DataFrame may hold the values themselves, while a file holds only their text.
        own = None if table.separator else (type(cell), cells.choice_cell(cell))
        likeness = cells.likeness(text)
        # From the strictest to the loosest. The first test that any value passes decides.
        tests = (
            lambda i: written[i] == text,
            lambda i: (type(values[i]), plain[i]) == own,
            lambda i: cells.likeness(plain[i]) == number,
            lambda i: likeness in (cells.likeness(written[i]), cells.likeness(plain[i])),
            # The run that wrote the cell may have had to tell this value from another.
            lambda i: likeness in (noted(i, type(values[i]).__name__), noted(i, i)),
            lambda i: values[i] is None and likeness == "",
            lambda i: _is_near(cells.likeness(plain[i]), number),
        )
        return next(filter(None, ([*filter(test, range(len(values)))] for test in tests)), [])

    def remembered(cell: Any) -> list[int]:
        if (key := (type(cell), str(cell))) not in seen:
            seen[key] = candidates(cell)
        return seen[key]

    return remembered


def _is_near(likeness: str | float, number: float) -> bool:
    return isinstance(likeness, float) and math.isclose(likeness, number, rel_tol=ROUNDING)
