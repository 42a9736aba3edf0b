"""How many of a problem's global minima `diffolve.optima` reports, and what its own work costs.

The generated problems have known minima of value 0, and each seed draws a new instance. `peaks` is
the share of them that has a reported point beside it, averaged over the accuracies 1e-1 to 1e-5.
`F1` also counts the reported points that are none.
"""

import itertools
import time
from types import SimpleNamespace

import numpy as np
from scipy.spatial.distance import cdist

import diffolve
from diffolve_cec import niching

WITHIN, ACCURACIES = 1e-5, 10.0 ** -np.arange(1, 6)


def length(z):
    return np.sqrt(np.mean(z * z, axis=1))


def fractal(z):
    octaves = np.arange(14)
    waves = np.sin(2.7**octaves * 2 * z[..., None]) ** 2 @ 0.45**octaves
    return 0.3 * length(z) + 0.5 * waves.mean(axis=1)


def bent(z):
    return np.log1p(np.mean(30 * (np.roll(z, 1, axis=1) - z - z * z) ** 2 + z * z, axis=1))


# Each is 0 at z = 0 alone, and about 1 where z has a length of 1.
SMOOTH = [
    lambda z: length(z) ** 2,
    lambda z: length(z * np.geomspace(0.1, 3, z.shape[1])) ** 2,
    lambda z: abs(z).mean(axis=1),
    bent,
]
RUGGED = [
    lambda z: length(z) ** 2 + 0.15 * np.mean(np.sin(14 * z) ** 2, axis=1),
    lambda z: 1 - np.exp(-2 * length(z)) + 0.1 * np.mean(np.sin(25 * z) ** 2, axis=1),
    lambda z: length(z) ** 2 + 0.02 * (1 - np.cos(40 * z).prod(axis=1)),
    lambda z: length(z) * (1 + 0.5 * np.sin(6 * np.log(abs(z) + 1e-300)).mean(axis=1)),
    fractal,
    lambda z: bent(z) + 0.1 * np.mean(np.sin(20 * z) ** 2, axis=1),
]


def funnels(shapes, count, decoys, unevenness, blended=False):
    """Rotated funnels of uneven widths. The decoys are as wide as any, but less deep."""

    def draw(rng, d):
        total = count + decoys
        centres = rng.uniform(0.05, 0.95, (total, d))
        widths = 0.3 * unevenness ** -rng.random(total)
        turns = [np.linalg.qr(rng.normal(size=(d, d)))[0] / width for width in widths]
        floors = np.append(np.zeros(count), rng.uniform(0.01, 0.3, decoys))

        def f(x):
            parts = zip(itertools.cycle(shapes), centres, turns)
            values = np.array([shape((x - centre) @ turn) for shape, centre, turn in parts]).T
            if not blended:
                return 100 * (values + floors).min(axis=1)
            weights = (cdist(x, centres, "sqeuclidean") + 1e-30) ** -3
            return 100 * ((values + floors) * weights).sum(axis=1) / weights.sum(axis=1)

        return f, centres[:count]

    return draw


def wells(count, decoys, unevenness):
    """Many round wells at random places, each with a steepness of its own."""

    def draw(rng, d):
        centres = rng.random((count + decoys, d))
        steepness = unevenness ** (2 * rng.random(len(centres))) * len(centres) ** (2 / d)
        floors = np.append(np.zeros(count), rng.uniform(0.01, 0.3, decoys))

        def f(x):
            return 100 * (cdist(x, centres, "sqeuclidean") * steepness + floors).min(axis=1)

        return f, centres[:count]

    return draw


def lattice(side, power):
    """A grid of minima, which crowd towards one corner if `power` is below 1."""

    def draw(rng, d):
        phase = rng.uniform(0.3, 0.7, d)
        places = np.array(list(itertools.product(range(side), repeat=d))) + phase

        def f(x):
            waves = np.sin(np.pi * (side * x**power - phase)) ** 2
            return 100 * waves.sum(axis=1)

        return f, (places / side) ** (1 / power)

    return draw


# A name, the family, the number of variables and the budget.
PROBLEMS = [
    ("smooth", funnels(SMOOTH, 6, 2, 3), 2, 1000),
    ("smooth", funnels(SMOOTH, 8, 4, 5), 5, 20_000),
    ("smooth", funnels(SMOOTH, 8, 4, 3), 20, 200_000),
    ("wells", wells(10, 10, 5), 1, 1000),
    ("wells", wells(100, 100, 5), 2, 30_000),
    ("wells", wells(50, 100, 3), 5, 100_000),
    ("wells", wells(30, 30, 2), 10, 100_000),
    ("lattice", lattice(5, 0.4), 3, 50_000),
    ("rugged", funnels(RUGGED, 6, 3, 5), 2, 50_000),
    ("rugged", funnels(RUGGED, 6, 3, 3), 3, 100_000),
    ("rugged", funnels(RUGGED, 6, 3, 2), 5, 200_000),
    ("rugged", funnels(RUGGED, 6, 0, 2), 10, 300_000),
    ("blended", funnels(RUGGED, 6, 2, 5, blended=True), 3, 100_000),
    ("blended", funnels(RUGGED, 6, 2, 5, blended=True), 5, 200_000),
    ("blended", funnels(RUGGED, 6, 2, 3, blended=True), 10, 300_000),
    ("blended", funnels(RUGGED, 6, 0, 3, blended=True), 20, 400_000),
]


def timed_search(f, bounds, budget, seed):
    """The reported points, and the microseconds for each evaluation that were not `f`'s."""
    inside = 0.0

    def timed(x):
        nonlocal inside
        start = time.process_time()
        values = f(x)
        inside += time.process_time() - start
        return values

    start = time.process_time()
    settings = {"within": WITHIN, "size": 10_000, "vectorized": True}
    found = diffolve.optima(timed, bounds, budget=budget, seed=seed, **settings)
    return found, 1e6 * (time.process_time() - start - inside) / budget


def measure(family, d, budget, seed):
    f, minima = family(np.random.default_rng([seed, d]), d)
    reported, own = timed_search(f, [(0, 1)] * d, budget, seed)
    x = reported.x
    nearest, values = cdist(x, minima).argmin(axis=1), f(x)
    beside = cdist(x, minima).min(axis=1) < 0.05
    found = np.array([len(set(nearest[beside & (values <= each)])) for each in ACCURACIES])
    return found.mean() / len(minima), 2 * found.mean() / (len(minima) + len(x)), own


def quality(seeds):
    print(f"{'problem':10}{'d':>3}{'budget':>9}{'peaks':>7}{'F1':>7}{'own us':>8}")
    rows = []
    for name, family, d, budget in PROBLEMS:
        rows.append(np.mean([measure(family, d, budget, seed) for seed in seeds], axis=0))
        print(f"{name:10}{d:3}{budget:9,}", "{:6.2f} {:6.2f} {:7.1f}".format(*rows[-1]), flush=True)
    print(f"{'mean':22}", "{:6.3f} {:6.3f} {:7.1f}".format(*np.mean(rows, axis=0)))


def measure_niching(number, seed):
    (problem,), peaks = niching.suite([number]), niching.PEAKS[number]
    found, own = timed_search(
        lambda x: np.negative(problem.objective(x)), problem.bounds, peaks.budget, seed
    )
    share = 1 - problem.measure(SimpleNamespace(x=found.x, fun=-found.fun))
    return share, 2 * share * peaks.number / (peaks.number + len(found.x)), own


def competition(seeds):
    print(f"{'CEC 2013':10}{'peaks':>6}{'F1':>7}{'own us':>8}")
    rows = []
    for number in niching.PEAKS:
        rows.append(np.mean([measure_niching(number, seed) for seed in seeds], axis=0))
        print(f"F{number:<8}", "{:6.2f} {:6.2f} {:7.1f}".format(*rows[-1]), flush=True)
    print(f"{'mean':9}", "{:6.3f} {:6.3f} {:7.1f}".format(*np.mean(rows, axis=0)))


def growth():
    print(f"{'minima':>7}{'budget':>11}{'peaks':>7}{'F1':>7}{'own us':>8}")
    for side, budget in [(6, 100_000), (6, 1_000_000), (13, 1_000_000)]:
        row = measure(lattice(side, 1), 3, budget, 0)
        print(f"{side**3:7,}{budget:11,}", "{:6.2f} {:6.2f} {:7.1f}".format(*row), flush=True)


if __name__ == "__main__":
    competition(seeds=range(1, 6))
    quality(seeds=range(101, 104))
    growth()
