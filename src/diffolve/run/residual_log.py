"""What the driver keeps of a fit's residuals: those of the best point, and checks on all others.

Every point must have the same number of residuals, and the same ones masked.
"""

import math

import attrs
import numpy as np

from diffolve.authoring import Floats, Mask, Rows
from diffolve.engine.search import Search
from diffolve.errors import ConfigError
from diffolve.space.residuals import check_same_gaps, has_nan
from diffolve.space.values import Values, same_residual_count


@attrs.define(eq=False)
class ResidualLog:
    count: int = 0
    """The number of residuals of each point, once a point has shown it."""
    best: Floats | None = None
    """The residuals of the best point that has a value, as the function returned them."""
    best_rank: tuple[float, float, int] = (math.inf, math.inf, 0)
    """That point's violation, value and id."""
    always_nan: Mask | None = None
    """Until a point has a value: the residuals that have been NaN wherever others were not."""

    def check(self, values: Values) -> None:
        """Refuse values whose residuals do not match the earlier ones. Nothing is changed."""
        if (table := values.residuals) is None:
            return
        same_residual_count(self.count or table.shape[1], table.shape[1])
        if self.best is not None and not (has_nan(table) or has_nan(self.best)):
            return
        if len(valued := np.flatnonzero(np.isfinite(values.f))):
            masks = np.isnan(table if len(valued) == len(table) else table[valued])
            check_same_gaps(masks[0] if self.best is None else np.isnan(self.best), masks)

    def note(self, search: Search, values: Values, ids: Rows) -> None:
        if (table := values.residuals) is None or not len(ids):
            return
        self.count, run = table.shape[1], search.run
        f, violation = np.fmin(values.f, np.inf), np.zeros(len(ids))
        if run.constrained:
            violation = search.tally.columns(values, run.equality_tolerance)["violation"]
        row = int(np.lexsort((f, violation, f == np.inf))[0] if run.constrained else f.argmin())
        rank = violation.item(row), f.item(row), ids.item(row)
        if rank[1] < math.inf and rank < self.best_rank:
            self.best, self.best_rank, self.always_nan = table[row].copy(), rank, None
        elif self.best is None:
            failed = np.isnan(table)
            if len(partly := failed[~failed.all(axis=1)]):
                earlier = [] if self.always_nan is None else [self.always_nan]
                self.always_nan = np.logical_and.reduce([*partly, *earlier])

    def refuse_missing_data(self) -> None:
        """Once the first population has its values, refuse a residual that was NaN in all of it."""
        if self.always_nan is not None and len(numbers := np.flatnonzero(self.always_nan)):
            more = f", and so are {len(numbers) - 1} more" if len(numbers) > 1 else ""
            raise ConfigError(
                f"residual {numbers[0]} is NaN at every point of the first population{more}. If "
                "that datum is missing, mask the residual or give it an infinite sigma. If the "
                "model fails there, narrow the bounds or give x0"
            )
        self.always_nan = None
