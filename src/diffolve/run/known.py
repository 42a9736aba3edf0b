"""`known=`: points with values from earlier, which start the search at no cost.

Their values steer the search, but are never reported. Only the best of them, the leader, can become
the answer: it is the run's first evaluation, and the run is refused unless it gives the known value
again. The others join the population only after that.
"""

import hashlib
import itertools
import os
import reprlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from diffolve.authoring import Floats, Points
from diffolve.engine.search import Search
from diffolve.errors import ConfigError
from diffolve.space.goal import Goal
from diffolve.space.labelled import as_columns
from diffolve.space.returns import as_floats
from diffolve.space.space import Space
from diffolve.space.values import Names, Values, labels

ROUNDING = 1e-5
"""How far a number that was printed with six digits may be off, relative to its size."""
_QUIET_TRIES, _NOISY_TRIES = 3, 6
"""How often a leader that disagrees is evaluated, if its values are all equal and if they vary."""
_NOISE_MARGIN = 20
"""How far the known value may lie outside the leader's new values, in units of their range."""


@attrs.define(eq=False)
class Known:
    """The known points of a run. A checkpoint stores these fields until the leader is confirmed."""

    x: Floats
    """The (n, d) points, in the user's units. All differ, and all lie within the bounds."""
    f: Floats
    """The (n,) values of the points, with the user's sign. None is NaN."""
    columns: dict[str, Floats]
    """The points' other numbers by name, among them the constraints and perhaps `violation`."""
    unreadable: dict[str, str] = attrs.field(factory=dict)
    """The error for each column that holds no numbers. It is raised if that is a constraint."""
    path: str | None = None
    """The file that the points were read from, if any."""
    leader: int = 0
    """The row of the best point."""
    tries: list[Floats] = attrs.field(factory=list)
    """The value and constraints that the leader gave each time that it was evaluated again."""

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.x.tobytes() + self.f.tobytes()).hexdigest()

    def add_constraints(self, compute: Callable[[Floats], Values | None]) -> None:
        """Call the functions of `constraints=` at the points, unless their values were given."""
        if not self.columns.keys() & {"g0", "h0"}:
            values = compute(self.x.copy())
            if values and values.constraints is not None:
                self.columns |= zip(labels(values.names), values.constraints.T, strict=True)

    def choose_leader(self, sign: float, tolerance: float) -> Floats:
        """Make the best point the leader, and return it as a (1, d) array."""
        violation = np.zeros(len(self.f))
        for letter in "gh":
            names = (f"{letter}{number}" for number in itertools.count())
            for name in itertools.takewhile(self.columns.__contains__, names):
                column = self.columns[name]
                violation += np.maximum(column if letter == "g" else abs(column) - tolerance, 0)
        # The stored violation covers named constraints, but none that were computed just now.
        violation = np.nan_to_num(
            np.maximum(self.columns.get("violation", 0), violation), nan=np.inf
        )
        self.leader = int(np.lexsort((sign * self.f, violation, sign * self.f == np.inf))[0])
        return self.x[[self.leader]]

    def confirmed_by(self, row: Floats, goal: Goal, names: Names) -> bool:
        """Whether `row`, the leader's new value and constraints, agrees with the known ones.

        False means that the leader must be evaluated once more, to tell noise from a difference.
        A difference that noise does not explain is a `ConfigError`.
        """
        self.tries = [*(each for each in self.tries if len(each) == len(row)), row]
        table = self._values(goal, names).rows()
        then, low, high = table[self.leader], np.fmin.reduce(self.tries), np.fmax.reduce(self.tries)
        with np.errstate(all="ignore"):
            finite = np.where(np.isfinite(table), table, then)
            slack = ROUNDING * (abs(then) + 0.1 * np.median(abs(finite - then), axis=0))
            slack = np.nan_to_num(slack + _NOISE_MARGIN * (high - low), posinf=0.0)
            differs = ~((low - slack <= then) & (then <= high + slack))
            differs &= ~(np.isnan(then) & np.isnan(row))
        if not differs.any():
            return True
        if len(self.tries) < (_NOISY_TRIES if (high > low).any() else _QUIET_TRIES):
            return False
        column = int(differs.argmax())
        what, point = (
            ("value", *goal.labels, *labels(names))[column],
            reprlib.repr(self.x[self.leader].tolist()),
        )
        raise ConfigError(
            f"known is from another problem: at {point} it has {what} = {then[column]:.10g}, "
            f"but now that is {row[column]:.10g}. If it was saved with rounded numbers, save it "
            "with all their digits."
        )

    def others(self, search: Search, space: Space, names: Names) -> Points | None:
        """All known points but the leader, as members of the population, or None if it is alone."""
        run, rows = search.run, np.delete(np.arange(len(self.f)), self.leader)
        values = self._values(search.goal, names)
        x, f = space.encode(self.x[rows]), search.goal.sign * self.f[rows]
        if not run.constrained:
            return Points(x, f, f) if len(f) else None
        columns = search.tally.columns(values.take(rows), run.equality_tolerance)
        if "violation" not in self.columns and any(names[0] + names[1]):
            leader = values.take(np.array([self.leader]))
            least = search.tally.columns(leader, run.equality_tolerance)["violation"]
            if (columns["violation"][f < np.inf] < least).any():
                raise ConfigError(
                    "with named constraints, known needs a column 'violation', the sum of the "
                    "amounts by which a point breaks them, to tell which point is the best"
                )
        return Points(x, f, f.astype(complex), columns) if len(f) else None

    def _values(self, goal: Goal, names: Names) -> Values:
        """The known values, with the objectives and constraints that the run has."""
        return Values(self.f, self._table(goal.labels), self._table(labels(names)), names=names)

    def _table(self, titles: tuple[str, ...]) -> Floats | None:
        columns = {name.lower(): column for name, column in self.columns.items()}
        found = [self.columns.get(name, columns.get(name.lower())) for name in titles]
        if missing := [name for name, at in zip(titles, found, strict=True) if at is None]:
            lacking = f"known lacks the values of the constraints {', '.join(missing)}"
            raise ConfigError(self.unreadable.get(missing[0], lacking))
        return np.column_stack([each for each in found if each is not None]) if titles else None


def read_known(given: Any, space: Space, goal: Goal) -> Known:
    """Read `known=`, leaving out points that failed, lie outside the bounds, or are duplicates."""
    path = None
    if isinstance(given, str | os.PathLike) or (hasattr(given, "iloc") and given.ndim == 2):
        from diffolve.run.known_table import read_table, value_title
        from diffolve.storage.table import InputTable

        if isinstance(given, str | os.PathLike):
            path = os.path.realpath(os.path.expanduser(given))
        title = value_title(space, goal)
        header = f"the variables and {title!r}"
        table = (
            InputTable.of_file(Path(path), f"known ({path})", ["value", title], header)
            if path
            else InputTable.of_frame(given)
        )
        x, f, columns, unreadable = read_table(table, space, goal)
    else:
        (x, f, columns), unreadable = _from_arrays(given, space, goal), {}
    x, beyond, wrong = space.settled(x)
    usable = ~np.isnan(f) & ~beyond.any(axis=1)
    for row, column in np.argwhere(wrong & usable[:, None])[:1].tolist():
        raise ConfigError(
            f"known has {space.labels[column]} = {x[row, column]:.10g} in point {row}, which is "
            f"not {space.rule(column)}"
        )
    rows = np.flatnonzero(usable)
    comparable = np.nan_to_num(x[rows], nan=np.inf)
    rows = rows[np.sort(np.unique(comparable, axis=0, return_index=True)[1])]
    if len(f) and not len(rows):
        raise ConfigError(
            f"none of the {len(f)} points in known has a value and lies within the bounds"
        )
    if outside := np.count_nonzero(~np.isnan(f) & ~usable):
        import logging

        logging.getLogger("diffolve").warning(
            "%d of the %d points in known lie outside the bounds, and are left out.",
            outside,
            len(f),
        )
    columns = {name: column[rows] for name, column in columns.items()}
    return Known(x[rows], f[rows], columns, unreadable, path)


def _from_arrays(given: Any, space: Space, goal: Goal) -> tuple[Floats, Floats, dict[str, Floats]]:
    if not (isinstance(given, tuple | list) and 2 <= len(given) <= 4):
        raise ConfigError(
            f"known must be a path, a DataFrame or (points, values), got {reprlib.repr(given)}"
        )
    x = space.read_points(given[0], "known")
    try:
        values, columns = given[1], {}
        if goal.objectives:
            # Here a plain tuple has a row for each point, as a list has.
            values, rows = goal.split([*values] if type(values) is tuple else values, len(x))
            columns = {} if rows is None else dict(zip(goal.labels, rows.T, strict=True))
        f = as_floats(values, "known has", "real numbers").reshape(len(x))
        named: dict[str, Floats] = {}
        tables: list[Floats | None] = []
        for each in given[2:]:
            found = as_columns(each, "known", len(x))
            listed = [*found.values()] if isinstance(found, Mapping) else found
            table = None if each is None else as_floats(listed, "known has", "real numbers")
            if table is not None and isinstance(found, Mapping):
                table = table.T  # also as g0, g1, ..., for a problem that does not name them
                named |= zip(found, table.reshape(len(x), -1).T, strict=True)
            tables.append(None if table is None else table.reshape(len(x), -1))
        given_values = Values.with_unnamed(f, *tables or [None])
    except (TypeError, ValueError) as error:
        raise ConfigError(
            f"known needs a row of numbers for each of its {len(x)} points: {error}"
        ) from None
    if given_values.constraints is not None:
        columns |= zip(labels(given_values.names), given_values.constraints.T, strict=True)
    return x, f, columns | named
