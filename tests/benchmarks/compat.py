"""`diffolve.compat.differential_evolution` against SciPy's, with the same arguments.

Speed: the two take turns on the same seeds in one process, after a warm-up call each, and are timed
in CPU seconds. A figure is SciPy's total over ours, for whole calls (set-up and polish included)
and for each evaluated point. All arguments are defaults, but for `vectorized=True` and the deferred
updating that it implies.

Stopping: generations, `success` and error with default arguments and no polish, on ordinary
problems, on those whose minimum is not a single point, and on offsets and plateaus.

Name `speed` or `stopping` on the command line for one part alone.
"""

import sys
import time

import numpy as np
import scipy.optimize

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


SPEED = [
    (sphere, 2, 20),
    (sphere, 10, 3),
    (rosenbrock, 2, 20),
    (rosenbrock, 5, 2),
    (rastrigin, 5, 5),
    (rastrigin, 10, 1),
    (styblinski_tang, 2, 50),
    (styblinski_tang, 10, 10),
    (styblinski_tang, 30, 1),
]

STOPPING = {
    "sphere": (sphere, 3, 0),
    "sphere + 1": (lambda x: sphere(x) + 1, 3, 1),
    "Rosenbrock": (rosenbrock, 2, 0),
    "Rosenbrock + 1": (lambda x: rosenbrock(x) + 1, 3, 1),
    "Styblinski-Tang": (styblinski_tang, 5, -195.83082851885706),
    "idle variable": (lambda x: sphere(x[:2]), 3, 0),
    "idle variable + 1": (lambda x: sphere(x[:2]) + 1, 3, 1),
    "Himmelblau, 4 minima": (himmelblau, 2, 0),
    "camel, 2 minima": (camel, 2, -1.0316284534898774),
    "valley floor": (lambda x: (x[0] + x[1] - 1) ** 2, 2, 0),
    "valley floor + 1": (lambda x: (x[0] + x[1] - 1) ** 2 + 1, 2, 1),
    "ring + 1": (lambda x: (sphere(x) - 9) ** 2 + 1, 2, 1),
    "steps": (lambda x: sphere(np.round(x)), 3, 0),
    "flat bottom": (lambda x: max(sphere(x) - 1, 0), 2, 0),
    "Rastrigin": (rastrigin, 2, 0),
    "Rastrigin + 1e4": (lambda x: rastrigin(x) + 1e4, 2, 1e4),
    "hole in a plateau": (lambda x: min(1, 4 * sphere(x - 3)), 2, 0),
}


def timed(solver, function, dim, seed, **options):
    """CPU seconds, and evaluated points."""
    points = 0

    def counted(x):
        nonlocal points
        points += x.size // dim
        return function(x)

    start = time.process_time()
    solver(counted, [(-5, 5)] * dim, rng=seed, **options)
    return time.process_time() - start, points


def speed():
    for label, options in [
        ("default", {}),
        ("vectorized", {"vectorized": True, "updating": "deferred"}),
    ]:
        print(f"\n{label:20} SciPy ms  whole call  per point")
        for solver in SOLVERS:
            timed(solver, sphere, 2, 0, **options)
        for function, dim, seeds in SPEED:
            runs = [[timed(s, function, dim, k, **options) for s in SOLVERS] for k in range(seeds)]
            (theirs, their_points), (ours, our_points) = np.sum(runs, axis=0)
            ratio = theirs / ours
            print(
                f"{function.__name__:16} {dim:3} {1e3 * theirs / seeds:8.0f} {ratio:11.2f}"
                f" {ratio * our_points / their_points:10.2f}",
                flush=True,
            )


def stopping(seeds=20):
    print(f"\n{seeds} seeds, SciPy / compat: median generations; success; within 0.01 of the best")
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
    for part in sys.argv[1:] or ["speed", "stopping"]:
        {"speed": speed, "stopping": stopping}[part]()
