"""Completes what the components conclude from a fit with what the driver has kept of it."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from diffolve.authoring import Best, Floats
from diffolve.results.fit_result import Alternative
from diffolve.run.fit_source import FitSource
from diffolve.space.residuals import ResidualReader
from diffolve.space.space import Space

if TYPE_CHECKING:
    from diffolve.run.driver import Driver


def fit_fields(
    driver: "Driver", best: Best, concluded: dict[str, Any], conclusions: dict[str, Any]
) -> dict[str, Any]:
    """The further fields of a `FitResult`. The alternatives are taken out of `conclusions`."""
    space, log = driver.space, driver.residual_log
    found = conclusions.pop("alternatives", ())
    fields: dict[str, Any] = {"alternatives": tuple(_alternative(space, each) for each in found)}
    fields["source"] = FitSource(space, driver.goal, driver.search.run.equality_tolerance)
    if space.variables and driver.flow.nfev:
        x = space.decode(best.x[None])[0]
        fields["errors"] = _by_name(space, np.sqrt(concluded["covariance"].diagonal()), x)
    if driver.goal.likelihood:
        fields["deviance"] = 2 * best.f
    elif log and log.best is not None and log.best_rank[:2] == (best.violation, best.f):
        fields |= _of_residuals(driver.goal.residual_reader, log.best)
    return fields


def _alternative(space: Space, found: dict[str, Any]) -> Alternative:
    x = space.decode(np.array([found["x"]], float))[0]
    return Alternative(
        x, space.params(x) if space.variables else None, found["f"], found["same_model"]
    )


def _by_name(space: Space, numbers: Floats, x: Floats) -> dict[str, Any]:
    """A number for each entry of the variables that `x` has, and 0 for a constant."""
    found: dict[str, Any] = {}
    for name in space.params(x):
        own, shape = numbers[space.blocks[name]], space.variables[name].shape
        found[name] = own.reshape(shape) if shape and len(own) else float(own.sum())
    return found


def _of_residuals(reader: ResidualReader, residuals: Floats) -> dict[str, Any]:
    gaps = reader.gaps(residuals)
    weighted = reader.weighted(residuals[None], np.zeros(1))[0]
    # Not `ndata`, which depends on the model, while the criteria must compare models.
    n, chi_square = int(np.count_nonzero(~gaps)), float(weighted @ weighted)
    if reader.settings.absolute_sigma:
        spread = reader.weights.log_determinant(gaps) if reader.weights else 0.0
        deviance = chi_square + spread + n * math.log(2 * math.pi)
    else:  # the scatter is estimated, and the constant terms are left out, as in lmfit
        deviance = n * math.log(chi_square / n) if chi_square else -math.inf
    return {
        "residuals": residuals.copy(),
        "weighted_residuals": np.where(gaps, np.nan, weighted),
        "left_out": int(np.count_nonzero(gaps)),
        "deviance": deviance,
    }
