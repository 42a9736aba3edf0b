"""What a result says, for `minimize` and `maximize`."""

import json

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint

from diffolve import ConfigError, maximize, minimize
from support.runs import B2, Recorded, assert_same_run, never_called, sph


def test_its_config_repeats_a_run_that_had_no_seed():
    first = minimize(sph, B2, config={"repair": "reflect", "control": "dither"}, budget=200)
    assert_same_run(minimize(sph, B2, config=first.config), first)
    stored = json.loads(json.dumps(first.to_dict()))
    assert_same_run(minimize(sph, B2, config=stored["config"]), first)
    assert stored["seed"] == first.seed != minimize(sph, B2, budget=1).seed


def test_the_default_budget_is_ten_thousand_for_each_variable():
    assert minimize(sph, B2, vectorized=True).nfev == 20_000


def test_vectorized_and_scalar_runs_are_the_same():
    settings = {"budget": 300, "seed": 1, "constraints": [lambda x: 1 - x[..., 0]]}
    assert_same_run(minimize(sph, B2, vectorized=True, **settings), minimize(sph, B2, **settings))


@pytest.mark.parametrize(
    "bounds", [np.array(B2), Bounds([-5, -5], [5, 5]), zip([-5, -5], [5, 5], strict=True)]
)
def test_forms_of_bounds(bounds):
    assert_same_run(minimize(sph, bounds, budget=90, seed=1), minimize(sph, B2, budget=90, seed=1))


@pytest.mark.parametrize("count", [1, 3, 9])
def test_every_starting_point_is_evaluated_first(count):
    f, x0 = Recorded(), np.random.default_rng(1).random((count, 2))
    result = minimize(f, B2, x0=x0, config={"population": 5}, budget=30)
    np.testing.assert_array_equal(f.points[:count], x0)
    assert len(result.population) == 5


def test_args_reach_the_objective_but_not_the_constraints():
    constraints = [lambda x: x[0] - 1, LinearConstraint([[0, 1]], -np.inf, 2)]
    result = minimize(
        lambda x, to: sph(x - to), B2, args=(3,), constraints=constraints, budget=4000, seed=1
    )
    assert result.x == pytest.approx([1, 2], abs=1e-3)


@pytest.mark.parametrize(
    "settings",
    [
        {"x0": [9, 0]},
        {"x0": [0, 0, 0]},
        {"x0": [np.nan, 0]},
        {"args": 3},
        {"callback": 3},
        {"constraints": [3]},
        {"vectorized": "no"},
        {"equality_tolerance": -1},
    ],
    ids=str,
)
def test_a_bad_argument_is_named(settings):
    with pytest.raises(ConfigError, match=next(iter(settings)).rstrip("s")):
        minimize(never_called, B2, **settings)


def test_the_history_holds_true_records_and_ends_at_the_result():
    f = Recorded()
    result = minimize(f, B2, budget=999, seed=1)
    counts, values = result.history.T
    assert (np.diff(counts) > 0).all()
    np.testing.assert_array_equal(values, np.minimum.accumulate(f.values)[counts.astype(int) - 1])
    assert result.history[-1].tolist() == [999, result.fun]


@pytest.mark.parametrize(("answer", "nit"), [(True, 1), (np.True_, 1), (None, 4), (17, 4)])
def test_only_true_from_a_callback_stops_the_run(answer, nit):
    result = minimize(sph, B2, config={"population": 5}, budget=25, callback=lambda _: answer)
    assert (result.nit, result.nfev) == (nit, 5 + 5 * nit)
    assert result.stop_reason == ("callback" if nit == 1 else "budget")


def test_json_is_strict():
    data = minimize(lambda x: np.nan, B2, budget=5).to_dict()
    assert json.loads(json.dumps(data, allow_nan=False))["fun"] is None


def test_it_prints_what_it_found_and_claims_no_success():
    result = minimize(sph, B2, budget=77, seed=123)
    text = str(result)
    assert all(part in text for part in (f"{result.fun:.10g}", "77", "123", "budget"))
    assert "success" not in text


def test_maximize_mirrors_minimize_wherever_the_user_looks():
    def solve(search, sign):
        seen, config = [], {"stopping": {"name": "target", "value": sign * 3.001}}
        result = search(
            lambda x: sign * (3 + sph(x)), B2, config=config, seed=1, callback=seen.append
        )
        values = [result.fun, *result.history[:, 1], *result.population_values]
        return result, sign * np.array(values + [each.fun for each in seen])

    (low, low_values), (high, high_values) = solve(minimize, 1), solve(maximize, -1)
    assert (high.stop_reason, high.nfev) == ("target", low.nfev)
    assert -3.001 <= high.fun <= -3
    np.testing.assert_array_equal(high_values, low_values)


def test_a_failed_point_is_no_maximum():
    assert maximize(lambda x: np.nan if x[0] > 0 else x[0], B2, budget=200, seed=1).fun <= 0
    assert maximize(lambda x: np.nan, B2, budget=5).fun == -np.inf


def test_the_progress_bar_needs_no_standard_streams(monkeypatch):
    monkeypatch.setattr("sys.stdout", None)
    monkeypatch.setattr("sys.stderr", None)
    assert minimize(lambda x: x[0], [(0, 1)], budget=100, progress=True).nfev == 100
