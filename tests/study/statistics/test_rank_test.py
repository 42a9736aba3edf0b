import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from diffolve.study.statistics.rank_test import (
    Stratum,
    effect,
    effect_interval,
    holm,
    p_value,
    ranks,
)

tied_samples = st.lists(st.integers(0, 3), min_size=1, max_size=4).map(np.array)


def wins(level, reference):
    return sum((a < b) + (a == b) / 2 for a in level for b in reference)


def all_relabellings(level, reference):
    both = [*level, *reference]
    for chosen in itertools.combinations(range(len(both)), len(level)):
        yield wins([both[i] for i in chosen], np.delete(both, chosen))


@given(st.lists(st.tuples(tied_samples, tied_samples), min_size=1, max_size=2))
def test_effect_and_p_value_match_counting_every_case(pairs):
    strata = [Stratum.of(*pair) for pair in pairs]
    won, played = sum(wins(*pair) for pair in pairs), sum(len(a) * len(b) for a, b in pairs)
    sums = np.array([*map(sum, itertools.product(*(all_relabellings(*pair) for pair in pairs)))])
    assert effect(strata) == pytest.approx(won / played)
    assert p_value(strata) == pytest.approx(
        np.mean(abs(sums - played / 2) >= abs(won - played / 2))
    )


@pytest.mark.parametrize(("n", "method"), [(5, "exact"), (30, "exact"), (40, "asymptotic")])
def test_one_stratum_is_scipys_test(n, method):
    level, reference = np.random.default_rng(n).normal([[0], [0.8]], size=(2, n))
    expected = stats.mannwhitneyu(level, reference, method=method).pvalue
    assert p_value([Stratum.of(level, reference)]) == pytest.approx(expected)


def law_by_counting(level, reference):
    """The chance of each U, from every way to share out the groups of equal runs."""
    _, sizes = np.unique([*level, *reference], return_counts=True)
    big, law = sizes.argmax(), {}
    for counts in itertools.product(*(range(size + 1) for size in np.delete(sizes, big))):
        own = np.insert(counts, big, len(level) - sum(counts))
        if 0 <= own[big] <= sizes[big]:
            others = sizes - own
            u = own @ (others.sum() - others.cumsum() + others / 2)
            ways = math.prod(map(math.comb, sizes.tolist(), own.tolist()))
            law[u] = law.get(u, 0) + ways / math.comb(int(sizes.sum()), len(level))
    return law


def runs(*counts):
    """So many runs with the value 0, so many with 1, and so on."""
    return np.repeat(np.arange(len(counts)), counts)


@pytest.mark.parametrize(
    "pairs",
    [
        [(runs(51), runs(47, 1, 1, 1, 1))],
        [(runs(1000), runs(995, 1, 1, 1, 1, 1))],
        [(runs(2, 1, 997), runs(0, 0, 996, 3, 1))],
        [(runs(110, 0, 90), runs(90, 1, 108, 1))],
        [(runs(500, 500), runs(450, 550))],
        [(runs(30, 5), runs(2, 200, 3))],
        [(runs(51), runs(49, 1, 1))] * 3 + [(runs(1, 50), runs(0, 50, 1))],
    ],
)
def test_heavy_ties_give_the_exact_p_at_any_number_of_runs(pairs):
    strata = [Stratum.of(*pair) for pair in pairs]
    middle = sum(len(a) * len(b) for a, b in pairs) / 2
    expected = sum(
        math.prod(chance for _, chance in case)
        for case in itertools.product(*(law_by_counting(*pair).items() for pair in pairs))
        if abs(sum(u for u, _ in case) - middle) >= abs(sum(s.wins for s in strata) - middle)
    )
    assert p_value(strata) == pytest.approx(expected)


def test_a_problem_that_is_nearly_always_solved_matches_scipys_permutation_test():
    pair = runs(51), runs(47, 1, 1, 1, 1)
    method = stats.PermutationMethod(n_resamples=9999, rng=1)
    assert round(p := p_value([Stratum.of(*pair)]), 3) == 0.118
    assert p == pytest.approx(stats.mannwhitneyu(*pair, method=method).pvalue, abs=0.015)


@pytest.mark.parametrize(
    ("strata", "n", "solved"),
    [
        (1, 40, 0.9),
        pytest.param(12, 3, 0.5, marks=pytest.mark.slow),
        pytest.param(5, 15, 0.97, marks=pytest.mark.slow),
    ],
)
def test_heavy_ties_do_not_inflate_the_error_rate(strata, n, solved):
    rng = np.random.default_rng(1)
    samples = (rng.random((1000, strata, 2, n)) > solved).astype(float)
    p = np.array([p_value([Stratum.of(*pair) for pair in study]) for study in samples])
    assert np.mean(p <= 0.05) <= 0.06


@pytest.mark.parametrize(("shift", "strata"), [(0, 1), (1, 1), (3, 1), (1, 4)])
def test_the_interval_covers_the_true_effect(shift, strata):
    true = stats.norm.cdf(shift / np.sqrt(2))
    samples = np.random.default_rng(2).normal([[0], [shift]], size=(500, strata, 2, 10))
    intervals = [effect_interval([Stratum.of(*pair) for pair in study]) for study in samples]
    assert 0.93 <= np.mean([low <= true <= high for low, high in intervals]) < 1


@pytest.mark.parametrize(("misses", "strata"), [((0.02, 0.1), 1), ((0, 0.3), 1), ((0.2, 0.1), 4)])
def test_the_interval_covers_the_true_effect_when_most_runs_tie(misses, strata):
    true = 0.5 + (misses[1] - misses[0]) / 2
    samples = np.random.default_rng(2).random((300, strata, 2, 15)) < np.c_[list(misses)]
    intervals = [effect_interval([Stratum.of(*pair) for pair in study]) for study in 1 * samples]
    assert np.mean([low <= true <= high for low, high in intervals]) >= 0.93


def test_ties_do_not_stretch_the_interval_of_a_clear_difference_over_one_half():
    strata = [Stratum.of(np.zeros(8), np.zeros(8))] * 5 + [Stratum.of(np.ones(8), np.zeros(8))]
    assert p_value(strata) < 0.001
    assert effect_interval(strata)[1] < 0.5


def test_a_clean_sweep_of_few_runs_keeps_a_wide_interval():
    low, high = effect_interval([Stratum.of(np.arange(3), np.arange(3) + 9)])
    assert 0.3 < low < 0.7
    assert high == 1


@given(st.lists(st.floats(0, 1), max_size=8))
def test_holm_matches_its_definition(p):
    rising = sorted(p)
    expected = [min(1, max((len(p) - i) * q for i, q in enumerate(rising) if q <= x)) for x in p]
    assert holm(p).tolist() == pytest.approx(expected)


@given(st.lists(st.sampled_from([0, 1, 2, np.inf, -np.inf, np.nan]), min_size=12, max_size=12))
def test_ranks_are_scipys(values):
    table = np.reshape(values, (2, 6)).astype(float)
    np.testing.assert_array_equal(ranks(table), stats.rankdata(table, axis=1, nan_policy="omit"))
