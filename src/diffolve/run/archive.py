"""Every feasible point of a run with several objectives that no other evaluated point dominates.

The reported front is drawn from these, whatever the components have kept or lost. New points pile
up until they outnumber the old, so each is filtered only a few times.
"""

from typing import Any

import attrs
import numpy as np

from diffolve.authoring import Floats, Points
from diffolve.engine.search import Search
from diffolve.space.values import Values

_LEAST_PILE = 2000


@attrs.define(eq=False)
class FrontArchive:
    """The points, with what they gave. The first three fields are lists of blocks of rows."""

    x: list[Floats] = attrs.field(factory=list)
    objectives: list[Floats] = attrs.field(factory=list)
    """The objectives, with the user's signs."""
    constraints: list[Floats] = attrs.field(factory=list)
    outputs: list[dict[str, Any] | None] = attrs.field(factory=list)
    filtered: int = 0
    """How many of the points have been through the filter."""

    def add(self, search: Search, x: Floats, values: Values) -> None:
        """Take in those of these points that are feasible."""
        violation = search.tally.columns(values, search.run.equality_tolerance)["violation"]
        rows = np.flatnonzero((violation == 0) & np.isfinite(values.f))
        if not len(rows):
            return
        kept = values.take(rows)
        assert kept.objectives is not None
        self.x.append(x[rows])
        self.objectives.append(kept.objectives)
        self.constraints.append(
            np.empty((len(rows), 0)) if kept.constraints is None else kept.constraints
        )
        self.outputs += kept.outputs or [{}] * len(rows)
        if len(self.outputs) > 2 * self.filtered + _LEAST_PILE:
            self.filter(search.goal.signs)

    def filter(self, signs: tuple[float, ...]) -> None:
        """Drop the dominated points, and join the blocks. Of equal points, the first stays."""
        if self.filtered == len(self.outputs):
            return
        import moocore

        tables = [np.concatenate(each) for each in (self.x, self.objectives, self.constraints)]
        rows = np.flatnonzero(moocore.is_nondominated(tables[1] * signs))
        self.x, self.objectives, self.constraints = ([each[rows]] for each in tables)
        self.outputs, self.filtered = [self.outputs[row] for row in rows], len(rows)

    def points(self, signs: tuple[float, ...]) -> Points:
        """The filtered points as components see them, row for row with the only blocks."""
        self.filter(signs)
        f = np.zeros(self.filtered)
        return Points(self.x[0], f, f, {"objectives": self.objectives[0] * signs}).read_only()
