"""The faults of SciPy's function that ours does not copy."""

import numpy as np
import pytest
import scipy.optimize
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint, OptimizeResult, minimize

from diffolve.compat import differential_evolution

pytestmark = pytest.mark.filterwarnings("ignore:delta_grad == 0.0", "ignore:Singular Jacobian")

BOX = [(-5, 5)] * 2
FAST = {"updating": "deferred", "vectorized": True, "polish": False}


def sphere(x):
    return (x * x).sum(axis=0)


def rastrigin(x):
    return (x * x + 10 - 10 * np.cos(2 * np.pi * x)).sum(axis=0)


def recording(function, seen):
    def recorded(x):
        seen.append(x.copy())
        return function(x)

    return recorded


@pytest.mark.parametrize("updating", ["immediate", "deferred"])
def test_nan_never_wins(updating):
    result = differential_evolution(
        lambda x: np.nan if x[0] < 0 else sphere(x - 1), BOX, rng=1, updating=updating
    )
    assert result.success
    np.testing.assert_allclose(result.x, [1, 1], atol=1e-6)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_no_value_anywhere(value):
    result = differential_evolution(lambda x: value, BOX, rng=1, maxiter=3)
    assert (result.success, result.fun, result.nfev) == (False, np.inf, 4 * 30)
    assert "No evaluation gave a finite value" in result.message


def test_a_nan_constraint_is_violated():
    root = NonlinearConstraint(lambda x: x[0] ** 0.5 if x[0] >= 0 else np.nan, 1, np.inf)
    result = differential_evolution(lambda x: x[0], [(-5, 5)], constraints=root, rng=1)
    assert result.success
    assert 1 <= result.fun < 1.01


@pytest.mark.parametrize("seed", range(3))
def test_nan_during_the_polish_loses_nothing(seed):
    def cliff(x):
        return np.nan if x[0] < 1 else x[0] + x[1] ** 2

    options = {"constraints": LinearConstraint([[1, 1]], ub=4), "rng": seed, "maxiter": 40}
    rough = differential_evolution(cliff, BOX, polish=False, **options)
    result = differential_evolution(cliff, BOX, **options)
    assert result.fun == cliff(result.x) <= rough.fun


@pytest.mark.parametrize("constraints", [(), LinearConstraint([[1, 1]], ub=10)])
@pytest.mark.parametrize(("sign", "end"), [(1, 1), (-1, 3)])
def test_integers_stay_whole_and_in_bounds(sign, end, constraints):
    seen = []
    result = differential_evolution(
        recording(lambda x: sign * x[0] + x[1] ** 2, seen),
        [(0.2, 3.7), (-1, 1)],
        integrality=[True, False],
        constraints=constraints,
        rng=1,
    )
    assert result.x[0] == end
    assert {x[0] for x in seen} == {1, 2, 3}


def test_the_polish_calls_nothing_outside_the_box():
    seen = []
    result = differential_evolution(
        recording(lambda x: x[0] + x[1] + x[2], seen),
        [(1e-20, 1), (0.1, 1), (2, 2)],
        constraints=NonlinearConstraint(recording(sphere, seen), 0, 5),
        rng=1,
    )
    assert "jac" in result
    assert (np.min(seen, axis=0) >= [1e-20, 0.1, 2]).all()
    assert (np.max(seen, axis=0) <= [1, 1, 2]).all()


def test_a_polisher_that_ignores_the_box_is_held_to_it():
    seen = []
    result = differential_evolution(
        recording(lambda x: sphere(x - 9), seen),
        BOX,
        polish=lambda func, x0, **_: minimize(func, x0, method="Nelder-Mead"),
        maxiter=1,
        rng=1,
    )
    assert (result.x.tolist(), result.fun) == ([5, 5], 32)
    assert np.max(seen) == 5
    assert result.nfev == len(seen)


@pytest.mark.parametrize(("length", "value"), [(1, 1), (1e-6, 1e-9), (1e6, 1e12)])
def test_the_polish_reaches_a_limit_from_inside_in_any_units(length, value):
    outside_a_ball = NonlinearConstraint(sphere, 4 * length**2, np.inf)
    result = differential_evolution(
        lambda x: value * sphere(x / length - [0.6, 0.8]),
        length * np.array(BOX),
        constraints=[outside_a_ball, Bounds()],
        maxiter=10,
        rng=1,
    )
    assert result.maxcv == 0
    assert result.fun == pytest.approx(value, rel=1e-8)
    np.testing.assert_allclose(result.jac * length / value, [1.2, 1.6], rtol=1e-3)


@pytest.mark.parametrize(
    ("constraint", "method"),
    [
        (Bounds(), "SLSQP"),
        (LinearConstraint([[1, 1]], 1, 1), "trust-constr"),
        (LinearConstraint([[1, 1]], 1, keep_feasible=True), "trust-constr"),
    ],
)
@pytest.mark.filterwarnings("ignore:differential evolution didn't find")
def test_the_polish_suits_the_constraints(constraint, method, capsys):
    options = {"constraints": constraint, "maxiter": 1, "disp": True, "rng": 1}
    result = differential_evolution(lambda x: sphere(x - 2), BOX, **options)
    assert capsys.readouterr().out.endswith(f"Polishing solution with '{method}'\n")
    np.testing.assert_allclose(result.x, 0.5 if constraint.lb == constraint.ub else 2, atol=1e-3)


def test_a_constraint_keeps_its_number_of_components():
    growing = NonlinearConstraint(lambda x: x[: 1 + (x[0] > 0)], -9, 9)
    with pytest.raises(RuntimeError, match="earlier points had"):
        differential_evolution(sphere, BOX, constraints=growing, rng=1)


def test_the_polish_never_trades_feasibility_for_value():
    result = differential_evolution(
        sphere,
        BOX,
        constraints=LinearConstraint([[1, 1]], lb=1),
        polish=lambda func, x0, **_: OptimizeResult(x=np.zeros(2), fun=0.0, success=True),
        rng=1,
    )
    assert (result.success, result.maxcv) == (True, 0)
    assert result.fun == pytest.approx(0.5, abs=0.01)


def test_an_unfinished_polish_is_judged_by_its_point():
    result = differential_evolution(
        sphere,
        BOX,
        polish=lambda func, x0, **_: OptimizeResult(x=np.zeros(2), fun=-1.0, success=False),
        maxiter=0,
        rng=1,
    )
    assert (result.fun, result.nfev) == (0, 31)


def test_the_polished_point_heads_the_population():
    result = differential_evolution(sphere, BOX, maxiter=1, rng=1)
    assert "jac" in result
    assert result.population_energies.tolist() == [sphere(x) for x in result.population]
    assert result.population[0].tolist() == result.x.tolist()


def test_x0_on_a_bound_is_evaluated_exactly():
    result = differential_evolution(sphere, [(0.1, 1.0)], x0=[0.1], maxiter=0, polish=False)
    assert result.x.tolist() == [0.1]


def test_functions_may_edit_their_point():
    def vandal(x):
        value = sphere(x - 1)
        x[:] = 0
        return value

    limit = NonlinearConstraint(vandal, 0, 9)
    for constraints in ((), limit):
        result = differential_evolution(vandal, BOX, constraints=constraints, maxiter=9, rng=1)
        assert result.fun == sphere(result.x - 1) < 0.1


@pytest.mark.parametrize(
    "function",
    [
        lambda x: rastrigin(x) + 1e4,
        lambda x: np.where(x[0] < -1, 1e10, rastrigin(x) + 1e4),
        lambda x: 1e-200 * rastrigin(x),
    ],
    ids=["offset", "offset and penalty", "underflowing deviation"],
)
def test_a_shift_or_scale_does_not_fake_success(function):
    def solved(f):
        runs = [differential_evolution(f, BOX, rng=seed, **FAST) for seed in range(10)]
        return sum(run.success and abs(run.x).max() < 0.02 for run in runs)

    assert solved(function) >= max(solved(rastrigin) - 2, 6)


def test_an_offset_does_not_end_the_search_along_a_valley():
    result = differential_evolution(
        lambda x: scipy.optimize.rosen(x) + 1e6, [(-5, 5)] * 3, rng=1, **FAST
    )
    assert result.success
    assert result.fun - 1e6 < 0.1


@pytest.mark.parametrize("seed", range(5))
def test_a_plateau_is_searched_until_its_hole_is_found(seed):
    result = differential_evolution(
        lambda x: np.minimum(1, 4 * sphere(x - 3)), BOX, rng=seed, **FAST
    )
    assert result.success
    np.testing.assert_allclose(result.x, [3, 3], atol=1e-6)


@pytest.mark.parametrize(("dim", "popsize"), [(1, 5), (2, 15), (20, 1)])
def test_drifting_together_on_a_plateau_is_no_success(dim, popsize):
    result = differential_evolution(
        lambda x: np.ones(x.shape[1]), [(0, 1)] * dim, popsize=popsize, maxiter=300, rng=1, **FAST
    )
    assert (result.success, result.nit) == (False, 300)


@pytest.mark.parametrize(
    "function",
    [
        sphere,
        lambda x: sphere(x) + 1,
        lambda x: x[0] ** 2,
        lambda x: x[0] ** 2 + 1,
        lambda x: sphere(x * x - 4) + 1,
        lambda x: (x[0] + x[1]) ** 2 + 1,
        lambda x: sphere(np.round(x)),
    ],
    ids=["zero", "one", "idle", "idle above zero", "four minima", "valley", "steps"],
)
def test_ordinary_problems_end_about_as_soon_as_in_scipy(function):
    ours, theirs = (
        [solver(function, BOX, rng=seed, **FAST) for seed in range(3)]
        for solver in (differential_evolution, scipy.optimize.differential_evolution)
    )
    assert all(run.success for run in ours)
    assert sum(run.nit for run in ours) <= 1.2 * sum(run.nit for run in theirs) + 3 * 15


CLOUD = np.random.default_rng(1).uniform(-1, 1, (10, 3))


@pytest.mark.parametrize("atol", [0, 1e-4])
@pytest.mark.parametrize(
    "options",
    [
        {"init": np.full((40, 3), 3.0)},
        {"init": 9 + CLOUD},
        {"init": CLOUD * [4, 4, 0] + [0, 0, 3]},
        {"init": CLOUD * [4, 4, 0.1] + [0, 0, 3], "integrality": [False, False, True]},
        {"init": CLOUD[:, :1] * [4, -4, 2], "recombination": 1},
    ],
    ids=["identical", "clipped", "one variable", "one integer", "on a line"],
)
def test_a_degenerate_start_is_no_success(options, atol):
    result = differential_evolution(
        lambda x: sphere(x - 1), [(-5, 5)] * 3, atol=atol, rng=1, **options, **FAST
    )
    assert result.fun > 1
    assert not result.success
    assert "too alike" in result.message
    assert result.nit < 200


@pytest.mark.parametrize("radius", [1e-9, 1e-5])
def test_a_tight_start_succeeds_only_if_it_gets_there(radius):
    runs = [
        differential_evolution(sphere, [(-5, 5)] * 3, init=3 + radius * CLOUD[:7], rng=seed, **FAST)
        for seed in range(6)
    ]
    stalled = [run for run in runs if run.fun > 1]
    assert stalled
    assert not any(run.success for run in stalled)


def test_a_tight_start_on_a_plateau_is_no_success():
    result = differential_evolution(
        lambda x: np.minimum(1, sphere(x - 3)), BOX, init=1e-3 * CLOUD[:, :2], rng=1, **FAST
    )
    assert (result.fun, result.success) == (1, False)


def test_a_narrow_start_round_the_minimum_succeeds():
    init = np.random.default_rng(1).uniform(-5, 5, (30, 2))
    result = differential_evolution(
        lambda x: sphere(x - 1) + 100, [(-1e6, 1e6)] * 2, init=init, rng=1, **FAST
    )
    assert result.success
    np.testing.assert_allclose(result.x, 1, atol=0.1)


def test_a_run_goes_on_from_another_s_population():
    first = differential_evolution(lambda x: sphere(x) + 1, BOX, rng=1, **FAST)
    second = differential_evolution(
        lambda x: sphere(x) + 1, BOX, init=first.population, tol=1e-8, rng=1, **FAST
    )
    assert second.success
    assert second.fun < first.fun


def test_members_may_agree_on_a_variable_that_has_one_value():
    bounds, whole = [(-5, 5), (2, 2), (0.5, 1.5)], [False, False, True]
    init = 5 * CLOUD
    assert differential_evolution(sphere, bounds, init=init, integrality=whole, rng=1).success


def test_a_met_atol_stops_the_run():
    t = np.linspace(0, 1, 20)

    def misfit(knot):
        basis = np.column_stack([np.ones_like(t), t, np.maximum(0, t - knot[0])])
        return sphere(basis @ np.linalg.lstsq(basis, 2 * t + 1)[0] - (2 * t + 1))

    ours, theirs = (
        solver(misfit, [(0, 1)], atol=1e-4, rng=1, polish=False)
        for solver in (differential_evolution, scipy.optimize.differential_evolution)
    )
    assert (ours.success, ours.nfev) == (True, theirs.nfev)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"func": lambda x: np.ma.sqrt(x[0] - 1) + 1},
        {"constraints": NonlinearConstraint(lambda x: np.ma.sqrt(x - 1), -9, 9)},
        {"constraints": NonlinearConstraint(lambda x: [np.ma.sqrt(x[0] - 1), x[0]], -9, 9)},
    ],
    ids=["objective", "constraint", "list of constraints"],
)
def test_masked_is_nan(options, vectorized):
    options = {"func": lambda x: x[0], "bounds": [(-5, 5)], **options}
    result = differential_evolution(**options, vectorized=vectorized, rng=1)
    assert result.success
    assert result.x[0] >= 1
    assert 1 <= result.fun < 1.05


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"updating": "deferred"},
        {"func": lambda x: np.emath.sqrt(x[0]), **FAST},
        {"func": sphere, "constraints": NonlinearConstraint(np.emath.sqrt, 0, 1)},
        {"func": sphere, "strategy": lambda i, population, rng: population[i] + 1j},
    ],
    ids=["immediate", "deferred", "vectorized", "constraint", "strategy"],
)
def test_complex_values_are_refused(options):
    options = {"func": lambda x: (float(x[0]) ** 0.5 - 2) ** 2 + 1, **options}
    with pytest.raises(TypeError, match="expected real numbers"):
        differential_evolution(bounds=[(-9, 9)], rng=1, **options)


@pytest.mark.parametrize("function", [lambda x: x[0] >= 2, lambda x: [x[0] >= 2, 1.0]])
def test_a_truth_value_counts_as_in_scipy(function):
    holds = NonlinearConstraint(function, 1, 1)
    result = differential_evolution(sphere, [(-5, 5)], constraints=holds, polish=False, rng=1)
    assert 2 <= result.x[0] < 2.1


@pytest.mark.parametrize(("rows", "integrality"), [(3, False), (2, [True, False])])
def test_the_polish_takes_more_equalities_than_variables(rows, integrality):
    sums = np.array([1, 2, 3])[:rows]
    equal = LinearConstraint(np.array([[1, 0], [0, 1], [1, 1]])[:rows], sums, sums)
    result = differential_evolution(sphere, BOX, constraints=equal, integrality=integrality, rng=1)
    assert (result.success, result.x.tolist()) == (True, [1, 2])
