"""A decay and its measurements, for the tests of what follows a fit."""

import numpy as np

import diffolve

T = np.linspace(0, 5, 30)
SPACE = {"a": (0, 10), "k": diffolve.Real(0.01, 10, log=True)}
START = {"a": 2, "k": 0.7}


def decay(t, a, k):
    return a * np.exp(-k * t)


Y = decay(T, **START) + np.random.default_rng(0).normal(0, 0.2, 30)


def residuals(p):
    return decay(T, **p) - Y


def minus_log_likelihood(p):
    return (residuals(p) ** 2).sum() / 0.08


def height_at_most(p):
    return p["a"] - 2.2


def fitted(model=decay, x=T, y=Y, space=SPACE, x0=START, **settings):
    """A quick fit from the truth. With a budget, it is a search."""
    config = None if "budget" in settings else "local"
    return diffolve.fit_curve(model, x, y, space, x0=x0, config=config, seed=1, **settings)
