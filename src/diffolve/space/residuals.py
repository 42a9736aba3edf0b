"""Reads the residuals that a fit's function returns, and works out their loss.

They travel as the function returned them, in a table with a row for each point. In the row of a
point that has a value, NaN marks a masked residual. In the row of a point without one, a gap is 0,
so that any NaN there is a cause of its failure.
"""

import math
from typing import Any

import numpy as np

from diffolve.authoring import FitSettings, Floats, Mask
from diffolve.authoring.arrays import locked
from diffolve.space.returns import as_floats
from diffolve.space.weights import Weights


class ResidualReader:
    """Reads residuals for one fit, whose `sigma` is checked already, or None."""

    def __init__(self, settings: FitSettings, sigma: Floats | None) -> None:
        self.settings, self.weights = settings, None if sigma is None else Weights(sigma)
        self._plain = sigma is None and settings.loss == "linear"

    def split(self, returned: Any, n: int | None) -> tuple[Any, Floats | None]:
        """The loss of n points, or else of one; and their table, unless a mere NaN is returned."""
        usual = n is None and type(returned) is np.ndarray and returned.dtype == float
        if usual and self._plain and returned.size > 1:  # the checks below would all pass
            row = returned.flatten()[None]
            return _sum_of_squares(row).item(), row
        array, masked, is_complex = _as_real(returned)
        batch = () if n is None else (n,)
        if array.shape == batch and np.isnan(array).all():
            return array, None
        if array.shape[: len(batch)] != batch:
            raise ValueError(
                f"the residuals have shape {array.shape}; expected a row for each of {n}"
            )
        if array.shape == batch or not array.size:
            raise ValueError(
                f"the residuals have shape {array.shape}; return them, not their sum. "
                "For minus a log-likelihood, pass likelihood=True"
            )
        if self.weights:
            self.weights.check_shape(array.shape[len(batch) :], is_complex)
        table = array.reshape(n or 1, -1)
        if self._plain and masked is None:
            f = _sum_of_squares(table)
        else:
            f = self._loss(table, None if masked is None else masked.reshape(table.shape))
        return f.item() if n is None else f, table

    def gaps(self, row: Floats) -> Mask:
        """Which data are left out, going by the row of a point that has a value."""
        gaps: Mask = np.isnan(row)
        return gaps | self.weights.unmeasured(len(row)) if self.weights else gaps

    def columns(self, table: Floats, f: Floats) -> dict[str, Floats]:
        """The columns of `Points` that give components the residuals of points with these `f`."""
        weighted = locked(self.weighted(table, f))
        return {
            "weighted_residuals": weighted,
            "residuals": locked(self.settings.softened(weighted)),
        }

    def weighted(self, table: Floats, f: Floats) -> Floats:
        """The residuals of points with these values, divided by their sigma, and 0 in each gap."""
        if not (self.weights or has_nan(table)):
            return table
        valued = np.isfinite(f)
        gaps = self.gaps(table[valued.argmax()] if valued.any() else np.zeros(table.shape[1]))
        return self._weighted(table, gaps)

    @np.errstate(all="ignore")
    def _weighted(self, table: Floats, gaps: Mask) -> Floats:
        if self.weights:
            return self.weights.applied(table, gaps)
        return np.where(gaps, 0.0, table) if gaps.any() else table

    def _loss(self, table: Floats, masked: Mask | None) -> Floats:
        """Each point's loss. The gaps of those that get no value are set to 0 in `table`."""
        left_out, wholly_masked = np.zeros(table.shape[1]), np.zeros(len(table), bool)
        if masked is not None:
            wholly_masked[:] = masked.all(axis=1)
            if len(masks := masked[~wholly_masked]):
                check_same_gaps(masks[0], masks)
                left_out[masks[0]] = np.nan
        gaps = self.gaps(left_out)
        f = _sum_of_squares(self.settings.softened(self._weighted(table, gaps)))
        f[wholly_masked | gaps.all()] = np.nan
        table[np.ix_(~np.isfinite(f) & ~wholly_masked, gaps)] = 0.0
        return f


def check_same_gaps(gaps: Mask, others: Mask) -> None:
    """Refuse (k, m) masks that differ from the run's, or hiding a datum would improve the fit."""
    if len(differing := np.flatnonzero((others != gaps).any(axis=0))):
        raise ValueError(
            f"residual {differing[0]} is masked at one point, but not at another. A mask leaves a "
            "datum out of the whole fit; where the model fails, return NaN"
        )


def has_nan(numbers: Floats) -> bool:
    return math.isnan(numbers.item(numbers.argmin()))  # which finds NaN first, and is quick


def _sum_of_squares(table: Floats) -> Floats:
    sums: Floats = np.einsum("ij,ij->i", table, table)
    return sums


def _as_real(returned: Any) -> tuple[Floats, Mask | None, bool]:
    """Real numbers with NaN where they are masked, that mask if any, and whether they were complex.

    A complex residual becomes two, along a new last axis.
    """
    is_complex = getattr(getattr(returned, "dtype", None), "kind", "") == "c"
    if is_complex:
        returned = np.ma.stack([returned.real, returned.imag], axis=-1)
    array = as_floats(returned, "the function of the fit returned", "an array of residuals")
    if isinstance(returned, list | tuple) and any(hasattr(each, "mask") for each in returned):
        return array, np.array([*map(np.ma.getmaskarray, returned)]), is_complex
    has_mask = isinstance(returned, np.ndarray) and np.any(getattr(returned, "mask", False))
    return array, np.ma.getmaskarray(returned) if has_mask else None, is_complex
