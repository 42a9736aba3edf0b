"""The niching problems of CEC 2013 (Li, Engelbrecht and Epitropakis 2013), computed by `ioh`."""

import functools
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, NamedTuple

import attrs
import numpy as np

from diffolve import ConfigError, Floats, Problem


class Peaks(NamedTuple):
    """What the organizers' code says of a problem. `ioh` has other radii for F7 and F9."""

    dim: int
    number: int
    height: float
    radius: float
    budget: int


PEAKS = {
    1: Peaks(1, 2, 200.0, 0.01, 50_000),
    2: Peaks(1, 5, 1.0, 0.01, 50_000),
    3: Peaks(1, 1, 1.0, 0.01, 50_000),
    4: Peaks(2, 4, 200.0, 0.01, 50_000),
    5: Peaks(2, 2, 1.031628453489877, 0.5, 50_000),
    6: Peaks(2, 18, 186.7309088310239, 0.5, 200_000),
    7: Peaks(2, 36, 1.0, 0.2, 200_000),
    8: Peaks(3, 81, 2709.09350557282, 0.5, 400_000),
    9: Peaks(3, 216, 1.0, 0.2, 400_000),
    10: Peaks(2, 12, -2.0, 0.01, 200_000),
    11: Peaks(2, 6, 0.0, 0.01, 200_000),
    12: Peaks(2, 8, 0.0, 0.01, 200_000),
    13: Peaks(2, 6, 0.0, 0.01, 200_000),
    14: Peaks(3, 6, 0.0, 0.01, 400_000),
    15: Peaks(3, 8, 0.0, 0.01, 400_000),
    16: Peaks(5, 6, 0.0, 0.01, 400_000),
    17: Peaks(5, 8, 0.0, 0.01, 400_000),
    18: Peaks(10, 6, 0.0, 0.01, 400_000),
    19: Peaks(10, 8, 0.0, 0.01, 400_000),
    20: Peaks(20, 8, 0.0, 0.01, 400_000),
}
_ACCURACIES = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5)
_SIZE = 1000
"""The same for all problems, so that it does not tell an algorithm how many peaks there are."""
_BOX_OF_F5 = [(-1.9, 1.9), (-1.1, 1.1)]  # `ioh` has the first range twice


@attrs.frozen
class NichingFunction:
    """One function. It is plain data, so it can travel to a worker."""

    number: int
    ioh_version: str

    @property
    def function_id(self) -> int:
        return 1100 + self.number

    def __call__(self, points: Floats) -> Any:
        return _compiled(self)(points.tolist())


@functools.cache
def _compiled(function: NichingFunction) -> Any:
    import ioh

    dim = PEAKS[function.number].dim
    return ioh.get_problem(function.function_id, 1, dim, ioh.ProblemClass.CEC2013)


def missed_peaks(number: int, found: Any) -> float:
    """1 minus the share of a problem's peaks among `found.x`, averaged over the five accuracies.

    From the best down, a point counts unless one that counted lies within the radius.
    """
    peaks, seeds, gaps = PEAKS[number], list[Floats](), list[float]()
    for row in np.argsort(-found.fun, kind="stable"):
        x, gap = found.x[row], abs(peaks.height - found.fun[row])
        if len(seeds) == peaks.number or not gap <= max(_ACCURACIES):
            break
        if not seeds or np.linalg.norm(np.array(seeds) - x, axis=1).min() > peaks.radius:
            seeds.append(x)
            gaps.append(gap)
    hits = sum(gap <= accuracy for gap in gaps for accuracy in _ACCURACIES)
    most = peaks.number * len(_ACCURACIES)
    return float(most - hits) / most


def suite(functions: Sequence[int] = tuple(PEAKS)) -> list[Problem]:
    """The 20 niching problems of CEC 2013. A run's score is 1 minus its share of the peaks."""
    if not functions or not set(functions) <= PEAKS.keys():
        raise ConfigError(f"functions must be numbers from 1 to 20, got {list(functions)}")
    try:
        ioh_version = version("ioh")
    except ImportError:
        raise ConfigError(
            'it needs the package ioh. In the diffolve folder, run: pip install ".[study]"'
        ) from None
    return [_problem(NichingFunction(number, ioh_version)) for number in functions]


def _problem(function: NichingFunction) -> Problem:
    number, box = function.number, _compiled(function).bounds
    return Problem(
        name=f"Niching F{number}",
        objective=function,
        bounds=_BOX_OF_F5 if number == 5 else np.column_stack([box.lb, box.ub]),
        vectorized=True,
        maximize=True,
        optima=True,
        within=min(_ACCURACIES),
        size=_SIZE,
        optimum=PEAKS[number].height,
        measure=functools.partial(missed_peaks, number),
        official_budget=PEAKS[number].budget,
    )
