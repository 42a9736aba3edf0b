"""A front reaches its ends under equalities."""

import numpy as np
import pytest

import diffolve
from diffolve import Box, Evaluation
from diffolve_pareto.equalities import Correction

Q, R = 2.0 ** np.arange(5), np.arange(1.0, 6)
GIVEN = {"objectives": 2, "vectorized": True}


def shares(x):
    return Evaluation(np.c_[x**2 @ Q, -x @ R], equalities=x.sum(axis=1, keepdims=True) - 1)


def on_a_sphere(x):
    radii = np.linalg.norm(x, axis=1, keepdims=True)
    return Evaluation(np.c_[x @ [1, 2, 2, 0], x @ [0, -3, 0, 4]], equalities=radii - 1)


def on_two_planes(x):
    planes = np.c_[x[:, :2].sum(axis=1) - 1, x[:, 1:].sum(axis=1) - 1]
    return Evaluation(np.c_[x @ [1, 4, 2, 3], x @ [5, 0, 3, 1]], equalities=planes)


@pytest.mark.parametrize("seed", range(3))
def test_shares_reach_the_far_end(seed):
    front = diffolve.pareto(shares, [(0, 1)] * 5, budget=5000, seed=seed, **GIVEN)
    assert front.fun[0, 0] == pytest.approx(1 / sum(1 / Q), abs=0.01)
    assert front.fun[-1] == pytest.approx([16, -5], rel=1e-3)
    assert -np.diff(front.fun[:, 1]).min() < 0.1 * np.ptp(front.fun[:, 1])


@pytest.mark.parametrize("settings", [{"seed": 1}, {"seed": 2, "asynchronous": 4}])
@pytest.mark.parametrize(
    ("function", "low", "best"), [(on_a_sphere, -1, [-3, -5]), (on_two_planes, 0, [3, 0])]
)
def test_each_objective_reaches_its_best(function, low, best, settings):
    front = diffolve.pareto(function, [(low, 1)] * 4, budget=1500, **GIVEN, **settings)
    assert front.fun.min(axis=0) == pytest.approx(best, abs=0.01)


def test_a_step_meets_a_linear_equality_within_the_bounds():
    box = Box(np.zeros(4), np.full(4, 2.0), np.array([False, False, False, True]))
    correction = Correction(np.array([0.1, 1, 1.5, 1]), np.array([0.9]), np.full((1, 4), 2.0))
    assert correction.next_point(box) == pytest.approx([0, 0.6, 1.1, 1])


@pytest.mark.parametrize("wild", [np.nan, np.inf, 1e308])
def test_wild_values_beside_an_end_do_no_harm(wild):
    def function(x):
        total = x.sum(axis=1, keepdims=True)
        return Evaluation(x[:, :2], equalities=np.where(x[:, 2:] > 0.5, wild, total - 1))

    front = diffolve.pareto(function, [(0, 1)] * 3, budget=1000, seed=1, **GIVEN)
    assert front.fun.sum(axis=1).min() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("stop_at", [25, 100, 110])
def test_a_resumed_run_goes_on_with_its_corrections(stop_at, tmp_path):
    def run(**settings):
        return diffolve.pareto(shares, [(0, 1)] * 5, budget=300, seed=1, **GIVEN, **settings)

    run(checkpoint=tmp_path / "run", callback=lambda front: front.nfev > stop_at)
    assert np.array_equal(run(checkpoint=tmp_path / "run").x, run().x)
