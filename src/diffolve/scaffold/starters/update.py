"""An update order for diffolve."""

import math

from diffolve import Rows, Run, component, hookimpl, option


@component
class Starter:
    """Only the worse members get a trial."""

    share: float = option(0.5, within="(0, 1]", doc="Share of the members that get a trial")

    @hookimpl
    def choose_targets(self, run: Run) -> Rows:
        """Return the population rows that get a trial in this generation."""
        best_first = run.population.key.argsort(kind="stable")
        return best_first[-math.ceil(self.share * len(best_first)) :]
