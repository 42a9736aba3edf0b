"""The quadratic model on which CMA-ES takes free generations."""

import numpy as np
import pytest
from scipy import stats

import diffolve
from diffolve import Box
from diffolve_auto.cma_es import Strategy, in_the_box
from diffolve_auto.cma_model import ModelGuide, Quadratic
from support.runs import sph


def valley(x):
    return sph(np.cumsum(x - 1, axis=-1) * [1, 10, 100, 1000])


def test_a_quadratic_is_fitted_whatever_the_worst_quarter_says(rng):
    x = rng.normal(size=(60, 4))
    f = valley(x)
    f[f.argsort()[-15:]] = 1e30
    model = Quadratic.fitted(x, f, rng.normal(size=4), np.eye(4) + rng.normal(size=(4, 4)) / 5)
    new = rng.normal(size=(30, 4))
    assert stats.pearsonr(model(new), valley(new))[0] == pytest.approx(1, abs=1e-9)
    bowl = Quadratic.fitted(x, sph(np.cumsum(x - 1, axis=1)), np.zeros(4), 2 * np.eye(4))
    assert bowl.stationary_point() == pytest.approx(np.ones(4), abs=1e-4)


def test_agreement_is_a_running_mean_of_kendalls_tau(rng):
    x, f = rng.normal(size=(20, 2)), rng.normal(size=20)
    model = Quadratic(np.zeros(2), np.eye(2), np.ones(2), np.eye(2))
    surrogate = ModelGuide(x[:0], model=model, agreement=0.5)
    surrogate.learn(x, f)
    assert surrogate.agreement == pytest.approx((0.5 + stats.kendalltau(model(x), f)[0]) / 2)


@pytest.mark.parametrize(("smooth", "fewest", "most"), [(True, 250, 400), (False, 0, 5)])
def test_only_a_model_that_predicts_gets_generations(smooth, fewest, most, rng):
    strategy, surrogate = Strategy.around(np.zeros(4), 1.0, 20), ModelGuide(np.empty((0, 4)))
    for _ in range(40):
        x = strategy.sample(rng)
        f = x.sum(axis=1) if smooth else rng.random(20)
        surrogate.learn(x, f)
        strategy = Strategy.around(np.zeros(4), 1.0, 20)
        surrogate.lead(strategy, 10, rng)
        fewest, most = fewest - strategy.generation, most - strategy.generation
    assert fewest <= 0 <= most and len(surrogate.f) == 45


@pytest.mark.parametrize("failing", [False, True])
def test_the_model_saves_most_evaluations(failing):
    def spent(generations):
        config = {
            "population": 10,
            "extras": [{"name": "cma", "model_generations": generations}],
            "stopping": {"target": {"value": 1e-8}},
        }

        def f(x):
            return np.where(failing & (x[:, 0] < 0), np.nan, valley(x))

        return diffolve.minimize(f, [(-5, 5)] * 4, config=config, seed=1, vectorized=True).nfev

    assert spent(10) < spent(0) / 2


def test_the_model_sees_integers_as_the_objective_does(rng):
    box = Box(*np.array([[-3.5, 2, 0, -0.5], [8.5, 2, 1, 2.5]]), np.array([1, 0, 0, 1], bool))
    samples = rng.normal(size=(200, 3))
    seen = ModelGuide.of(box).as_evaluated(samples)
    assert in_the_box(box, seen) == pytest.approx(box.snap(in_the_box(box, samples)))
