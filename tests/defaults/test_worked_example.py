"""Published numbers: one generation by hand, and a textbook recipe."""

import numpy as np
import pytest

import diffolve
from diffolve.authoring.operators import force_one
from diffolve.defaults.survival import Greedy
from diffolve.defaults.variation import Clip
from support.runs import B2, run_with_members

MEMBERS = [[-3, 2], [4, 1], [0, -4], [2, 3]]
TARGETS = np.array([0, 2])
DONORS = np.array([[2, 3, 1], [0, 1, 3]]).T
DRAWS = np.array([[0.3, 0.9], [0.2, 0.8]])


def bowl(x):
    return (x[:, 0] - 1) ** 2 + (x[:, 1] + 2) ** 2


def test_each_step_gives_the_worked_numbers():
    run = run_with_members(MEMBERS, B2, bowl)
    x, parents = run.population.x, run.population.take(TARGETS)
    assert run.population.f.tolist() == [32, 18, 5, 26]

    mutants = Clip().repair(run, diffolve.add_differences(x[DONORS[0]], x, DONORS[1:], 0.8))
    np.testing.assert_allclose(mutants, [[-1.6, -2.4], [-1.4, 0.4]])

    trials = np.where(force_one(DRAWS < 0.5, np.array([0, 0]), True), mutants, parents.x)
    np.testing.assert_allclose(trials, [[-1.6, 2], [-1.4, -4]])

    f = bowl(trials)
    np.testing.assert_allclose(f, [22.76, 9.76])
    assert Greedy().select(TARGETS, parents, diffolve.Points(trials, f, f)).tolist() == [0, -1]


def test_the_default_engine_makes_and_judges_the_worked_trials():
    config = {"population": 4, "control": {"F": 0.8, "CR": 0.5}}
    worked = {0: ([-1.6, 2], [-1.6, 2]), 2: ([-1.4, -4], [0, -4])}
    for seed in range(500):  # until chance has made the example's draws for both targets
        optimizer = diffolve.Optimizer(B2, x0=MEMBERS, config=config, seed=seed)
        optimizer.tell(bowl(optimizer.ask()))
        trials = optimizer.ask()
        optimizer.tell(bowl(trials))
        for target, (trial, survivor) in list(worked.items()):
            if np.allclose(trials[target], trial):
                np.testing.assert_allclose(optimizer.result().population[target], survivor)
                del worked[target]
        if not worked:
            break
    assert not worked


@pytest.mark.parametrize("seed", range(5))
def test_the_camel_recipe_by_config_alone(seed):
    def camel(point):
        x, y = point
        return 4 * x**2 - 2.1 * x**4 + x**6 / 3 + x * y - 4 * y**2 + 4 * y**4

    recipe = {
        "population": 20,
        "control": {"F": 0.8, "CR": 0.5},
        "repair": "clip",
        "update": "immediate",
        "selection": {"ties": "target"},
        "crossover": {"forced": "if-needed"},
        "stopping": {"name": "generations", "limit": 50},
    }
    result = diffolve.minimize(camel, [(-1.9, 1.9), (-1.1, 1.1)], config=recipe, seed=seed)
    assert (result.nit, result.nfev, result.stop_reason) == (50, 1020, "generations")
    assert result.fun == pytest.approx(-1.0316285, abs=1e-3)
    assert result.x * np.sign(result.x[0]) == pytest.approx([0.0898, -0.7127], abs=0.02)
