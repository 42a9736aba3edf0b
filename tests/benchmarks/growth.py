"""How time and memory grow with the size of a run, on a vectorized sphere.

size: 30 generations of the default algorithm: CPU time for each coordinate of an evaluated point,
and peak memory in arrays of the population's size. Memory is traced in a run of its own by
tracemalloc, to which NumPy reports its arrays.
budget: peak memory at 10 variables, as the budget grows a hundredfold. `auto` sizes its population
by the budget, so it may grow a little.
wide: CPU time for each evaluation at 1,000 variables.
import: `import diffolve`, NumPy included, beside `import numpy`.
Each is timed by the wall clock in a new interpreter.

Times are the least of several rounds, in which the cases take turns.

    python growth.py [size] [budget] [wide] [import] [--rounds 3]
"""

from _timing import Sphere, microseconds  # isort: skip

import argparse
import subprocess
import sys
import tracemalloc
from functools import partial

import numpy as np

import diffolve

SIZES = [(1000, 100), (10_000, 100), (1000, 1000)]  # members, variables
GENERATIONS = 30
BUDGETS = (10_000, 100_000, 1_000_000)
WIDE_BUDGET = 50_000


def solve(config, budget, sphere):
    diffolve.minimize(
        sphere.of_rows, sphere.bounds, config=config, budget=budget, seed=1, vectorized=True
    )


def peak_bytes(config, budget, dim):
    solve(config, 2000, Sphere(2))  # so that loading plugins is not counted
    tracemalloc.start()
    solve(config, budget, Sphere(dim))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def least_times(runs, rounds):
    """Microseconds an evaluation, for each (config, budget, variables)."""
    solvers = [(partial(solve, config, budget), dim) for config, budget, dim in runs]
    return np.min([[microseconds(*solver) for solver in solvers] for _ in range(rounds)], axis=0)


def size(rounds):
    runs = [({"population": members}, GENERATIONS * members, dim) for members, dim in SIZES]
    times = 1000 * least_times(runs, rounds) / [dim for _, dim in SIZES]
    for (members, dim), run, spent in zip(SIZES, runs, times, strict=True):
        peak = peak_bytes(*run)
        print(
            f"{members:6} x {dim:<4}  {spent:5.1f} ns a coordinate (ratio {spent / times[0]:.2f}), "
            f"peak {peak / 1e6:5.1f} MB = {peak / (8 * members * dim):.1f} arrays"
        )


def budget(_):
    for config in (None, "auto"):
        peaks = (f"{peak_bytes(config, n, 10) / 1e6:.2f} MB at {n:,}" for n in BUDGETS)
        print(f"{config or 'default':8} peak", "; ".join(peaks), "evaluations", flush=True)


def wide(rounds):
    default, auto = least_times([(config, WIDE_BUDGET, 1000) for config in (None, "auto")], rounds)
    print(f"1,000 variables: auto {auto:.1f} µs an evaluation, default {default:.1f} µs")


def import_seconds(module):
    code = f"from time import perf_counter as now; t = now(); import {module}; print(now() - t)"
    return float(subprocess.check_output([sys.executable, "-c", code]))


def imports(rounds):
    times = [[import_seconds("diffolve"), import_seconds("numpy")] for _ in range(3 * rounds)]
    ours, numpy = 1000 * np.min(times, axis=0)
    print(f"import: diffolve {ours:.0f} ms, numpy {numpy:.0f} ms, ratio {ours / numpy:.2f}")


PARTS = {"size": size, "budget": budget, "wide": wide, "import": imports}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no part named {', '.join(unknown)}")
    for part in arguments.parts:
        PARTS[part](arguments.rounds)
