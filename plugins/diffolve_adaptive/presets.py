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


def _pool(*parts: Any, **options: Any) -> dict[str, Any]:
    """A pool in the preset's one group, whose rule is set on the pool of mutations."""
    return {"name": "pool", "group": "strategy", "parts": list(parts), **options}


SADE: dict[str, Any] = {
    "population": 50,
    "control": _pool("sade", "sade", "sade", "sade"),
    "mutation": _pool(
        "rand",
        {"name": "current-to-best", "pairs": 2},
        {"name": "rand", "pairs": 2},
        "current-to-rand",
        rule="accepted",
    ),
    "crossover": _pool("binomial", "binomial", "binomial", "none"),
    "repair": "reinitialize",
}
"""SaDE, after the authors' MATLAB program (Qin, Huang and Suganthan 2009)."""

CODE: dict[str, Any] = {
    "population": 30,
    "control": {
        "name": "pool",
        "rule": "fixed",
        "parts": [
            {"name": "fixed", "F": 1.0, "CR": 0.1},
            {"name": "fixed", "F": 1.0, "CR": 0.9},
            {"name": "fixed", "F": 0.8, "CR": 0.2},
        ],
    },
    "mutation": _pool(
        "rand", "rand-uniform", {"name": "current-to-rand", "distinct": False}, rule="all"
    ),
    "crossover": _pool("binomial", "binomial", "none"),
    "repair": "reflect",
}
"""CoDE, after the authors' MATLAB program (Wang, Cai and Zhang 2011)."""

EPSDE: dict[str, Any] = {
    "population": 50,
    "control": "epsde",
    "mutation": _pool(
        {"name": "best", "pairs": 2},
        "rand",
        {"name": "current-to-rand", "U_per": "variable"},
        rule="control",
    ),
    "crossover": _pool(*[{"name": "binomial", "forced": "if-needed"}] * 2, "none"),
    "repair": "reinitialize",
    "selection": {"name": "greedy", "ties": "target"},
}
"""EPSDE, after the authors' MATLAB program (Mallipeddi, Suganthan, Pan and Tasgetiren 2011)."""

LSHADE_CNEPSIN: dict[str, Any] = {
    "population": {"name": "linear", "per_variable": 18},
    "control": "sinusoidal",
    "mutation": {"name": "current-to-pbest", "p": 0.11, "archive": 1.4, "eviction": "trim"},
    "repair": "midpoint",
    "crossover": {"name": "eigen", "chance": 0.4, "neighbours": 0.5},
    "selection": {"name": "greedy", "ties": "target"},
}
"""LSHADE-cnEpSin, as entered in the CEC 2017 competition (Awad, Ali and Suganthan 2017)."""

J2020: dict[str, Any] = {
    "population": {"name": "fixed", "per_variable": 8},
    "update": "two-populations",
    "control": "two-populations",
    "mutation": "two-populations",
    "repair": "wrap",
    "selection": "two-populations",
    "extras": ["migration", "reseed"],
}
"""j2020, after the program for the CEC 2020 competition (Brest, Sepesy Maučec, Bošković 2020)."""

RDEX: dict[str, Any] = {
    **LSRTDE,
    "population": {"name": "linear", "per_variable": 18},
    "control": _pool("success-rate", "rdex"),
    "mutation": _pool("current-to-ptop", "ordered", rule="gain", shares=[0.3, 0.7], start=0.7),
    "crossover": "perturbed",
}
"""RDEx, after the program that won the CEC 2025 competition (Tao et al.)."""

RDE26: dict[str, Any] = {
    **RDEX,
    "population": {"name": "linear", "per_variable": 14.5},
    "mutation": _pool("current-to-ptop", "ordered", shares=[0, 1], start=0.6),
    "crossover": {"name": "perturbed", "chance": 0.02},
}
"""RDE26, after the program that won the CEC 2026 competition (Tao et al.)."""
