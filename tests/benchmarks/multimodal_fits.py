"""Default fits of 20 models with many minima: peaks, periods, mixtures and phases.

Each run draws new true values and noise, and shuffles the data. It is solved within 0.1% of the sum
of squares that `least_squares` reaches from the true values. Evaluations are medians. The second
half of the models was held out while the starts and the stopping rule were designed.

    python multimodal_fits.py [MODEL ...] [--half first|second] [--runs 10] [--first 1]
"""

import _timing  # noqa: F401  # isort: skip

import argparse
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import cos, exp, pi, sin
from scipy.optimize import least_squares

import diffolve

X = np.linspace(0, 100, 300)
T = np.linspace(0, 10, 120)
NIGHTS = np.random.default_rng(0).uniform(0, 100, 80)
DAYS = np.arange(50) + np.random.default_rng(1).uniform(0, 0.25, 50)
PHASE, TURN = (-3, 3), (-pi, pi)


class Case(NamedTuple):
    model: Callable
    truths: list
    """The range from which each true value is drawn."""
    box: list
    noise: float
    unmodelled: Callable = lambda: 0.0
    """A feature of the data that the model lacks."""


def gauss(height, at, width):
    return height * exp(-np.square((X - at) / width) / 2)


def lorentz(height, at, width):
    return height / (1 + np.square((X - at) / width))


def tone(t, height, frequency, phase):
    return height * sin(2 * pi * frequency * t + phase)


def line_on_a_slope(height, at, width, level, slope):
    return gauss(height, at, width) + level + slope * X


def line_and_hump(*p):
    return gauss(*p[:3]) + gauss(*p[3:])


def dip_beside_a_trough(depth, at, width):
    return 1 - lorentz(depth, at, width)


def sparse_tone(height, frequency, phase, level):
    return tone(NIGHTS, height, frequency, phase) + level


def two_daily_tones(*p):
    return tone(DAYS, *p[:3]) + tone(DAYS, *p[3:])


def transit(depth, period, phase, sharpness):
    return 1 - depth * exp(sharpness * (cos(2 * pi * X / period + phase) - 1))


def chirp(height, frequency, sweep, phase):
    return height * sin(frequency * T + sweep * T**2 + phase)


def decay_and_ringing(a, k, height, damping, frequency, phase):
    return a * exp(-k * T) + exp(-damping * T) * tone(T, height, frequency, phase)


def two_edges(a, first, b, second, width):
    return a * np.tanh((X - first) / width) + b * np.tanh((X - second) / width)


def wave_packet(height, at, width, frequency, phase):
    return gauss(1, at, width) * tone(X, height, frequency, phase)


def doublet(height, at, width, gap, ratio):
    return lorentz(height, at, width) + lorentz(height * ratio, at + gap, width)


def three_lines(*p):
    return lorentz(*p[:3]) + lorentz(*p[3:6]) + lorentz(*p[6:])


def spike_beside_a_wave(height, at, width, level):
    return gauss(height, at, width) + level


def period_and_trend(a, b, period, slope):
    return a * cos(2 * pi * NIGHTS / period) + b * sin(2 * pi * NIGHTS / period) + slope * NIGHTS


def harmonics(a, frequency, phase, b, shift):
    return tone(NIGHTS, a, frequency, phase) + tone(NIGHTS, b, 2 * frequency, shift)


def faint_daily_tone(height, frequency, phase):
    return tone(DAYS, height, frequency, phase)


def thin_film(level, contrast, thickness, phase):
    return level * (1 + contrast * cos(4 * pi * thickness / (400 + 4 * X) + phase))


def echo(height, delay, ratio, lag):
    return height * (np.sinc(X - delay) + ratio * np.sinc(X - delay - lag))


def two_populations(share, first, spread, second, scatter):
    return gauss(share / spread, first, spread) + gauss((1 - share) / scatter, second, scatter)


def beats(height, carrier, envelope, phase, damping):
    return exp(-damping * T) * cos(2 * pi * envelope * T) * tone(T, height, carrier, phase)


PEAK = [(0, 20), (0, 100), (0.1, 30)]
FIRST = [
    Case(
        line_on_a_slope,
        [(1, 3), (5, 95), (0.25, 0.6), (-2, 2), (-0.05, 0.05)],
        [*PEAK, (-10, 10), (-1, 1)],
        0.1,
    ),
    Case(line_and_hump, [(1, 3), (30, 70), (8, 20), (1, 3), (5, 95), (0.3, 0.6)], PEAK * 2, 0.1),
    Case(
        dip_beside_a_trough,
        [(0.7, 0.9), (60, 95), (0.3, 0.5)],
        [(0, 1), (0, 100), (0.05, 30)],
        0.01,
        lambda: -gauss(0.1, 25, 8),
    ),
    Case(sparse_tone, [(1, 2), (0.5, 7.5), PHASE, (-1, 1)], [(0, 5), (0, 8), TURN, (-5, 5)], 0.5),
    Case(
        two_daily_tones,
        [(1, 2), (0.1, 2.9), PHASE, (0.5, 1), (0.1, 2.9), PHASE],
        [(0, 5), (0.01, 3), TURN] * 2,
        0.1,
    ),
    Case(
        transit,
        [(0.2, 0.5), (4, 25), PHASE, (5, 20)],
        [(0, 1), (2, 50), TURN, (1, 100)],
        0.03,
    ),
    Case(chirp, [(1, 2), (1, 10), (0.2, 1), PHASE], [(0, 5), (0, 15), (0, 1.2), TURN], 0.3),
    Case(
        decay_and_ringing,
        [(3, 6), (0.2, 1), (0.4, 1), (0.05, 0.3), (1, 5), PHASE],
        [(0, 20), (0, 5), (0, 5), (0, 3), (0, 5.5), TURN],
        0.05,
    ),
    Case(
        two_edges,
        [(1, 2), (10, 45), (-0.6, -0.2), (55, 90), (0.3, 1)],
        [(-5, 5), (0, 100), (-5, 5), (0, 100), (0.1, 20)],
        0.1,
    ),
    Case(
        wave_packet,
        [(1, 2), (15, 85), (2, 6), (0.2, 1.2), PHASE],
        [(0, 10), (0, 100), (0.5, 30), (0, 1.4), TURN],
        0.1,
    ),
]
SECOND = [
    Case(
        doublet,
        [(2, 5), (5, 60), (0.3, 0.8), (5, 30), (0.3, 0.7)],
        [(0, 20), (0, 100), (0.1, 20), (0, 40), (0, 1)],
        0.1,
    ),
    Case(three_lines, [(1, 6), (5, 95), (0.3, 3)] * 3, PEAK * 3, 0.1),
    Case(
        spike_beside_a_wave,
        [(5, 8), (5, 95), (0.25, 0.4), (-1, 1)],
        [*PEAK, (-5, 5)],
        0.05,
        lambda: 0.5 * sin(X / 12),
    ),
    Case(
        period_and_trend,
        [(1, 2), (-2, 2), (0.7, 8), (-0.05, 0.05)],
        [(-10, 10), (-10, 10), (0.5, 50), (-1, 1)],
        0.4,
    ),
    Case(
        harmonics,
        [(0.7, 1.2), (0.2, 2.8), PHASE, (1, 2), PHASE],
        [(0, 5), (0.01, 3), TURN, (0, 5), TURN],
        0.3,
    ),
    Case(faint_daily_tone, [(0.8, 1.2), (0.1, 5.9), PHASE], [(0, 5), (0.01, 6), TURN], 0.4),
    Case(
        thin_film,
        [(0.5, 2), (0.1, 0.4), (1e3, 1.5e4), PHASE],
        [(0, 5), (0, 1), (100, 2e4), TURN],
        0.03,
    ),
    Case(
        echo,
        [(1, 3), (5, 50), (0.3, 0.7), (4, 40)],
        [(0, 10), (0, 100), (0, 1), (0, 50)],
        0.05,
    ),
    Case(
        two_populations,
        [(0.85, 0.97), (30, 70), (8, 15), (10, 90), (0.4, 1)],
        [(0, 1), (0, 100), (0.2, 30), (0, 100), (0.2, 30)],
        0.003,
    ),
    Case(
        beats,
        [(1, 3), (2, 5), (0.1, 0.6), PHASE, (0.02, 0.2)],
        [(0, 10), (1, 5.5), (0, 1), TURN, (0, 2)],
        0.2,
    ),
]


def drawn(case, seed):
    """The residuals, and the sum of squares to reach."""
    rng = np.random.default_rng(seed)
    truth = rng.uniform(*np.transpose(case.truths))
    y = rng.normal(case.model(*truth) + case.unmodelled(), case.noise)
    order = rng.permutation(len(y))

    def residuals(x):
        return (case.model(*x) - y)[order]

    nearest = least_squares(residuals, truth, bounds=np.transpose(case.box), x_scale="jac")
    return residuals, 2 * nearest.cost * 1.001


def count_solved(case, seeds):
    solved, evaluations = 0, []
    for seed in seeds:
        residuals, goal = drawn(case, seed)
        result = diffolve.fit(residuals, case.box, seed=seed)
        solved += result.fun <= goal
        evaluations.append(result.nfev)
    name, cost = case.model.__name__, np.median(evaluations)
    print(f"| {name} | {len(case.box)} | {solved} | {cost:,.0f} |", flush=True)
    return solved


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*")
    parser.add_argument("--half", choices=["first", "second"])
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--first", type=int, default=1, help="the first seed")
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.runs)
    cases = {"first": FIRST, "second": SECOND, None: FIRST + SECOND}[arguments.half]
    cases = [c for c in cases if c.model.__name__ in arguments.models or not arguments.models]
    print("| Model | Variables | Solved | Evaluations |")
    solved = sum(count_solved(case, seeds) for case in cases)
    print(f"Solved {solved} of {len(cases) * len(seeds)}")
