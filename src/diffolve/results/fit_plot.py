"""The figure of a fit. Import this only to draw, since it loads matplotlib."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from diffolve.authoring import Array, Floats
from diffolve.results.curve import Curve
from diffolve.results.plot import NotebookFigure, spans_decades
from diffolve.results.propagation import errors_within
from diffolve.space.weights import is_covariance

if TYPE_CHECKING:
    from diffolve.results.fit_result import FitResult

_LEVEL = 0.95
_GRID = 500
_MANY_DATA = 300
_MOST_NUMBERED, _MOST_LABELS = 12, 40


def figure_of_fit(result: "FitResult", name: str | None = None) -> NotebookFigure:
    """The data with the curve, above the residuals, and beside them the correlations.

    A panel that the fit has nothing for is left out.
    """
    curve, varied = result.source.curve, np.flatnonzero(result.stderr != 0)
    rows = ["residuals"] * (result.residuals is not None)
    if rows and curve and np.ndim(curve.x) == curve.y.ndim == 1:
        rows.insert(0, "curve")
    square = float(np.clip(1.5 + 0.42 * len(varied), 2.2, 6.5)) * (len(varied) > 1 or not rows)
    size = 6 * bool(rows) + square, max(4.8 if "curve" in rows else 3.2, 0.85 * square)
    figure = NotebookFigure(figsize=size, layout="constrained")
    if name:
        figure.suptitle(name, parse_math=False)
    widths = [width for width in (6 * bool(rows), square) if width]
    grid = figure.add_gridspec(1, len(widths), width_ratios=widths)
    if curve and "curve" in rows:
        left = grid[0].subgridspec(2, 1, height_ratios=[3, 1.2])
        upper = figure.add_subplot(left[0])
        lower = figure.add_subplot(left[1], sharex=upper)
        upper.tick_params(which="both", labelbottom=False)
        x = np.full(len(curve.y), np.nan)
        x[curve.placed] = curve.x.imag if not curve.x.real.any() else curve.x.real
        _draw_curve(upper, result, curve, x)
        _draw_residuals(lower, result, x)
        lower.set_xlabel(curve.labels[0], parse_math=False)
        figure.align_ylabels([upper, lower])
    elif rows:
        _draw_residuals(axes := figure.add_subplot(grid[0]), result, None)
        axes.set_xlabel("number of the residual")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if square:
        _draw_correlations(figure.add_subplot(grid[-1]), result, varied)
    return figure


def _parts(values: Array) -> Iterator[tuple[Floats, str, str]]:
    """Each part of real or complex values, with its colour and an ending for its label."""
    if np.iscomplexobj(values):
        yield values.real, "C0", ", real"
        yield values.imag, "C1", ", imaginary"
    else:
        yield values, "C0", ""


def _dots(count: int) -> dict[str, Any]:
    many = count > _MANY_DATA
    return {"marker": "o", "ls": "none", "ms": 1.5 if many else 3.5, "rasterized": many}


def _like(y: Array, numbers: Floats) -> Array:
    """A number for each real residual as one for each entry of y, which may be complex."""
    return np.ascontiguousarray(numbers).view(complex) if len(numbers) > len(y) else numbers


def _draw_curve(axes: Axes, result: "FitResult", curve: Curve, x: Floats) -> None:
    known = x[curve.placed]
    is_log = known.min() > 0 and spans_decades(known, 1) and np.median(known) < known.max() / 5
    axes.set_xscale("log" if is_log else "linear")
    axes.set_ylabel(curve.labels[1], parse_math=False)
    bars = _error_bars(result, curve)
    for (y, colour, ending), bar in zip(_parts(curve.y), bars, strict=False):
        style = _dots(len(x))
        style["elinewidth"] = style["ms"] / 5
        axes.errorbar(x, y, bar, color=colour, label="data" + ending, **style)

    grid, values, errors = _fitted(result, curve, x, is_log)
    assert result.source.goal.fit is not None
    reach = errors_within(_LEVEL, result.source.goal.fit, result.dof)
    for (line, _, _), (error, _, _) in zip(_parts(values), _parts(errors), strict=False):
        (drawn,) = axes.plot(grid, line, color="black", lw=1.2, zorder=3)
        half = reach * np.where(np.isfinite(error), error, np.nan)
        band = axes.fill_between(grid, line - half, line + half, color="black", alpha=0.2, lw=0)
    drawn.set_label("fit")
    if has_band := bool(np.isfinite(half).mean() > 0.5):
        band.set_label(f"{_LEVEL:.0%} confidence band")
    else:
        band.remove()
        why = "a variable has no error" if result.source.model else "the result has no model"
        drawn.set_label(f"fit (no band: {why})")
    handles = [*axes.containers, drawn, *[band] * has_band]
    axes.legend(handles=handles, frameon=False, fontsize="small")


def _error_bars(result: "FitResult", curve: Curve) -> list[Floats | None]:
    """The given sigma of each datum, for each part of y."""
    sigma = result.source.goal.sigma
    if sigma is None:
        return [None, None]
    scatters = np.sqrt(sigma.diagonal()) if is_covariance(sigma) else sigma.ravel()
    scatters = np.where(np.isfinite(scatters), scatters, np.nan)
    if len(scatters) > len(curve.y):
        return [scatters[::2], scatters[1::2]]
    return [np.resize(scatters, len(curve.y))] * 2


def _fitted(
    result: "FitResult", curve: Curve, x: Floats, is_log: bool
) -> tuple[Floats, Array, Array]:
    """Rising values of x, and the model there with its error.

    They lie between the data only if the model still gives the same values at the data. One that
    is tied to them, as a convolution is, does not.
    """
    assert result.residuals is not None
    known, model = x[curve.placed], result.source.model
    at_data = (_like(curve.y, result.residuals) + curve.y)[curve.placed]
    order = known.argsort()
    if model is None:
        order = order[~np.isnan(at_data[order])]
        return known[order], at_data[order], at_data[order] * np.nan
    spaced = np.geomspace if is_log else np.linspace
    grid = np.union1d(known, spaced(known.min(), known.max(), _GRID))
    try:
        values, errors = result.propagate(lambda point: model.at(grid, point) + 0 * grid)
        differences = abs(values[grid.searchsorted(known)] - at_data)
        if np.nanmax(differences) <= 1e-4 * np.nanmax(abs(at_data - np.nanmean(at_data))) + 1e-12:
            return grid, values, errors
    except Exception:  # such a model may also refuse other values of x
        pass
    values, errors = result.propagate(lambda point: model.at(curve.x, point) + 0 * known)
    return known[order], values[order], errors[order]


def _draw_residuals(axes: Axes, result: "FitResult", x: Floats | None) -> None:
    assert result.weighted_residuals is not None
    residuals = result.weighted_residuals
    x = np.arange(len(residuals), dtype=float) if x is None else x
    axes.axhline(0, color="black", lw=0.8)
    for part, colour, _ in _parts(_like(x, residuals)):
        axes.plot(x, part, color=colour, **_dots(len(x)))
    label = "fit − data" if result.source.curve else "residual"
    if (sigma := result.source.goal.sigma) is not None:
        label = "decorrelated" if is_covariance(sigma) else label + ", in σ"
    axes.set_ylabel(label)
    axes.set_ylim(np.array([-1, 1]) * max(map(abs, axes.get_ylim())))


def _draw_correlations(axes: Axes, result: "FitResult", varied: Array) -> None:
    correlation, count = result.correlation[np.ix_(varied, varied)], len(varied)
    axes.set_facecolor("0.85")  # which shows where a variable has no correlations
    axes.set_title("correlations", fontsize="medium")
    if not count:
        return
    image = axes.imshow(correlation, cmap="RdBu_r", vmin=-1, vmax=1, interpolation="nearest")
    shown = range(0, count, -(-count // _MOST_LABELS))
    names = [result.outline.label(varied[i]) for i in shown]
    remarks = [result.remarks[varied[i]] for i in shown]
    marked = [f"{n}\n({r})" if r else n for n, r in zip(names, remarks, strict=True)]
    text: dict[str, Any] = {"parse_math": False, "fontsize": "small" if count > 6 else "medium"}
    crowded = max(map(len, names)) > (8 if count < 4 else 4)
    axes.set_xticks(shown, names, rotation=90 * crowded, **text)
    axes.set_yticks(shown, marked, **text)
    axes.tick_params(length=0)
    if count > _MOST_NUMBERED:
        axes.figure.colorbar(image, ax=axes, shrink=0.7)
        return
    for (row, column), value in np.ndenumerate(correlation):
        if not np.isnan(value):
            number = "1" if row == column else f"{value:z.2f}".replace("-", "−")
            colour, size = "white" if abs(value) > 0.6 else "black", 7 if count > 6 else 9
            axes.text(column, row, number, ha="center", va="center", color=colour, fontsize=size)
