"""A suite that shows whether a search depends on the axes."""

import math
from collections.abc import Sequence

import attrs
import numpy as np

from diffolve import ConfigError, Floats, Problem


@attrs.frozen
class Valley:
    """Squares of x - 1 with weights from 1 to 10,000, after turning each pair of neighbours.

    It is plain data, so a study can send it to a worker and tell when it has changed.
    """

    degrees: float

    def __call__(self, points: Floats) -> Floats:
        cos, sin = math.cos(math.radians(self.degrees)), math.sin(math.radians(self.degrees))
        z = points.T - 1
        for i in range(len(z) - 1):
            z[i], z[i + 1] = cos * z[i] - sin * z[i + 1], sin * z[i] + cos * z[i + 1]
        values: Floats = (np.logspace(0, 4, len(z)) * z.T**2).sum(axis=1)
        return values


def suite(angles: Sequence[float] = (0, 15, 45), dim: int = 10) -> list[Problem]:
    """One narrow valley for each angle, in degrees. At 0 its variables are independent."""
    if not 2 <= dim <= 1000:
        raise ConfigError(f"dim must be from 2 to 1000, got {dim}")
    if not angles or not all(map(math.isfinite, angles)):
        raise ConfigError(f"angles must be one or more finite numbers, got {list(angles)}")
    return [
        Problem(
            name=f"valley at {angle:g} degrees",
            objective=Valley(angle),
            bounds=[(-5, 5)] * dim,
            vectorized=True,
            optimum=0.0,
        )
        for angle in angles
    ]
