"""A rule for F and CR in diffolve."""

from typing import ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from diffolve import Outcome, Params, Points, component, hookimpl, option


@component
class Starter:
    """Draw each F around a mean that follows the F of successful trials."""

    rate: float = option(0.1, within="[0, 1]", doc="How fast the mean follows")
    CR: float = option(0.9, within="[0, 1]", doc="Chance of taking a mutant's coordinate")
    mean: float = attrs.field(init=False, default=0.7)  # state, which a checkpoint keeps
    asynchronous: ClassVar[bool] = True  # its state holds nothing about single trials

    @hookimpl
    def on_start(self) -> None:
        self.mean = 0.7

    @hookimpl
    def control(self, parents: Points, rng: Generator) -> Params:
        """Return F and CR, each a number or an (n, 1) column."""
        F = rng.normal(self.mean, 0.1, (len(parents), 1)).clip(0.1, 1.0)
        return {"F": F, "CR": self.CR}

    @hookimpl
    def after_generation(self, outcome: Outcome) -> None:
        successes = np.asarray(outcome.params["F"])[outcome.gain > 0]
        if len(successes):
            self.mean += self.rate * (float(successes.mean()) - self.mean)
