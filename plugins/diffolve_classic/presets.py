"""The papers' algorithms that give a population a structure, as plain `[algorithm]` tables."""

from typing import Any

NRAND: dict[str, Any] = {
    "population": 100,
    "control": {"name": "fixed", "F": 0.5, "CR": 0.9},
    "mutation": "nrand",
}
"""DE/nrand/1 (Epitropakis, Plagianakos and Vrahatis 2011)."""

NCDE: dict[str, Any] = {
    "population": 100,
    "control": {"name": "fixed", "F": 0.9, "CR": 0.1},
    "neighbourhood": {"name": "nearest", "size": 10},
    "mutation": "rand",
    "selection": "crowding",
}
"""Neighbourhood-based crowding DE (Qu, Suganthan and Liang 2012)."""

DEGL: dict[str, Any] = {
    "population": {"name": "fixed", "per_variable": 10},
    "control": {"name": "fixed", "F": 0.8, "CR": 0.9},
    "neighbourhood": "ring",
    "mutation": "global-and-local",
}
"""DEGL with self-adaptive weights (Das, Abraham, Chakraborty and Konar 2009)."""
