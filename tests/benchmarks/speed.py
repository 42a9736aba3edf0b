"""CPU time for each evaluation of a sphere, beside SciPy, Minion (C++) and pygmo (C++).

All run DE/rand/1/bin with F = 0.7 and CR = 0.9, or L-SHADE, with the same members and budget and
no early stop. The libraries take turns, and each one's best of five whole calls counts. A ratio is
the other library's time over diffolve's.

vectorized: one call of the objective for each generation.
scalar: one call for each point.
immediate: the same, and a winner replaces its parent at once.
lshade: vectorized, from 18 members a variable, with 10,000 evaluations a variable.
presets: each paper's preset, vectorized, in 10 variables, beside `lshade` and Minion's own.
pools: pools of two parts, vectorized at 50 x 10, beside DE/rand/1/bin.

    python speed.py [MODE ...] [--rounds 5]
"""

from _timing import microseconds  # isort: skip

import argparse
from functools import partial

import numpy as np
import pygmo
from _contest import MINION, pygmo_problem, run_minion
from scipy.optimize import differential_evolution

import diffolve

F, CR, SEED = 0.7, 0.9, 1


def updating(mode):
    return "immediate" if mode == "immediate" else "deferred"


def with_diffolve(mode, members, budget, sphere):
    classic = {"population": members, "control": {"F": F, "CR": CR}, "update": updating(mode)}
    vectorized = mode in ("vectorized", "lshade")
    diffolve.minimize(
        sphere.of_rows if vectorized else sphere.of_point,
        sphere.bounds,
        config="lshade" if mode == "lshade" else classic,
        budget=budget,
        seed=SEED,
        vectorized=vectorized,
    )


def with_scipy(mode, members, budget, sphere):
    vectorized = mode == "vectorized"
    differential_evolution(
        (lambda x: sphere.of_rows(x.T)) if vectorized else sphere.of_point,
        sphere.bounds,
        strategy="rand1bin",
        maxiter=budget // members - 1,
        tol=0,
        mutation=F,
        recombination=CR,
        rng=SEED,
        polish=False,
        init=np.random.default_rng(SEED).uniform(-5, 5, (members, len(sphere.bounds))),
        atol=-1,
        updating=updating(mode),
        vectorized=vectorized,
    )


def with_minion(mode, members, budget, sphere):
    classic = {"mutation_strategy": "rand1bin", "mutation_rate": F, "crossover_rate": CR}
    algorithm, options = ("LSHADE", {}) if mode == "lshade" else ("DE", classic)
    run_minion(algorithm, {"population_size": members, **options}, SEED, budget, sphere)


def with_pygmo(_, members, budget, sphere):
    rand_1_bin, generations = 7, budget // members - 1
    solver = pygmo.de(generations, F, CR, rand_1_bin, ftol=0, xtol=0, seed=SEED)
    problem = pygmo_problem(sphere.of_point, sphere.bounds)
    pygmo.algorithm(solver).evolve(pygmo.population(problem, members, seed=SEED))


def cases(budget):
    return [(50, 10, budget), (100, 30, budget), (1000, 100, budget)]


MODES = {  # the other libraries; and the members, variables and budget of each case
    "vectorized": ({"SciPy": with_scipy, "Minion": with_minion}, cases(30_000)),
    "scalar": ({"SciPy": with_scipy, "pygmo": with_pygmo}, cases(20_000)),
    "immediate": ({"SciPy": with_scipy}, cases(5_000)),
    "lshade": ({"Minion": with_minion}, [(18 * dim, dim, 10_000 * dim) for dim in (10, 30)]),
}


def compare(mode, rounds):
    peers, sizes = MODES[mode]
    for members, dim, budget in sizes:
        solvers = [partial(run, mode, members, budget) for run in (with_diffolve, *peers.values())]
        times = [[microseconds(solve, dim) for solve in solvers] for _ in range(rounds)]
        ours, *theirs = np.min(times, axis=0)
        print(f"{mode:10} {members:4} x {dim:<3}  diffolve {ours:5.2f} µs", end="")
        for peer, spent in zip(peers, theirs, strict=True):
            print(f"  {peer:>6} {spent:5.2f} µs (ratio {spent / ours:5.2f})", end="")
        print(flush=True)


def run_preset(preset, budget, sphere):
    settings = {"config": preset, "budget": budget, "seed": SEED, "vectorized": True}
    diffolve.minimize(sphere.of_rows, sphere.bounds, **settings)


def compare_presets(rounds, budget=30_000):
    presets = ["lshade", "sade", "code", "epsde", "lshade-cnepsin", "j2020", "rdex", "rde26"]
    solvers = {preset: partial(run_preset, preset, budget) for preset in presets}
    solvers |= {
        f"Minion {p}": partial(run_minion, name, {}, SEED, budget) for p, name in MINION.items()
    }
    compare_with_the_first(solvers, rounds)


def compare_pools(rounds, budget=30_000):
    plain = {"preset": "DE/rand/1/bin", "population": 50}
    pools = {
        "mutation": ["rand", "best"],
        "crossover": ["binomial", "none"],
        "control": ["fixed", "dither"],
    }
    configs = {"plain": plain} | {
        f"{slot} pool": plain | {slot: {"name": "pool", "parts": parts}}
        for slot, parts in pools.items()
    }
    compare_with_the_first({n: partial(run_preset, c, budget) for n, c in configs.items()}, rounds)


def compare_with_the_first(solvers, rounds):
    times = [[microseconds(solve, 10) for solve in solvers.values()] for _ in range(rounds)]
    best, first = np.min(times, axis=0), next(iter(solvers))
    for name, spent in zip(solvers, best, strict=True):
        print(f"{name:22} {spent:5.1f} µs, {spent / best[0]:4.1f} times {first}")


OTHER_MODES = {"presets": compare_presets, "pools": compare_pools}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    modes = [*MODES, *OTHER_MODES]
    parser.add_argument("modes", nargs="*", default=modes, help=", ".join(modes))
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    if unknown := set(arguments.modes) - set(modes):
        parser.error(f"no mode named {', '.join(unknown)}")
    for mode in arguments.modes:
        OTHER_MODES.get(mode, partial(compare, mode))(arguments.rounds)
