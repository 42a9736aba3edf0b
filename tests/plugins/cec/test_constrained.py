import pickle

import numpy as np
import pytest
from pymoo.problems import get_problem
from scipy.optimize import minimize

from diffolve.study import Study
from diffolve_cec import suite
from support.studies import ending_at, fill

# The numbers of variables, inequalities and equalities in table 3 of the technical report.
SIZES = """13 9 0, 20 2 0, 10 0 1, 5 6 0, 4 2 3, 2 2 0, 10 8 0, 2 2 0, 7 4 0, 8 6 0, 2 0 1, 3 1 0,
    5 0 3, 10 0 3, 3 0 2, 5 38 0, 6 0 4, 9 13 0, 15 5 0, 24 6 14, 7 1 5, 22 1 19, 9 2 4, 2 2 0"""


def test_each_problem_has_the_variables_and_constraints_of_the_report():
    for problem, sizes in zip(suite(2006), SIZES.split(","), strict=True):
        counts = {-np.inf: 0, 0: 0}
        for each in pickle.loads(pickle.dumps(problem.constraints)):
            counts[each.lb] += each.fun(problem.bounds.T).shape[1]
        assert [problem.dim, *counts.values()] == [*map(int, sizes.split())], problem.name
        assert (problem.official_budget, problem.equality_tolerance) == (500_000, 1e-4)


@pytest.mark.parametrize("number", [n for n in range(1, 25) if n != 20])
def test_a_descent_from_the_known_solution_ends_at_the_published_value(number):
    (problem,) = suite(2006, [number])

    def slack(x):
        rows = [(each.lb, each.fun(x[None])[0]) for each in problem.constraints]
        return np.concatenate([-c if lb else np.append(1e-4 - c, 1e-4 + c) for lb, c in rows])

    start = np.atleast_2d(get_problem(f"g{number}").pareto_set())[0]
    if number == 17:  # the objective jumps at 100, and the optimum lies just below
        problem.bounds[1, 1] = start[1] = 100 - 1e-12
    found = minimize(
        lambda x: problem.objective(x[None])[0],
        start,
        method="SLSQP",
        bounds=problem.bounds,
        constraints={"type": "ineq", "fun": slack},
        options={"ftol": 1e-12, "maxiter": 0 if number == 22 else 30},  # g22's can be beaten
    )
    assert slack(found.x).min() > -1e-6
    assert found.fun == pytest.approx(problem.optimum, rel=1e-7)


def test_a_study_solves_problems_with_either_kind_of_constraint(tmp_path):
    problems = [{"suite": "cec", "year": 2006, "functions": [8, 11, 24]}]
    results = fill(Study(problems=problems, budget=5000, seeds=1, precision=1e-4), tmp_path)
    assert list(results.runs.error) == [0, 0, 0]


def test_a_run_that_beats_a_best_known_value_is_named_and_shown_by_its_value(tmp_path):
    problems = [{"suite": "cec", "year": 2006, "functions": [20, 22, 24]}]
    ends = {"g20": ending_at(0.2, 1), "g22": 236.37, "g24": -5.5080132716 - 1e-10}
    results = fill(Study(problems=problems, seeds=2), tmp_path, lambda run: ends[run.problem[-3:]])
    assert any("beat the stated optimum of CEC2006 g22 (236.37 " in s for s in results.findings)
    assert list(results.errors.measure) == ["value", "value", "error"]
    assert list(results.errors["mean"]) == [np.inf, 236.37, 0]
    assert list(results.performance.best_error.dropna()) == [0]
