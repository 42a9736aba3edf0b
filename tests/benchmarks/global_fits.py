"""Whole calls with default arguments: `fit` beside lmfit, mostly on models with many minima.

Each run draws new true values and noise. It is solved within 0.1% of the sum of squares that
`least_squares` reaches from the true values. lmfit runs its differential evolution, and then the
descent that gives its standard errors. Evaluations and CPU seconds are medians.

    python global_fits.py [MODEL ...] [--runs 4] [--first 101]
"""

import _timing  # noqa: F401  # isort: skip

import argparse
import time
import warnings

import lmfit
import numpy as np
from scipy.optimize import least_squares

import diffolve

T = np.linspace(0, 10, 150)
NIGHTS = np.sort(np.random.default_rng(0).uniform(0, 100, 70))
TURN = (-np.pi, np.pi)


def hill(top, half, power):
    return top * T**power / (half**power + T**power)


def modulated(height, carrier, depth, rate):
    return height * np.sin(carrier * T + depth * np.sin(rate * T))


def slits(height, width, spacing, at):
    return height * (np.sinc(width * (T - at)) * np.cos(spacing * (T - at))) ** 2


def orbit(a, b, period):
    return a * np.cos(2 * np.pi * NIGHTS / period) + b * np.sin(2 * np.pi * NIGHTS / period)


def ring(height, decay, frequency, phase):
    return height * np.exp(-decay * T) * np.cos(frequency * T + phase)


def step(height, rate, at):
    return height * np.tanh(rate * (T - at))


def peak(height, at, width):
    return height * np.exp(-np.square((T - at) / width) / 2)


MODELS = {  # the number of terms; for one, the ranges of the true values and the box; the noise
    hill: (1, [(3, 7), (1, 5), (1, 3)], [(0, 100), (0.01, 100), (0.2, 8)], 0.1),
    modulated: (1, [(1, 2), (2, 7), (1, 3), (0.5, 2.5)], [(0, 5), (0, 8), (0, 4), (0, 3)], 0.1),
    slits: (1, [(3, 5), (0.2, 0.5), (2, 8), (3, 7)], [(0, 20), (0, 3), (0, 12), (0, 10)], 0.05),
    orbit: (2, [(1, 5), (-3, 3), (3, 60)], [(-10, 10), (-10, 10), (2, 100)], 0.2),
    ring: (2, [(1, 3), (0.05, 0.4), (2, 25), (-3, 3)], [(0, 10), (0, 3), (0, 30), TURN], 0.1),
    step: (3, [(0.5, 2), (2, 8), (1, 9)], [(-5, 5), (0.1, 20), (0, 10)], 0.05),
    peak: (3, [(1, 6), (0.5, 9.5), (0.08, 0.5)], [(0, 20), (0, 10), (0.02, 5)], 0.1),
}


def drawn(term, seed):
    """The residuals, the box, and the sum of squares to reach."""
    (count, ranges, box, deviation), rng = MODELS[term], np.random.default_rng(seed)
    truth, box = rng.uniform(*np.transpose(ranges * count)), np.array(box * count, float)

    def model(x):
        return sum(term(*each) for each in np.reshape(x, (count, -1)))

    y = rng.normal(model(truth), deviation)

    def residuals(x):
        return model(x) - y

    return residuals, box, 2 * least_squares(residuals, truth, bounds=box.T).cost * 1.001


def with_diffolve(residuals, box, seed):
    result = diffolve.fit(residuals, box, seed=seed)
    return result.fun, result.nfev


def with_lmfit(residuals, box, seed):
    params = lmfit.Parameters()
    for i, (low, high) in enumerate(box):
        params.add(f"v{i}", (low + high) / 2, min=low, max=high)
    fitter = lmfit.Minimizer(lambda p: residuals([*p.valuesdict().values()]), params)
    found = fitter.minimize("differential_evolution", seed=seed)
    polished = fitter.minimize("leastsq", found.params)
    return polished.chisqr, found.nfev + polished.nfev


def cells(method, term, seeds):
    rows = []
    for seed in seeds:
        residuals, box, goal = drawn(term, seed)
        start = time.process_time()
        least, nfev = method(residuals, box, seed)
        rows.append((least <= goal, nfev, time.process_time() - start))
    solved, nfev, seconds = np.transpose(rows)
    return f"{solved.sum():.0f} | {np.median(nfev):,.0f} | {np.median(seconds):.2f}"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", default=[term.__name__ for term in MODELS])
    parser.add_argument("--runs", type=int, default=4)
    parser.add_argument("--first", type=int, default=101, help="the first seed")
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.runs)
    print("| Model | Solved | Evaluations | Seconds | By lmfit | Evaluations | Seconds |")
    for term in (each for each in MODELS if each.__name__ in arguments.models):
        both = (cells(method, term, seeds) for method in (with_diffolve, with_lmfit))
        print(f"| {term.__name__} | {' | '.join(both)} |", flush=True)
