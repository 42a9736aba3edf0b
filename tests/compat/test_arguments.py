"""Each argument means what it does in SciPy. Where it can, SciPy itself is the oracle."""

import functools
import inspect
import itertools
import subprocess
import sys
import warnings

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
import scipy.stats
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint, minimize

import diffolve
from diffolve.compat import differential_evolution

BOTH = (differential_evolution, scipy.optimize.differential_evolution)
BOX = [(-5, 5)] * 2
SHORT = {"maxiter": 3, "polish": False, "rng": 1}


def sphere(x):
    return (x * x).sum(axis=0)


def test_the_signature_is_scipys_with_config():
    ours, theirs = (
        [(p.name, p.kind, p.default) for p in inspect.signature(solver).parameters.values()]
        for solver in BOTH
    )
    assert ours[: len(theirs)] == theirs
    assert [name for name, *_ in ours[-3:]] == ["seed", "config", "verify"]


def test_it_loads_on_first_use():
    script = (
        "import sys, diffolve\n"
        "assert not {'diffolve.compat', 'scipy'} & set(sys.modules)\n"
        "diffolve.compat.differential_evolution"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"maxiter": 0},
        {"popsize": 1},
        {"init": "sobol"},
        {"init": "halton"},
        {"init": "random", "x0": [1, 2]},
        {"x0": [[1, 1]]},
        {"init": np.linspace(-9, 9, 14).reshape(7, 2), "x0": [1, 2]},
        {"vectorized": True},
        {"vectorized": True, "workers": map},
        {"bounds": [(2, 2), (0, 1), (0, 1)]},
        {"bounds": [(5, -5)] * 2},
        {"bounds": Bounds([0, 0], 9)},
        {"bounds": [(-99, 99)] * 2, "integrality": True, "x0": [0.4, 1]},
        {"mutation": (1, 0.5), "recombination": 2},
        {"args": None},
        {"constraints": LinearConstraint(scipy.sparse.csr_array([[1.0, 1.0]]), ub=99)},
        {"constraints": [Bounds([-9, -9], [9, 9]), LinearConstraint([[1, 1]], ub=99)]},
    ],
    ids="-".join,
)
def test_results_have_scipys_fields_counts_and_shapes(options):
    ours, theirs = (solver(sphere, **{"bounds": BOX, **SHORT, **options}) for solver in BOTH)
    assert ours.keys() == theirs.keys()
    for field in ("nfev", "nit", "success", "message"):
        assert ours[field] == theirs[field]
    assert ours.population.shape == theirs.population.shape
    assert ours.fun == sphere(ours.x) == ours.population_energies[0]
    assert ours.fun == ours.population_energies.min()


@pytest.mark.parametrize(
    "options",
    [
        {"strategy": "best3bin"},
        {"mutation": 2},
        {"mutation": (0.5, np.nan)},
        {"init": "grid"},
        {"init": np.zeros((4, 2))},
        {"init": np.zeros((5, 3))},
        {"x0": [0, 6]},
        {"x0": [0, 1, 2]},
        {"bounds": [(0, np.inf)]},
        {"bounds": [(0, None)]},
        {"bounds": [(1, 0)], "polish": True},
        {"bounds": [(0.2, 0.8)], "integrality": True},
        {"integrality": [True] * 3},
        {"constraints": {"type": "ineq", "fun": sphere}},
        {"constraints": NonlinearConstraint(lambda x: x, [0] * 3, [1] * 3)},
        {"constraints": NonlinearConstraint(lambda x: x.T, 0, 1), "vectorized": True},
        {"workers": 0},
        {"workers": lambda func: []},
        {"workers": lambda func, points: [0.0]},
        {"maxiter": 2.5},
        {"seed": 1},
        {"func": lambda x: x},
        {"func": lambda x, missing: 0.0},
        {"func": lambda x: 1 / 0},
        {"strategy": lambda candidate, population, rng: {}[0]},
        {"callback": lambda x: None},
    ],
    ids="-".join,
)
def test_bad_input_raises_scipys_exception_type(options):
    options = {"func": sphere, "bounds": BOX, "updating": "deferred", **SHORT, **options}
    with pytest.raises(Exception) as theirs:
        scipy.optimize.differential_evolution(**options)
    with pytest.raises(theirs.type):
        differential_evolution(**options)


@pytest.mark.parametrize("listed", [False, True])
def test_a_dict_as_a_constraint_gets_its_translation(listed):
    given = {"type": "ineq", "fun": sphere}
    with pytest.raises(ValueError, match=r"is a dict.*NonlinearConstraint\(fun, 0, np.inf\)"):
        differential_evolution(sphere, BOX, constraints=[given] if listed else given)


@pytest.mark.parametrize("updating", ["immediate", "deferred"])
@pytest.mark.parametrize("workers", [1, map])
@pytest.mark.parametrize("vectorized", [False, True])
def test_overrides_warn_as_in_scipy(updating, workers, vectorized):
    def heard(solver):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            solver(sphere, BOX, updating=updating, workers=workers, vectorized=vectorized, **SHORT)
        return {(each.category, str(each.message)) for each in caught}

    ours, theirs = map(heard, BOTH)
    assert ours == theirs


def test_workers_and_vectorized_switch_to_deferred_updating():
    deferred = differential_evolution(sphere, BOX, updating="deferred", **SHORT).population
    assert (differential_evolution(sphere, BOX, **SHORT).population != deferred).any()
    for options in ({"workers": map}, {"vectorized": True}):
        with pytest.warns(UserWarning, match="overridden"):
            result = differential_evolution(sphere, BOX, **options, **SHORT)
        np.testing.assert_array_equal(result.population, deferred)


@pytest.mark.parametrize("updating", ["immediate", "deferred"])
def test_a_callable_strategy_sees_what_it_would_in_scipy(updating):
    init = np.random.default_rng(1).uniform(-5, 5, (7, 2))

    def calls(solver):
        seen = []

        def strategy(candidate, population, rng=None):
            seen.append([candidate, *population.ravel()])
            return 0.4 * population[0] - 0.5 * population[candidate - 2][::-1] + 0.01

        solver(sphere, BOX, strategy=strategy, init=init, updating=updating, **SHORT)
        return seen

    np.testing.assert_allclose(*map(calls, BOTH), atol=1e-12)


@pytest.mark.parametrize(
    ("keyword", "kind"), [("rng", np.random.Generator), ("seed", np.random.RandomState)]
)
def test_a_callable_strategy_gets_scipys_kind_of_rng(keyword, kind):
    kinds = set()

    def strategy(candidate, population, rng):
        kinds.add(type(rng))
        return population[candidate]

    differential_evolution(sphere, BOX, strategy=strategy, maxiter=1, **{keyword: 1})
    assert kinds == {kind}


@pytest.mark.parametrize(
    "options", [{}, {"config": {"repair": "reflect"}}, {"updating": "deferred", "vectorized": True}]
)
def test_the_objective_is_spared_infeasible_points(options):
    calls = []

    def guarded(x):
        assert (x[0] + x[1] >= 8).all()
        calls.append(x)
        return sphere(x)

    limit = NonlinearConstraint(lambda x: x[0] + x[1], 8, np.inf)
    result = differential_evolution(guarded, BOX, constraints=limit, polish=False, rng=1, **options)
    assert (result.success, result.maxcv, result.nfev) == (True, 0, len(calls))
    assert result.fun == pytest.approx(32, rel=0.01)


def test_an_infeasible_trial_must_be_no_worse_in_every_constraint():
    opposed = LinearConstraint([[1], [-10]], lb=[6, 60])
    init = np.linspace(-4, 4, 9)[:, None]
    result = differential_evolution(sphere, [(-5, 5)], constraints=opposed, init=init, **SHORT)
    assert set(result.population[1:, 0]) < set(init[:, 0])


def test_an_impossible_constraint_reports_its_least_violation():
    impossible = [LinearConstraint(np.eye(2), lb=[6, 7]), Bounds([-9, -9], [9, 9])]
    with pytest.warns(UserWarning, match="least infeasible"):
        result = differential_evolution(
            sphere,
            BOX,
            constraints=impossible,
            polish=functools.partial(minimize, method="SLSQP"),
            maxiter=50,
            rng=1,
        )
    np.testing.assert_allclose(result.constr, [[1, 2], [0, 0]], atol=0.01)
    assert result.maxcv == result.constr_violation == result.constr[0][1]
    assert not result.success
    assert f"MAXCV = {result.maxcv}" in result.message


@pytest.mark.parametrize(("tol", "atol"), [(1e-6, 0), (0, 1e-8)])
def test_the_run_ends_when_scipys_test_first_holds(tol, atol):
    held = []

    def watch(intermediate_result):
        values = intermediate_result.population_energies
        held.append(values.std() <= atol + tol * abs(values.mean()))
        assert intermediate_result.convergence == pytest.approx(tol * values.mean() / values.std())

    differential_evolution(lambda x: sphere(x) + 1, BOX, tol=tol, atol=atol, callback=watch, rng=1)
    assert held.index(True) == len(held) - 1


def test_disp_prints_each_generation_and_the_polish(capsys):
    best = []
    differential_evolution(
        sphere, BOX, maxiter=2, disp=True, callback=lambda x, convergence: best.append(sphere(x))
    )
    assert capsys.readouterr().out.splitlines() == [
        f"differential_evolution step 1: f(x)= {best[0]}",
        f"differential_evolution step 2: f(x)= {best[1]}",
        "Polishing solution with 'L-BFGS-B'",
    ]


@pytest.mark.parametrize("own", [{}, {"args": (2.0,)}])
def test_a_polisher_works_with_or_without_its_own_args(own):
    polish = functools.partial(minimize, **own)
    result = differential_evolution(
        lambda x, at: sphere(x - at), BOX, args=(2.0,), polish=polish, maxiter=1, rng=1
    )
    np.testing.assert_allclose(result.x, [2, 2], atol=1e-6)


@pytest.mark.parametrize("kind", [ValueError, KeyboardInterrupt])
def test_an_exception_carries_the_result_so_far(kind):
    values = []

    def failing(x):
        if len(values) == 100:
            raise kind
        values.append(sphere(x))
        return values[-1]

    with pytest.raises(kind) as caught:
        differential_evolution(failing, BOX, rng=1)
    so_far = caught.value.diffolve_result
    assert (so_far.fun, so_far.nfev, so_far.success) == (min(values), 100, False)


def test_it_serves_as_the_optimizer_of_scipy_stats_fit():
    data = np.random.default_rng(1).normal(3, 2, 100)
    optimizer = functools.partial(differential_evolution, rng=1)
    fit = scipy.stats.fit(scipy.stats.norm, data, [(-9, 9), (0.1, 9)], optimizer=optimizer)
    np.testing.assert_allclose(fit.params, [data.mean(), data.std()], rtol=1e-4)


class TestConfig:
    def test_a_mapping_changes_only_its_parts(self):
        options = {"popsize": 4, "updating": "deferred", **SHORT}
        changed = differential_evolution(sphere, BOX, config={"mutation": "rand"}, **options)
        named = differential_evolution(sphere, BOX, strategy="rand1bin", **options)
        np.testing.assert_array_equal(changed.population, named.population)

    def test_a_preset_runs_its_schedule_over_scipys_budget(self):
        result = differential_evolution(
            scipy.optimize.rosen, [(-5, 5)] * 4, config="lshade", **{**SHORT, "maxiter": 20}
        )
        assert (result.nfev, result.success) == (21 * 60, False)
        assert len(result.population) <= 5

    @pytest.mark.parametrize("config", ["jade", "DE/rand/1/bin", {"preset": "jde"}])
    def test_tol_still_ends_the_run(self, config):
        result = differential_evolution(sphere, BOX, config=config, rng=1)
        assert result.success
        assert result.fun < 1e-20

    def test_its_own_budget_and_seed_hold(self):
        config = diffolve.Config("jade", budget=333, seed=5)
        first, second = (
            differential_evolution(sphere, BOX, config=config, polish=False) for _ in range(2)
        )
        assert (first.nfev, first.fun) == (333, second.fun)

    def test_its_stopping_rules_apply_too(self):
        config = {"stopping": [{"name": "target", "value": 1e-3}]}
        result = differential_evolution(sphere, BOX, config=config, polish=False, rng=1)
        assert result.success
        assert "target" in result.message
        assert 1e-9 < result.fun <= 1e-3

    def test_a_plain_function_is_a_part(self):
        def third(run):
            return "third" if run.generation == 3 else None

        result = differential_evolution(sphere, BOX, config={"stopping": [third]}, rng=1)
        assert (result.nit, result.success) == (3, False)

    @pytest.mark.parametrize(
        "options", [{"strategy": "rand1bin"}, {"mutation": 0.5}, {"recombination": 0.9}]
    )
    def test_an_argument_that_it_would_override_is_refused(self, options):
        with pytest.raises(diffolve.ConfigError, match=next(iter(options))):
            differential_evolution(sphere, BOX, config="jade", **options)

    @pytest.mark.parametrize(("maxiter", "success"), [(5, False), (400, True)])
    def test_a_minimum_that_a_restart_left_behind_is_a_success(self, maxiter, success):
        result = differential_evolution(
            scipy.optimize.rosen, [(0, 2)] * 3, config="auto", rng=1, maxiter=maxiter
        )
        assert result.success == success

    @pytest.mark.filterwarnings("error")
    def test_a_whole_algorithm_has_no_update_order_to_override(self):
        result = differential_evolution(
            scipy.optimize.rosen, BOX, config="jade", vectorized=True, **SHORT
        )
        assert result.nfev <= result.nit + 2  # whole batches


def test_proposals_print_no_step_but_can_be_stopped(capsys):
    call = {"config": "auto", "maxiter": 60, "rng": 1, "polish": False, "disp": True}
    seen = []

    def note(intermediate_result):
        seen.append((intermediate_result.nit, intermediate_result.nfev))

    result = differential_evolution(sphere, BOX, callback=note, **call)
    steps = [line.split()[2] for line in capsys.readouterr().out.splitlines()]
    assert steps == [f"{n + 1}:" for n in range(result.nit)] and 1 < result.nit < len(seen)
    nfev = next(nfev for (before, _), (nit, nfev) in itertools.pairwise(seen) if nit == before)
    stopped = differential_evolution(
        sphere, BOX, callback=lambda intermediate_result: intermediate_result.nfev >= nfev, **call
    )
    assert stopped.nfev == nfev and "callback" in stopped.message
