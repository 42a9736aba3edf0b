"""Published results: how their file is read, and which tables they join."""

import csv
import math

import numpy as np
import pytest
from scipy import stats

from diffolve import ConfigError, Problem
from diffolve.study import Study, load_results
from support.commands import diffolve, write
from support.studies import assert_compiles, fill, noise

pytestmark = pytest.mark.filterwarnings("error")


def problem(name, **fields):
    return Problem(name=name, objective=np.sum, bounds=[(0, 1)] * 2, **fields)


PROBLEMS = [
    problem("low", optimum=2700),
    problem("high", optimum=10, maximize=True),
    problem("open"),
]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def study_of(text, problems=PROBLEMS, baseline=(), **settings):
    with open("paper.csv", "w", encoding="utf-8", newline="") as file:
        file.write(text)
    baselines = [{"results": "paper.csv", **dict(baseline)}]
    return Study(problems=problems, baselines=baselines, **{"budget": 100, "seeds": 4} | settings)


def above_the_optimum(run):
    return {"low": 2705, "high": 5}.get(run.problem, 5) + noise(run)


def published(study, folder):
    runs = fill(study, folder, above_the_optimum).runs
    return runs[runs["stop_reason"] == "published"]


@pytest.mark.parametrize(
    "text",
    [
        "problem,error,fun\nlow,1.5,\nhigh,0.25,\nopen,,-1234.5\n",
        "problem;fun\nlow;2 701,500\nhigh;9,750\nopen;-1 234,500\n",
        "fun,problem\n2701.5,low\n9.75,high\n-1234.5,open",
        "\ufeffTable 3\r\n\r\nRun;Problem ;FUN\r\n1; LOW;2.701,5\r\n;;\r\n1;high;9,75E+00\r\n"
        "1;'open;−1234,5\r\n",
        "problem\terror\tfun\nlow\t1.5\t2.7e3\nhigh\t0.25\t10\nopen\t0\t-1234.5\n",
    ],
)
def test_errors_and_values_are_read_as_people_save_them(tmp_path, text):
    runs = published(study_of(text), tmp_path)
    assert runs["fun"].tolist() == [2701.5, 9.75, -1234.5]
    assert runs["error"].tolist()[:2] == [1.5, 0.25]
    assert runs[["seed", "nfev", "seconds", "nfev_to_target"]].isna().all(axis=None)


@pytest.mark.parametrize("optimum", [100, 300, 1800, 2700])
def test_errors_at_the_floor_or_just_below_zero_count_as_zero(tmp_path, optimum):
    text = "problem,error\np,1e-8\np,-1e-13\np,0\np,2e-8\n"
    study = study_of(text, [problem("p", optimum=optimum)], precision=1e-8)
    runs = fill(study, tmp_path, lambda run: optimum + 1).runs
    assert runs["error"].tolist()[4:] == pytest.approx([0, 0, 0, 2e-8], abs=1e-12)


def test_failed_and_infeasible_runs_rank_last(tmp_path):
    text = "problem,fun,violation\nhigh,inf,\nhigh,99,0.5\nhigh,9,0\n"
    runs = published(study_of(text), tmp_path)
    assert runs["feasible"].tolist() == [False, False, True] and runs["fun"].min() == -math.inf
    assert load_results(tmp_path).errors.set_index("variant").loc["paper", "feasible"] == 1


def test_an_infeasible_run_may_have_a_negative_error(tmp_path):
    runs = published(study_of("problem,error,violation\nlow,-50,0.3\nhigh,-2,1\n"), tmp_path)
    assert runs["fun"].tolist() == [2650, 12] and not runs["feasible"].any()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("function,error\nlow,1\n", "needs a header with 'problem', and 'error' or 'fun'"),
        ("problem,mean\nlow,1\n", "needs the columns 'problem', .*; it has problem, mean"),
        ("problem,error\nlow,1\nlwo,1\n", "line 3: unknown problem: 'lwo'.*Valid: high, low, open"),
        ("problem,error\n,1\n", "line 2: it names no problem"),
        ("problem,error\n", "no row for any of the problems low, high, open"),
        ("problem,error\nlow,\n", "line 2: it has no error and no fun"),
        ("problem,error\nlow,-0.5\n", "line 2: the error -0.5 is negative"),
        ("problem,error\nlow,1 ± 2\n", "line 2: error = '1 ± 2' is not a number"),
        ("problem,error\nopen,1\n", "an error needs an optimum, and problem 'open' has none"),
        ("problem,fun,violation\nlow,1,-1\n", "violation -1 is negative"),
        ("problem,fun,feasible\nlow,1,no\n", "'feasible', but the study reads 'violation'"),
        ("Algorithm,problem,error\na,low,1\nb,low,2\n", "several algorithms"),
        ("Method,problem,error\na,low,1\nb,low,2\n", "several algorithms"),
        ("problem,Run,FEs,error\nlow,1,10,5\nlow,1,99,2\n", "line 3: .*'low' has run 1 twice"),
        ("problem,dim,seed,error\nlow,2,7,5\nLOW,9,7,2\n", "line 3: .*'low' has seed 7 twice"),
    ],
)
def test_a_bad_file_is_refused_with_what_was_expected(text, message):
    with pytest.raises(ConfigError, match=f"baseline 1: paper.csv.*{message}"):
        study_of(text)


def test_runs_that_differ_in_any_label_or_have_none_are_all_kept(tmp_path):
    text = "problem,run,seed,error\nlow,1,7,1\nlow,2,7,1\nhigh,1,7,1\nlow,,,1\nlow,,,1\n"
    assert len(published(study_of(text), tmp_path)) == 5


def test_rows_of_other_problems_are_skipped_on_request(tmp_path):
    study = study_of("problem,error\nlow,1\nother,2\n", baseline={"skip_other_problems": True})
    assert published(study, tmp_path)["problem"].tolist() == ["low"]


def test_a_measure_is_refused_beside_published_results():
    with pytest.raises(ConfigError, match="measure 'len', which cannot be computed for published"):
        study_of("problem,error\nlow,1\n", measure=len)


def test_published_runs_join_the_tests_in_their_own_numbers_and_have_no_curves(tmp_path):
    theirs = {"low": np.arange(9) / 2 + 0.1, "high": np.array([0.5, 7])}
    text = "problem,error\n" + "".join(f"{p},{e}\n" for p, errors in theirs.items() for e in errors)
    fill(study_of(text), tmp_path, above_the_optimum)
    (tmp_path / "paper.csv").unlink()
    results = load_results(tmp_path)
    runs, errors = results.runs, results.errors.set_index(["variant", "problem"])
    for name, found in theirs.items():
        ours = runs[(runs["variant"] == "base") & (runs["problem"] == name)]["error"]
        row = errors.loc["paper", name]
        assert (row["runs"], row["mean"]) == (len(found), pytest.approx(found.mean()))
        assert row["p"] == pytest.approx(stats.mannwhitneyu(found, ours, method="exact").pvalue)
    assert results.variants["anytime"].isna().tolist() == [False, True]
    assert results.to_dict()["runs"] == {"planned": 12, "stored": 12, "failed": 0}
    said = "paper was not run here: it has published results, with 2 to 9 runs on 2 of 3 problems."
    assert said in results.findings[0] and "rest on the 2 problems" in results.findings[0]
    results.write_report(tmp_path)
    for file in ("report.html", "errors.tex", "table.tex"):
        assert "paper was not run here" in (tmp_path / file).read_text()
    for figure in ("convergence", "ecdf"):
        assert ">paper<" not in (tmp_path / "figures" / f"{figure}.svg").read_text()
    assert "paper" in (tmp_path / "figures" / "heatmap.svg").read_text()


def test_published_runs_have_no_speed_even_where_they_solved_the_problem(tmp_path):
    study = study_of("problem,error\nlow,0\n", PROBLEMS[:1])
    results = fill(study, tmp_path, lambda run: 2700)
    assert results.speed["variant"].tolist() == ["base"] and results.speed_comparisons.empty
    assert results.performance["solved"].tolist() == [4, 1]


def test_an_edited_file_is_noticed(tmp_path):
    fill(first := study_of("problem,error\ncamel,1\n", ["camel"]), tmp_path)
    second = study_of("problem,error\ncamel,2\n", ["camel"])
    with pytest.raises(ConfigError, match="changed after it was made"):
        first.run(tmp_path)
    assert second.estimate(tmp_path).missing == 0
    with pytest.warns(UserWarning, match="the published results of 'paper' changed"):
        runs = second.run(tmp_path, report=False).runs
    assert runs["error"].tolist()[-1] == pytest.approx(2)


def test_names_stay_text_in_the_page_the_latex_and_the_csv_files(tmp_path):
    names = ["=1+1", r"<script>\input{a}$_%&", '@sum("a,b")']
    cells = ["'=1+1", names[1], '"@sum(""a,b"")"']
    text = "problem,error\n" + "".join(f"{cell},1\n" for cell in cells)
    problems = [problem(name, optimum=0) for name in names]
    study = study_of(text, problems, baseline={"name": r"-<b>\def}"})
    fill(study, tmp_path, above_the_optimum).write_report(tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "<script>" not in page and r"<b>\def" not in page and r"-&lt;b&gt;\def}" in page
    for file in ("runs.csv", "errors.csv"):
        with open(file, encoding="utf-8") as opened:
            rows = [*csv.DictReader(opened)]
        assert {row["problem"] for row in rows} == {f"'{names[0]}", names[1], f"'{names[2]}"}
        assert rows[-1]["variant"] == r"'-<b>\def}"
    for file in tmp_path.glob("*.tex"):
        assert r"\input" not in file.read_text() and r"\def}" not in file.read_text()
    assert_compiles(tmp_path, r"\input{errors}\input{table}")


def test_the_command_fails_if_every_run_here_failed(tmp_path):
    write(tmp_path / "paper.csv", "problem,fun\np,1\n")
    problems = 'problems = [{ name = "p", objective = "math:sqrt", bounds = [[0, 1], [0, 1]] }]'
    write(tmp_path / "s.toml", f'seeds = 1\nbaselines = [{{ results = "paper.csv" }}]\n{problems}')
    assert "paper was not run here" in diffolve("study", "s.toml", status=1).stdout
