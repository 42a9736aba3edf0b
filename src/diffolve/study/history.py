"""What a study keeps of the course of a run: its best values, and its components' traces."""

import bisect
import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from diffolve.authoring.arrays import Floats
from diffolve.problems import Problem

SHARES = np.arange(1, 51) / 50
"""The shares of the budget at which a run's traces are kept."""
USUAL_SNAPSHOTS = (0.01, 0.02, 0.03, *(step / 20 for step in range(1, 20)))
"""The shares of the budget at which every run notes its best value, whatever `errors_at` says."""
_DECADES = [math.nan, *(float(f"1e{power}") for power in range(-300, 309))]
_MOST_MILESTONES = 60


class Milestones:
    """Notes when a run first had a feasible value, and when its error passed each power of ten.

    These moments are exact, while the thinned history of a result only comes near them.
    """

    def __init__(self, problem: Problem) -> None:
        self._sign = -1 if problem.maximize else 1
        self._known = problem.optimum is not None
        self._optimum = self._sign * (problem.optimum or 0.0)
        self._rows: list[tuple[int, float]] = []
        self._bar = math.inf
        """The error of the next milestone, or NaN, which no error reaches, after the last."""

    def is_due(self, best: float) -> bool:
        """Whether this best feasible value has reached the next milestone."""
        return best - self._optimum <= self._bar

    def note(self, spent: int, f: Floats, violation: Floats | float) -> None:
        """Note the milestones in a batch that came after `spent` evaluations. Lower is better."""
        errors = np.where((violation == 0) & (f < np.inf), f - self._optimum, np.nan)
        while (reached := errors <= self._bar).any():
            row = int(reached.argmax())
            self._rows.append((spent + row + 1, self._sign * f.item(row)))
            below = _DECADES[bisect.bisect_left(_DECADES, errors[row], lo=1) - 1]
            self._bar = below if self._known and len(self._rows) < _MOST_MILESTONES else math.nan

    def trace(self, history: Iterable[Sequence[float]]) -> Floats:
        """Rows of (evaluations, best feasible value): the milestones, merged with a history."""
        start = self._rows[0][0] if self._rows else math.inf
        later = {(nfev, value) for nfev, value in history if nfev >= start}
        rows = sorted(row for row in later.union(self._rows) if math.isfinite(row[1]))
        return np.array(rows, float).reshape(-1, 2)


def evaluations_at(share: float, budget: int) -> int:
    return max(round(share * budget), 1)


class BestAtShares:
    """Notes a run's best feasible value after exactly some shares of its budget."""

    def __init__(self, problem: Problem, budget: int, shares: Iterable[float]) -> None:
        self._sign = -1 if problem.maximize else 1
        moments = {evaluations_at(share, budget) for share in (*USUAL_SNAPSHOTS, *shares)}
        self._moments = [math.inf, *sorted(moments, reverse=True)]
        self._rows: list[tuple[float, float]] = []
        self._best = math.inf

    def note(self, spent: int, f: Floats, violation: Floats | float, best: float) -> None:
        """Note a batch that came after `spent` evaluations, and the best feasible value after it.

        Lower is better, and `best` is inf until there is such a value.
        """
        while self._moments[-1] <= spent + len(f):
            moment = self._moments.pop()
            feasible = np.where((violation == 0) & (f < np.inf), f, np.inf)
            least = feasible[: int(moment) - spent].min(initial=self._best)
            self._rows.append((moment, self._sign * least))
        self._best = best

    def rows(self) -> Floats:
        return np.array(self._rows, float).reshape(-1, 2)


def thinned(traces: Mapping[str, Floats], budget: int, nfev: int) -> dict[str, Floats]:
    """Each trace's latest number at each of `SHARES`, or NaN before it begins or after the run."""
    steps = np.rint(SHARES * budget)
    found = {}
    for name, rows in traces.items():
        latest = np.append(np.nan, rows[:, 1])[rows[:, 0].searchsorted(steps, side="right")]
        found[name] = np.where(steps <= nfev, latest, np.nan)
    return found
