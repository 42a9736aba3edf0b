"""A way to handle constraints in diffolve."""

import numpy as np

from diffolve import Floats, Points, Run, component, hookimpl, option


@component
class Starter:
    """Forgive a small violation, and less of it until half the budget is spent."""

    slack: float = option(0.1, within="[0, inf)", doc="The violation forgiven at the start")

    @hookimpl
    def sort_key(self, run: Run, points: Points) -> tuple[Floats, Floats]:
        """Return a number for each point, lower being better, and one that breaks ties."""
        forgiven = self.slack * max(1 - 2 * run.progress, 0)
        return np.maximum(points.violation - forgiven, 0), points.f
