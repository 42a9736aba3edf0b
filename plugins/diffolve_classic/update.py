"""Update orders other than the deferred one."""

import numpy as np

from diffolve import Rows, Run, component, hookimpl, option


@component
class Immediate:
    """A later trial of a generation uses the winners installed earlier in it."""

    ahead: int = option(12, within="[1, inf)", doc="Trials built at once; it only affects speed")

    @hookimpl
    def choose_targets(self, run: Run) -> Rows:
        return np.arange(len(run.population))

    @hookimpl
    def lookahead(self) -> int:
        return self.ahead
