import itertools

import numpy as np
import pytest
from diffolve_example.valleys import suite

import diffolve
from diffolve.testing import check_component


def test_the_mutation_keeps_the_contract():
    check_component("either-or")


@pytest.mark.parametrize("chance", [0, 0.3, 1])
def test_each_trial_of_the_preset_follows_one_of_the_two_formulas(chance):
    F, members = 0.6, np.random.default_rng(1).random((5, 3))
    config = {"preset": "either-or", "population": 5, "mutation.chance": chance, "control.F": F}
    optimizer = diffolve.Optimizer([(-9, 9)] * 3, x0=members, config=config, seed=1)
    optimizer.tell(np.zeros(len(optimizer.ask())))
    mutated = []
    for _ in range(100):
        for target, trial in enumerate(optimizer.ask()):
            triples = list(itertools.permutations(np.delete(members, target, axis=0), 3))
            either = [a + F * (b - c) for a, b, c in triples]
            other = [a + 0.8 * (b + c - 2 * a) for a, b, c in triples]
            fits = [np.isclose(trial, each).all(axis=1).any() for each in (either, other)]
            assert sum(fits) == 1
            mutated.append(fits[0])
        optimizer.tell(np.ones(5))  # all are rejected, so the members stay
    assert np.mean(mutated) == pytest.approx(chance, abs=0.07 if 0 < chance < 1 else 0)


def test_a_valley_turns_about_its_minimum():
    straight, turned = (problem.objective for problem in suite(angles=[0, 45], dim=2))
    assert straight(np.array([[1.0, 1], [2, 1], [1, 2]])) == pytest.approx([0, 1, 10_000])
    assert turned(np.array([[1.0, 1], [2, 0], [2, 2]])) == pytest.approx([0, 2, 20_000])


def test_the_preset_solves_a_turned_valley():
    (problem,) = suite(angles=[45], dim=4)
    assert problem.solve(config="either-or", budget=10_000, seed=1).fun < 1e-8


@pytest.mark.parametrize("options", [{"dim": 1}, {"angles": []}, {"angles": [float("inf")]}])
def test_the_suite_refuses_bad_options(options):
    with pytest.raises(diffolve.ConfigError, match=next(iter(options))):
        suite(**options)
