import numpy as np
import pytest
from scipy.optimize import NonlinearConstraint

from diffolve import Choice, Config, Integer, Problem, Real
from diffolve.study.baselines import BASELINES
from diffolve.study.running.job import solve

every_baseline = pytest.mark.parametrize("rival", BASELINES.values(), ids=BASELINES)


def watched(function):
    def objective(x):
        objective.seen.append(x.copy())
        return function(x)

    objective.seen = []
    return objective


@every_baseline
@pytest.mark.parametrize("budget", [1, 503])
def test_the_budget_is_spent_exactly_within_the_box(rival, budget):
    objective = watched(lambda x: np.nan if x[0] < -2 else np.sum((x - 1) ** 2))
    problem = Problem(name="p", objective=objective, bounds=[(-5, 5), (2, 2)])
    outcome = solve(problem, rival, budget, seed=1)
    seen = np.array(objective.seen)
    assert len(seen) == outcome.nfev == budget
    assert (abs(seen[:, 0]) <= 5).all()
    assert (seen[:, 1] == 2).all()
    if budget > 1:
        assert outcome.fun == np.nanmin([*map(objective, seen)]) == objective(outcome.x) < 1.01
        assert outcome.trace[-1, 1] == outcome.fun


@every_baseline
def test_constraints_are_met_and_counted_once_for_each_point(rival):
    objective, limit = watched(lambda x: -np.sum(x**2)), watched(np.sum)
    problem = Problem(
        name="p",
        objective=objective,
        bounds=[(-5, 5)] * 2,
        constraints=[NonlinearConstraint(limit, 2, np.inf)],
        maximize=True,
    )
    outcome = solve(problem, rival, 500, seed=1)
    assert len(objective.seen) == len(limit.seen) == 500
    assert outcome.feasible
    assert (-3 if rival.name == "random" else -2.1) < outcome.fun <= -2
    assert (outcome.trace[:, 1] <= -2).all()
    assert (np.diff(outcome.trace, axis=0) > 0).all()


@every_baseline
def test_mixed_variables_get_valid_values_and_x0_comes_first(rival):
    objective = watched(lambda p: p["n"] + p["rate"] + (p["kind"] == "a"))
    bounds = {"n": Integer(1, 3), "rate": Real(1e-6, 1, log=True), "kind": Choice(["a", "b"])}
    x0 = {"n": 3, "rate": 0.1, "kind": "a"}
    outcome = solve(Problem(name="p", objective=objective, bounds=bounds, x0=x0), rival, 200, 1)
    assert objective.seen[0] == x0
    assert {p["n"] for p in objective.seen} == {1, 2, 3}
    assert outcome.fun < 1.001


@every_baseline
def test_an_objective_without_any_value_ends_with_the_budget(rival):
    problem = Problem(name="p", objective=lambda x: np.nan, bounds=[(0, 1)] * 2)
    outcome = solve(problem, rival, 200, seed=1)
    assert (outcome.nfev, outcome.fun, outcome.feasible) == (200, np.inf, False)


@every_baseline
def test_the_seed_alone_decides_the_run(rival):
    problem = Problem(name="p", objective=lambda x: np.sum(np.sin(9 * x)), bounds=[(-5, 5)] * 3)
    first, again, other = (solve(problem, rival, 150, seed).fun for seed in (1, 1, 2))
    assert first == again != other


def test_no_baseline_depends_on_the_scale_or_offset_of_values():
    def ends(scale, offset):
        problem = Problem(
            name="p", objective=lambda x: scale * np.sum(abs(x - 1)) + offset, bounds=[(-5, 5)] * 3
        )
        return [solve(problem, rival, 300, seed=1).x.tolist() for rival in BASELINES.values()]

    assert ends(1, 0) == ends(2.0**-46, 0) == ends(1, 1000)


def test_cma_es_solves_a_mixed_integer_ellipsoid():
    weights, centre = 10 ** np.linspace(0, 6, 6), np.array([1, -2, 3, 0.3, 0.3, 0.3])
    problem = Problem(
        name="p",
        objective=lambda x: (x - centre) ** 2 @ weights,
        bounds=[(-5, 5)] * 6,
        integrality=[True] * 3 + [False] * 3,
        vectorized=True,
    )
    assert solve(problem, BASELINES["cma-es"], 2500, seed=1).fun < 1e-8


@every_baseline
def test_a_few_infeasible_integer_points_still_use_up_the_budget(rival):
    settings = {
        "bounds": [(0, 1)] * 2,
        "integrality": [True] * 2,
        "constraints": [lambda x: 5 - x.sum()],
    }
    outcome = solve(Problem(name="p", objective=np.sum, **settings), rival, 60, seed=1)
    assert (outcome.nfev, outcome.violation) == (60, 3)


@pytest.mark.parametrize("preset", ["auto", "lshade"])
def test_a_constrained_trace_starts_at_the_first_feasible_point(preset):
    objective = watched(lambda x: -np.sum((x - 1) ** 2))
    problem = Problem(
        name="p",
        objective=objective,
        bounds=[(-5, 5)] * 3,
        constraints=[lambda x: 9 - x.sum()],
        maximize=True,
    )
    outcome = solve(problem, Config(preset), 600, seed=1)
    count, x = next((n, x) for n, x in enumerate(objective.seen, 1) if x.sum() >= 9)
    assert outcome.trace[0].tolist() == [count, objective(x)]
    assert (np.diff(outcome.trace, axis=0) >= 0).all()
    assert outcome.fun == outcome.trace[-1, 1]
    assert outcome.fun == problem.solve(config=preset, budget=600, seed=1).fun
