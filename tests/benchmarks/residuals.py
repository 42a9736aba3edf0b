"""`fit` beside SciPy's `least_squares`, restarted from uniform points, within 1,000·d evaluations.

NIST's fits have the boxes and goals of fits.py. `errors` counts the solved ones whose standard
errors, sorted because terms can swap places, are all within 1% of the certified ones. They are
also run with default arguments.

The simulated fits get new noise in each run. One is solved if its sum of squares is within 0.01% of
that which `least_squares` reaches from the true values. `covered` is the share of the solved fits'
95% intervals (Student's t) that hold the truth. `cost` is the median evaluations until solved.

    python residuals.py [--nist FOLDER] [--seeds 3] [--runs 40]
"""

import argparse
import contextlib
import re
import warnings
from pathlib import Path

import numpy as np
from fits import MODELS, Fit
from scipy import optimize, stats

import diffolve

T = np.linspace(0, 10, 80)
OMEGA = 2j * np.pi * np.logspace(-1, 5, 30)


def circuit(x):
    z = x[0] + 1 / (1 / x[1] + x[2] * OMEGA ** x[3]) + x[4] / np.sqrt(OMEGA)
    return np.append(np.log(abs(z)), np.angle(z))


def peaks(x):
    return x[0] + sum(a / (1 + ((T - at) / width) ** 2) for a, at, width in x[1:].reshape(2, 3))


def chirp(x):
    return x[0] * np.exp(-x[1] * T) * np.sin(x[2] * T + x[3] * T**2 + x[4])


def dose(x):
    return x[0] + x[1] / (1 + (x[2] / 10 ** (T - 9)) ** x[3])


def two_decays(x):
    return x[0] * np.exp(-x[1] * T) + x[2] * np.exp(-x[3] * T)


SIMULATED = {  # the true values, the box, and the deviation of the noise
    circuit: (
        [20, 250, 2e-5, 0.85, 40],
        [(0, 1e3), (1, 1e5), (1e-9, 1e-2), (0.3, 1), (0, 1e3)],
        0.01,
    ),
    peaks: (
        [1, 5, 2, 0.2, 3, 7, 0.4],
        [(-50, 50), (0, 100), (-20, 5), (0.01, 20), (0, 100), (5, 30), (0.01, 20)],
        0.1,
    ),
    chirp: ([2, 0.2, 3, 0.3, 1], [(0, 20), (0, 5), (0, 12), (0, 1), (-np.pi, np.pi)], 0.1),
    dose: ([0.1, 2, 3e-5, 1.2], [(-10, 10), (0, 100), (1e-12, 1), (0.1, 10)], 0.05),
    two_decays: ([3, 2, 1, 0.2], [(0, 1e3), (0.7, 100), (0, 1e3), (0, 0.7)], 0.02),
}


class Spent(Exception):
    pass


class Counted:
    def __init__(self, residuals, goal, budget):
        self.residuals, self.goal, self.budget = residuals, goal, budget
        self.calls, self.solved_at = 0, None

    def __call__(self, x):
        if self.calls == self.budget:
            raise Spent
        self.calls, r = self.calls + 1, self.residuals(x)
        if self.solved_at is None and r @ r <= self.goal:
            self.solved_at = self.calls
        return r


def attempt(residuals, bounds, goal, seed):
    """diffolve's result, and the evaluations that it and SciPy took to reach the goal, or None."""
    bounds, rng = np.array(bounds, float), np.random.default_rng(seed)
    ours, theirs = (Counted(residuals, goal, 1000 * len(bounds)) for _ in range(2))
    config = {"stopping": "consensus"}
    result = diffolve.fit(ours, bounds, config=config, budget=ours.budget, seed=seed)
    with contextlib.suppress(Spent):
        while theirs.solved_at is None:
            with contextlib.suppress(ValueError, np.linalg.LinAlgError):
                optimize.least_squares(
                    theirs, rng.uniform(*bounds.T), bounds=bounds.T, x_scale="jac"
                )
    return result, ours.solved_at, theirs.solved_at


def nist(folder, seed):
    solved = right = by_scipy = by_default = 0
    evaluations = []
    for path in (folder / f"{name}.dat" for name in MODELS):
        fit = Fit(path, 1, False)
        errors = np.array(re.findall(r"^ *b\d+ *=.* (\S+)\s*$", path.read_text(), re.M), float)

        def residuals(x, fit=fit):
            return fit.y - fit.model(fit.x, dict(enumerate(x, 1)))

        result, ours, theirs = attempt(residuals, fit.bounds, fit.goal, seed)
        solved, by_scipy = solved + bool(ours), by_scipy + bool(theirs)
        right += bool(ours) and np.allclose(np.sort(result.stderr), np.sort(errors), 0.01, 0)
        default = diffolve.fit(residuals, fit.bounds, seed=seed)
        by_default += default.fun <= fit.goal
        evaluations.append(default.nfev)
    print(
        f"NIST, seed {seed}: solved {solved}, errors {right}; SciPy {by_scipy}; without a budget "
        f"{by_default}, in a median of {np.median(evaluations):.0f} evaluations",
        flush=True,
    )


def simulated(model, truth, bounds, deviation, runs):
    covered, costs = [], []
    for seed in range(runs):
        y = np.random.default_rng(seed).normal(model(np.array(truth)), deviation)

        def residuals(x, y=y):
            return model(x) - y

        least = 2 * optimize.least_squares(residuals, truth, x_scale=np.abs(truth)).cost
        result, *both = attempt(residuals, bounds, least * 1.0001, seed)
        costs.append([each or np.inf for each in both])
        if both[0]:
            covered += [*(abs(result.x - truth) <= stats.t.ppf(0.975, result.dof) * result.stderr)]
    solved, cost = np.isfinite(costs).sum(axis=0), np.median(costs, axis=0)
    print(
        f"{model.__name__:12} solved {solved[0]} of {runs}, cost {cost[0]:.0f}, covered "
        f"{np.mean(covered):.3f}; SciPy {solved[1]}, cost {cost[1]:.0f}",
        flush=True,
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nist", type=Path, metavar="FOLDER", help="holds NIST's .dat files")
    parser.add_argument("--seeds", type=int, default=3, help="for NIST's fits, counting from 1")
    parser.add_argument("--runs", type=int, default=40, help="of each simulated fit")
    arguments = parser.parse_args()
    for seed in range(1, arguments.seeds + 1) if arguments.nist else ():
        nist(arguments.nist, seed)
    for model, setting in SIMULATED.items():
        simulated(model, *setting, arguments.runs)
