"""The code of the studies here. Their stores stand for those that users have: never remake them."""

from pathlib import Path

import numpy as np


def loss(x):
    return float(((x - float(Path("data.csv").read_text())) ** 2).sum())


def limit(x):
    return x[0] - 4


def aims(x):
    return loss(x), float(x @ x)


def decay(x):
    times = np.linspace(0, 5, 12)
    return x[0] * np.exp(-x[1] * times) - 2 * np.exp(-0.7 * times)


def halfway_back(run, x, parents):
    return np.where((x < run.lower) | (x > run.upper), parents.x / 2, x)
