"""Unchanged objectives whose values do not repeat exactly. Each takes a point and a generator."""

import os

import numpy as np

NOISES = {
    "gaussian": lambda x, rng: x @ x + rng.normal(),
    "whole steps": lambda x, rng: float(round(x @ x) + rng.poisson(0.5)),
    "rare zeros": lambda x, rng: float(rng.random() < 0.95),
    "rare luck": lambda x, rng: x @ x - (rng.random() < 0.02),
    "last digits": lambda x, rng: x @ x * (1 + 1e-15 * rng.integers(4)),
    "last digits by process": lambda x, rng: x @ x * (1 + 1e-15 * (os.getpid() % 7)),
    "failures": lambda x, rng: np.nan if rng.random() < 0.3 else x @ x,
}
