"""Other libraries' optimizers, each restarted until it has spent exactly the counted budget."""

import contextlib
from collections.abc import Callable

import attrs
import numpy as np

from diffolve.problems import Problem
from diffolve.study.baselines import drivers
from diffolve.study.baselines.meter import BudgetSpent, Meter, NewConstraints
from diffolve.study.store import RunRecord


@attrs.frozen
class Baseline:
    drive: Callable[[Meter, np.random.Generator], None]
    packages: tuple[str, ...] = ()
    """The packages that the baseline needs beyond NumPy and SciPy."""


BASELINES = {
    "cma-es": Baseline(drivers.cma_es, ("cma",)),
    "pso": Baseline(drivers.particle_swarm, ("pymoo",)),
    "scipy": Baseline(drivers.scipy_evolution),
    "random": Baseline(drivers.random_search),
}


def run_baseline(name: str, problem: Problem, budget: int, seed: int) -> RunRecord:
    meter = Meter(problem, budget)
    with contextlib.suppress(BudgetSpent):
        meter.evaluate_x0()
        rng = np.random.default_rng(seed)
        while True:
            with contextlib.suppress(NewConstraints):
                BASELINES[name].drive(meter, rng)
            # The meter remembers the batch that revealed the constraints, so draw it again.
            if meter.batches == 1:
                rng = np.random.default_rng(seed)
    return meter.outcome()
