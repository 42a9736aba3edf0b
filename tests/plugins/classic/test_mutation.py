from collections import Counter
from itertools import permutations, product

import numpy as np
import pytest
from scipy import stats

from diffolve.authoring.donors import ListedDonors
from diffolve_classic.mutation import (
    BestBase,
    CurrentToBest,
    CurrentToRand,
    GlobalAndLocal,
    NearestBase,
    RandToBest,
    RandUniform,
    Trigonometric,
)
from support.scenes import assert_alike, assert_chances, mutants_of, points, scene

X = np.random.default_rng(0).normal(size=(6, 8))
# The least value is infeasible, so the best member is row 4.
MEMBERS = points(X, f=[3, -7, 5, 2, 1, 4], violation=[0, 1, 0, 0, 0, 0])
BEST = X[4]


def differences(donors):
    return sum(X[donors[i]] - X[donors[i + 1]] for i in range(0, len(donors), 2))


def others(target, count):
    return permutations([row for row in range(len(X)) if row != target], count)


def assert_uniform_over(mutants, possible):
    """Every mutant is one of the possible ones, and each choice of donors is as likely."""
    nearest = np.linalg.norm(mutants[:, None] - possible, axis=2).argmin(axis=1)
    np.testing.assert_allclose(mutants, possible[nearest], atol=1e-12)
    same = np.linalg.norm(possible[:, None] - possible, axis=2) < 1e-9
    first = same.argmax(axis=1)
    assert_chances(first[nearest], {row: same[row].sum() for row in first.tolist()})


@pytest.mark.parametrize("pairs", [1, 2])
@pytest.mark.parametrize("target", [0, 4])
@pytest.mark.parametrize(
    ("cls", "extra", "base"),
    [
        (BestBase, 0, lambda x, r1: BEST),
        (CurrentToBest, 0, lambda x, r1: x + 0.6 * (BEST - x)),
        (RandToBest, 1, lambda x, r1: r1 + 0.6 * (BEST - r1)),
    ],
)
def test_formula(cls, extra, base, target, pairs, rng):
    part, targets = cls(pairs=pairs), np.full(2000, target)
    mutants = mutants_of(part, scene(MEMBERS), targets, np.full((2000, 1), 0.6), rng)
    possible = [
        base(X[target], X[donors[0]]) + 0.6 * differences(donors[extra:])
        for donors in others(target, 2 * pairs + extra)
    ]
    assert_uniform_over(mutants, np.array(possible))
    assert part.min_population == 2 * pairs + extra + 1


@pytest.mark.parametrize("pairs", [1, 2])
def test_current_to_rand(pairs, rng):
    # With unit vectors for members, a mutant lists its coefficients.
    members, targets = points(np.eye(7)), np.arange(2100) % 7
    part = CurrentToRand(pairs=pairs)
    mutants = mutants_of(part, scene(members), targets, 1.5, rng)
    shares = 1 - mutants[np.arange(2100), targets]
    for mutant, U in zip(mutants, shares, strict=True):
        expected = [1 - U, U, *[1.5, -1.5] * pairs, *[0] * (5 - 2 * pairs)]
        assert sorted(mutant) == pytest.approx(sorted(expected))
    assert_alike(shares, stats.uniform.cdf)


@pytest.mark.parametrize(
    ("f", "sizes"),
    [
        ([3, -7, 5, 2, 0, 4], [3, 7, 5, 2, 0, 4]),
        ([0] * 6, [1] * 6),
        ([1e308] * 6, [1] * 6),
        ([1, np.inf, 2, np.inf, 3, 4], [1, 1e99, 2, 1e99, 3, 4]),
    ],
)
def test_trigonometric(f, sizes, rng):
    mutants = mutants_of(Trigonometric(chance=1), scene(points(X, f)), np.full(999, 0), 0.6, rng)
    possible = []
    for donors in others(0, 3):
        r1, r2, r3 = (X[row] for row in donors)
        p1, p2, p3 = (sizes[row] / sum(sizes[row] for row in donors) for row in donors)
        push = (p2 - p1) * (r1 - r2) + (p3 - p2) * (r2 - r3) + (p1 - p3) * (r3 - r1)
        possible.append((r1 + r2 + r3) / 3 + push)
    assert_uniform_over(mutants, np.array(possible))


def test_trigonometric_is_otherwise_rand(rng):
    mutants = mutants_of(Trigonometric(), scene(points(np.eye(4))), np.full(4000, 0), 0.6, rng)
    plain = [sorted(mutant) == [-0.6, 0, 0.6, 1] for mutant in mutants]
    assert_chances(plain, {True: 0.95, False: 0.05})


def test_current_to_rand_with_donors_that_may_coincide(rng):
    members, targets = points(np.eye(3)), np.zeros(4000, int)
    part, run = CurrentToRand(distinct=False), scene(members)
    # The difference is in hundreds, and what is left shows the step towards r1.
    mutants = mutants_of(part, run, targets, 100.0, rng)
    difference = (mutants / 100).round()
    towards = (mutants - 100 * difference)[:, 1:] > 1e-9
    chances = Counter(
        (r1 == 1, r1 == 2, *(members.x[r2] - members.x[r3]))
        for r1, r2, r3 in product(range(3), repeat=3)
    )
    assert_chances(np.hstack([towards, difference]), chances)


def test_current_to_rand_with_a_share_for_each_variable(rng):
    members, targets = points([[0, 0], *[[1, 1]] * 3]), np.zeros(4000, int)
    part = CurrentToRand(U_per="variable")
    shares = mutants_of(part, scene(members), targets, 0.5, rng)
    assert_alike(shares.max(axis=1), stats.beta(2, 1).cdf)  # as for two independent ones


@pytest.mark.parametrize("pairs", [1, 2])
def test_rand_uniform(pairs, rng):
    targets = np.arange(2100) % 7
    mutants = mutants_of(RandUniform(pairs=pairs), scene(points(np.eye(7))), targets, 1.5, rng)
    shares = -np.where(mutants > -1, mutants, 0).min(axis=1)
    for mutant, target, U in zip(mutants, targets, shares, strict=True):
        expected = [1, U, -U, *[1.5, -1.5] * (pairs - 1), *[0] * (6 - 2 * pairs)]
        assert sorted(mutant) == pytest.approx(sorted(expected)) and mutant[target] == 0
    assert_alike(shares, stats.uniform.cdf)


@pytest.mark.parametrize("target", range(6))
def test_nrand_starts_from_the_nearest_member(target, rng):
    bounds = [(-9, 9 + 50 * k) for k in range(8)]
    widths = np.ptp(bounds, axis=1)
    nearest = min(
        (row for row in range(6) if row != target),
        key=lambda row: sum(((X[row] - X[target]) / widths) ** 2),
    )
    mutants = mutants_of(NearestBase(), scene(MEMBERS, bounds), np.full(1000, target), 0.5, rng)
    possible = [X[nearest] + 0.5 * differences(donors) for donors in others(target, 2)]
    assert_uniform_over(mutants, np.array(possible))


@pytest.mark.parametrize("fixed", [True, False])
def test_global_and_local_blends_two_mutants(fixed, rng):
    run, targets, w = scene(MEMBERS), np.full(4000, 1), 0.3
    donors = ListedDonors(run, targets, rng, np.tile([0, 2], (4000, 1)))
    part = GlobalAndLocal(weight=w if fixed else None)
    params = {} if fixed else {"global weight": np.full((4000, 1), w)}
    mutants = part.mutate(run, MEMBERS.take(targets), 0.8, params, donors)
    possible = [
        w * (X[1] + 0.8 * (BEST - X[1]) + 0.8 * differences(far))
        + (1 - w) * (X[1] + 0.8 * (X[0] - X[1]) + 0.8 * differences(near))
        for far, near in product(others(1, 2), permutations([0, 2]))
    ]
    assert_uniform_over(mutants, np.array(possible))


def weights_for(members, targets, rng):
    steps = GlobalAndLocal().control(scene(members), members.take(targets), rng)
    next(steps)
    with pytest.raises(StopIteration) as end:
        steps.send({"F": 0.8, "CR": 0.9})
    return end.value.value["global weight"]


def test_the_weight_of_global_and_local_is_mutated_like_a_variable(rng):
    w = np.array([0.11, 0.93, 0.37, 0.58])
    members = points(np.eye(4), f=[2, 1, 0, 3], **{"global weight": w[:, None]})
    chances = Counter(
        round(min(max(w[0] + 0.8 * (w[2] - w[0]) + 0.8 * (w[i] - w[j]), 0.05), 0.95), 9)
        for i, j in permutations(range(4), 2)
    )
    assert_chances(weights_for(members, np.full(3000, 0), rng).ravel().round(9), chances)


def test_new_members_get_weights_within_the_limits(rng):
    drawn = weights_for(points(np.eye(200)), np.arange(200), rng)
    assert 0.05 <= drawn.min() < drawn.max() <= 0.95
    assert len(np.unique(drawn)) > 100
