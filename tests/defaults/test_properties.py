"""What the method implies, checked on the default components."""

import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import diffolve
from diffolve.authoring.draws import Stream
from diffolve.defaults.variation import Binomial, Rand
from support.runs import B2, finish, rastrigin, run_with_members, sph

seeds = st.integers(0, 2**32)
WIDE = [(-100, 100)] * 2


def cloud(seed, members=6):
    return np.random.default_rng(seed).normal(size=(members, 2)) @ [[2, 1], [0, 1]]


def mutants_of(x, targets, F, seed):
    run = run_with_members(x, WIDE)
    return Rand().mutate(
        run, F, diffolve.Donors(run, np.array(targets), Stream.named(seed, "test"))
    )


def crossed(parents, mutants, CR, seed=0, forced="always"):
    f = np.zeros(len(parents))
    points = diffolve.Points(parents, f, f)
    return Binomial(forced=forced).crossover(points, mutants, CR, Stream.named(seed, "test"))


def masks(d, CR, n=20_000, **options):
    return crossed(np.zeros((n, d)), np.ones((n, d)), CR, **options)


def rotation(angle):
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def test_the_defaults_are_rand_1_bin():
    algorithm = diffolve.Config().algorithm
    assert algorithm["control"] == {"name": "fixed", "F": 0.7, "CR": 0.9}
    assert algorithm["mutation"] == {"name": "rand", "pairs": 1}
    assert algorithm["crossover"] == {"name": "binomial", "forced": "always"}
    assert algorithm["selection"] == {"name": "greedy", "ties": "trial"}
    assert (algorithm["repair"]["name"], algorithm["update"]["name"]) == ("clip", "deferred")


def test_the_first_population_is_uniform_and_uncorrelated():
    x = diffolve.Optimizer([(2, 3), (-9, 1)], config={"population": 5000}, seed=1).ask()
    assert stats.kstest(x[:, 0], stats.uniform(2, 1).cdf).pvalue > 1e-3
    assert stats.kstest(x[:, 1], stats.uniform(-9, 10).cdf).pvalue > 1e-3
    assert abs(np.corrcoef(x.T)[0, 1]) < 0.05


@given(seeds, st.sampled_from(["deferred", "immediate"]))
def test_no_member_ever_gets_worse(seed, update):
    snapshots, config = [], {"population": 6, "update": update}
    diffolve.minimize(rastrigin, B2, config=config, budget=60, seed=seed, callback=snapshots.append)
    assert (np.diff([each.population_values for each in snapshots], axis=0) <= 0).all()
    assert all(each.fun == each.population_values.min() for each in snapshots)


@pytest.mark.parametrize(("ties", "survivors"), [("trial", 1), ("target", 0)])
def test_ties(ties, survivors):
    config = {"population": 5, "selection": {"ties": ties}}
    optimizer = diffolve.Optimizer(B2, config=config, budget=10, seed=1)
    batches = finish(optimizer, lambda x: np.ones(len(x)))
    np.testing.assert_array_equal(optimizer.result().population, batches[survivors])


@pytest.mark.parametrize(("CR", "mean"), [(0.9, 4.6), (0.1, 1.4)])
@pytest.mark.parametrize("as_column", [False, True])
def test_the_mask_takes_one_coordinate_and_a_share_of_the_rest(CR, mean, as_column):
    taken = masks(5, np.full((20_000, 1), CR) if as_column else CR)
    assert taken.sum(axis=1).mean() == pytest.approx(mean, abs=0.02)
    assert taken.mean(axis=0) == pytest.approx([mean / 5] * 5, abs=0.015)
    assert taken.any(axis=1).all()


@pytest.mark.parametrize(("d", "CR", "count"), [(5, 0.0, 1), (1, 0.0, 1), (1, 0.5, 1), (5, 1.0, 5)])
@pytest.mark.parametrize("forced", ["always", "if-needed"])
def test_the_mask_at_the_extremes(d, CR, count, forced):
    assert (masks(d, CR, forced=forced).sum(axis=1) == count).all()


def test_forcing_only_if_needed_adds_a_coordinate_to_empty_masks_alone():
    counts = masks(5, 0.3, forced="if-needed").sum(axis=1)
    assert counts.mean() == pytest.approx(5 * 0.3 + 0.7**5, abs=0.025)
    assert counts.min() == 1


@given(seeds, st.floats(0, 1))
def test_crossover_only_copies(seed, CR):
    parents, mutants = np.random.default_rng(seed).normal(size=(2, 7, 4))
    trials = crossed(parents, mutants, CR, seed)
    assert ((trials == parents) | (trials == mutants)).all()


@given(seeds)
def test_at_F_zero_the_mutant_is_another_member(seed):
    x = cloud(seed)
    for target, mutant in enumerate(mutants_of(x, range(6), 0.0, seed)):
        assert mutant.tolist() in np.delete(x, target, axis=0).tolist()


@pytest.mark.parametrize("rng", [Stream.named(1, "test"), np.random.default_rng(1)], ids=type)
def test_every_triple_of_other_members_is_equally_likely(rng):
    seen = Counter()
    for _ in range(1200):  # many small calls, so that the draws made ahead are used
        donors = diffolve.distinct_donors(rng, 5, np.arange(5), 3)
        seen.update(zip(range(5), *donors.tolist(), strict=True))
    assert set(seen) == set(itertools.permutations(range(5), 4))
    assert stats.chisquare(list(seen.values())).pvalue > 1e-3


@pytest.mark.parametrize("members", [4, 30])
def test_a_step_has_mean_zero_and_the_covariance_of_its_pool(members):
    x, targets, F = cloud(1, members), [0] * 100_000, 0.6
    steps = mutants_of(x, targets, F, 1) - mutants_of(x, targets, 0.0, 1)
    m = members - 1
    expected = F**2 * 2 * m / (m - 1) * np.cov(x[1:].T, bias=True)
    np.testing.assert_allclose(steps.mean(axis=0), 0, atol=0.03)
    np.testing.assert_allclose(np.cov(steps.T), expected, rtol=0.03)


@given(seeds, st.floats(0, 6.3), st.floats(-20, 20))
def test_mutation_commutes_with_rotation_and_translation(seed, angle, shift):
    def moved(x):
        return x @ rotation(angle) + shift

    x = cloud(seed)
    np.testing.assert_allclose(
        mutants_of(moved(x), range(6), 0.7, seed),
        moved(mutants_of(x, range(6), 0.7, seed)),
        atol=1e-12,
    )


def test_binomial_crossover_does_not_commute_with_rotation():
    parents, mutants, turn = cloud(1), cloud(2), rotation(0.7)
    assert not np.allclose(
        crossed(parents @ turn, mutants @ turn, 0.3), crossed(parents, mutants, 0.3) @ turn
    )


@given(seeds, st.lists(st.floats(0.01, 100), min_size=2, max_size=2), st.floats(-50, 50))
def test_the_search_commutes_with_scaling_and_shifting_each_variable(seed, scales, shift):
    def points(scale, shift):
        box = np.multiply(B2, np.c_[scale]) + np.c_[shift]
        optimizer = diffolve.Optimizer(box, config={"population": 8}, budget=80, seed=seed)
        # Rounded, so that a last digit cannot break a tie between points clipped alike.
        batches = finish(optimizer, lambda x: sph((x - shift) / scale - [1, 2]).round(6))
        return (np.vstack(batches) - shift) / scale

    np.testing.assert_allclose(points(scales, [shift, -shift]), points([1, 1], [0, 0]), atol=1e-8)
