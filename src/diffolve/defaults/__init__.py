"""DE/rand/1/bin (Storn and Price 1997) and its rescue, which fill the open slots. Private."""

from typing import Any

ALGORITHM: dict[str, Any] = {
    "initializer": "uniform",
    "population": "fixed",
    "update": "deferred",
    "control": "fixed",
    "mutation": "rand",
    "repair": "clip",
    "crossover": "binomial",
    "constraint_handling": "feasibility",
    "selection": "greedy",
    "stopping": ["budget"],
    "extras": [],
    "neighbourhood": "everyone",
}

RESCUE: dict[str, Any] = {
    "constraint_handling": {"name": "epsilon-level", "equalities_only": True, "generations": 500},
    "extras": [
        {"name": "polish", "equalities_only": True, "share": 0.25},
        {"name": "gradient-repair", "equalities_only": True},
        "escape",
        "start-over",
    ],
}
"""What the default adds to `ALGORITHM`. A config that names a preset starts without it."""

ABBREVIATIONS = {"bin": "binomial", "exp": "exponential"}
"""How the DE/x/y/z notation shortens crossovers."""


def population_of(size: object) -> dict[str, Any]:
    """What a plain number means in the population slot."""
    return {"name": "fixed", "size": size}
