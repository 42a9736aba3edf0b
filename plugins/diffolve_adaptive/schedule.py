"""Options whose value changes in steps as the budget is spent."""

from itertools import pairwise
from typing import TypeAlias

Schedule: TypeAlias = tuple[tuple[float, float], ...]
"""(until, value) pairs. Each value holds while `run.progress` is below its `until`."""


def check_schedule(name: str, schedule: Schedule, greatest: float) -> None:
    ends = [0.0, *(until for until, _ in schedule)]
    if not all(earlier < later <= 1 for earlier, later in pairwise(ends)):
        raise ValueError(f"{name} needs [until, value] pairs with until rising within (0, 1]")
    if not all(0 <= value <= greatest for _, value in schedule):
        raise ValueError(f"each value of {name} must be in [0, {greatest:g}]")


def value_at(schedule: Schedule, progress: float, afterwards: float) -> float:
    return next((value for until, value in schedule if progress < until), afterwards)
