"""A way to handle constraints in diffolve."""

import attrs
import numpy as np

from diffolve import Floats, Points, Run, component, hookimpl, option


@component
class Starter:
    """Forgive a small violation, and less of it until half the budget is spent."""

    slack: float = option(0.1, within="[0, inf)", doc="The violation forgiven at the start")
    forgiven: float = attrs.field(init=False, default=0.0)  # state, which a checkpoint keeps

    @hookimpl
    def on_start(self) -> None:
        self.forgiven = self.slack

    @hookimpl
    def after_generation(self, run: Run) -> None:
        # Only between generations, so that a trial and its parent are judged alike.
        self.forgiven = self.slack * max(1 - 2 * run.progress, 0)

    @hookimpl
    def sort_key(self, points: Points) -> tuple[Floats, Floats]:
        """Return a number for each point, lower being better, and one that breaks ties."""
        return np.maximum(points.violation - self.forgiven, 0), points.f
