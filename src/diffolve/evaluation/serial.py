"""Evaluation in the calling process."""

import time

from diffolve.authoring.arrays import Floats
from diffolve.run.optimizer import Optimizer
from diffolve.space.task import Task

REPORT_SECONDS = 0.25
ROW_BLOCK = 4
"""BLAS takes rows in blocks. Cutting a batch between blocks leaves its rounding as it was."""


def not_square(n: int, dim: int) -> int:
    """How many of n rows go first: a square would hide a function for SciPy's transposed layout."""
    if n != dim or n == 1:
        return n
    return n // (2 * ROW_BLOCK) * ROW_BLOCK or n - 1


def run_vectorized(optimizer: Optimizer, task: Task) -> None:
    points = optimizer.ask()
    size = len(points) if optimizer.nfev else not_square(*points.shape)
    optimizer.tell(*task.at_batch(points[:size]))
    while not optimizer.done:
        optimizer.tell(*task.at_batch(optimizer.ask()))


def run_pointwise(optimizer: Optimizer, task: Task, watched: bool) -> None:
    """Values are told even if a later point raises and, if `watched`, several times a second."""
    while not optimizer.done:
        values: list[float] = []
        raw: list[list[Floats]] = []
        points = optimizer.ask()
        deadline = time.monotonic() + REPORT_SECONDS if watched and len(points) > 1 else 0.0
        try:
            task.at_each(points, values, raw, deadline)
        finally:
            if values:
                told, inequalities, equalities = task.gathered(values, raw)
                optimizer.tell(told, inequalities, equalities)
