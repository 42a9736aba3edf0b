"""What the driver keeps of the evaluations beyond what the search needs.

That is the constraints' names; the outputs of the newest point, and of those that are or may become
the best; and a few witnesses, by which `storage.witnesses` can tell whether a problem is the same.
"""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from diffolve.authoring import Floats, Rows
from diffolve.engine.tally import Tally
from diffolve.space.space import Space
from diffolve.space.values import NO_NAMES, Names, same_count
from diffolve.storage.witnesses import Witness

_FIRST_POINTS = 2
_RENEWAL = 1.1


@attrs.define(eq=False)
class Ledger:
    names: Names = NO_NAMES
    outputs: dict[int, dict[str, Any]] = attrs.field(factory=dict)
    """By the point's id."""
    first: list[Witness] = attrs.field(factory=list)
    """Witnesses that were not picked for their value, each with its value to minimize."""
    violating: Witness | None = None
    """A recent point that breaks a constraint. It shows a constraint that was loosened since."""
    witness_due: float = 0.0
    """The number of evaluations from which another witness is wanted."""
    residual_count: int = 0

    def count_residuals(self, count: int) -> None:
        self.residual_count = same_count(self.residual_count or count, count)

    def keep_outputs(self, ids: Rows, outputs: list[dict[str, Any]]) -> None:
        self.outputs.update(pair for pair in zip(ids.tolist(), outputs, strict=True) if pair[1])

    def drop_outputs(self, best: int, uncounted: Callable[[int], bool]) -> None:
        # The ids are in the order of arrival, so the newest tells whether a batch is still open.
        if not uncounted(newest := next(reversed(self.outputs))):
            self.outputs = {id: self.outputs[id] for id in (best, newest) if id in self.outputs}

    def wants_witnesses(self, nfev: int, table: Floats | None) -> bool:
        if nfev < self.witness_due:
            return False
        return table is None or len(self.first) < _FIRST_POINTS or bool((table > 0).any())

    def offer_witnesses(self, points: Floats, nfev: int, f: Floats, table: Floats | None) -> None:
        rows = f[:, None] if table is None else np.column_stack([f, table])
        for row in np.flatnonzero(np.isfinite(rows).all(axis=1))[: _FIRST_POINTS - len(self.first)]:
            self.first.append((points[row].copy(), rows[row].copy()))
        for row in np.flatnonzero((rows[:, 1:] > 0).any(axis=1))[:1]:
            self.violating = points[row].copy(), rows[row].copy()
            self.witness_due = _RENEWAL * nfev
        if len(self.first) < _FIRST_POINTS:
            self.witness_due = 0.0
        elif table is None:
            self.witness_due = np.inf

    def witnesses(
        self, space: Space, tally: Tally, sign: float
    ) -> tuple[list[Witness], list[Witness]]:
        """The best point if it has a value, and the others, with the user's sign."""
        best = (
            space.decode(tally.best.x[None])[0],
            np.append(tally.best.f, constraints_at_best(tally)),
        )
        others = [*self.first, *([self.violating] if self.violating else [])]
        groups = [best] if tally.best.f < np.inf else [], others
        picked, unpicked = (
            [(x, np.append(sign * v[0], v[1:])) for x, v in each] for each in groups
        )
        return picked, unpicked


def constraints_at_best(tally: Tally) -> Floats:
    row, width = tally.best_constraints, sum(tally.constraint_counts)
    return row if row is not None and len(row) == width else np.full(width, np.nan)
