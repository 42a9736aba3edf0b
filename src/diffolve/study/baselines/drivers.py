"""The built-in rivals: a loop for each library, which runs until the meter has spent the budget.

Each loop goes by the order of values alone. Tolerances on values are switched off, since with them
the objective's unit or offset would decide when a library restarts, and so how well it does.
"""

import contextlib
import functools
import itertools
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from diffolve.authoring.arrays import Floats
from diffolve.study.baselines.meter import Meter, NewConstraints
from diffolve.study.baselines.rival import CountedFunction, Rival

_CMA_STEP = 0.2
_CMA_DOUBLINGS = 9
_RANDOM_BATCH = 100
_SCIPY_MEMBERS_PER_VARIABLE = 15
_ROUNDING = 4 * float(np.finfo(float).eps)


def random_search(meter: Meter, rng: Generator) -> None:
    while True:
        meter(rng.random((_RANDOM_BATCH, meter.dim)))


def cma_es(meter: Meter, rng: Generator) -> None:
    """pycma's CMA-ES, with the population doubled at each restart (IPOP)."""
    import cma

    options = {
        "bounds": [meter.to_grid(0).tolist(), meter.to_grid(1).tolist()],
        "CMA_stds": meter.widths,
        "integer_variables": np.flatnonzero(meter.integers).tolist(),
        "tolfun": 0,
        "tolfunhist": 0,
        "verbose": -9,
        "signals_filename": "",
        "seed": np.nan,
        "randn": lambda *shape: rng.standard_normal(shape),
    }
    for restart in itertools.count():
        mean = rng.uniform(0.1, 0.9, meter.dim) if restart or meter.start is None else meter.start
        options["popsize_factor"] = 2 ** min(restart, _CMA_DOUBLINGS)
        strategy = cma.CMAEvolutionStrategy(meter.to_grid(mean), _CMA_STEP, options)
        while not (strategy.countiter and strategy.stop()):
            points = strategy.ask()
            f, excess = meter(meter.from_grid(np.array(points)))
            strategy.tell(points, _feasible_first(f, excess.sum(axis=1)).tolist())


def _feasible_first(f: Floats, violation: Floats) -> Floats:
    """Finite numbers that rank feasible points first, by their own values, then by violation."""
    good = (violation == 0) & (f < np.inf)
    f = f.clip(-1e300, 1e300)
    if good.all():
        return f
    worst = f[good].max() if good.any() else 0.0
    miss = np.where(f < 1e300, violation, np.inf)
    if not good.any():
        return miss.clip(max=1e300)
    # Ranks, since a small violation would vanish when added to a large value.
    ranks = np.unique(miss, return_inverse=True)[1]
    return np.where(good, f, worst + (1 + ranks) * max(abs(worst) * 1e-3, 1.0))


def particle_swarm(meter: Meter, rng: Generator) -> None:
    """pymoo's PSO with its defaults, which put feasible points first."""
    from pymoo.algorithms.soo.nonconvex.pso import PSO
    from pymoo.core.problem import Problem
    from pymoo.core.termination import NoTermination

    class Metered(Problem):  # type: ignore[misc]
        def _evaluate(self, x: Floats, out: dict[str, Any], *_: Any, **__: Any) -> None:
            f, excess = meter(x)
            out["F"] = f
            if meter.constrained:
                out["G"] = np.where(f < np.inf, excess.sum(axis=1), np.inf)

    problem = Metered(n_var=meter.dim, n_ieq_constr=int(meter.constrained), xl=0.0, xu=1.0)
    swarm = PSO().setup(problem, termination=NoTermination(), seed=int(rng.integers(2**32)))
    for generation in itertools.count():
        particles = swarm.ask()
        if generation == 0 and meter.start is not None:
            particles[0].set("X", meter.start)
        swarm.evaluator.eval(problem, particles)
        swarm.tell(infills=particles)


def scipy_evolution(meter: Meter, rng: Generator) -> None:
    """SciPy's `differential_evolution` without its polish, whose tolerances are absolute."""
    from scipy.optimize import Bounds, NonlinearConstraint, differential_evolution

    # With constraints, SciPy asks about a point twice, up to a population apart. That counts once.
    @functools.lru_cache(2 * _SCIPY_MEMBERS_PER_VARIABLE * meter.dim if meter.constrained else 0)
    def evaluate(point: bytes) -> tuple[Floats, Floats]:
        return meter(meter.from_grid(np.frombuffer(point))[None])

    def objective(x: Floats) -> float:
        return evaluate(x.tobytes())[0].item()

    counted = 0

    def only_repeats(intermediate_result: object) -> None:
        """Restart after a generation of only remembered points, which spends no budget."""
        nonlocal counted
        if counted == meter.nfev:
            raise StopIteration
        counted = meter.nfev

    grid = Bounds(meter.to_grid(0), meter.to_grid(1))
    start = None if meter.start is None else meter.to_grid(meter.start)
    limit = NonlinearConstraint(lambda x: evaluate(x.tobytes())[1][0], -np.inf, 0)
    for restart in itertools.count():
        evaluate.cache_clear()
        with np.errstate(all="ignore"), warnings.catch_warnings():  # failed points are infinite
            warnings.filterwarnings("ignore", module="scipy")
            differential_evolution(
                objective,
                grid,
                rng=rng,
                x0=None if restart else start,
                integrality=meter.integers,
                constraints=limit if meter.constrained else (),
                tol=_ROUNDING,
                polish=False,
                callback=only_repeats,
            )


def _built_in(name: str, drive: Callable[[Meter, Generator], None], *packages: str) -> Rival:
    return Rival(name, functools.partial(_drive, drive), packages, is_built_in=True)


def _drive(
    drive: Callable[[Meter, Generator], None],
    f: CountedFunction,
    lower: Floats,
    upper: Floats,
    budget: int,
    seed: int,
) -> None:
    """A loop as a rival. It goes to the meter behind `f`, for batches, integers and `x0`."""
    f.meter.evaluate_x0()
    rng = np.random.default_rng(seed)
    while True:
        with contextlib.suppress(NewConstraints):
            drive(f.meter, rng)
        # The meter remembers the batch that revealed the constraints, so draw it again.
        if f.meter.batches == 1:
            rng = np.random.default_rng(seed)


BASELINES = {
    "cma-es": _built_in("cma-es", cma_es, "cma"),
    "pso": _built_in("pso", particle_swarm, "pymoo"),
    "scipy": _built_in("scipy", scipy_evolution),
    "random": _built_in("random", random_search),
}
