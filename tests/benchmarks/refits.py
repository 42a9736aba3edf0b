"""What a fit costs at both ends: many small refits with the preset `local`, and one large fit.

The refits start near the minimum, with new noise for each, beside `least_squares` with the same
bounds. Times are CPU milliseconds for one. The large fit has 100,000 residuals, 20 variables and
default arguments; its memory is the peak of the whole process.

    python refits.py [--refits 2000]
"""

import _timing  # noqa: F401  # isort: skip

import argparse
import resource
import time

import numpy as np
from scipy.optimize import least_squares

import diffolve

T, DOSE, X = np.linspace(0, 4, 30), np.linspace(-9, -4, 12), np.linspace(0, 100, 100_000)


def decay(x):
    return x[0] * np.exp(-x[1] * T) + x[2]


def logistic(x):
    return x[0] + (x[1] - x[0]) / (1 + 10 ** ((x[2] - DOSE) * x[3]))


def spectrum(x):
    lines = (a / (1 + np.square((X - at) / width)) for a, at, width in x[2:].reshape(-1, 3))
    return x[0] + x[1] * X + sum(lines)


SMALL = {  # the true values, the start, the box, and the deviation of the noise
    decay: ([3, 1.3, 0.5], [2.9, 1.2, 0.55], [(0, 10), (0.01, 10), (-5, 5)], 0.05),
    logistic: ([0, 100, -6.5, 1], [2, 98, -6.4, 1.1], [(-20, 50), (50, 150), (-11, -2), (0, 5)], 4),
}


def time_refits(model, truth, start, box, deviation, count):
    rng, limits, seconds = np.random.default_rng(0), np.transpose(box), np.zeros(2)
    for _ in range(count):
        y = rng.normal(model(truth), deviation)

        def residuals(x, y=y):
            return model(x) - y

        began = time.process_time()
        diffolve.fit(residuals, box, x0=start, config="local")
        between = time.process_time()
        least_squares(residuals, start, bounds=limits)
        seconds += between - began, time.process_time() - between
    ours, theirs = 1000 * seconds / count
    print(f"{model.__name__}: {ours:.2f} ms, SciPy {theirs:.2f} ms, ratio {ours / theirs:.1f}")


def measure_a_large_fit():
    places = np.linspace(10, 90, 6)
    truth = np.array([1, 0.01, *(value for at in places for value in (3, at, 2))])
    box = [(-5, 5), (-1, 1), *(b for at in places for b in [(0, 10), (at - 8, at + 8), (0.5, 10)])]
    y = np.random.default_rng(0).normal(spectrum(truth), 0.1)
    result = diffolve.fit(lambda x: spectrum(x) - y, box, seed=1)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    print(f"large fit: {result.nfev:,} evaluations, {megabytes:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--refits", type=int, default=2000)
    arguments = parser.parse_args()
    for model, setting in SMALL.items():
        time_refits(model, *setting, arguments.refits)
    measure_a_large_fit()
