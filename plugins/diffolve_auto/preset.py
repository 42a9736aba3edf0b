"""The preset `auto`, which is recommended to someone who only wants the answer."""

from typing import Any

AUTO: dict[str, Any] = {
    "population": "stages",
    "control": "dual-shade",
    "mutation": {"name": "current-to-pbest", "p": 0.25, "p_final": 0.125, "archive": 1.4},
    "repair": "midpoint",
    "crossover": {"name": "eigen", "neighbours": 1.0},
    "constraint_handling": {"name": "epsilon-level", "equalities_only": True, "generations": 500},
    # An earlier extra is asked first, so `surrogate` leads and `polish` interrupts the rest.
    "extras": [
        {"name": "gradient-repair", "equalities_only": True},
        {"name": "surrogate", "unless_smooth": True},
        {"name": "polish", "share": 0.03, "max_variables": 1_000_000},
        "revive",
        "anneal",
        "coordinates",
        {"name": "multistart", "share": 0.17},
        "exchange",
        {"name": "cma", "share": 0.5, "model_generations": 10},
        "noisy-cma",
        "shares",
        "opening",
        "restart",
    ],
}
"""Adaptive DE with restarts, which shares the budget with local searches and CMA-ES."""
