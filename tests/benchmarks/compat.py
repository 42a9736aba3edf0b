"""`diffolve.compat.differential_evolution` against SciPy's, with the same arguments.

The two take turns on the same seeds in one process, after a warm-up call each, and are timed in CPU
seconds. A speed is SciPy's total over ours, for whole calls: objective, set-up and polish included.

default: all arguments at their defaults, but for those that a problem names.
vectorized: the same with `vectorized=True` and deferred updating, on the unconstrained problems.
loop: 2,000 calls with 2 variables, each on another problem.
stopping: without the polish, where the minimum is no single point, and on offsets and plateaus.

Name parts on the command line to run only those.
"""

import sys
import time
import warnings

import numpy as np
import scipy.optimize
from scipy.optimize import LinearConstraint, NonlinearConstraint

from diffolve import compat

SOLVERS = (scipy.optimize.differential_evolution, compat.differential_evolution)


def sphere(x):
    return (x * x).sum(axis=0)


def rosenbrock(x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum(axis=0)


def rastrigin(x):
    return (x * x + 10 - 10 * np.cos(2 * np.pi * x)).sum(axis=0)


def styblinski_tang(x):
    return (x**4 - 16 * x * x + 5 * x).sum(axis=0) / 2


def himmelblau(x):
    return (x[0] ** 2 + x[1] - 11) ** 2 + (x[0] + x[1] ** 2 - 7) ** 2


def camel(x):
    a, b = x
    return (4 - 2.1 * a**2 + a**4 / 3) * a**2 + a * b + (4 * b**2 - 4) * b**2


def trid(x):
    return sphere(x - 1) - (x[1:] * x[:-1]).sum(axis=0)


def schwefel(x):
    return -(100 * x * np.sin(np.sqrt(abs(100 * x)))).sum(axis=0)


def mixed(x):
    return sphere(x - 0.4) + (x[0] - x[-1]) ** 2


# The function, its variables, the seeds, and more arguments.
PROBLEMS = {
    "camel": (camel, 2, 40, {}),
    "Himmelblau": (himmelblau, 2, 6, {}),
    "Rosenbrock": (rosenbrock, 3, 2, {}),
    "Schwefel": (schwefel, 5, 20, {}),
    "Trid": (trid, 10, 4, {}),
    "Styblinski-Tang": (styblinski_tang, 30, 1, {}),
    "Trid, no polish": (trid, 4, 10, {"polish": False}),
    "half integers": (mixed, 6, 6, {"integrality": [True, False] * 3}),
    "camel, outside a disc": (camel, 2, 10, {"constraints": NonlinearConstraint(sphere, 1, 99)}),
    "Trid, 2 linear limits": (
        trid,
        8,
        2,
        {"constraints": LinearConstraint([np.ones(8), np.arange(8)], ub=[10, 30])},
    ),
    "integers in a ball": (
        lambda x: mixed(x - 2),
        4,
        4,
        {"integrality": [True, False] * 2, "constraints": NonlinearConstraint(sphere, 0, 9)},
    ),
}

STOPPING = {
    "sphere": (sphere, 3, 0),
    "Rosenbrock + 1": (lambda x: rosenbrock(x) + 1, 3, 1),
    "idle variable + 1": (lambda x: sphere(x[:2]) + 1, 3, 1),
    "camel, 2 minima": (camel, 2, -1.0316284534898774),
    "valley floor + 1": (lambda x: (x[0] + x[1] - 1) ** 2 + 1, 2, 1),
    "steps": (lambda x: sphere(np.round(x)), 3, 0),
    "flat bottom": (lambda x: max(sphere(x) - 1, 0), 2, 0),
    "Rastrigin": (rastrigin, 2, 0),
    "Rastrigin + 1e4": (lambda x: rastrigin(x) + 1e4, 2, 1e4),
    "hole in a plateau": (lambda x: min(1, 4 * sphere(x - 3)), 2, 0),
}


def timed(solver, function, dim, seed, **options):
    """CPU seconds, the generations, and the value found."""
    start = time.process_time()
    result = solver(function, [(-5, 5)] * dim, rng=seed, **options)
    return time.process_time() - start, result.nit, result.fun


def compare(name, dim, functions, **options):
    runs = [[timed(s, f, dim, k, **options) for s in SOLVERS] for k, f in enumerate(functions)]
    seconds, generations, values = np.transpose(runs)
    (theirs, ours), least = seconds.mean(axis=1), values.min()
    found = (values - least <= 1e-4 * max(abs(least), 1)).sum(axis=1)
    print(
        f"{name:22} {dim:2} {len(runs):5} seeds  SciPy {1e3 * theirs:5.0f} ms  speed"
        f" {theirs / ours:5.2f}  generations {generations.mean(axis=1).round()}  found {found}",
        flush=True,
    )


def default():
    for name, (function, dim, seeds, options) in PROBLEMS.items():
        compare(name, dim, [function] * seeds, **options)


def vectorized():
    for name, (function, dim, seeds, options) in PROBLEMS.items():
        if "constraints" not in options:
            compare(name, dim, [function] * seeds, vectorized=True, updating="deferred", **options)


def loop():
    centres = np.random.default_rng(0).uniform(-3, 3, (2000, 2))
    compare("shifted wells", 2, [lambda x, at=at: sphere(x - at) - 10 for at in centres])


def stopping(seeds=10):
    print(f"{seeds} seeds, SciPy / compat: median generations; success; within 0.01 of the best")
    for name, (function, dim, best) in STOPPING.items():
        columns = []
        for solver in SOLVERS:
            runs = [solver(function, [(-5, 5)] * dim, rng=k, polish=False) for k in range(seeds)]
            solved = sum(run.fun - best < 0.01 for run in runs)
            generations = np.median([run.nit for run in runs])
            columns.append((generations, sum(run.success for run in runs), solved))
        cells = [f"{theirs:5.0f} / {ours:<5.0f}" for theirs, ours in zip(*columns, strict=True)]
        print(f"{name:22} {dim:2}", *cells, flush=True)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "delta_grad|Singular Jacobian")
    for solver in SOLVERS:
        timed(solver, sphere, 2, 0, maxiter=2, constraints=LinearConstraint([[1, 1]], 1))
    parts = {part.__name__: part for part in (default, vectorized, loop, stopping)}
    for name in sys.argv[1:] or parts:
        print(f"\n{name}")
        parts[name]()
