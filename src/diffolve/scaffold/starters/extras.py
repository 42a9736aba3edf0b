"""An extra for diffolve."""

import attrs
import numpy as np

from diffolve import Floats, Points, Rows, Run, component, hookimpl, option


@component
class Starter:
    """Now and then evaluate the centre of the best members; it may replace the worst."""

    every: int = option(5, within="[1, inf)", doc="Generations between two proposals")
    elite: int = option(4, within="[2, inf)", doc="Members whose centre is tried")
    proposed_at: int = attrs.field(init=False, default=0)  # state, which a checkpoint keeps

    @hookimpl
    def propose(self, run: Run) -> Floats | None:
        """Return (n, d) points inside the box, or None. Asked until it returns None."""
        if run.stop_reason or run.generation < self.proposed_at + self.every:
            return None
        self.proposed_at = run.generation
        best = run.population.key.argsort(kind="stable")[: self.elite]
        return run.box.clip(run.population.x[best].mean(axis=0, keepdims=True))

    @hookimpl
    def receive(self, run: Run, points: Points) -> Rows:
        """Return the population row that each evaluated point takes, or -1."""
        worst = run.population.key.argmax()
        return np.where(points.key < run.population.key[worst], worst, -1)
