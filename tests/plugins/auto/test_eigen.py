"""Crossover in a rotated frame, and the control that decides how often to use it."""

import numpy as np
import pytest
from scipy import stats

import diffolve
from diffolve.authoring.draws import Stream
from diffolve_auto.eigen import DualShade, Eigen, masked_along, principal_axes
from support.scenes import assert_chances, outcome, points, scene


def cloud(n, d, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, d)) @ rng.normal(size=(d, d)) / 4
    return x, x + rng.normal(size=(n, d))


def crossed(x, mutants, params=None, bounds=None, CR=0.5, **options):
    eigen, run = Eigen(**{"chance": 1.0} | options), scene(points(x), bounds)
    eigen.on_start(run)
    return eigen.crossover(run, run.population, mutants, CR, params or {}, Stream.named(1, "test"))


def first_mask(n, d):
    return diffolve.binomial_mask(Stream.named(1, "test"), n, d, 0.5)


@pytest.mark.parametrize(("neighbours", "count"), [(1.0, 20), (0.5, 10), (0.33, 7)])
def test_formula(neighbours, count):
    x, mutants = cloud(20, 4)
    nearest = sorted(x, key=lambda member: np.linalg.norm(member - x[0]))[:count]
    axes = np.linalg.eigh(np.cov(nearest, rowvar=False))[1].T[::-1]
    expected = x.copy()
    for i, j in np.argwhere(first_mask(20, 4)):
        expected[i] += axes[j] * (axes[j] @ (mutants[i] - x[i]))
    assert crossed(x, mutants, neighbours=neighbours) == pytest.approx(expected)


def test_it_commutes_with_rotation_as_binomial_crossover_does_not():
    x, mutants = cloud(20, 5)
    turn = stats.ortho_group.rvs(5, random_state=1)
    assert crossed(x @ turn, mutants @ turn) == pytest.approx(crossed(x, mutants) @ turn)
    plain = crossed(x, mutants, chance=0.0)
    assert crossed(x @ turn, mutants @ turn, chance=0.0) != pytest.approx(plain @ turn)


def test_the_units_of_a_variable_do_not_matter():
    (x, mutants), units = cloud(12, 3), np.array([1e-200, 1, 1e200])
    trials = crossed(x * units, mutants * units, bounds=[(-9 * u, 9 * u) for u in units])
    assert trials / units == pytest.approx(crossed(x, mutants))


def test_a_column_says_which_trials_are_rotated():
    x, mutants = cloud(20, 4)
    odd = np.arange(20.0)[:, None] % 2
    expected = np.where(odd, crossed(x, mutants), np.where(first_mask(20, 4), mutants, x))
    assert crossed(x, mutants, {"eigen": odd}, chance=0.0) == pytest.approx(expected)


@pytest.mark.parametrize("n", [4, 30])
def test_full_crossover_gives_the_mutant(n):
    x, mutants = cloud(n, 8)
    assert crossed(x, mutants, CR=1.0) == pytest.approx(mutants)


@pytest.mark.parametrize(
    ("mask", "kept"),
    [
        ([1, 0, 0, 1], [0, 2, 0, 0]),
        ([0, 1, 1, 0], [1, 0, 3, 4]),
        ([0, 0, 0, 1], [0, 0, 3, 4]),  # a trial never merely copies its parent
    ],
)
def test_the_space_beyond_the_axes_counts_as_one_axis(mask, kept):
    axes, step = np.eye(4)[[1, 0]], np.array([[1.0, 2, 3, 4]])
    assert masked_along(axes, step, np.array([mask], bool)).tolist() == [kept]


def started(**options):
    control = DualShade(**options)
    control.on_start()
    return control


def test_each_memory_learns_from_its_own_trials():
    control = started(memory=2)
    F, CR = [0.2, 0.6, 0.9, 0.3], [0.1, 0.4, 0.7, 0.2]
    control.after_generation(outcome([1, 3, 5, 0], F=F, CR=CR, eigen=[0.0, 0.0, 1.0, 1.0]))
    plain, rotated = control.memories
    assert [*plain.F, *plain.CR] == pytest.approx([1.12 / 2, 0.5, 0.49 / 1.3, 0.5])
    assert [*rotated.F, *rotated.CR] == pytest.approx([0.9, 0.5, 0.7, 0.8])


def test_the_share_follows_the_faded_rates_of_success():
    control, rng = started(rate=0.3, floor=0.0), np.random.default_rng(0)
    tried, won = [2, 2], [1, 1]
    for _ in range(10):
        kinds = rng.integers(2, size=30)
        gain = rng.random(30) < np.where(kinds, 0.6, 0.2)
        control.after_generation(outcome(gain, F=[0.5] * 30, CR=[0.5] * 30, eigen=1.0 * kinds))
        tried, won = [0.7 * n for n in tried], [0.7 * n for n in won]
        for kind, success in zip(kinds, gain, strict=True):
            tried[kind] += 1
            won[kind] += success
        rates = [won[kind] / (tried[kind] + 1) for kind in (0, 1)]
        assert control.rotated_share == pytest.approx(rates[1] / sum(rates), abs=1e-3)


@pytest.mark.parametrize("winner", [0, 1])
def test_the_losing_kind_keeps_its_floor_and_its_own_memory(winner, rng):
    control = started(memory=1, floor=0.2)
    for _ in range(50):
        result = outcome([1 - winner, winner], F=[0.5, 0.5], CR=[0.3, 0.3], eigen=[0.0, 1.0])
        control.after_generation(result)
    params = control.control(points(np.zeros((5000, 1))), rng)
    assert_chances(params["eigen"].ravel(), {winner: 0.8, 1 - winner: 0.2})
    medians = [np.median(params["CR"][params["eigen"] == kind]) for kind in (0, 1)]
    assert medians == pytest.approx([0.5, 0.3] if winner else [0.3, 0.8], abs=0.02)


@pytest.mark.parametrize("scale", [1.0, 1e-200, 1e200])
def test_the_axes_of_few_points_in_many_variables_are_their_singular_vectors(scale):
    x = cloud(12, 300)[0]
    x -= x.mean(axis=0)
    expected = np.linalg.svd(x, full_matrices=False)[2][:11]
    assert abs(principal_axes(scale * x) @ expected.T) == pytest.approx(np.eye(11), abs=1e-9)


def test_equal_members_in_many_variables_have_no_axes_so_a_trial_is_its_mutant():
    x, mutants = np.ones((12, 300)), cloud(12, 300)[1]
    assert crossed(x, mutants) == pytest.approx(mutants)
