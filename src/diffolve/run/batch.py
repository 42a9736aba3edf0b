"""The values of the open batch, which may arrive in pieces and in any order."""

import numpy as np

from diffolve.authoring import Floats, Rows


class PartialBatch:
    def __init__(self, size: int) -> None:
        self.known = np.zeros(size, bool)
        self.f = np.full(size, np.nan)
        """The values to minimize."""
        self.constraints: Floats | None = None

    def fill(self, rows: Rows, f: Floats, constraints: Floats | None) -> None:
        self.f[rows] = f
        if constraints is not None:
            if self.constraints is None:
                self.constraints = np.full((len(self.f), constraints.shape[1]), np.nan)
            self.constraints[rows] = constraints
        self.known[rows] = True  # last, so that an interrupt leaves no row half told

    def told(self) -> tuple[Rows, Floats, Floats | None]:
        """The arguments of `fill`, for all that is known."""
        rows = self.known.nonzero()[0]
        return rows, self.f[rows], None if self.constraints is None else self.constraints[rows]
