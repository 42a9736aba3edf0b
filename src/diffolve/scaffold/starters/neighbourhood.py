"""A neighbourhood for diffolve."""

import numpy as np

from diffolve import ConfigError, Rows, Run, component, hookimpl, option


@component
class Starter:
    """A target takes its donors from the members that follow it in rank, and then from the best."""

    size: int = option(20, within="[1, inf)", doc="Neighbours, not counting the target")

    @hookimpl
    def members_for_donors(self, count: int) -> None:
        """Refuse, before the run, a mutation that draws more donors than there are neighbours."""
        if self.size < count:
            raise ConfigError(f"size must be at least {count} for that, got {self.size}")

    @hookimpl
    def choose_neighbours(self, run: Run, targets: Rows) -> Rows:
        """Return (n, m) rows: for each target, m different members other than itself."""
        best_first = run.population.key.argsort(kind="stable")
        ranks = best_first.argsort()[targets]
        steps = np.arange(1, min(self.size + 1, len(best_first)))
        return best_first[(ranks[:, None] + steps) % len(best_first)]
