"""The search for every distinct minimum, which `diffolve.optima` runs."""

from typing import Any

OPTIMA: dict[str, Any] = {
    "population": 32,
    "mutation": "redraw",
    "crossover": "none",
    "extras": ["hill-valley"],
}
"""Local searches from many starts, for every distinct minimum. Its generations only sample."""

OPTIMA_GOAL = {"preset": "optima"}
"""The preset of a search for several optima."""
