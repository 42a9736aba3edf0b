"""`Values`: what evaluations gave, in the one form that travels from a task to the search.

Constraints are told apart by name, so pieces from different calls can be joined whatever their
order. A point without a value may lack some of its constraints, which are then NaN.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from diffolve.authoring import Floats, Rows

Names: TypeAlias = tuple[tuple[str | None, ...], tuple[str | None, ...]]
"""The names of the inequalities and of the equalities. None is a constraint without a name."""
NO_NAMES: Names = ((), ())


@attrs.define(eq=False)
class Values:
    """What k points gave, with the user's signs. An instance is never changed once it is made."""

    f: Floats
    """(k,) the value, NaN if it failed: a fit's loss, or a front's first objective."""
    objectives: Floats | None = None
    """(k, m) the objectives of a front. It may be None if all the points failed."""
    constraints: Floats | None = None
    """(k, c) the inequalities, and then the equalities."""
    residuals: Floats | None = None
    """(k, r) a fit's residuals, as `residuals.py` describes. It may be None if all failed."""
    names: Names = NO_NAMES
    """The names of the columns of `constraints`."""
    outputs: list[dict[str, Any]] | None = None
    """The `outputs` of each point's `Evaluation`."""
    seconds: Floats | None = None
    """(k,) how long each evaluation took, if that was asked for."""
    failure: str | None = None
    """Why the points have no value, if an error was skipped."""

    @classmethod
    def with_unnamed(cls, f: Floats, g: Floats | None, h: Floats | None = None) -> "Values":
        """Values with tables of inequalities `g` and equalities `h` that have no names."""
        m, p = 0 if g is None else g.shape[1], 0 if h is None else h.shape[1]
        if not m + p:
            return cls(f)
        table = np.concatenate([each for each in (g, h) if each is not None], axis=1)
        return cls(f, constraints=table, names=((None,) * m, (None,) * p))

    @property
    def is_bare(self) -> bool:
        """Whether the points gave nothing but `f`."""
        return self.constraints is self.objectives is self.residuals is None and not self.outputs

    def having(self, **changes: Any) -> "Values":
        """A copy with some fields changed. `attrs.evolve` takes several times as long."""
        copy = Values(
            self.f,
            self.objectives,
            self.constraints,
            self.residuals,
            self.names,
            self.outputs,
            self.seconds,
            self.failure,
        )
        for name, value in changes.items():
            setattr(copy, name, value)
        return copy

    def take(self, rows: Rows) -> "Values":
        """A copy of these rows."""
        return Values(
            self.f[rows],
            None if self.objectives is None else self.objectives[rows],
            None if self.constraints is None else self.constraints[rows],
            None if self.residuals is None else self.residuals[rows],
            self.names,
            self.outputs and [self.outputs[row] for row in rows],
            None if self.seconds is None else self.seconds[rows],
            self.failure,
        )

    def in_columns(self, names: Names) -> "Values":
        """These values with their constraints in the columns that `names` gives."""
        if self.names == names:
            return self
        complete = covers(self.names, names) or not np.isfinite(self.f).any()
        if not (complete and covers(names, self.names)):
            raise ValueError(
                f"got {_said(self.names)} for a point, but earlier points had {_said(names)}"
            )
        table = np.full((len(self.f), len(labels(names))), np.nan)
        table[:, [*map(labels(names).index, labels(self.names))]] = self.constraints
        return self.having(constraints=table, names=names)

    def after_constraints_of(self, other: "Values") -> "Values":
        """These values, with the constraints of `other` for the same points before their own."""
        if other.constraints is None:
            return self
        if self.constraints is None:
            return self.having(constraints=other.constraints, names=other.names)
        g, h = np.split(self.constraints, [len(self.names[0])], axis=1)
        other_g, other_h = np.split(other.constraints, [len(other.names[0])], axis=1)
        names = other.names[0] + self.names[0], other.names[1] + self.names[1]
        return self.having(constraints=np.hstack([other_g, g, other_h, h]), names=names)

    def rows(self) -> Floats:
        """A row for each point: its value, any objectives, and then its constraint values."""
        tables = (self.f, self.objectives, self.constraints)
        return np.column_stack([each for each in tables if each is not None])


@functools.lru_cache(maxsize=64)
def labels(names: Names) -> tuple[str, ...]:
    """A name for each column of the constraints: its own, or else g0, g1, ... and h0, h1, ..."""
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


def _said(names: Names) -> str:
    named = [name for group in names for name in group if name is not None]
    counts = f"{len(names[0])} inequalities and {len(names[1])} equalities"
    return f"{counts} ({', '.join(named)})" if named else counts


def stacked(pieces: Sequence[Values]) -> Values:
    """The rows of all pieces, one under the other. Their seconds and failures are left out."""
    names = max((each.names for each in pieces), key=lambda found: sum(map(len, found)))
    pieces = [each.in_columns(names) for each in pieces]
    outputs = [row for each in pieces for row in each.outputs or [{}] * len(each.f)]
    return Values(
        np.concatenate([each.f for each in pieces]),
        stacked_rows([(len(each.f), each.objectives) for each in pieces]),
        stacked_rows([(len(each.f), each.constraints) for each in pieces]),
        stacked_rows([(len(each.f), each.residuals) for each in pieces]),
        names,
        outputs if any(outputs) else None,
    )


def stacked_rows(pieces: Sequence[tuple[int, Floats | None]]) -> Floats | None:
    """Tables of so many rows each, one under the other. A missing table gives rows of NaN."""
    if len(pieces) == 1:
        return pieces[0][1]
    widths = {table.shape[1] for _, table in pieces if table is not None}
    if not widths:
        return None
    m = same_residual_count(min(widths), max(widths))
    return np.concatenate([np.full((n, m), np.nan) if t is None else t for n, t in pieces])


def same_residual_count(one: int, other: int) -> int:
    if one != other:
        raise ValueError(f"one point has {one} residuals, but another has {other}")
    return one
