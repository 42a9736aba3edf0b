"""Objectives, bounds and constraints of the kinds that break optimizers."""

import math
import random
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import NonlinearConstraint

from diffolve import ConfigError, minimize
from diffolve.config import registry
from support.runs import B2, Recorded, assert_same_run, never_called, rastrigin, sph

REPAIRS = sorted(entry.name for entry in registry.entries("repair"))
both_ways = pytest.mark.parametrize("vectorized", [False, True])


@both_ways
def test_nan_on_half_the_box(vectorized):
    f = Recorded(lambda x: np.where(x[..., 0] < 0, np.nan, sph(x - 1)))
    result = minimize(f, B2, budget=4000, seed=1, vectorized=vectorized)
    assert result.fun < 1e-10
    assert result.x == pytest.approx([1, 1], abs=1e-5)
    assert result.nfailed == np.isnan(f.values).sum() > 0


@pytest.mark.parametrize("value", [math.nan, math.inf])
@pytest.mark.parametrize("constraints", [[], [lambda x: x[0]]])
def test_no_finite_value_anywhere(value, constraints):
    f = Recorded(lambda x: value)
    result = minimize(f, B2, budget=333, seed=1, constraints=constraints)
    assert len(f.points) == result.nfev == 333
    assert (result.fun, result.feasible) == (math.inf, False)
    assert "no finite value was seen" in str(result)


@pytest.mark.parametrize("elsewhere", [math.inf, 1e10])
@pytest.mark.parametrize("centre", [2.0, 4.5])
def test_a_basin_in_one_percent_of_the_box_is_found(elsewhere, centre):
    def f(x):
        return np.where((abs(x - centre) < 0.5).all(axis=1), sph(x - centre), elsewhere)

    found = [minimize(f, B2, budget=6000, seed=s, vectorized=True).fun < 1e-6 for s in range(10)]
    assert sum(found) >= 9


@pytest.mark.parametrize(
    ("returned", "said"),
    [
        (None, "None"),
        ("1.5", "str"),
        (1 + 2j, "complex"),
        (np.complex128(1), "complex"),
        ((1.0, 2.0), "tuple"),
        ((1.0,), "tuple"),
        (np.ones(2), r"shape \(2,\)"),
    ],
)
def test_a_return_that_is_no_number_is_refused_at_once(returned, said):
    f = Recorded(lambda x: returned)
    with pytest.raises((TypeError, ValueError), match=f"{said}.*expected"):
        minimize(f, B2)
    assert len(f.calls) == 1


@pytest.mark.parametrize(
    "function",
    [lambda x: sph(x)[1:], lambda x: x, np.sum, lambda x: None, lambda x: sph(x) + 0j],
    ids=["short", "matrix", "scalar", "none", "complex"],
)
def test_a_wrong_batch_is_refused_at_once(function):
    f = Recorded(function)
    with pytest.raises((TypeError, ValueError), match="expected"):
        minimize(f, B2, vectorized=True)
    assert len(f.calls) == 1


def test_a_square_batch_does_not_hide_the_transposed_layout():
    with pytest.raises(ValueError, match="transpose"):
        minimize(lambda x: sph(x.T), [(0, 1)] * 8, config={"population": 8}, vectorized=True)


@pytest.mark.parametrize(
    "returned", [np.array(3.0), np.array([3.0]), 3, np.float32(3), np.int8(3), Fraction(3)]
)
def test_any_single_real_number_is_accepted(returned):
    result = minimize(lambda x: returned, B2, budget=50)
    assert type(result.fun) is float and result.fun == 3


@both_ways
def test_functions_that_edit_their_point_change_nothing(vectorized):
    def then_wipe(function):
        def wiping(x):
            value = function(x)
            x[:] = 99
            return value

        return wiping

    def g(x):
        return 1 - x[..., 0]

    for constraints in ([], [g, g]):
        settings = {"budget": 400, "seed": 1, "vectorized": vectorized}
        result = minimize(
            then_wipe(sph), B2, constraints=[*map(then_wipe, constraints)], **settings
        )
        assert result.fun == sph(result.x)
        assert_same_run(result, minimize(sph, B2, constraints=constraints, **settings))


def test_an_objective_may_reuse_its_output_array():
    out = np.empty(10)

    def reusing(x):
        out[:] = sph(x)
        return out

    settings = {"config": {"population": 10}, "budget": 200, "seed": 1, "vectorized": True}
    assert_same_run(minimize(reusing, B2, **settings), minimize(sph, B2, **settings))


def test_what_a_callback_keeps_never_changes():
    kept = []
    minimize(sph, B2, budget=400, seed=1, callback=lambda now: kept.append((now, now.to_dict())))
    assert len(kept) > 1
    assert all(snapshot.to_dict() == then for snapshot, then in kept)


@pytest.mark.parametrize("error", [ZeroDivisionError("mine"), KeyboardInterrupt(), StopIteration()])
def test_an_exception_carries_the_best_of_all_finished_evaluations(error):
    def falling(x):
        if len(f.calls) == 499:
            raise error
        return -float(len(f.calls))

    f = Recorded(falling)
    with pytest.raises(type(error)) as caught:
        minimize(f, B2, seed=1)
    result = caught.value.diffolve_result
    assert caught.value is error
    assert (result.nfev, result.fun) == (499, -498)
    np.testing.assert_array_equal(result.x, f.points[-1])


@both_ways
@pytest.mark.parametrize("update", ["deferred", "immediate"])
@pytest.mark.parametrize("budget", [1003, 1, 2, 50, 1e4])
def test_the_budget_is_spent_exactly(budget, update, vectorized):
    f, config = Recorded(), {"population": 50, "update": update}
    result = minimize(f, B2, config=config, budget=budget, seed=1, vectorized=vectorized)
    assert len(f.points) == result.nfev == budget
    assert (result.stop_reason, result.fun) == ("budget", f.values.min())


@pytest.mark.parametrize("rule", ["spread", {"name": "stall", "generations": 30}])
@pytest.mark.parametrize(
    ("plain", "changed"),
    [
        (rastrigin, lambda x: rastrigin(x) + 1e4),
        (lambda x: sph(x - 1), lambda x: 1e-200 * sph(x - 1)),
    ],
    ids=["shifted", "scaled"],
)
def test_stopping_rules_solve_as_often_when_f_is_shifted_or_scaled(rule, plain, changed):
    def solved(f, seed):
        config = {"stopping": rule}
        return (
            plain(minimize(f, B2, config=config, budget=6000, seed=seed, vectorized=True).x) < 1e-6
        )

    expected = [solved(plain, seed) for seed in range(5)]
    assert [solved(changed, seed) for seed in range(5)] == expected
    assert any(expected)


@pytest.mark.parametrize("seed", range(5))
def test_a_plateau_is_no_convergence(seed):
    def f(x):
        return np.minimum(1, 4 * sph(x - 3))

    result = minimize(f, B2, config={"stopping": "spread"}, seed=seed, vectorized=True)
    assert result.stop_reason == "spread"
    assert result.x == pytest.approx([3, 3], abs=1e-6)


@pytest.mark.parametrize("repair", REPAIRS)
@pytest.mark.parametrize("value", [2, 0.1])
def test_a_fixed_variable_is_exact_under_every_repair(repair, value):
    f = Recorded()
    minimize(f, [(value, value), (-5, 5)], config={"repair": repair}, budget=400, seed=1)
    assert (f.points[:, 0] == value).all()


@pytest.mark.parametrize(
    "pair",
    [(5, -5), (0, math.inf), (math.nan, 1), (), (-1e308, 1e308), (0, None), ("0", "1"), (0, 1, 2)],
)
def test_bad_bounds_name_the_variable(pair):
    with pytest.raises(ConfigError, match="variable 1"):
        minimize(never_called, [(0, 1), pair])


@pytest.mark.parametrize("bounds", [[], {}, None, (0, 1), np.empty((0, 2))])
def test_bounds_without_a_variable_are_refused(bounds):
    with pytest.raises(ConfigError, match="variable"):
        minimize(never_called, bounds)


def test_a_tiny_bound_is_reached_exactly_and_never_passed():
    f = Recorded(lambda x: math.log(x[0]))
    assert minimize(f, [(1e-20, 1)], budget=2000, seed=1).x[0] == 1e-20
    assert f.points.min() == 1e-20 and f.points.max() <= 1


def test_the_widest_box_does_not_overflow():
    f = Recorded(lambda x: -abs(x).max())
    minimize(f, [(-1e300, 1e300)] * 2, config={"control": {"F": 1.99}}, budget=400, seed=1)
    assert abs(f.points).max() == 1e300


def test_x0_on_a_bound_is_evaluated_bit_for_bit():
    f = Recorded()
    minimize(f, [(0.1, 1.0)], x0=[0.1], budget=1)
    assert f.points.tolist() == [[0.1]]


@pytest.mark.filterwarnings("ignore:invalid value encountered in sqrt")
def test_a_nan_constraint_is_violated():
    at_least_one = NonlinearConstraint(lambda x: np.sqrt(x[0]), 1, np.inf)
    result = minimize(lambda x: x[0], [(-5, 5)], constraints=[at_least_one], budget=3000, seed=1)
    assert result.feasible
    assert result.fun == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_an_equality_is_met_within_its_tolerance(seed):
    line = NonlinearConstraint(lambda x: x[..., 0] + x[..., 1], 1, 1)
    result = minimize(sph, B2, constraints=[line], seed=seed, vectorized=True)
    assert result.feasible and abs(result.x.sum() - 1) <= 1e-6
    assert result.fun == pytest.approx(0.5, abs=1e-5)


def test_without_a_feasible_point_the_least_violating_one_is_reported():
    g = Recorded(lambda x: 1 + sph(x - 2))
    result = minimize(sph, B2, constraints=[g], budget=2000, seed=1)
    assert not result.feasible
    assert result.violation == g.values.min() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(("least", "feasible"), [(3, True), (6, False)])
def test_a_weak_penalty_does_not_decide_what_is_reported(least, feasible):
    f, config = Recorded(), {"constraint_handling": {"name": "penalty", "weight": 1e-9}}
    result = minimize(
        f, B2, config=config, constraints=[lambda x: least - x[0]], budget=2000, seed=1
    )
    assert abs(result.population).max() < 0.1, "the penalty steered away from the feasible region"
    assert (result.feasible, result.fun) == (feasible, sph(result.x))
    if feasible:
        assert result.fun == f.values[f.points[:, 0] >= least].min()


@pytest.mark.parametrize(
    ("config", "hint"),
    [
        ({"control": {"F": 2}}, "[0, 2)"),
        ({"control": {"CR": 7}}, "[0, 1]"),
        ({"population": 3}, "4"),
        ({"population": 5, "mutation": {"pairs": 2}}, "at least 6"),
        ({"update": "defered"}, "Did you mean 'deferred'"),
        ({"mutation": {"pairs": 2.9}}, "whole number"),
    ],
)
def test_a_bad_setting_is_refused_with_what_is_valid(config, hint):
    with pytest.raises(ConfigError) as caught:
        minimize(never_called, B2, config=config)
    assert hint in str(caught.value)


@pytest.mark.parametrize("seed", [None, 1])
def test_global_random_state_is_untouched(seed):
    def states():
        return random.getstate(), repr(np.random.get_state())  # noqa: NPY002

    before = states()
    minimize(sph, B2, budget=200, seed=seed)
    assert states() == before


def peak_bytes(dim, members, budget, **config):
    """With a value that improves all the time, which is the worst case for the history."""
    count = iter(range(10**9))

    def improving(x):
        return np.full(len(x), -float(next(count)))

    config = {"population": members, **config}
    minimize(improving, B2, config=config, budget=1, vectorized=True)  # loads modules
    tracemalloc.start()
    try:
        minimize(improving, [(0, 1)] * dim, config=config, budget=budget, seed=1, vectorized=True)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_does_not_grow_with_the_budget():
    short, long = (peak_bytes(10, 100, budget) for budget in (50_000, 300_000))
    assert long < short + 50_000 < 4_000_000


def test_memory_is_a_small_multiple_of_the_population():
    assert peak_bytes(1000, 1000, 4000) < 8 * (1000 * 1000 * 8)
