"""The tables of errors and of evaluations to the target."""

import re
import statistics

import numpy as np
import pandas
import pytest
from scipy import stats

from diffolve import Config, Problem
from diffolve.study import Study
from diffolve.study.baselines import BASELINES
from diffolve.study.report.files import write_tables
from diffolve.study.running.job import solve
from diffolve.study.store import RunRecord
from support.studies import assert_compiles, ending_at, fill, noise, unknown


def study(problems, names="ab", **settings):
    return Study(problems=problems, variants={n: {} for n in names}, budget=100, **settings)


def written(results, folder):
    """Without the figures, which take most of a report's time."""
    write_tables(results._analysis, folder)


def cells(folder, name="errors"):
    """The rows of a LaTeX table, without the markup of marks."""
    text = re.sub(r"\\makebox\[.*?\]\[r\]\{(.*?)\}", r" \1", (folder / f"{name}.tex").read_text())
    text = re.sub(r"\\begin.tabular.\[t\]\S{9}(.*?)\\\\(.*?)\\end.tabular.", r"\1\\,\2", text)
    text = re.sub(r"\\addlinespace.*|\\parbox.*?raggedleft (.*?)\}|\\raggedright ", r"\1", text)
    rows = [line.removesuffix(r"\\").split("&") for line in text.splitlines() if "&" in line]
    return [[cell.strip() for cell in row] for row in rows]


def test_the_errors_are_those_of_the_runs_with_a_plain_rank_sum_test(tmp_path):
    def value(run):
        error = abs(noise(run)) + {"a": 9, "b": 9, "c": 0 if run.problem == "low" else 99}[run.name]
        return 5 + error if run.problem == "low" else 5 - error

    problems = [unknown("low", optimum=5), unknown("high", optimum=5, maximize=True)]
    written(fill(study(problems, "abc", seeds=7), tmp_path, value), tmp_path)
    runs, errors = (pandas.read_csv(tmp_path / f"{name}.csv") for name in ("runs", "errors"))
    np.testing.assert_allclose(runs["error"], abs(runs["fun"] - 5))
    samples = runs.groupby(["problem", "variant"])["error"].agg(list)
    assert len(errors) == 6
    for row in errors.itertuples():
        own = samples[row.problem, row.variant]
        kinds = statistics.mean, statistics.stdev, statistics.median, min, max
        found = row.mean, row.std, row.median, row.best, row.worst
        assert found == pytest.approx([kind(own) for kind in kinds])
        p = stats.mannwhitneyu(own, samples[row.problem, "a"], method="exact").pvalue
        assert np.isnan(row.p) if row.variant == "a" else row.p == pytest.approx(p)

    header, low, high, tally = cells(tmp_path)
    assert header == ["Problem", "a", "b", "c"]
    assert low[3] == rf"\textbf{{{errors['mean'][2]:.2e}}}\,$\pm${errors['std'][2]:.2e} +"
    assert high[3].endswith("$-$") and "textbf" not in high[3] + low[1] + low[2]
    assert tally[1:] == ["", "0/2/0", "1/0/1"]


@pytest.mark.parametrize(
    ("problem", "settings", "error"),
    [
        ({"suite": "bbob", "functions": [1], "dim": 2}, {}, 0),
        (unknown("p", optimum=0), {"precision": 1e-8}, 0),
        (unknown("p", optimum=0), {}, 2**-32),
    ],
)
def test_a_small_error_is_0_only_by_a_suites_rule_or_the_users(tmp_path, problem, settings, error):
    def value(run):
        return run.trial.case.info.optimum + (2**-32 if run.name == "a" else 2**-33)

    results = fill(study([problem], seeds=6, **settings), tmp_path, value)
    assert results.runs["error"][0] == results.errors["mean"][0] == pytest.approx(error, 1e-3, 0)
    assert (results.errors["p"][1] < 0.05) == bool(error)
    assert results.errors["outcome"][1] == "tie"  # both are within the precision


def test_runs_without_an_error_are_not_left_out_in_silence(tmp_path):
    def outcome(run):
        if run.problem == "offset":
            return 1e6 + (run.name == "b") + run.replicate / 8
        if run.name == "b" and run.replicate < 3:
            return ending_at(0.0, violation=1) if run.replicate == 1 else RunRecord(error="no")
        return 2.0 - (run.name == "b")

    problems = [unknown("known", optimum=0), unknown("offset", maximize=True)]
    results = fill(study(problems, seeds=5), tmp_path, outcome)
    assert results.runs["error"].notna().sum() == 8
    assert results.errors[["mean", "median", "best", "feasible", "measure"]].values.tolist() == [
        [2, 2, 2, 5, "error"],
        [np.inf, 1, 1, 3, "error"],
        [1e6 + 0.375, 1e6 + 0.375, 1e6 + 0.625, 5, "value"],
        [1e6 + 1.375, 1e6 + 1.375, 1e6 + 1.625, 5, "value"],
    ]
    written(results, tmp_path)
    _, known, offset, _ = cells(tmp_path)
    assert known[1].startswith(r"\textbf{2.00e+00}") and known[2] == r"3 of 5\,feasible ="
    assert offset[0] == "offset{*}" and offset[2].startswith(r"\textbf{1.0000014e+06}")


@pytest.mark.parametrize(
    ("problems", "names", "pages"),
    [
        (30, ["mine", "no archive", "no restart", "jSO", "RDEx", "L-SHADE"], 1),
        pytest.param(110, [f"v{i}" for i in range(4)], None, marks=pytest.mark.slow),
        (9, [*(f"variant {i}" for i in range(22)), "W" * 20, r"50%_a&b#{$ \x ~^ " * 2], None),
    ],
)
def test_the_latex_fits_the_page(tmp_path, problems, names, pages):
    listed = [unknown(f"Suite F{i} 10D", optimum=0) for i in range(problems - 1)]
    listed += [unknown("Suite F0x 10D" if pages else "a long & odd_name " * 9, optimum=0)]
    plan = study(listed, names, seeds=2)
    written(fill(plan, tmp_path, lambda run: 10 ** (4 * noise(run)) * (run.seed % 5 > 0)), tmp_path)
    assert (tmp_path / "errors.tex").read_text().count(r"$\pm$") == problems * len(names) + 1
    if pages:
        floated = r"\begin{table}[p]\caption{Errors}\input{errors}\end{table}"
        assert assert_compiles(tmp_path, floated) == pages
    assert_compiles(tmp_path, r"\input{errors}\input{speed}", "12pt")


def reaching_at(nfev):
    """With None, never."""
    trace = np.array([[1, 50.0], [nfev or 2, 0.0 if nfev else 1.0]])
    return RunRecord(fun=trace[-1, 1], violation=0, feasible=True, nfev=100, trace=trace)


def test_variants_that_both_solve_a_problem_are_told_apart(tmp_path):
    def outcome(run):
        rare = 5 if run.replicate <= 2 else None  # the fastest of all, when it gets there
        hits = {"a": 50 + run.replicate, "b": 20 + run.replicate, "c": rare}
        return reaching_at(hits[run.name] if run.problem == "easy" else None)

    problems = [unknown("easy", optimum=0), unknown("hard", optimum=0), unknown("open")]
    results = fill(study(problems, "abc", seeds=20), tmp_path, outcome)
    assert results.comparisons["all_tied"][results.comparisons["level"] == "b"].all()
    assert results.speed.drop(columns=["p", "outcome"]).values.tolist() == [
        ["easy", "a", 20, 20, 51, 60.5, 70, 60.5],
        ["easy", "b", 20, 20, 21, 30.5, 40, 30.5],
        ["easy", "c", 20, 2, 5, np.inf, np.inf, (2 * 5 + 18 * 100) / 2],
    ]
    assert results.speed["outcome"][1:].tolist() == ["win", "loss"]
    tested = results.speed_comparisons.query("problem == 'easy'")
    assert tested[["level", "effect", "verdict"]].values.tolist() == [
        ["b", 1, "better"],
        ["c", 0.1, "worse"],
    ]
    assert results.to_dict()["tests"] == len(results.comparisons) + len(results.speed_comparisons)
    assert any(each.startswith("b is faster than a in reaching") for each in results.findings)
    assert results.runs["nfev_to_target"].notna().sum() == 42
    written(results, tmp_path)
    assert cells(tmp_path, "speed")[1][2] == r"\textbf{30}\,(20/20) +"

    written(fill(study(problems[1:], "abc", seeds=20), tmp_path, outcome), tmp_path)
    assert not [*tmp_path.glob("speed.*")]


@pytest.mark.parametrize(
    ("method", "sign"), [(Config("jade"), 1), (Config("lsrtde"), -1), (BASELINES["cma-es"], -1)]
)
def test_a_run_notes_the_very_evaluation_that_reaches_each_power_of_ten(method, sign):
    errors = []

    def objective(x):
        value = sign * (x @ x + 3)
        errors.append(sign * value - 3 if x[0] <= 1 else np.inf)
        return value

    problem = Problem(
        name="p",
        objective=objective,
        bounds=[(-5, 5)] * 2,
        constraints=[lambda x: x[0] - 1],
        optimum=sign * 3,
        maximize=sign < 0,
    )
    spent, values = solve(problem, method, 2000, seed=1).trace.T
    for bar in (1, 0.1, 1e-2, 1e-3, 1e-4):
        first = next(number for number, error in enumerate(errors, 1) if error <= bar)
        assert spent[sign * values - 3 <= bar][0] == first
