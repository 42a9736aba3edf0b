"""Everyday problems on which plain DE can get stuck, for the default and for the bare rule.

Each run has the default budget, 10,000 evaluations a variable. It is solved by a feasible point
whose value is at most the problem's goal. An algorithm is a preset, a JSON table, or `default`.

    python everyday.py [ALGORITHM ...] [--seeds 10] [--only TEXT] [--each]
"""

import argparse
import json

import numpy as np
from scipy.optimize import LinearConstraint, NonlinearConstraint

import diffolve
from diffolve import Choice, Integer, Real


class Problem:
    """A vectorized objective, the value that counts as solved, and the rest of the call."""

    def __init__(self, objective, bounds, goal=1e-9, **arguments):
        self.objective, self.bounds, self.goal, self.arguments = objective, bounds, goal, arguments

    def solved_by(self, result):
        return result.feasible and result.fun <= self.goal

    def run(self, config, seed):
        def quiet(x):
            with np.errstate(all="ignore"):
                return self.objective(x)

        return diffolve.minimize(
            quiet,
            self.bounds,
            config=config,
            seed=seed,
            vectorized=True,
            callback=self.solved_by,
            **self.arguments,
        )


def bowl(centre, weights=1.0):
    return lambda x: (weights * (x - centre) ** 2).sum(axis=1)


def valley(centre):
    """A bowl whose variables are coupled."""
    return lambda x: (np.cumsum(x - centre, axis=1) ** 2).sum(axis=1)


def rosenbrock(x):
    return (100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2).sum(axis=1)


def fit(model, truth, start):
    """The squared error of a model, as a share of the squares of the data that `truth` gives."""
    t = np.linspace(start, 8, 25)
    y = model(t, *truth)
    return lambda x: ((model(t, *x.T[:, :, None]) - y) ** 2).sum(axis=1) / (y @ y)


MODELS = {
    "line": (lambda t, a, b: a * t + b, [2.5, 0.7]),
    "decay": (lambda t, a, k: a * np.exp(-k * t), [3, 0.6]),
    "decay to a level": (lambda t, a, k, c: a * np.exp(-k * t) + c, [3, 0.6, 1.2]),
    "saturation": (lambda t, v, k: v * t / (k + t), [4, 1.5]),
    "rise": (lambda t, a, k: a * (1 - np.exp(-k * t)), [6, 0.4]),
    "power": (lambda t, a, p: a * t**p, [1.3, 1.7]),
    "logistic": (lambda t, a, k, m: a / (1 + np.exp(k * (m - t))), [5, 1.4, 3.5]),
    "peak": (lambda t, a, m, s: a * np.exp(-(((t - m) / s) ** 2)), [2, 4.2, 1.1]),
}


def wide_fits(start):
    for name, (model, truth) in MODELS.items():
        for decades in (3, 6, 12):
            for low in (0, -1):
                box = [(low * 10.0**decades, 10.0**decades)] * len(truth)
                yield f"{name} in {box[0]}", Problem(fit(model, truth, start), box)


def bounds():
    for d in (1, 2, 3, 5, 10, 30):
        box = [(0, 100)] * d
        mixed = np.resize([0.01, 99.9, 40, -3, 1e-4, 104], d)
        rest = bowl(mixed)(mixed.clip(0, 100)[None])[0]
        yield f"near a corner, {d}-D", Problem(bowl(0.01), box)
        yield f"on and near bounds, {d}-D", Problem(bowl(mixed), box, rest + 1e-9)
        yield f"in a corner, {d}-D", Problem(bowl(101), box, d + 1e-9)
    for d in (2, 5, 10):
        yield f"valley near a corner, {d}-D", Problem(valley(-7.001), [(-500, -7)] * d)
        yield f"Rosenbrock near a corner, {d}-D", Problem(rosenbrock, [(0, 1e4)] * d)
        yield f"kink near a corner, {d}-D", Problem(lambda x: abs(x - 3).max(1), [(2, 1e6)] * d)


def starts():
    for d in (1, 3, 10):
        box, along = [(-5, 5)] * d, np.linspace(-4, 4, 40)[:, None]
        plane = np.random.default_rng(0).uniform(-5, 5, (40, d))
        plane[:, 0] = 4
        for name, x0 in {
            "copies": np.full((40, d), 3.0),
            "copies of a corner": np.full((40, d), -5.0),
            "a line": along * np.resize([1, -0.5], d),
            "a plane": plane,
            "a speck": 3 + 1e-13 * plane,
        }.items():
            yield f"{name}, {d}-D", Problem(valley(1), box, x0=x0)


def shared(centre, weights):
    """A bowl on the simplex, and its least value there by bisection on the multiplier."""
    low, high = -1e3, 1e3
    for _ in range(200):
        x = np.maximum(centre + (low + high) / 2 / weights, 0)
        low, high = (low, (low + high) / 2) if x.sum() > 1 else ((low + high) / 2, high)
    return bowl(centre, weights), bowl(centre, weights)(x[None])[0]


def shares():
    for d in (3, 8, 20):
        box, ones = [(0, 1)] * d, np.ones(d)
        for name, centre, weights in [
            ("even", 0 * ones, ones),
            ("uneven", np.linspace(-0.2, 0.6, d), np.linspace(5, 1, d)),
        ]:
            f, least = shared(centre, weights)
            total = LinearConstraint(ones, 1, 1)
            yield f"{name}, {d}-D", Problem(f, box, least + 1e-5, constraints=total)
        worth = np.arange(1.0, d + 1)
        for name, low in [("all", 1000), ("at most all", -np.inf)]:
            yield (
                f"{name} of a budget, {d}-D",
                Problem(
                    lambda x, worth=worth: -np.sqrt(x) @ worth,
                    [(0, 1000)] * d,
                    -np.sqrt(1000 * worth @ worth) * (1 - 1e-5),
                    constraints=LinearConstraint(ones, low, 1000),
                ),
            )


def equal(function):
    return NonlinearConstraint(function, 0, 0)


def equalities():
    for d, reach in [(2, 2), (2, 1e4), (5, 2), (12, 2)]:
        sphere, box = equal(lambda x: bowl(0)(x) - 1), [(-reach, reach)] * d
        goal = 1e-5 - np.sqrt(d)
        yield (
            f"sphere in {box[0]}, {d}-D",
            Problem(lambda x: x.sum(1), box, goal, constraints=sphere),
        )
    for d, count in [(4, 2), (10, 3), (10, 7)]:
        A = np.random.default_rng(count).normal(size=(count, d))
        goal = np.square(np.linalg.pinv(A).sum(axis=1)).sum() + 1e-5
        planes = LinearConstraint(A, 1, 1)
        yield f"{count} planes, {d}-D", Problem(bowl(0), [(-9, 9)] * d, goal, constraints=planes)
    yield (
        "a can of one litre",
        Problem(
            lambda x: 2 * np.pi * x[:, 0] * x.sum(1),
            [(0, 1000)] * 2,
            553.582,
            constraints=equal(lambda x: np.pi * x[:, 0] ** 2 * x[:, 1] - 1000),
        ),
    )
    yield (
        "Hock-Schittkowski 71",
        Problem(
            lambda x: x[:, 0] * x[:, 3] * x[:, :3].sum(1) + x[:, 2],
            [(1, 5)] * 4,
            17.0141,
            constraints=[equal(lambda x: bowl(0)(x) - 40), lambda x: 25 - x.prod(1)],
        ),
    )
    curves = equal(
        lambda x: x[:, 1:2] - np.c_[x[:, 0] ** 3, x[:, 0] ** 2] - [1, -1] * x[:, 2:] ** 2
    )
    yield (
        "Hock-Schittkowski 39",
        Problem(lambda x: -x[:, 0], [(-10, 10)] * 4, -0.9999, constraints=curves),
    )


def rough_equalities():
    for d in (3, 8):
        best = np.linspace(1, 2, d)
        for shape, h in {
            "plane": lambda x, best=best: (x - best).sum(1),
            "sphere": lambda x, best=best: bowl(0)(x) - best @ best,
        }.items():
            for name, f in {
                "kinks": lambda y: abs(y).sum(1),
                "largest miss": lambda y: abs(y).max(1),
                "ripples": lambda y: (y**2 + 2 - 2 * np.cos(5 * y)).sum(1),
            }.items():
                yield (
                    f"{name} on a {shape}, {d}-D",
                    Problem(
                        lambda x, f=f, best=best: f(x - best),
                        [(-6, 6)] * d,
                        1e-4,
                        constraints=equal(h),
                    ),
                )


def least_with_total(costs, sizes, total):
    """The least sum of costs[j][x_j] with sizes @ x == total, by dynamic programming."""
    least = {0: 0.0}
    for table, size in zip(costs, sizes, strict=True):
        earlier, least = least, {}
        for used, spent in earlier.items():
            for count, cost in enumerate(table):
                key = used + count * size
                least[key] = min(least.get(key, np.inf), spent + cost)
    return least[total]


def integers():
    for d, most, coins in [(3, 50, 1), (6, 20, 1), (12, 30, 1), (4, 30, 9), (8, 15, 9)]:
        rng = np.random.default_rng(d)
        centre, weights = rng.uniform(0, most, d), rng.uniform(1, 4, d)
        sizes = rng.integers(1, coins + 1, d)
        total = int(sizes @ rng.integers(0, most // 2, d))
        costs = weights[:, None] * (np.arange(most + 1) - centre[:, None]) ** 2
        yield (
            f"{'weighted ' * (coins > 1)}total, {d}-D",
            Problem(
                bowl(centre, weights),
                [(0, most)] * d,
                least_with_total(costs, sizes, total) + 1e-9,
                constraints=LinearConstraint(sizes, total, total),
                integrality=[True] * d,
            ),
        )
    for d in (2, 6):
        whole, centre = np.arange(d) % 2 == 0, np.resize([3, 0.02], d)
        box = [(0, 10**6)] * d
        yield f"near a corner, {d}-D", Problem(valley(3), box, integrality=[True] * d)
        yield f"mixed, {d}-D", Problem(valley(centre), box, integrality=whole)
        total = LinearConstraint(np.ones(d), centre.sum(), centre.sum())
        yield (
            f"mixed under a total, {d}-D",
            Problem(bowl(centre), [(0, 50)] * d, 1e-6, integrality=whole, constraints=total),
        )


def named():
    def tuning(p):
        return np.log(p["rate"] / 1.01e-9) ** 2 + (p["depth"] - 2) ** 2 + (p["decay"] - 0.999) ** 2

    space = {"rate": Real(1e-9, 1e3, log=True), "depth": Integer(1, 5000), "decay": (-1e3, 1)}
    yield "log scale near a bound", Problem(tuning, space)
    for count, values in [(1, 30), (4, 10), (8, 6), (3, 40)]:
        costs = np.random.default_rng(count).permuted(np.tile(range(values), (count, 1)), axis=1)
        space = {f"c{j}": Choice(list(range(values))) for j in range(count)} | {"x": (-5, 5)}

        def summed(p, costs=costs):
            return sum(row[p[f"c{j}"].astype(int)] for j, row in enumerate(costs)) + p["x"] ** 2

        yield f"{count} choices of {values}", Problem(summed, space)
    for values in (5, 12):
        rng = np.random.default_rng(values)
        floors, centres = rng.permutation(values), rng.uniform(-4, 4, (values, 2))

        def bowls(p, floors=floors, centres=centres):
            kind = p["kind"].astype(int)
            return floors[kind] + 5 * bowl(centres[kind])(np.c_[p["x"], p["y"]])

        space = {"kind": Choice(list(range(values))), "x": (-5, 5), "y": (-5, 5)}
        yield f"a bowl for each of {values} choices", Problem(bowls, space)


def flats():
    near = bowl(0.3)
    for d in (2, 5):
        box = [(0, 100)] * d
        for name, f in {
            "stairs near a corner": lambda x: np.floor(abs(x - 0.3) * 20).sum(1),
            "a cap on each term": lambda x: np.minimum((x - 37) ** 2, 0.01).sum(1),
            "a pit in a plain": lambda x: np.minimum(bowl(37)(x), 4.0 ** x.shape[1] / 4),
            "NaN on the bounds": lambda x: near(x) + 0 * np.log(x).sum(1),
            "NaN off a corner": lambda x: near(x) + 0 * np.sqrt(1 - x).sum(1),
            "NaN off an island": lambda x: bowl(61)(x) + 0 * np.sqrt(8 - abs(x - 60)).sum(1),
        }.items():
            yield f"{name}, {d}-D", Problem(f, box)


FAMILIES = {
    "wide fits, data from t = 0": lambda: wide_fits(0.0),
    "wide fits, data from t = 0.2": lambda: wide_fits(0.2),
    "optima on and near bounds": bounds,
    "degenerate x0": starts,
    "shares of a total": shares,
    "other equalities": equalities,
    "rough objectives under an equality": rough_equalities,
    "integers": integers,
    "log scales and choices": named,
    "plateaus and NaN": flats,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("algorithms", nargs="*", default=["default", "DE/rand/1/bin"])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--only", default="", help="text in the name of the family or problem")
    parser.add_argument("--each", action="store_true", help="also list the problems with a miss")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    for text in arguments.algorithms:
        config = None if text == "default" else json.loads(text) if text[0] == "{" else text
        for family, problems in FAMILIES.items():
            solved = []
            for name, problem in problems():
                if arguments.only in f"{family}: {name}":
                    results = [problem.run(config, seed) for seed in seeds]
                    solved.append([problem.solved_by(result) for result in results])
                    if arguments.each and not all(solved[-1]):
                        worst = max(result.fun for result in results) - problem.goal
                        print(f"    {name}: {sum(solved[-1])}, at worst {worst:.2g} above the goal")
            if solved:
                print(f"{text}, {family}: {np.sum(solved)} of {np.size(solved)}", flush=True)


if __name__ == "__main__":
    main()
