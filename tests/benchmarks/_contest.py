"""What the quality benchmarks share: a referee that counts evaluations, and the contestants."""

import argparse
import itertools
import warnings

import numpy as np
import scipy.optimize

import diffolve

NAMES = (
    "diffolve (the default algorithm), diffolve:PRESET, diffolve:MEMBERS (the default with that "
    "population size), scipy, cma, minion:ALGORITHM or pygmo:ALGORITHM"
)
NEVER_CONVERGE = {"x_tol": -1.0, "f_tol": -1.0}  # Minion's options for using the whole budget
MINION = {"lshade-cnepsin": "LSHADE_cnEpSin", "j2020": "j2020", "rdex": "RDEX"}


class Over(BaseException):
    """Ends a run from inside its objective. No library catches it as a failed evaluation."""


class Referee:
    """One problem. It counts outside the optimizer, so no library's own report is trusted."""

    def __init__(self, bounds, budget):
        self.bounds = [(float(low), float(high)) for low, high in bounds]
        self.budget, self.spent, self.solved = budget, 0, False

    def judge(self, points):
        """Evaluate rows that are within the budget, and set `solved`."""
        raise NotImplementedError

    @property
    def over(self):
        return self.solved or self.spent >= self.budget

    def __call__(self, points):
        if not self.over:
            points = np.asarray(points, float)[: self.budget - self.spent]
            values = self.judge(points)
            self.spent += len(points)
        if self.over:
            raise Over
        return values

    def host(self, contestant, variant, seed):
        with warnings.catch_warnings(action="ignore"):
            try:
                contestant(self, variant, seed)
            except (Over, RuntimeError):  # C++ libraries turn any exception into the latter
                if not self.over:
                    raise
        return self


def run_minion(algorithm, options, seed, budget, problem):
    import minionpy

    minionpy.Minimizer(
        lambda x: problem.of_rows(np.asarray(x)).tolist(),
        problem.bounds,
        algo=algorithm,
        maxevals=budget,
        seed=seed,
        options=options | NEVER_CONVERGE,
    ).optimize()


def config_of(variant):
    if variant.isdigit():
        return {"preset": "DE/rand/1/bin", "population": int(variant)}
    return variant or None


def pygmo_problem(objective, bounds):
    """A function of one point, in the form that pygmo takes. Its deep copies share the function."""

    class Wrapped:
        def fitness(self, x):
            return [objective(x)]

        def get_bounds(self):
            return tuple(zip(*bounds, strict=True))

    return Wrapped()


def with_diffolve(referee, variant, seed):
    config = config_of(variant)
    optimizer = diffolve.Optimizer(referee.bounds, config=config, budget=referee.budget, seed=seed)
    while not optimizer.done:
        optimizer.tell(referee(optimizer.ask()))


def with_scipy(referee, _, seed):
    """Default settings, started again whenever it stops."""
    rng = np.random.default_rng(seed)
    while True:
        scipy.optimize.differential_evolution(lambda x: referee([x])[0], referee.bounds, rng=rng)


def with_cma(referee, _, seed):
    """pycma's BIPOP, from the inner 80% of the box, with a step of a fifth of its width."""
    import cma

    rng, (low, high) = np.random.default_rng(seed), np.transpose(referee.bounds)
    width = high - low
    options = {"bounds": [list(low), list(high)], "seed": seed, "verbose": -9}
    if np.ptp(width):
        options["CMA_stds"] = width / width.max()
    cma.fmin2(
        None,
        lambda: rng.uniform(low + width / 10, high - width / 10),
        width.max() / 5,
        options,
        restarts=9,
        bipop=True,
        parallel_objective=lambda points: referee(points).tolist(),
    )


def with_minion(referee, algorithm, seed, **options):
    """Its CMA-ES variants keep their tolerances, since they restart on them."""
    import minionpy

    minionpy.Minimizer(
        lambda points: referee(points).tolist(),
        referee.bounds,
        algo=algorithm,
        maxevals=referee.budget,
        seed=seed,
        options=options if "CMA" in algorithm else NEVER_CONVERGE | options,
    ).optimize()


def with_pygmo(referee, algorithm, seed):
    """50 members, started again whenever they converge."""
    import pygmo

    problem = pygmo_problem(lambda x: referee([x])[0], referee.bounds)
    for attempt in itertools.count(1000 * seed):
        members = pygmo.population(problem, 50, seed=attempt)
        solver = getattr(pygmo, algorithm)(gen=10**6, ftol=1e-10, xtol=1e-10, seed=attempt)
        pygmo.algorithm(solver).evolve(members)


CONTESTANTS = {
    "diffolve": with_diffolve,
    "scipy": with_scipy,
    "cma": with_cma,
    "minion": with_minion,
    "pygmo": with_pygmo,
}


def parser_for(doc, contestants, default, names=NAMES):
    """A command line whose `optimizers` are (name, contestant, variant) triples."""

    def optimizer(name):
        library, _, variant = name.partition(":")
        if library not in contestants:
            raise argparse.ArgumentTypeError(f"{name} is none of {names}")
        return name, contestants[library], variant

    parser = argparse.ArgumentParser(description=doc.splitlines()[0])
    default = [optimizer(name) for name in default]
    parser.add_argument("optimizers", nargs="*", type=optimizer, default=default, help=names)
    return parser


def print_solved(optimizers, seeds, problems, referee_for):
    """For each optimizer and seed, count the problems solved and name the others."""
    for name, contestant, variant in optimizers:
        for seed in range(1, seeds + 1):
            missed = [
                problem
                for problem in problems
                if not referee_for(problem, name).host(contestant, variant, seed).solved
            ]
            print(
                f"{name:22} seed {seed}: solved {len(problems) - len(missed)} of {len(problems)}, "
                f"missed {' '.join(missed) or 'none'}",
                flush=True,
            )
