"""Deferred and immediate update, each against the textbook's loop."""

import itertools
import random
import tracemalloc
from typing import Any

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import diffolve
from support.runs import Recorded, rastrigin, sph
from support.scenes import assert_chances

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


@diffolve.component
class Spy:
    """DE/rand/1 or DE/best/1, which notes the rows of each trial that it builds."""

    base: str = "rand"
    built: Any = None
    reads_only_donors = True

    @diffolve.hookimpl
    def mutate(self, run, params, donors):
        rows = donors.draw(3)
        for number, own in zip(params["number"].ravel(), rows.T.tolist(), strict=True):
            self.built(int(number), own)
        a, b, c = run.population.x[rows]
        return (run.population.x[donors.best()] if self.base == "best" else a) + F * (b - c)


@settings(max_examples=60)
@given(
    seed=st.integers(0, 999),
    base=st.sampled_from(["rand", "best"]),
    selection=st.sampled_from(["greedy", "oldest", "crowding"]),
    random_targets=st.booleans(),
    pooled=st.booleans(),
)
def test_known_donors_give_the_plain_loop(seed, base, selection, random_targets, pooled):
    size, count, donors, targets = 20, 130, {}, []

    def control(run):
        return {"F": F, "CR": 1.0, "number": run.generation * size + np.arange(size)}

    def after_generation(outcome):
        targets.extend(outcome.targets)

    spy = Spy(base=base, built=lambda number, rows: donors.update({number: rows}))
    config = {
        "population": size,
        "update": {"name": "random", "immediate": True} if random_targets else "immediate",
        "control": control,
        "mutation": {"name": "pool", "parts": [spy, spy]} if pooled else spy,
        "selection": selection,
        "extras": [after_generation],
    }
    f = Recorded(rastrigin)
    result = diffolve.minimize(f, BOUNDS, config=config, budget=size + count, seed=seed)

    x, cursor = np.array(f.points[:size]), 0
    for number, target in enumerate(targets):
        a, b, c = x[donors[number]]
        trial = clipped_mutant(min(x, key=rastrigin) if base == "best" else a, b, c)
        np.testing.assert_array_equal(f.points[size + number], trial)
        rival = ((x - trial) ** 2).sum(axis=1).argmin() if selection == "crowding" else target
        if rastrigin(np.array(trial)) <= rastrigin(x[rival]):
            x[cursor % size if selection == "oldest" else rival] = trial
            cursor += 1
    assert len(targets) == count
    np.testing.assert_array_equal(result.population, x)


@pytest.mark.parametrize("pooled", [False, True])
def test_a_fresh_winner_is_as_likely_a_donor_as_any_other_member(pooled):
    donors = {}

    def control(run):
        return {"F": F, "CR": 1.0, "number": run.generation * 10 + np.arange(10)}

    spy = Spy(built=lambda number, rows: donors.update({number: rows}))
    mutation = {"name": "pool", "parts": [spy, spy]} if pooled else spy
    config = {"population": 10, "update": "immediate", "control": control, "mutation": mutation}
    diffolve.minimize(lambda x: 0.0, BOUNDS, config=config | {"extras": []}, budget=3010, seed=1)
    offsets = [(row - number) % 10 for number, rows in donors.items() for row in rows]
    assert_chances(offsets, dict.fromkeys(range(1, 10), 1))


@pytest.mark.parametrize("config", [{"update": "immediate"}, "lsrtde", "rdex"], ids=str)
@pytest.mark.parametrize("constrained", [False, True])
def test_independent_trials_are_evaluated_together_but_asked_for_singly(config, constrained):
    batches, asked = [], []

    def objective(x):
        batches.append(x.copy())
        return diffolve.Evaluation((x**2).sum(axis=1), inequalities=x[:, : int(constrained)])

    run = {"config": config, "budget": 700, "seed": 1}
    diffolve.minimize(objective, BOUNDS, vectorized=True, **run)
    optimizer = diffolve.Optimizer(BOUNDS, **run)
    while not optimizer.done:
        asked.append(x := optimizer.ask())
        optimizer.tell((x**2).sum(axis=1), inequalities=x[:, :1] if constrained else None)
    np.testing.assert_array_equal(np.concatenate(batches), np.concatenate(asked))
    assert {len(x) for x in asked[1:]} == {1}
    assert len(batches) < len(asked) / 2


def test_a_wrapper_of_select_gets_one_trial_at_a_time():
    sizes = set()

    @diffolve.hookimpl(wrapper=True)
    def select(trials):
        sizes.add(len(trials))
        return (yield)

    solve(sph, "immediate", 200, 1, population=30, extras=[select])
    assert sizes == {1}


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
