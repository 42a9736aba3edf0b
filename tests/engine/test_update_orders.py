"""Deferred and immediate update, each against the textbook's loop."""

import itertools
import random
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import diffolve
from support.runs import Recorded, rastrigin, sph

SIZE, DIM, F = 6, 3, 0.7
BOUNDS = [(-5, 5)] * DIM
UPDATES = ["deferred", *({"name": "immediate", "ahead": ahead} for ahead in (1, 4, 12))]


def plain_loop(members, f, trial_for, count, immediate):
    """The trials in order, and the last population."""
    x, values, trials = [*members], [f(each) for each in members], []
    for number in range(count):
        target = number % len(x)
        if immediate or target == 0:
            donors = [*x]
        trial = trial_for(number, target, donors)
        trials.append(trial)
        if (value := f(trial)) <= values[target]:
            x[target], values[target] = trial, value
    return trials, x


def clipped_mutant(a, b, c):
    return [min(max(p + F * (q - r), -5), 5) for p, q, r in zip(a, b, c, strict=True)]


def solve(f, update, count, seed, **parts):
    config = {"population": SIZE, "update": update, **parts}
    return diffolve.minimize(f, BOUNDS, config=config, budget=SIZE + count, seed=seed)


@given(st.integers(0, 999), st.sampled_from(UPDATES), st.integers(1, 60))
def test_with_scripted_draws_the_run_is_the_plain_loop_bit_for_bit(seed, update, count):
    rng = np.random.default_rng(seed)
    picks = [rng.permutation(np.delete(range(SIZE), n % SIZE))[:3] for n in range(60)]
    picks, masks = np.array(picks), rng.random((60, DIM)) < 0.7

    def control(run):
        return {"F": F, "CR": 0.0, "number": run.generation * SIZE + np.arange(SIZE)}

    def mutate(run, params):
        a, b, c = run.population.x[picks[params["number"][:, 0].astype(int)].T]
        return a + F * (b - c)

    def crossover(parents, mutants, params):
        return np.where(masks[params["number"][:, 0].astype(int)], mutants, parents.x)

    def trial_for(number, target, x):
        mutant = clipped_mutant(*(x[row] for row in picks[number]))
        return np.where(masks[number], mutant, x[target])

    f = Recorded(rastrigin)
    result = solve(f, update, count, seed, control=control, mutation=mutate, crossover=crossover)
    trials, last = plain_loop(f.points[:SIZE], rastrigin, trial_for, count, update != "deferred")
    np.testing.assert_array_equal(f.points[SIZE:], trials)
    np.testing.assert_array_equal(result.population, last)


@pytest.mark.parametrize("update", UPDATES, ids=str)
def test_each_default_trial_comes_from_the_population_that_its_order_prescribes(update):
    f = Recorded()
    result = solve(f, update, 60, seed=1)
    members, trials = f.points[:SIZE], f.points[SIZE:]

    def replay(immediate):
        explained = []

        def trial_for(number, target, x):
            others = x[:target] + x[target + 1 :]
            mutants = [clipped_mutant(*triple) for triple in itertools.permutations(others, 3)]
            taken = np.isclose(mutants, trials[number], rtol=0, atol=1e-13)
            kept = trials[number] == x[target]
            explained.append(((taken | kept).all(axis=1) & taken.any(axis=1)).any())
            return trials[number]

        return plain_loop(members, sph, trial_for, 60, immediate)[1], all(explained)

    last, explained = replay(immediate=update != "deferred")
    assert explained
    np.testing.assert_array_equal(result.population, last)
    assert not replay(immediate=update == "deferred")[1], "the other order must not explain it"


def test_building_ahead_keeps_the_distribution_of_one_at_a_time():
    """On a slope, where fresh winners matter most, and close enough to tell the orders apart."""
    size, count, runs = 12, 96, 150
    members = np.random.default_rng(0).random((size, 2))
    rng = random.Random(0)

    def trial_for(number, target, x):
        a, b, c = rng.sample(x[:target] + x[target + 1 :], 3)
        forced = rng.randrange(2)
        return [
            a[j] + F * (b[j] - c[j]) if rng.random() < 0.9 or j == forced else x[target][j]
            for j in range(2)
        ]

    def by_loop(immediate):
        return np.sum(plain_loop(members.tolist(), sum, trial_for, count, immediate)[1])

    def by_engine(seed):
        config = {"population": size, "update": "immediate"}
        settings = {"config": config, "x0": members, "budget": size + count, "seed": seed}
        return diffolve.minimize(sum, [(-1e6, 1e6)] * 2, **settings).population_values.sum()

    engine = [by_engine(seed) for seed in range(runs)]
    assert stats.ks_2samp(engine, [by_loop(True) for _ in range(600)]).pvalue > 1e-3
    assert stats.ks_2samp(engine, [by_loop(False) for _ in range(600)]).pvalue < 1e-4


def test_an_immediate_update_takes_little_more_memory_than_a_deferred_one():
    def peak(immediate):
        stopping = {"name": "generations", "limit": 1}
        config = {"preset": "lsrtde", "population": 300, "stopping": stopping}
        tracemalloc.start()
        diffolve.minimize(sum, [(0, 1)] * 400, config=config | {"update.immediate": immediate})
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak(True) < 1.5 * peak(False)
