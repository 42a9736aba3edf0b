"""Steering by a penalty. The reported point is still judged by the constraints themselves."""

import numpy as np

from diffolve import Floats, Points, component, hookimpl, option


def penalized(points: Points, weight: float) -> Floats:
    """The penalized values f + weight·violation, which are +inf where the violation is."""
    with np.errstate(over="ignore", invalid="ignore"):
        total = points.f + weight * points.violation
    return np.where(np.isnan(total), np.inf, total)


@component
class Penalty:
    """Order by f + weight·violation."""

    weight: float = option(1e6, within="[0, inf)", doc="Cost of one unit of violation")

    @hookimpl
    def sort_key(self, points: Points) -> Floats:
        return penalized(points, self.weight)
