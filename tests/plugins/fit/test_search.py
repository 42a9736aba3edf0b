"""A fit without a budget ends at the best minimum, and runs on only for a reason."""

import numpy as np
import pytest
from scipy.optimize import least_squares

import diffolve
from diffolve_fit.structure import has_structure

X = np.linspace(0, 100, 401)
T = np.linspace(0, 5, 30)
DECAY = 2 * np.exp(-0.7 * T) + np.random.default_rng(0).normal(0, 0.02, len(T))
SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 4))]


def peak(height, at, width):
    return height * np.exp(-np.square((X - at) / width) / 2)


def assert_finds_the_minimum_beside(truth, residuals, bounds, seed, budget=None):
    least = 2 * least_squares(residuals, truth, bounds=np.transpose(bounds)).cost
    # The target only spares the time after the minimum has been found.
    stopping = ["consensus", {"name": "target", "value": least * 1.0001}]
    result = diffolve.fit(
        residuals, bounds, config={"stopping": stopping}, budget=budget, seed=seed
    )
    assert result.fun == pytest.approx(least, rel=1e-3)


def assert_finds_the_tone(t, frequency, noise, highest, seed, budget=None):
    def tone(x):
        return x[0] * np.sin(2 * np.pi * x[1] * t + x[2])

    y = tone([1, frequency, 1]) + noise
    bounds = [(0, 5), (0.01, highest), (-np.pi, np.pi)]
    assert_finds_the_minimum_beside([1, frequency, 1], lambda x: tone(x) - y, bounds, seed, budget)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shuffled", [False, True])
def test_a_narrow_line_is_found_beside_a_broad_hump(shuffled, seed):
    rng = np.random.default_rng(0)
    y = peak(1, 40, 15) + peak(10, 70, 0.3) + rng.normal(0, 0.05, len(X))
    order = rng.permutation(len(X)) if shuffled else slice(None)
    bounds = [(0, 20), (0, 100), (0.1, 30)]
    assert_finds_the_minimum_beside([10, 70, 0.3], lambda x: (peak(*x) - y)[order], bounds, seed)


@pytest.mark.parametrize("seed", range(4))
def test_a_frequency_is_told_from_its_aliases(seed):
    rng = np.random.default_rng(0)
    t = np.arange(40) + rng.uniform(0, 0.2, 40)
    assert_finds_the_tone(t, 1.234, rng.normal(0, 0.1, 40), 5, seed)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("noise", "budget"), [(0.2, None), (1, 100_000)])
def test_a_frequency_is_found_among_a_thousand_basins(noise, budget, seed):
    """The default budget misses the tone in strong noise in about one run of eleven."""
    rng = np.random.default_rng(0)
    assert_finds_the_tone(rng.uniform(0, 100, 60), 7.7, rng.normal(0, noise, 60), 10, seed, budget)


@pytest.mark.parametrize(
    "bounds", [[(0, 1.5), (0, 5)], [(0, 10), (0, 5), (0, 1)]], ids=["bound", "idle variable"]
)
def test_neither_a_bound_nor_an_idle_variable_keeps_a_fit_going(bounds):
    result = diffolve.fit(lambda x: x[0] * np.exp(-x[1] * T) - DECAY, bounds, seed=1)
    assert any(result.remarks) and result.stop_reason == "consensus"
    assert result.nfev < 1000 * len(bounds)


@pytest.mark.parametrize("seed", range(4))
def test_a_logistic_curve_with_its_midpoint_outside_the_data_ends_soon(seed):
    dose = np.linspace(-9, -4, 12)

    def logistic(x):
        return x[0] + (x[1] - x[0]) / (1 + 10 ** ((x[2] - dose) * x[3]))

    y = np.random.default_rng(seed).normal(logistic([0, 100, -2.5, 1]), 4)
    bounds = [(-20, 50), (50, 150), (-11, -2), (0.1, 5)]
    result = diffolve.fit(lambda x: logistic(x) - y, bounds, seed=seed)
    assert any(result.remarks) and result.stop_reason == "consensus" and result.nfev < 8000


def test_descents_that_all_miss_the_data_do_not_agree():
    y = peak(3, 50, 2) + np.random.default_rng(0).normal(1, 0.1, len(X))
    bounds = [(0, 10), (0, 1e5), (0, 5)]
    assert_finds_the_minimum_beside([3, 50, 1], lambda x: peak(*x[:2], 2) + x[2] - y, bounds, 1)


@pytest.mark.parametrize(
    ("missed", "expected"), [(0, False), (peak(20, 70, 0.3), True), (2 * np.sin(X / 5), True)]
)
def test_structure_is_told_from_noise_in_any_order(missed, expected):
    rng = np.random.default_rng(0)
    residuals, order = rng.normal(size=len(X)) + missed, rng.permutation(len(X))
    jacobian = np.column_stack([np.ones(len(X)), X])
    assert has_structure(residuals[order], jacobian[order]) == expected
    left_out = np.pad(residuals, (0, 2000)), np.pad(jacobian, ((0, 2000), (0, 0)))
    assert has_structure(*left_out) == expected


@pytest.mark.parametrize("seed", range(6))
def test_long_probes_that_left_a_plateau_do_not_blur_a_smooth_minimum(seed):
    def residuals(x):
        return peak(*x) - y

    y = peak(1, 70, 1) + np.random.default_rng(0).normal(0, 0.01, len(X))
    least = 2 * least_squares(residuals, [1, 70, 1]).cost
    bounds = [(-10, 10), (-1000, 1000), (0.1, 30)]
    result = diffolve.fit(residuals, bounds, x0=[1, 107, 1], budget=1500, seed=seed)
    assert result.fun == pytest.approx(least, rel=1e-6)
