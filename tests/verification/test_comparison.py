"""The comparison alone, on functions that are called in this process."""

import numpy as np
import pytest
from scipy import stats

from diffolve.verification import comparison
from diffolve.verification.comparison import (
    Witness,
    mismatch_with_stored,
    mismatch_with_worker,
    sample_size,
    typical_sizes,
)
from support.noises import NOISES


def witnessed(function, seed, count=200):
    """The best of some random points, the others, and their typical size."""
    points = np.random.default_rng(seed).uniform(-5, 5, (count, 3))
    found = [Witness(x, np.atleast_1d(function(x))) for x in points]
    found = [each for each in found if np.isfinite(each.row).all()]
    best = min(found, key=lambda each: each.row[0])._replace(picked=True)
    return [best, *found], typical_sizes(np.array([each.row for each in found]))


def probing(function, calls=None):
    def probe(points):
        if calls is not None:
            calls.extend(points)
        return [np.atleast_1d(function(x)) for x in points]

    return probe


@pytest.mark.parametrize("stored, repeated", [(1, 4), (249, 4), (1000, 20), (10**6, 200)])
def test_two_percent_are_repeated_within_limits(stored, repeated):
    assert sample_size(stored) == repeated


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("count", [4, 20])
def test_an_unchanged_noisy_function_raises_no_alarm(noise, count):
    for seed in range(100):
        rng = np.random.default_rng([seed, 1])
        function = lambda x, rng=rng: NOISES[noise](x, rng)  # noqa: E731
        (witnesses, sizes), probe = witnessed(function, seed, 60), probing(function)
        assert mismatch_with_stored(witnesses, count, probe, sizes) is None
        assert mismatch_with_worker(witnesses[0], probe, sizes) is None


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize("change", [lambda x: 5, lambda x: 20 * np.sign(x[0])])
def test_a_changed_noisy_function_is_found_within_forty_more_evaluations(declared, change):
    for seed in range(20):
        rng, calls = np.random.default_rng([seed, 1]), []
        witnesses, sizes = witnessed(lambda x, rng=rng: x @ x + rng.normal(), seed)
        probe = probing(lambda x, rng=rng: x @ x + change(x) + rng.normal(), calls)
        found = mismatch_with_stored(witnesses, 20, probe, sizes, noisy=declared)
        assert found.what == "the objective" and len(calls) <= 60


def test_a_changed_constraint_is_found_beside_a_noisy_objective():
    rng = np.random.default_rng(0)
    witnesses, sizes = witnessed(lambda x: np.array([rng.normal(), x[0]]), 0)
    probe = probing(lambda x: np.array([rng.normal(), x[0] + 1e-3]))
    found = mismatch_with_stored(witnesses, 4, probe, sizes)
    assert found.what == "a constraint" and found.now == pytest.approx(found.then + 1e-3)


def test_a_function_that_agrees_costs_one_evaluation_for_each_point():
    (witnesses, sizes), calls = witnessed(lambda x: x @ x, 0), []
    assert mismatch_with_stored(witnesses, 20, probing(lambda x: x @ x, calls), sizes) is None
    assert len(calls) == 20


@pytest.mark.parametrize("scale", [1e-200, 1, 1e4])
def test_rounding_is_allowed_and_a_small_change_is_not_at_any_scale(scale):
    witnesses, sizes = witnessed(lambda x: scale * (x @ x), 0)
    witnesses.insert(0, Witness(np.zeros(3), np.zeros(1)))
    rounded = probing(lambda x: scale * ((x @ x + 1) - 1 + 1e-15))
    assert mismatch_with_stored(witnesses, 20, rounded, sizes) is None
    assert mismatch_with_stored(witnesses, 20, probing(lambda x: scale * (x @ x + 1e-7)), sizes)


def test_a_change_near_the_optimum_is_found_in_a_very_wide_box():
    witness, sizes = Witness(np.ones(3), np.zeros(1)), np.array([1e30])
    assert mismatch_with_stored([witness], 4, probing(lambda x: 1e-6), sizes).now == 1e-6


def test_tiny_noise_does_not_explain_a_large_mismatch():
    rng, witness = np.random.default_rng(0), Witness(np.ones(3), np.zeros(1))
    probe = probing(lambda x: 3 + 1e-4 * rng.normal())
    assert mismatch_with_worker(witness, probe, np.ones(1)).now == pytest.approx(3, abs=0.01)


def test_single_precision_may_round_more_but_a_count_may_not():
    witnesses, sizes = witnessed(lambda x: float(np.float32(x @ x)), 0)
    probe = probing(lambda x: float(np.float32(x) @ np.float32(x)))
    assert mismatch_with_stored(witnesses, 50, probe, sizes) is None
    witnesses, sizes = witnessed(lambda x: 1e6, 0)
    assert mismatch_with_stored(witnesses, 4, probing(lambda x: 1e6 + 1), sizes).now == 1e6 + 1


@pytest.mark.parametrize("noisy", [False, True])
def test_an_error_and_another_number_of_constraints_are_mismatches(noisy):
    witnesses, sizes = witnessed(lambda x: x @ x, 0)
    error = OSError("no licence")
    found = mismatch_with_stored(witnesses, 4, lambda xs: [error] * len(xs), sizes, noisy=noisy)
    assert found.error is error
    found = mismatch_with_stored(witnesses, 4, probing(lambda x: [x @ x, 0]), sizes, noisy=noisy)
    assert str(found) == "a problem with other constraints"


@pytest.mark.parametrize("hits, tries", [(0, 0), (3, 10), (15, 19), (40, 40)])
def test_the_chance_is_that_of_the_binomial_distribution(hits, tries):
    expected = stats.binom.sf(hits - 1, tries, 1 / 3)
    assert comparison._chance_of_so_many(hits, tries) == pytest.approx(expected)
