"""Evaluation in the calling process."""

import time

from diffolve.arrays import Floats
from diffolve.evaluation.task import Task
from diffolve.optimizer import Optimizer

REPORT_SECONDS = 0.25


def run_vectorized(optimizer: Optimizer, task: Task) -> None:
    points = optimizer.ask()
    if len(points) == points.shape[1] > 1:
        # A square batch would hide a function written for SciPy's transposed layout.
        points = points[:-1]
    optimizer.tell(*task.at_batch(points))
    while not optimizer.done:
        optimizer.tell(*task.at_batch(optimizer.ask()))


def run_pointwise(optimizer: Optimizer, task: Task, watched: bool) -> None:
    """Values are told even if a later point raises and, if `watched`, several times a second."""
    while not optimizer.done:
        values: list[float] = []
        raw: list[list[Floats]] = []
        deadline = time.monotonic() + REPORT_SECONDS if watched else 0.0
        try:
            task.at_each(optimizer.ask(), values, raw, deadline)
        finally:
            if values:
                told, inequalities, equalities = task.gathered(values, raw)
                optimizer.tell(told, inequalities, equalities)
