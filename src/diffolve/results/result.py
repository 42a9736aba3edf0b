"""What a run found."""

import math
from typing import TYPE_CHECKING, Any

import attrs

from diffolve.authoring import Floats
from diffolve.config.config import Config
from diffolve.config.values import plain
from diffolve.results.display import Display
from diffolve.results.sheet import Shown
from diffolve.space.outline import Outline

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CONCLUDED = {"concluded": True}
"""Marks a field that a component fills, by a conclusion of the same name."""
INTERNAL = {"internal": True}
"""Marks a field that only serves the result's methods, and that `to_dict` leaves out."""


@attrs.frozen(eq=False, repr=False, kw_only=True)
class Result(Shown):
    """The best point ever evaluated, and what it cost. Values have the user's sign."""

    x: Floats
    """The best point: feasible first, then least violation, then best value."""
    fun: float
    """The objective at `x`; infinitely bad if no evaluation gave a value."""
    fun_error: float | None = attrs.field(default=None, metadata=CONCLUDED)
    """With `noisy=True`, the standard error of `fun`; NaN if the run did not get to measure it."""
    nfev: int
    """The number of points evaluated."""
    restored: int = 0
    """How many of `nfev` came from a checkpoint, and were not made by this call."""
    nit: int
    """The number of generations."""
    nfailed: int
    """The number of evaluations that gave NaN."""
    feasible: bool
    """Whether `x` has a value and meets every constraint."""
    violation: float
    """The sum of the constraint violations at `x`."""
    stop_reason: str | None
    """The rule that ended the run, or None while it goes on. No reason proves optimality."""
    seed: int
    """The seed used, also when none was given."""
    config: Config
    """The resolved algorithm, budget and seed. Passing it back repeats the run."""
    history: Floats
    """Rows of (evaluations, value of the best point), thinned to fewer than 1,000."""
    population: Floats
    """The members' coordinates, one to a row."""
    population_values: Floats
    """The objective at each member."""
    params: dict[str, Any] | None
    """`x` as a dict, if the variables are named."""
    constraints: dict[str, float] = attrs.field(factory=dict)
    """Each constraint's value at `x`, by its name or as `g0`, `h0`, ...; NaN if it is not known."""
    violated: tuple[str, ...] = ()
    """The names of the constraints that `x` breaks."""
    outputs: dict[str, Any] = attrs.field(factory=dict)
    """The outputs of the `Evaluation` at `x`."""
    traces: dict[str, Floats] = attrs.field(factory=dict)
    """Traces by name, such as `"mean F"`, in up to a few hundred rows of (evaluations, value)."""
    conclusions: dict[str, Any] = attrs.field(factory=dict)
    """What the parts of the algorithm report through the hook `conclude`, by name."""
    outline: Outline = attrs.field(metadata=INTERNAL)
    """The variables' names and bounds, for showing them. This field's form may change."""

    def to_dict(self) -> dict[str, Any]:
        """The fields as data for strict JSON: a number that is not finite becomes None."""
        shown = (each.name for each in attrs.fields(type(self)) if "internal" not in each.metadata)
        fields = {name: getattr(self, name) for name in shown}
        fields["config"] = self.config.to_dict()
        fields["history"] = [[int(nfev), value] for nfev, value in self.history.tolist()]
        return dict(strict_json(plain(fields)))

    def plot(self, optimum: float | None = None) -> "Figure":
        """A matplotlib figure of `history`, or its distance from `optimum`, and of `traces`."""
        from diffolve.results.plot import figure_of

        return figure_of(self, optimum=optimum)

    def _display(self) -> Display:
        return Display(self)


def strict_json(data: Any) -> Any:
    """Plain data that any JSON parser accepts: None for inf and NaN, and text for other objects."""
    if isinstance(data, dict):
        return {str(key): strict_json(item) for key, item in data.items()}
    if isinstance(data, list | tuple):
        return [strict_json(item) for item in data]
    if isinstance(data, float):
        return data + 0.0 if math.isfinite(data) else None  # the sum turns -0 into 0
    return data if data is None or isinstance(data, int | str) else repr(data)
