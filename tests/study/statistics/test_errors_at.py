import shutil
import sys
from pathlib import Path

import numpy as np
import pandas
import pytest

from diffolve import ConfigError, Problem
from diffolve.study import Study, load_results
from diffolve.study.store import RunRecord
from support.studies import fill, really, stored

SHARES = [0.001, 0.0333, 0.1, 1 / 3, 0.77, 1]
SPHERE = {"objective": "sphere", "dim": 2}


def walker(f, lower, upper, budget, seed):
    for x in np.random.default_rng(seed).uniform(lower, upper, (budget // 2, len(lower))):
        f.with_violation(x)


@pytest.mark.parametrize(("sign", "optimum"), [(1, 0), (-1, 0), (-1, None)])
def test_errors_are_those_of_exactly_so_many_evaluations(tmp_path, sign, optimum):
    calls, values = [], {}

    def objective(x):
        value = np.nan if x[1] > 4 else x @ x
        calls.append(np.inf if x[0] < 1 or np.isnan(value) else value)
        return sign * value

    def logged(run):
        calls.clear()
        outcome = really(run)
        values[run.name, run.problem] = calls.copy()
        return outcome

    fields = {"objective": objective, "constraints": lambda x: 1 - x[0], "bounds": [(-5, 5)] * 3}
    budgets = {"p": 2003, "q": 2500}
    study = Study(
        problems=[
            Problem(name=name, official_budget=n, maximize=sign < 0, optimum=optimum, **fields)
            for name, n in budgets.items()
        ],
        variants={
            "auto": "auto",
            "immediate": {"preset": "jade", "update": "immediate"},
            "stops": {"preset": "lshade", "stopping": {"generations": {"limit": 3}}},
        },
        baselines=["random", walker],
        budget="official",
        errors_at=SHARES,
        seeds=1,
    )
    results = fill(study, tmp_path, logged)
    assert len(results.errors_at) == 2 * 5 * len(SHARES)
    for row in results.errors_at.itertuples():
        count = max(round(row.share * budgets[row.problem]), 1)
        best = min(values[row.variant, row.problem][:count])
        assert row.mean == (best if optimum == 0 else sign * best)
        assert row.feasible == (best < np.inf)
    last = results.errors_at.query("share == 1").drop(columns="share").reset_index(drop=True)
    pandas.testing.assert_frame_equal(last, results.errors)


def test_usual_shares_can_be_added_later_and_others_are_refused(tmp_path):
    def study(*shares):
        return Study(problems=[SPHERE], algorithm="jade", budget=1000, seeds=2, errors_at=shares)

    study(0.123).run(tmp_path, report=False)
    before = stored(tmp_path)
    for call in (study(0.1, 0.124).run, study(0.124).estimate):
        with pytest.raises(ConfigError, match="on 'sphere' did not note their error at 0.124"):
            call(tmp_path)
    assert list(load_results(tmp_path).errors_at.share) == [0.123]
    study(0.5, 0.123, 0.03).run(tmp_path)
    assert stored(tmp_path) == before
    assert list(pandas.read_csv(tmp_path / "errors_at.csv").share) == [0.03, 0.123, 0.5]
    assert "Errors after 12.3% of the budget" in (tmp_path / "report.html").read_text("utf-8")


def test_runs_of_an_earlier_release_are_refused_and_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    old = shutil.copytree(Path(__file__).parents[1] / "migrations/written-by-0.2.0", tmp_path / "a")
    file, runs = old / "traces.toml", load_results(old / "traces").runs
    file.write_text("errors_at = [0.5]\n" + file.read_text())
    with pytest.raises(ConfigError, match="did not note their error at 0.5"):
        Study.from_file(file).run(old / "traces")
    pandas.testing.assert_frame_equal(load_results(old / "traces").runs, runs)


def test_failed_runs_are_worst_and_runs_without_a_course_are_left_out(tmp_path):
    (tmp_path / "theirs.csv").write_text("problem,error\nsphere,1\n")
    measured = Problem(name="m", objective=np.sum, bounds=[(0, 1)], measure=lambda found: 1)
    study = Study(
        problems=[SPHERE, measured],
        baselines=[{"results": str(tmp_path / "theirs.csv")}],
        budget=100,
        seeds=2,
        errors_at=[0.5],
    )
    failed = RunRecord(error="ValueError: no", nfev=90)
    results = fill(study, tmp_path, lambda run: really(run) if run.replicate == 1 else failed)
    (row,) = results.errors_at.itertuples()
    assert (row.problem, row.runs, row.feasible, row.mean) == ("sphere", 2, 1, np.inf)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"errors_at": [0]}, "above 0 and up to 1"),
        ({"errors_at": [5000]}, "above 0 and up to 1"),
        ({"errors_at": [np.nan]}, "errors_at"),
        ({"errors_at": "half"}, "errors_at"),
        ({"errors_at": np.linspace(0.1, 1, 101)}, "the limit is 100"),
        ({"errors_at": [0.5], "measure": lambda found: 1}, "cannot serve a measure"),
        ({"errors_at": [0.5], "problems": [{"suite": "zdt"}]}, "or a front"),
    ],
)
def test_shares_that_cannot_be_served_are_refused(settings, message):
    with pytest.raises(ConfigError, match=message):
        Study(**{"problems": [SPHERE]} | settings)
