"""Points that wait for their values, which may arrive in pieces and in any order."""

import attrs
import numpy as np

from diffolve.authoring.arrays import Floats, Rows


@attrs.define(eq=False)
class Batch:
    x: Floats
    beyond: Floats | None = None
    """Further points, for which the budget had no room."""
    asked: bool = False
    values: Floats | None = None
    """(n,) values to minimize, NaN for a failure."""
    constraints: Floats | None = None
    """(n, m + p) inequalities, then equalities."""
    waiting: Rows | None = None
    """The rows without a value, while only some have one."""

    @property
    def open_count(self) -> int:
        if self.waiting is not None:
            return len(self.waiting)
        return len(self.x) if self.values is None else 0

    def fill(self, values: Floats, constraints: Floats | None, among_open: Rows | None) -> None:
        """Store values for these open points; by default, for the first ones."""
        n = len(self.x)
        if self.values is None:
            if among_open is None and len(values) == n:
                self.values, self.constraints = values, constraints
                return
            self.values = np.full(n, np.nan)
        waiting = np.arange(n) if self.waiting is None else self.waiting
        chosen = slice(len(values)) if among_open is None else among_open
        self.values[waiting[chosen]] = values
        if constraints is not None:
            if self.constraints is None:
                self.constraints = np.full((n, constraints.shape[1]), np.nan)
            self.constraints[waiting[chosen]] = constraints
        self.waiting = np.delete(waiting, chosen)

    def take_over(self, shorter: "Batch") -> None:
        """Keep what was told for a batch of this one's first points."""
        self.asked = shorter.asked
        told = shorter.told_part()
        if told is not None:
            assert told.values is not None
            self.fill(told.values, told.constraints, shorter.told_rows())

    def told_rows(self) -> Rows:
        return np.delete(np.arange(len(self.x)), [] if self.waiting is None else self.waiting)

    def told_part(self) -> "Batch | None":
        """The rows that have values, as a batch of their own."""
        if self.values is None or self.open_count == len(self.x):
            return None
        told = self.told_rows()
        constraints = None if self.constraints is None else self.constraints[told]
        return Batch(self.x[told], values=self.values[told], constraints=constraints)
