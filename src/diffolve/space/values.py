"""What evaluations gave, in the one form that travels from a task to the driver.

`Values` for k points are their (k,) objective values, with the user's sign, and `Details` if there
is more to say. Constraints are told apart by name, so pieces from different calls can be joined
whatever their order. A point without a value may lack some, which are then NaN.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from diffolve.authoring import Floats, Rows

Names: TypeAlias = tuple[tuple[str | None, ...], tuple[str | None, ...]]
"""Those of the inequalities and of the equalities. None is a constraint without a name."""
NO_NAMES: Names = ((), ())


@attrs.frozen(eq=False, slots=False)
class Details:
    constraints: Floats | None = None
    """(k, m + p) inequalities, then equalities."""
    names: Names = NO_NAMES
    outputs: list[dict[str, Any]] | None = None
    seconds: Floats | None = None
    """(k,) how long each evaluation took, if that was asked for."""
    failure: str | None = None
    """Why the points have no value, if an error was skipped."""
    residuals: Floats | None = None
    """(k, m) in a fit, unless all the points failed."""

    @classmethod
    def unnamed(cls, g: Floats | None, h: Floats | None = None) -> "Details | None":
        """From (k, m) inequalities and (k, p) equalities."""
        tables = [each for each in (g, h) if each is not None]
        m, p = (0 if each is None else each.shape[1] for each in (g, h))
        return cls(np.concatenate(tables, axis=1), ((None,) * m, (None,) * p)) if m + p else None

    def having(self, **changes: Any) -> "Details":
        """As `attrs.evolve`, which takes several times as long."""
        return Details(**vars(self) | changes)


Values: TypeAlias = tuple[Floats, Details | None]
NOTHING = Details()


@functools.lru_cache(maxsize=64)
def labels(names: Names) -> tuple[str, ...]:
    """A name for each column: its own, or else g0, g1, ... and h0, h1, ..."""
    found: list[str] = []
    for letter, group in zip("gh", names, strict=True):
        numbers = itertools.count()
        found += [f"{letter}{next(numbers)}" if name is None else name for name in group]
    if len(set(found)) < len(found):
        raise ValueError(f"two constraints are called {max(found, key=found.count)!r}")
    return tuple(found)


def covers(names: Names, others: Names) -> bool:
    """Whether each of the `others` is among `names`, as the same kind of constraint."""
    return all(
        set(theirs) <= set(ours) and theirs.count(None) <= ours.count(None)
        for ours, theirs in zip(names, others, strict=True)
    )


def table_of(values: Values, names: Names) -> Floats | None:
    """The constraint values as the columns that `names` says; None where it says there are none."""
    f, details = values[0], values[1] or NOTHING
    if details.names == names:
        return details.constraints
    complete = covers(details.names, names) or not np.isfinite(f).any()
    if not (complete and covers(names, details.names)):
        raise ValueError(
            f"got {_said(details.names)} for a point, but earlier points had {_said(names)}"
        )
    table = np.full((len(f), len(labels(names))), np.nan)
    table[:, [*map(labels(names).index, labels(details.names))]] = details.constraints
    return table


def _said(names: Names) -> str:
    named = [name for group in names for name in group if name is not None]
    counts = f"{len(names[0])} inequalities and {len(names[1])} equalities"
    return f"{counts} ({', '.join(named)})" if named else counts


def stacked(pieces: Sequence[Values]) -> Values:
    """The rows of all pieces. Their seconds and failures are left out."""
    f, every = np.concatenate([each[0] for each in pieces]), [each[1] or NOTHING for each in pieces]
    names = max((each.names for each in every), key=lambda found: sum(map(len, found)))
    tables: list[Any] = [table_of(piece, names) for piece in pieces]
    outputs = [
        row
        for (some, _), each in zip(pieces, every, strict=True)
        for row in each.outputs or [{}] * len(some)
    ]
    table = None if names == NO_NAMES else np.concatenate(tables)
    residuals = stacked_rows(
        [(len(some), each.residuals) for (some, _), each in zip(pieces, every, strict=True)]
    )
    return f, Details(table, names, outputs if any(outputs) else None, residuals=residuals)


def stacked_rows(pieces: Sequence[tuple[int, Floats | None]]) -> Floats | None:
    """Tables of so many rows each, one under the other. Failed points get NaN."""
    if len(pieces) == 1:
        return pieces[0][1]
    widths = {table.shape[1] for _, table in pieces if table is not None}
    if not widths:
        return None
    m = same_count(min(widths), max(widths))
    return np.concatenate([np.full((n, m), np.nan) if t is None else t for n, t in pieces])


def same_count(one: int, other: int) -> int:
    if one != other:
        raise ValueError(f"one point has {one} residuals, but another has {other}")
    return one


def beside(first: Details | None, second: Details | None) -> Details | None:
    """The constraints of both, for the same points, with the rest of the second."""
    if first is None or first.constraints is None or second is None:
        return second or first
    if second.constraints is None:
        return second.having(constraints=first.constraints, names=first.names)
    halves = [np.split(each.constraints, [len(each.names[0])], axis=1) for each in (first, second)]  # type: ignore[arg-type]
    table = np.concatenate([halves[0][0], halves[1][0], halves[0][1], halves[1][1]], axis=1)
    names = first.names[0] + second.names[0], first.names[1] + second.names[1]
    return second.having(constraints=table, names=names)


def at_rows(values: Values, rows: Rows) -> Values:
    f, details = values
    if details is None:
        return f[rows], None
    return f[rows], Details(
        None if details.constraints is None else details.constraints[rows],
        details.names,
        details.outputs and [details.outputs[row] for row in rows],
        None if details.seconds is None else details.seconds[rows],
        details.failure,
        None if details.residuals is None else details.residuals[rows],
    )
