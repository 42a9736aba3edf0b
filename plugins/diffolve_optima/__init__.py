"""The search for every distinct minimum, which `diffolve.optima` runs."""

from typing import Any

from diffolve_optima.distinct import has_hill, hill_valley_points

__all__ = ["OPTIMA", "OPTIMA_GOAL", "has_hill", "hill_valley_points"]

OPTIMA: dict[str, Any] = {
    "population": 32,
    "mutation": "redraw",
    "crossover": "none",
    "extras": ["hill-valley"],
}
"""Local searches from many starts, for every distinct minimum. Its generations only sample."""

OPTIMA_GOAL = {"preset": "optima"}
"""The preset of a search for several optima."""
