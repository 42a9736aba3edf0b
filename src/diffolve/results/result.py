"""What a run found."""

import math
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from diffolve.authoring import Floats
from diffolve.config.config import Config
from diffolve.config.values import plain
from diffolve.results.display import Display
from diffolve.results.sheet import Shown
from diffolve.space.outline import Outline

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CONCLUDED = {"concluded": True}
"""Marks a field that a component fills, by a conclusion of the same name."""


@attrs.frozen(eq=False, repr=False, kw_only=True)
class Result(Shown):
    """The best point ever evaluated, and what it cost. Values have the user's sign."""

    x: Floats
    """The best point: feasible first, then least violation, then best value."""
    fun: float
    """The objective at `x`; infinitely bad if no evaluation gave a value."""
    fun_error: float | None = attrs.field(default=None, metadata=_CONCLUDED)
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
    outline: Outline
    """The variables' names and bounds, for showing them. This field's form may change."""

    def to_dict(self) -> dict[str, Any]:
        """The fields as data for strict JSON: a number that is not finite becomes None."""
        fields = attrs.asdict(self, recurse=False)
        del fields["outline"]
        fields["config"] = self.config.to_dict()
        fields["history"] = [[int(nfev), value] for nfev, value in self.history.tolist()]
        return dict(strict_json(plain(fields)))

    def plot(self, optimum: float | None = None) -> "Figure":
        """A matplotlib figure of `history`, or its distance from `optimum`, and of `traces`."""
        from diffolve.results.plot import figure_of

        return figure_of(self, optimum=optimum)

    def _display(self) -> Display:
        return Display(self)


@attrs.frozen(eq=False, repr=False, kw_only=True)
class FitResult(Result):
    """A `Result` whose `fun` is the sum of squared residuals, with the uncertainty of `x`."""

    covariance: Floats = attrs.field(metadata=_CONCLUDED)
    """The (d, d) covariance of `x` in the user's units, scaled by the variance `fun / dof`."""
    remarks: tuple[str, ...] = attrs.field(converter=tuple[str, ...], metadata=_CONCLUDED)
    """For each entry of `x`, why it has no ordinary standard error, or else ""."""
    dof: int | None = attrs.field(metadata=_CONCLUDED)
    """Degrees of freedom: the number of residuals, less the directions that they determine."""
    converged: bool = attrs.field(metadata=_CONCLUDED)
    """Whether `x` is within about a standard error of a local minimum, as the errors assume."""

    @property
    def stderr(self) -> Floats:
        """(d,) standard errors: 0 if fixed, inf if not determined, and NaN for other remarks."""
        return np.sqrt(self.covariance.diagonal())

    @property
    def correlation(self) -> Floats:
        """(d, d) correlations, with NaN for an entry that has a remark."""
        with np.errstate(all="ignore"):
            return (self.covariance / self.stderr / self.stderr[:, None]).clip(-1, 1)

    def _display(self) -> Display:
        return Display(self, self.stderr, self.remarks, self._more_lines())

    def _more_lines(self) -> dict[str, str]:
        if self.dof is None:
            if self.stop_reason in (None, "callback", "error", "interrupted"):
                return {"std. errors": "not measured, since the run is unfinished"}
            fails = self.nfailed and "not measured" in self.remarks
            return {
                "std. errors": "not measured" + ", since the model fails beside x" * bool(fails)
            }
        label, correlation = self.outline.label, np.triu(np.nan_to_num(self.correlation), 1)
        strongest = np.argsort(-abs(correlation), axis=None, kind="stable")[:3]
        pairs = zip(*np.unravel_index(strongest, correlation.shape), strict=True)
        strong = [
            f"{label(int(i))} and {label(int(j))} {correlation[i, j]:+.3f}"
            for i, j in pairs
            if abs(correlation[i, j]) >= 0.5
        ]
        return {
            "dof": str(self.dof),
            "correlated": ", ".join(strong),
            "converged": "" if self.converged else "False; the errors assume a minimum at x",
        }

    def to_dict(self) -> dict[str, Any]:
        """The fields, `stderr` and `correlation`, as data for strict JSON."""
        derived = {"stderr": self.stderr, "correlation": self.correlation}
        return Result.to_dict(self) | dict(strict_json(plain(derived)))


def strict_json(data: Any) -> Any:
    """Plain data that any JSON parser accepts: None for inf and NaN, and text for other objects."""
    if isinstance(data, dict):
        return {str(key): strict_json(item) for key, item in data.items()}
    if isinstance(data, list | tuple):
        return [strict_json(item) for item in data]
    if isinstance(data, float):
        return data + 0.0 if math.isfinite(data) else None  # the sum turns -0 into 0
    return data if data is None or isinstance(data, int | str) else repr(data)
