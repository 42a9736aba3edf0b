"""`compat.method`, called as its users call it: through SciPy and through lmfit."""

import time
from concurrent.futures import ThreadPoolExecutor

import lmfit
import numpy as np
import pytest
from scipy import optimize
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint, rosen, rosen_der

import diffolve
from diffolve import ConfigError
from diffolve.compat import method

BOX = [(-5, 5)] * 2


def solve(fun=rosen, x0=(3, 3), bounds=BOX, options=(), **given):
    options = {"seed": 1, **dict(options)}
    return optimize.minimize(fun, x0, method=method, bounds=bounds, options=options, **given)


def bowl(x):
    return x @ x


def recording(seen):
    return lambda x: seen.append(x.copy()) or rosen(x)


def test_it_converges_and_counts_every_call():
    seen = []
    result = solve(recording(seen))
    assert isinstance(result, optimize.OptimizeResult)
    assert result.success and result.status == 0 and result.nfev == len(seen) < 4000
    assert result.x == pytest.approx([1, 1]) and result.fun == rosen(result.x)


@pytest.mark.parametrize("config", [None, "lshade"])
def test_with_a_tol_of_zero_it_is_minimize(config):
    ours = solve(tol=0, options={"budget": 300, "config": config})
    plain = diffolve.minimize(rosen, BOX, x0=[3, 3], config=config or "auto", budget=300, seed=1)
    assert (ours.fun, ours.nfev, ours.seed) == (plain.fun, 300, 1)


@pytest.mark.parametrize(
    "bounds", [Bounds(2, 4), Bounds([2, 2], [4, 4]), [(2, 4)], np.array([[2, 4], [2, 4]])]
)
def test_each_form_of_bounds_holds(bounds):
    assert solve(bowl, bounds=bounds).x.tolist() == [2, 2]


@pytest.mark.parametrize("bounds", [None, Bounds(), [(0, 1), (0, None)], [(-np.inf, 1), (0, 1)]])
def test_open_bounds_are_refused(bounds):
    with pytest.raises(ConfigError, match="needs finite bounds"):
        solve(bounds=bounds)


def test_a_start_outside_is_clipped_as_by_scipy():
    ours, theirs = [], []
    solve(recording(ours), x0=[9, -1], options={"budget": 20})
    optimize.minimize(recording(theirs), [9, -1], bounds=BOX)
    assert ours[0].tolist() == theirs[0].tolist() == [5, -1]


@pytest.mark.parametrize(
    "constraints",
    [
        {"type": "ineq", "fun": lambda x: x.sum() - 2},
        {"type": "INEQ", "fun": lambda x, least: x - least, "args": (1,), "jac": None},
        [{"type": "eq", "fun": lambda x: x[0] - 1}, LinearConstraint([0, 1], 1)],
        LinearConstraint([[1, 1]], 2, 3),
        (NonlinearConstraint(np.sum, 2, 2),),
    ],
)
def test_each_form_of_constraint_holds(constraints):
    result = solve(bowl, constraints=constraints)
    assert result.success and result.maxcv <= 1e-6
    assert result.x == pytest.approx([1, 1], abs=1e-4)


@pytest.mark.parametrize(("kind", "sign"), [("ineq", -1), ("eq", -1), ("eq", 1)])
def test_an_unmet_constraint_is_no_success(kind, sign):
    never = {"type": kind, "fun": lambda x: sign * (2 + x @ x)}
    result = solve(constraints=never, options={"budget": 200})
    assert (result.success, result.status) == (False, 4) and "constraints" in result.message
    assert result.maxcv == pytest.approx(2 + result.x @ result.x)


def test_no_value_is_no_success():
    result = solve(lambda x: np.nan, options={"budget": 50})
    assert not result.success and result.message == "No point was found that has a value."


@pytest.mark.parametrize(
    ("options", "field", "count", "status"),
    [
        ({"budget": 40}, "nfev", 40, 1),
        ({"maxfev": 40}, "nfev", 40, 1),
        ({"maxiter": 1}, "nit", 1, 2),
    ],
)
def test_a_limit_holds_and_is_no_success(options, field, count, status):
    result = solve(options=options)
    assert (result[field], result.status, result.success) == (count, status, False)


def test_another_algorithm_ends_by_tol_or_by_its_own_rule():
    loose, tight = (solve(bowl, tol=tol, options={"config": "jade"}) for tol in (0.1, 1e-3))
    assert loose.success and tight.success and loose.nfev < tight.nfev
    config = {"preset": "auto", "stopping": [{"name": "target", "value": 1.0}]}
    assert "target" in solve(options={"config": config}).message


def test_both_forms_of_callback_see_the_best_point_and_can_stop():
    points, results = [], []

    def third_is_last(intermediate_result):
        results.append(intermediate_result)
        if len(results) == 3:
            raise StopIteration

    assert solve(callback=points.append).success
    result = solve(callback=third_is_last)
    assert (result.success, result.status, result.nfev) == (False, 99, results[-1].nfev)
    assert [each.fun for each in results] == [*map(rosen, points[:3])]


def test_args_and_a_gradient_with_the_value():
    result = solve(lambda x, shift: (rosen(x - shift), rosen_der(x - shift)), args=2.0, jac=True)
    assert result.x == pytest.approx([3, 3])


def test_a_gradient_with_the_value_gives_no_thread_the_value_of_another():
    calls = []

    def slow(x):
        calls.append(x)
        time.sleep(0.001)
        return bowl(x), 2 * x

    with ThreadPoolExecutor(4) as threads:  # with so few points, two threads often have the same
        options = {"workers": threads, "integrality": [True] * 2, "budget": 100, "config": "jade"}
        result = solve(slow, bounds=[(2, 4)], jac=True, tol=0, options=options)
    assert len(calls) >= result.nfev == 100 and result.fun == 8


def test_what_a_callback_returns_is_ignored_as_by_scipy():
    assert optimize.minimize(bowl, [3, 3], callback=lambda x: True).success
    assert solve(callback=lambda x: True).success


def test_a_point_that_keep_feasible_bars_counts_but_is_not_evaluated():
    seen = []
    barrier = LinearConstraint([1, 1], 4, keep_feasible=True)
    result = solve(recording(seen), constraints=barrier, options={"budget": 100})
    assert min(map(sum, seen)) >= 4 and len(seen) < result.nfev == 100


def test_options_of_minimize_are_passed_on():
    options = {"integrality": [True, False], "budget": 60}
    assert solve(lambda x: bowl(x - 0.7), options=options).x[0] == 1


def test_only_disp_prints(capsys):
    solve(options={"budget": 20})
    assert not capsys.readouterr().out
    assert solve(options={"budget": 20, "disp": True}).message in capsys.readouterr().out


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"options": {"budgte": 9}}, "Did you mean 'budget'"),
        ({"options": {"maxFev": 9}}, "is spelt 'maxfev'"),
        ({"options": {"maxfev": 9, "budget": 9}}, "only one"),
        ({"tol": -1}, "tol or maxiter"),
        ({"bounds": [(0, 1)] * 3}, "each of the 2 variables"),
        ({"constraints": np.sum}, "a constraint must be"),
        ({"constraints": {"type": "less", "fun": np.sum}}, "a constraint must be"),
    ],
)
def test_bad_input_is_named(given, message):
    with pytest.raises(ConfigError, match=message):
        solve(**given)


def test_it_serves_basinhopping_whose_steps_leave_the_box():
    inner = {"method": method, "bounds": [(0, 2)] * 2, "options": {"seed": 1}}
    result = optimize.basinhopping(rosen, [0, 0], 2, stepsize=9, minimizer_kwargs=inner, rng=1)
    assert result.success and result.x == pytest.approx([1, 1])


def test_it_serves_lmfit_which_passes_no_bounds_of_its_own():
    t = np.linspace(0, 5, 40)
    params = lmfit.create_params(
        height={"value": 1, "min": 0, "max": 10}, rate={"value": 1, "min": 0, "max": 10}
    )
    fitter = lmfit.Minimizer(
        lambda p: p["height"] * np.sin(p["rate"] * t) - 3 * np.sin(7 * t), params
    )
    with pytest.raises(ConfigError, match="Through lmfit"):
        fitter.scalar_minimize(method)
    fit = fitter.scalar_minimize(method, bounds=[(-np.pi / 2, np.pi / 2)], options={"seed": 1})
    assert not fit.aborted and fit.params.valuesdict() == pytest.approx({"height": 3, "rate": 7})
