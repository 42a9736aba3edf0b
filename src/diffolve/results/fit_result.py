"""What a fit found."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from diffolve.authoring import Floats
from diffolve.config.values import plain
from diffolve.results.display import Display
from diffolve.results.intervals import Intervals
from diffolve.results.propagation import propagated
from diffolve.results.result import CONCLUDED, INTERNAL, Result, strict_json
from diffolve.results.sheet import TextRows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from diffolve.run.fit_source import FitSource

_MOST_ALTERNATIVES, _MOST_DIFFERENCES = 5, 8


@attrs.frozen(eq=False)
class Alternative:
    """Another minimum of a fit, which explains the data about as well as the best."""

    x: Floats
    """The point, as `result.x` has it."""
    params: dict[str, Any] | None
    """`x` as a dict, if the variables are named."""
    fun: float
    """The fit's `fun` at this point."""
    same_model: bool
    """True if its residuals equal the best point's, as when two terms of a model are swapped."""


@attrs.frozen(eq=False, repr=False, kw_only=True)
class FitResult(Result):
    """A `Result` with the uncertainty of `x`.

    Its `fun` is the sum of the loss over the weighted residuals, which by default is their sum of
    squares. With `likelihood=True`, it is the function's value.
    """

    covariance: Floats = attrs.field(metadata=CONCLUDED)
    """The (d, d) covariance of `x` in the user's units. By default, `fun / dof` scales it."""
    remarks: tuple[str, ...] = attrs.field(converter=tuple[str, ...], metadata=CONCLUDED)
    """For each entry of `x`, why it has no ordinary standard error, or else ""."""
    dof: int | None = attrs.field(metadata=CONCLUDED)
    """Degrees of freedom: the number of residuals, less the directions that they determine.

    None for a likelihood, or if the errors were not measured.
    """
    converged: bool = attrs.field(metadata=CONCLUDED)
    """Whether `x` is within about a standard error of a local minimum, as the errors assume."""
    ndata: int | None = attrs.field(default=None, metadata=CONCLUDED)
    """The number of residuals that count as data. None for a likelihood, or if not measured."""
    nvarys: int | None = attrs.field(default=None, metadata=CONCLUDED)
    """The number of directions in the variables that the data determine, if that was measured."""
    errors: dict[str, Any] | None = None
    """`stderr` by name, in the form of `params`; None unless the variables are named."""
    residuals: Floats | None = None
    """(m,) residuals at `x` as the function returned them, flattened, with NaN where masked."""
    weighted_residuals: Floats | None = None
    """(m,) residuals at `x` in units of their `sigma`, with NaN for a datum that is left out."""
    left_out: int = 0
    """How many residuals are left out, because they are masked or their `sigma` is infinite."""
    deviance: float = math.nan
    """Minus twice the log-likelihood at `x`, as `aic` and `bic` use it."""
    alternatives: tuple[Alternative, ...] = ()
    """Other minima whose `fun` lies within the 95% confidence region, best first."""
    error_axes: Floats | None = attrs.field(default=None, metadata=CONCLUDED | INTERNAL)
    """A (d, k) square root of the covariance, which keeps correlations that round to 1 there."""
    source: "FitSource" = attrs.field(metadata=INTERNAL)
    """What the methods need of the problem. This field's form may change."""

    @property
    def aic(self) -> float:
        """Akaike's information criterion. Of models for the same data, the least is the best."""
        return math.nan if self.nvarys is None else self.deviance + 2 * self.nvarys

    @property
    def bic(self) -> float:
        """The Bayesian information criterion. NaN for a likelihood, whose data are not counted."""
        if self.nvarys is None or self.residuals is None:
            return math.nan
        return self.deviance + self.nvarys * math.log(len(self.residuals) - self.left_out)

    @property
    def stderr(self) -> Floats:
        """(d,) standard errors: 0 if fixed, inf if not determined, and NaN for other remarks."""
        return np.sqrt(self.covariance.diagonal())

    @property
    def correlation(self) -> Floats:
        """(d, d) correlations, with NaN for an entry that has a remark."""
        with np.errstate(all="ignore"):
            return (self.covariance / self.stderr / self.stderr[:, None]).clip(-1, 1)

    def propagate(self, function: Callable[[Any], Any]) -> tuple[Any, Any]:
        """The value of `function` at `x`, and its standard error to first order.

        The function gets one point, as the fit's does, and returns a number or an array. A value
        that depends on a variable whose `stderr` is inf or NaN gets that error too. A complex value
        gets the errors of its two parts as a complex number.
        """
        axes = np.empty((len(self.x), 0)) if self.error_axes is None else self.error_axes
        return propagated(function, self.source.space, self.x, self.stderr, axes)

    def intervals(
        self, level: float = 0.95, *, function: Callable[..., Any] | None = None, **settings: Any
    ) -> Intervals:
        """(d, 2) profile intervals, from refits with one variable held at a time.

        Args:
            level: The confidence level.
            function: The fit's function, or the model of `fit_curve`. A result needs it if it was
                unpickled, is unfinished, or came from `Optimizer`.
            **settings: `args` and `constraints`, which such a result needs too if the fit had any.
                `vectorized`, `workers`, `on_error` and `timeout` replace those of the fit.
        """
        return self.source.intervals(self, level, {"function": function, **settings})

    def plot(self, optimum: float | None = None) -> "Figure":
        """A matplotlib figure of the residuals and the correlations.

        After `fit_curve` with one x, it also has the data, the curve and its 95% confidence band,
        for which it calls the model. With `optimum`, it is the figure of `plot_convergence`.
        """
        from diffolve.results.fit_plot import figure_of_fit

        return figure_of_fit(self) if optimum is None else self.plot_convergence(optimum)

    def plot_convergence(self, optimum: float | None = None) -> "Figure":
        """A matplotlib figure of `history`, or its distance from `optimum`, and of `traces`."""
        return Result.plot(self, optimum)

    def _display(self) -> Display:
        tables = [self._alternatives_table()]
        return Display(self, self.stderr, self.remarks, self._more_lines(), tables)

    def _alternatives_table(self) -> TextRows:
        table: TextRows = [("alternative", "fun", "differs in", "")]
        errors = np.nan_to_num(self.stderr, posinf=0.0)
        for number, each in enumerate(self.alternatives[:_MOST_ALTERNATIVES], 1):
            columns = np.flatnonzero(~(abs(each.x - self.x) <= errors) & ~np.isnan(each.x)).tolist()
            changes = [f"{self.outline.label(i)} = {each.x[i]:z.6g}" for i in columns]
            changes[_MOST_DIFFERENCES:] = ["..."] * (len(changes) > _MOST_DIFFERENCES)
            note = "the same model at the data, as with terms swapped" * each.same_model
            table.append((str(number), f"{each.fun:z.10g}", ", ".join(changes), note))
        if (more := len(self.alternatives) - _MOST_ALTERNATIVES) > 0:
            table.append(("...", f"{more} more", "", ""))
        return table

    def _more_lines(self) -> dict[str, str]:
        if self.nvarys is None:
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
        criteria = ("aic", self.aic), ("bic", self.bic)
        return {
            "dof": "" if self.dof is None else str(self.dof),
            "criteria": ", ".join(f"{name} {v:.2f}" for name, v in criteria if math.isfinite(v)),
            "left out": f"{self.left_out} of the residuals" if self.left_out else "",
            "correlated": ", ".join(strong),
            "converged": "" if self.converged else "False; the errors assume a minimum at x",
        }

    def to_dict(self) -> dict[str, Any]:
        """The fields and properties, as data for strict JSON."""
        derived = {name: getattr(self, name) for name in ("stderr", "correlation", "aic", "bic")}
        derived["alternatives"] = [attrs.asdict(each, recurse=False) for each in self.alternatives]
        return Result.to_dict(self) | dict(strict_json(plain(derived)))
