"""Samples numbers that describe the search, for `result.traces`.

A sample is due after 2% of the budget, or sooner once the evaluations have grown by 25%. The spread
of a large population is slow to compute, so its samples lie up to ten generations apart.
"""

from array import array
from collections.abc import Mapping

import numpy as np

from diffolve import limits
from diffolve.authoring import Floats, Params, PerTrial, Run
from diffolve.engine import checks
from diffolve.engine.dispatch import Dispatcher


class Traces:
    """The samples so far by name, and the number of evaluations at which the next is `due`."""

    def __init__(self, rows: Mapping[str, Floats], due: int = 0) -> None:
        self._rows = {name: array("d", table.ravel()) for name, table in rows.items()}
        self.due = due

    def sample(self, run: Run, hooks: Dispatcher, params: Params, success_rate: float) -> None:
        """Sample the generation that has ended. A part's trace replaces the engine's namesake."""
        numbers: dict[str, float] = {}
        for part, hook in hooks.tracers:
            for name, number in checks.numbers(hook, hook.call(run)).items():
                if part.place or name in numbers:
                    name = f"{part.place or part.short_name}: {name}"
                numbers[name] = number
            if len(self._rows.keys() | numbers) > limits.MAX_TRACES:
                raise hook.mistake(f"brought the run's names to over {limits.MAX_TRACES}")
        usual = {
            "mean F": _mean(params["F"]),
            "mean CR": _mean(params["CR"]),
            "success rate": success_rate,
            "population size": len(run.population.f),
            "spread": run.box.spread(run.population.x),
        }
        nfev = run.nfev
        for name, number in (usual | numbers).items():
            if name not in self._rows:
                self._rows[name] = array("d")
            self._rows[name].extend((nfev, number))
        x = run.population.x
        least = min(x.size // 100, 10) * len(x)
        self.due = min(nfev + max(min(nfev // 4, run.budget // 50), least), run.budget)

    def tables(self) -> dict[str, Floats]:
        """The samples of each trace, as rows of (evaluations, number)."""
        return {name: np.array(rows).reshape(-1, 2) for name, rows in self._rows.items()}


def _mean(values: PerTrial) -> float:
    return values if isinstance(values, float) else np.add.reduce(values, None) / len(values)
