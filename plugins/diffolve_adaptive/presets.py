"""The papers' algorithms, as plain `[algorithm]` tables."""

from typing import Any

JDE: dict[str, Any] = {
    "population": 100,
    "control": "jde",
    "mutation": "rand",
    "repair": "clip",
    "selection": {"name": "greedy", "ties": "target"},
}
"""jDE (Brest, Greiner, Bošković, Mernik and Žumer 2006)."""

JADE: dict[str, Any] = {
    "population": 100,
    "control": "jade",
    "mutation": {"name": "current-to-pbest", "p": 0.05, "archive": 1.0, "eviction": "trim"},
    "repair": "midpoint",
    "selection": {"name": "greedy", "ties": "target"},
}
"""JADE with archive (Zhang and Sanderson 2009)."""

SHADE: dict[str, Any] = {
    "population": 100,
    "control": {"name": "shade", "memory": 100, "CR_mean": "arithmetic"},
    "mutation": {
        "name": "current-to-pbest",
        "p": 0.2,
        "p_random": True,
        "archive": 1.0,
        "eviction": "trim",
    },
    "repair": "midpoint",
}
"""SHADE 1.0 (Tanabe and Fukunaga 2013)."""

LSHADE: dict[str, Any] = {
    "population": {"name": "linear", "per_variable": 18},
    "control": {"name": "shade", "memory": 5},
    "mutation": {"name": "current-to-pbest", "p": 0.11, "archive": 1.4},
    "repair": "midpoint",
}
"""L-SHADE, release 1.0.1 in C++ (Tanabe and Fukunaga 2014)."""

JSO: dict[str, Any] = {
    "population": {"name": "linear", "per_variable": 25, "scaling": "sqrt-log"},
    "control": {
        "name": "shade",
        "memory": 5,
        "F": 0.3,
        "CR": 0.8,
        "rate": 0.5,
        "anchor": 0.9,
        "F_cap": [[0.6, 0.7]],
        "CR_floor": [[0.25, 0.7], [0.5, 0.6]],
    },
    "mutation": {
        "name": "current-to-pbest",
        "p": 0.25,
        "p_final": 0.125,
        "archive": 1.0,
        "weights": [[0.2, 0.7], [0.4, 0.8], [1.0, 1.2]],
        "distinct_until": 0.5,
    },
    "repair": "midpoint",
}
"""jSO, as entered in the CEC 2017 competition (Brest, Sepesy Maučec and Bošković 2017)."""

LSRTDE: dict[str, Any] = {
    "population": {"name": "linear", "per_variable": 20},
    "update": {"name": "random", "immediate": True},
    "control": "success-rate",
    "mutation": "current-to-ptop",
    "repair": "reinitialize",
    "selection": "oldest",
}
"""L-SRTDE, after the program for the CEC 2024 competition (Stanovov and Semenkin 2024)."""
