"""F and CR that vary without learning."""

from numpy.random import Generator

from diffolve import Params, component, hookimpl, option


@component
class Dither:
    """One F for each generation, uniform on an interval."""

    low: float = option(0.5, within="[0, 2)", doc="Least F")
    high: float = option(1.0, within="[0, 2]", doc="F stays below this")
    CR: float = option(0.9, within="[0, 1]", doc="Chance of taking a mutant's coordinate")

    def __attrs_post_init__(self) -> None:
        if self.low > self.high:
            raise ValueError(f"low must be at most high, got {self.low} and {self.high}")

    @hookimpl
    def control(self, rng: Generator) -> Params:
        return {"F": self.low + rng.random() * (self.high - self.low), "CR": self.CR}
