"""Draws of rows: uniform ones, and ones that favour good members."""

import math

import numpy as np
from numpy.random import Generator

from diffolve import Rows, drawn_ahead, random_rows


@drawn_ahead
def any_rows(rng: Generator, n: int, size: int) -> Rows:
    return random_rows(rng, size, n)


def biased_ranks(rng: Generator, size: int, n: int, decay: float) -> Rows:
    """n numbers from `range(size)`, each with a chance proportional to exp(-decay·number)."""
    decay = max(decay, 1e-100)  # as good as uniform, and safe to divide by
    ranks = np.log1p(rng.random(n) * math.expm1(-decay * size)) / -decay
    return np.minimum(ranks.astype(np.intp), size - 1)
