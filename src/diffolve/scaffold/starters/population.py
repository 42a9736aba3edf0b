"""A population size rule for diffolve."""

from diffolve import Run, component, hookimpl, option


@component
class Starter:
    """Shrink the population by equal factors as the budget is spent."""

    size: int = option(60, within="[4, inf)", doc="Members at the start")
    final: int = option(12, within="[4, inf)", doc="Members at the end")

    @hookimpl
    def population_size(self, run: Run) -> int:
        """Return the number of members from now on, at least `run.min_population`."""
        members: float = self.size * (self.final / self.size) ** run.progress
        return max(round(members), run.min_population)
