"""The maximin fitness (Balling 2003), in about n log n steps for n points and n rivals."""

import numpy as np

from diffolve import Floats, Rows
from diffolve_pareto.scaling import differences

_MOST_PAIRS = 1 << 17  # to compare one by one


def maximin(points: Floats, rivals: Floats) -> Floats:
    """For each point, the most by which one of the rivals beats it in all objectives at once."""
    if len(points) * len(rivals) <= _MOST_PAIRS or len(rivals) == 1:
        blocks = differences(points, rivals)
        return np.concatenate([each.min(axis=0).max(axis=1) for each in blocks])
    fitness, rows = np.full(len(points), -np.inf), np.arange(len(points))
    # A good first guess lets the full search pass over nearly all rivals.
    _raise_fitness(fitness, points, rows, rivals, guessing=True)
    _raise_fitness(fitness, points, rows, rivals, guessing=False)
    return fitness


def _raise_fitness(
    fitness: Floats, points: Floats, rows: Rows, rivals: Floats, guessing: bool
) -> None:
    """Branch and bound for these rows: no rival beats a point by more than their best corner does.

    While `guessing`, each point tries only the half of the rivals that has the higher bound.
    """
    if not len(rows):
        return
    own = points[rows]
    if len(rows) * len(rivals) <= _MOST_PAIRS or len(rivals) == 1:
        fitness[rows] = np.maximum(fitness[rows], maximin(own, rivals))
        return
    widest = rivals[:, np.ptp(rivals, axis=0).argmax()]
    halves = np.array_split(rivals[widest.argpartition(len(rivals) // 2)], 2)
    bounds = np.array([(own - half.min(axis=0)).min(axis=1) for half in halves])
    for number, half in enumerate(halves):
        wanted = bounds.argmax(axis=0) == number if guessing else bounds[number] > fitness[rows]
        _raise_fitness(fitness, points, rows[wanted], half, guessing)
