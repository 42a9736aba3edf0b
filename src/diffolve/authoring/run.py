"""The state of a run, as components see it.

A search has one `Run` from start to end. It is frozen for components, while the engine changes its
fields in place, so a hook always reads the current state.
"""

import time
from typing import Any, NoReturn

import attrs

from diffolve.authoring.arrays import Floats
from diffolve.authoring.box import Box
from diffolve.authoring.fit import FitSettings
from diffolve.authoring.optima import OptimaSettings
from diffolve.authoring.points import Points
from diffolve.authoring.units import Units
from diffolve.errors import ConfigError


@attrs.frozen(eq=False, slots=False)
class Best:
    """The best point ever evaluated: feasible first, then least violation, then least `f`."""

    x: Floats
    f: float
    violation: float
    generation: int
    """The generation that found the point, counting from 1; 0 for the first population."""

    @property
    def feasible(self) -> bool:
        """Whether the point has a value and meets every constraint."""
        return self.violation == 0 and self.f < float("inf")


class NoBest:
    """Stands in for `Best` where there are several objectives."""

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise ConfigError(
            f"it needs one value, and reads run.best.{name}; a front has no best point"
        )


@attrs.define(eq=False, kw_only=True, slots=False, frozen=True)
class Run:
    """The problem and the progress of a run, for components to read. Only the engine writes it."""

    box: Box
    """The coordinates that components search, and their limits."""
    units: Units = attrs.Factory(
        lambda run: Units(run.box.lower, run.box.upper, run.box.integers), takes_self=True
    )
    """The map from the box's coordinates to the user's numbers, for use in `conclude`."""
    budget: int
    """The evaluations that may be spent, without those that are still `reserved`."""
    equality_tolerance: float
    maximize: bool
    """Whether `f` is the negative of what the user sees."""
    min_population: int
    """The fewest members that all components of this run can work with."""
    population: Points
    """The members. Their arrays change in place, so copy what you keep."""
    best: Best
    """The best point so far. A front has none, and reading its fields is then an error."""
    given: Floats
    """(k, d) the best known point and those of `x0`. They lead the first population."""
    objectives: int = 1
    """The number of objectives, which is above 1 only for a front."""
    front_size: int = 0
    """The most points that a run with several objectives reports."""
    least_squares: bool = False
    """Whether `f` is a sum of squared residuals, as in `fit`."""
    fit: FitSettings | None = None
    """The settings of a fit, of residuals or of a likelihood. None in any other run."""
    optima: OptimaSettings | None = None
    """The settings of a search for several optima. None in any other run."""
    noisy: bool = False
    """Whether one point may give different values."""
    in_flight: int = 0
    """How many points an asynchronous run keeps under way; 0 in a synchronous one."""
    workers: int = 1
    """How many evaluations can run at once; 1 before the first, and in an `Optimizer`.

    A part that sizes its batches by this number makes a seeded result depend on the workers.
    """
    shared: dict[str, Any] = attrs.field(factory=dict)
    """Lets components pass objects to each other in `on_start`. It is empty at other times."""
    constrained: bool = False
    """True with several objectives, or once an evaluation has shown that there are constraints."""
    nfev: int = 0
    nfailed: int = 0
    generation: int = 0
    """Finished generations, over all restarts."""
    restarts: int = 0
    restarted_at: int = 0
    """`nfev` at the latest restart."""
    bred_at: int = 0
    """`nfev` when the latest generation ended."""
    reserved: int = 0
    """The evaluations that are kept back until the search has ended."""
    closing: bool = False
    """True once the search has ended and only reserved evaluations remain."""
    stop_reason: str | None = None
    clock_origin: float = attrs.field(factory=time.monotonic)

    @property
    def lower(self) -> Floats:
        """(d,) lower bounds."""
        return self.box.lower

    @property
    def upper(self) -> Floats:
        """(d,) upper bounds."""
        return self.box.upper

    @property
    def dim(self) -> int:
        """The number of variables."""
        return len(self.box.lower)

    @property
    def remaining(self) -> int:
        """Evaluations left in the budget."""
        return self.budget - self.nfev

    @property
    def progress(self) -> float:
        """The share spent, from 0 to 1, of the budget that was left at the latest (re)start."""
        return (self.nfev - self.restarted_at) / (self.budget - self.restarted_at)

    @property
    def elapsed(self) -> float:
        """Seconds that the run has taken, not counting the time between a save and a load."""
        return time.monotonic() - self.clock_origin
