"""Immediate updating for SciPy's named strategies, with few calls of the engine.

Left to itself, the engine builds trials anew after every acceptance, since it cannot know which
members they were made from. Here the donors are known. A trial that was built ahead is still
exactly what it would be if built now, until one of its donors or the best member is replaced. So
trials are evaluated in order up to that point, and the engine judges them as one batch.

A trial keeps its donors when it is built again. New ones would make a fresh winner a rarer donor.
"""

import math
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

import diffolve
from diffolve import Floats, PerTrial, Points, Rows, Run, component, hookimpl
from diffolve.compat.constraints import Constraints
from diffolve.compat.objective import Objective
from diffolve.run.driver import Driver
from diffolve.space.values import Values


@component
class KnownDonors:
    """The registered mutation of this `formula`, with each row's donors drawn once a generation."""

    formula: str
    pairs: int = 1
    donors: Rows = attrs.field(init=False)
    """A column for each target."""
    drawn_in: int = attrs.field(init=False, default=-1)

    @property
    def min_population(self) -> int:
        return 1 + 2 * self.pairs + self.formula.startswith("rand")

    @hookimpl
    def mutate(
        self, run: Run, targets: Rows, parents: Points, F: PerTrial, rng: np.random.Generator
    ) -> Floats:
        x, formula = run.population.x, self.formula
        if self.drawn_in != run.generation:
            self.drawn_in, everyone = run.generation, diffolve.all_rows(len(x))
            self.donors = diffolve.distinct_donors(rng, len(x), everyone, self.min_population - 1)
        donors, best = self.donors.take(targets, 1), x[run.population.key.argmin()]
        if formula.startswith("rand"):
            base, donors = x.take(donors[0], 0), donors[1:]
        else:
            base = best if formula == "best" else parents.x
        if formula.endswith("to-best"):
            base = base + F * (best - base)
        return diffolve.add_differences(base, x, donors, F)


def with_known_donors(mutation: Mapping[str, Any], size: int) -> dict[str, Any]:
    """The slots that `run_generation` relies on. No other part may read the population."""
    return {
        "mutation": KnownDonors(formula=mutation["name"], pairs=mutation.get("pairs", 1)),
        # Among n members, a donor has been replaced after about √n trials, as birthdays coincide.
        "update": {"name": "immediate", "ahead": 3 * math.isqrt(size)},
    }


def run_generation(
    driver: Driver, mutation: KnownDonors, objective: Objective, constraints: Constraints
) -> None:
    """The values found before an exception are told too."""
    search, sweep, members = driver.search, driver.search.sweep, driver.search.run.population
    assert sweep is not None
    donors, violations = mutation.donors.T.tolist(), members.violation
    parents = list(zip(members.f.tolist(), violations.tolist(), range(len(donors)), strict=True))
    while search.sweep is sweep:
        row = int(members.key.argmin())
        best = members.f.item(row), violations.item(row), row
        replaced: set[int] = set()
        values: list[float] = []
        excesses: list[list[float]] = []
        try:
            for row, x in enumerate(driver.space.decode(sweep.ahead), sweep.judged):
                if not replaced.isdisjoint(donors[row]):
                    break
                violation = 0.0
                if constraints.items:
                    excesses.append(constraints.excess(x))
                    violation = sum(excesses[-1])
                values.append(math.inf if violation else objective.at_trial(x))
                # Whatever is not plainly worse, such as NaN, may be accepted.
                if not (standing := (values[-1], violation, row)) > parents[row]:
                    replaced.add(row)
                    if not standing > best:
                        break
        finally:
            if values:
                sweep.open_together(search, len(values))
                table = np.array(excesses[: len(values)]) if excesses else None
                driver.tell(Values.with_unnamed(np.array(values), table))
