"""What the driver keeps of the evaluations beyond what the search needs.

That is the names of the constraints, and the outputs of some points: the newest, and those that are
or may yet become the best.
"""

from collections.abc import Callable
from typing import Any

import attrs

from diffolve.authoring import Rows
from diffolve.space.values import NO_NAMES, Names, Values, covers


@attrs.define(eq=False)
class Ledger:
    names: Names = NO_NAMES
    """The run's columns of constraints. They may grow until some point has a value."""
    outputs: dict[int, dict[str, Any]] = attrs.field(factory=dict)
    """The outputs that are kept, by the id of their point."""

    def lacks_columns_of(self, values: Values) -> bool:
        """Whether these values have all the known constraints, and more."""
        old, new = self.names, values.names
        return new != old and covers(new, old) and not covers(old, new)

    def keep_outputs(self, ids: Rows, outputs: list[dict[str, Any]]) -> None:
        self.outputs.update(pair for pair in zip(ids.tolist(), outputs, strict=True) if pair[1])

    def drop_outputs(self, best: int, uncounted: Callable[[int], bool]) -> None:
        """Forget all outputs but the best point's and the newest, unless a batch is still open."""
        # The ids are in the order of arrival, so the newest tells whether a batch is open.
        if not uncounted(newest := next(reversed(self.outputs))):
            self.outputs = {id: self.outputs[id] for id in (best, newest) if id in self.outputs}
