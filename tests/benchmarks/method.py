"""`compat.method` beside SciPy's default for bounds, L-BFGS-B, and its `differential_evolution`.

All have their default options. Each seed shifts the minimum and draws a start in [-5, 5]. A run has
found the minimum if it ends within 1e-6 of it. Times are CPU seconds, with the cheap objective.
"""

import time

import numpy as np
from scipy import optimize

from diffolve import compat


def ellipsoid(z):
    return np.square(z * np.geomspace(1, 100, len(z))).sum()


def rastrigin(z):
    return (z * z + 10 - 10 * np.cos(2 * np.pi * z)).sum()


def rosenbrock(z):
    return optimize.rosen(z + 1)


def griewank(z):
    return 1 + z @ z / 40 - np.cos(10 * z / np.sqrt(np.arange(1, len(z) + 1))).prod()


CASES = [(rosenbrock, 2, 10), (griewank, 2, 10), (rastrigin, 5, 5), (ellipsoid, 100, 1)]
MOST_FOR_SCIPYS_DE = 10  # variables; with 100 it takes minutes
SOLVERS = {
    "method": lambda f, x0, box, seed: optimize.minimize(
        f, x0, method=compat.method, bounds=box, options={"seed": seed}
    ),
    "L-BFGS-B": lambda f, x0, box, seed: optimize.minimize(f, x0, bounds=box),
    "SciPy's DE": lambda f, x0, box, seed: optimize.differential_evolution(f, box, x0=x0, rng=seed),
}


def run(solver, function, dim, seed):
    shift, x0 = np.random.default_rng([dim, seed]).uniform(-3, 3, (2, dim))
    start = time.process_time()
    result = solver(lambda x: function(x - shift), x0, [(-5, 5)] * dim, seed)
    found, seconds = result.fun < 1e-6, time.process_time() - start
    return found, result.success, result.success and not found, result.nfev, seconds


if __name__ == "__main__":
    print("problem | solver | found | success | false success | median calls | median seconds")
    for function, dim, seeds in CASES:
        for name, solver in SOLVERS.items():
            if name != "SciPy's DE" or dim <= MOST_FOR_SCIPYS_DE:
                runs = np.array([run(solver, function, dim, seed) for seed in range(seeds)])
                counts = " | ".join(f"{n:.0f}" for n in runs[:, :3].sum(axis=0))
                calls, seconds = np.median(runs[:, 3:], axis=0)
                case = f"{function.__name__}, {dim} variables, {seeds} runs"
                print(f"{case} | {name} | {counts} | {calls:,.0f} | {seconds:.2g}", flush=True)
