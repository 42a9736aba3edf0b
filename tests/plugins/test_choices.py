"""No shipped part favours a value of a `Choice` by its place in the list."""

import numpy as np
import pytest

import diffolve

SPACE = {"kind": diffolve.Choice(list(range(10))), "x": (-5, 5)}


def assert_no_place_is_favoured(config, budget, runs):
    """The choice has no effect. Calls within a run depend on each other, so runs are compared."""
    calls = np.zeros((runs, 10))
    for seed, counts in enumerate(calls):

        def objective(p, counts=counts):
            counts += np.bincount(p["kind"].astype(int), minlength=10)
            return p["x"] ** 2

        diffolve.minimize(
            objective, SPACE, config=config, budget=budget, seed=seed, vectorized=True
        )
    for some, others in [([0, 1, 8, 9], [3, 4, 5, 6]), ([0, 1, 2], [7, 8, 9]), ([0, 9], [1, 8])]:
        lead = calls[:, some].sum(axis=1) - calls[:, others].sum(axis=1)
        assert abs(lead.mean()) < 4 * lead.std() / np.sqrt(runs), calls.mean(axis=0)


@pytest.mark.parametrize(
    ("config", "budget", "runs"),
    [
        ({"initializer": "gaussian"}, 40, 20),
        ({"crossover": "arithmetic"}, 400, 20),
        ({"crossover": {"name": "eigen", "chance": 1}, "control.CR": 0.1}, 400, 40),
        ({"extras": ["cma"]}, 64, 60),
    ],
    ids=str,
)
def test_parts(config, budget, runs):
    assert_no_place_is_favoured(config, budget, runs)


@pytest.mark.parametrize(
    "repair",
    ["clip", "reflect", "reinitialize", "midpoint", "wrap", "bounce", "project", "parent"],
)
def test_repairs(repair):
    assert_no_place_is_favoured({"repair": repair}, 800, 20)
