"""An initializer for diffolve."""

from numpy.random import Generator

from diffolve import Floats, Run, component, hookimpl, option


@component
class Starter:
    """Favour the middle of the box: each coordinate is a mean of uniform draws."""

    draws: int = option(2, within="[1, 100]", doc="More draws gather the points more tightly")

    @hookimpl
    def initialize(self, run: Run, size: int, rng: Generator) -> Floats:
        """Return (size, d) points inside the box."""
        shares = rng.random((self.draws, size, run.dim)).mean(axis=0)
        return run.box.from_unit(shares)
