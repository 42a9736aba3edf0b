"""No search of `auto` gives up at a number of variables."""

import numpy as np
import pytest
from scipy.optimize import LinearConstraint

import diffolve

POLISH = {"name": "polish", "share": 0.9, "max_variables": 2000}


def solved(function, d, budget, config="auto", **arguments):
    return diffolve.minimize(
        function, [(-5, 5)] * d, config=config, budget=budget, seed=1, vectorized=True, **arguments
    )


def sphere(x):
    return ((x - 1) ** 2).sum(axis=1)


@pytest.mark.parametrize("d", [1001, 1500])
@pytest.mark.parametrize("extra", ["coordinates", "multistart", POLISH])
def test_each_search_solves_a_sphere(d, extra):
    assert solved(sphere, d, 6 * d, {"preset": "auto", "extras": [extra]}).fun < 1e-8


def test_cma_learns_the_scale_of_each_variable():
    def stretched(x):
        return (x - 1) ** 2 @ np.geomspace(1, 1e4, 201)

    config = {"preset": "auto", "extras": [{"name": "cma", "share": 1}]}
    assert solved(stretched, 201, 40_000, config).fun < 1e-3


def test_a_descent_learns_curvature():
    def chain(x):
        return sphere(x) + 3 * (np.diff(x) ** 2).sum(axis=1)

    assert solved(chain, 1001, 20_000).fun < 1e-4


@pytest.mark.parametrize("d", [50, 51, 201])
def test_a_linear_constraint(d):
    result = solved(sphere, d, 20 * d, constraints=[lambda x: x.sum(axis=1)])
    assert result.feasible
    assert result.fun == pytest.approx(d, abs=1e-7)


def test_a_curved_constraint(rng):
    costs = rng.uniform(-1, 1, 200)
    result = solved(lambda x: x @ costs, 200, 10_000, constraints=[lambda x: sphere(x + 1) - 200])
    assert result.feasible
    assert result.fun == pytest.approx(-np.sqrt(200 * costs @ costs), abs=1e-7)


def test_a_linear_program_ends_on_its_bounds():
    costs = np.linspace(1, 2, 301)
    result = solved(
        lambda x: x @ costs, 301, 9000, constraints=LinearConstraint(np.ones(301), 0, 0)
    )
    assert result.feasible
    assert result.fun == pytest.approx(5 * (costs[:150].sum() - costs[-150:].sum()), abs=1e-4)


def test_a_member_is_repaired():
    config = {"preset": "DE/rand/1/bin", "extras": [{"name": "gradient-repair", "chance": 1}]}
    config["population"] = 5
    total = LinearConstraint(np.ones(1500), 7, 7)
    assert solved(sphere, 1500, 5000, config, constraints=total).violation < 0.1


@pytest.mark.parametrize(("d", "budget"), [(6, 400), (210, 3000), (1500, 6000)])
@pytest.mark.slow
def test_a_run_that_is_saved_and_loaded_goes_on_as_it_would_have(d, budget, tmp_path):
    def run(saves):
        settings = {"config": "auto", "budget": budget, "seed": 1, "integrality": np.arange(d) < 2}
        optimizer = diffolve.Optimizer([(-5, 5)] * d, **settings)
        while not optimizer.done:
            x = optimizer.ask()
            optimizer.tell(sphere(x), inequalities=(x * x).sum(axis=1, keepdims=True) - d / 2)
            if saves:
                optimizer.save(tmp_path / "run")
                optimizer = diffolve.Optimizer.load(tmp_path / "run")
        return optimizer.result().x

    assert np.array_equal(run(saves=True), run(saves=False))
