"""Copies of a point that each differ from it in one smooth variable, in batches of bounded size.

All probes of d variables would fill a d by d array. So `Probes` hands them out in turn, and keeps
only the changed coordinate and the values of each. `returned` is empty between two sets.
"""

import attrs
import numpy as np

from diffolve import Box, Floats, Rows

_MOST_COORDINATES = 2_000_000  # in one batch


@attrs.define(eq=False)
class Probes:
    """One set of probes on its way to evaluation and back."""

    positions: Floats = attrs.field(factory=lambda: np.zeros(0))
    """The changed coordinate of each probe: one for each smooth variable, or rows of them."""
    returned: list[Floats] = attrs.field(factory=list)
    """A table for each batch that has returned, with the changed coordinate and then the values."""

    @property
    def done(self) -> int:
        return sum(map(len, self.returned))

    def next_batch(self, box: Box, x: Floats) -> Floats:
        if self.positions.size * len(x) <= _MOST_COORDINATES:
            return box.one_at_a_time(x, self.positions.reshape(-1, len(box.smooth_rows)))
        start = self.done
        positions = self.positions.ravel()[start : start + max(_MOST_COORDINATES // len(x), 1)]
        rows, columns = self._changed(box, len(positions))
        points = np.empty((len(positions), len(x)))
        points[:] = x
        # Even a periodic variable stops at its bounds, so that a probe less x is the step.
        points[rows, columns] = positions.clip(box.lower[columns], box.upper[columns])
        return points

    def collect(self, box: Box, points: Floats, values: Floats) -> tuple[Floats, Floats] | None:
        """Take in a batch with its values, and give None until the set is whole.

        Then give the changed coordinates as (sides, variables), and the values of each probe.
        """
        if len(points) == self.positions.size:
            free = box.smooth_rows
            sides = points.reshape(-1, len(free), points.shape[1])
            return sides[:, np.arange(len(free)), free], values.reshape(len(points), -1)
        self.returned.append(np.column_stack([points[self._changed(box, len(points))], values]))
        if self.done < self.positions.size:
            return None
        table, self.returned = np.concatenate(self.returned), []
        return table[:, 0].reshape(-1, len(box.smooth_rows)), table[:, 1:]

    def _changed(self, box: Box, count: int) -> tuple[Rows, Rows]:
        """The index of the changed coordinates in the next `count` probes."""
        rows = np.arange(count)
        return rows, box.smooth_rows[(self.done + rows) % len(box.smooth_rows)]
