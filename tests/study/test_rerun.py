"""One run of a study again."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from diffolve import ConfigError, Problem, Result
from diffolve.study import Study
from support.commands import diffolve, refusal, write
from support.studies import fill

pytestmark = pytest.mark.filterwarnings("error")
BOX = [(-3, 3)] * 2
NOISE = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())


def shaky(x):
    return x @ x + NOISE.normal() + np.random.rand()  # noqa: NPY002


def guess(f, lower, upper, budget, seed):
    f(np.random.uniform(lower, upper))  # noqa: NPY002


def study_of(objective=lambda x: x @ x, fields=(), **settings):
    problem = Problem(name="p", objective=objective, bounds=BOX, **dict(fields))
    return Study(problems=[problem], **{"budget": 200, "seeds": 2} | settings)


def test_a_run_with_noise_is_repeated_whole_and_the_store_stays_as_it_is(tmp_path):
    study = study_of(shaky, factors={"repair": ["clip", "reflect"]}, baselines=[guess])
    runs = study.run("out", report=False).runs.set_index(["variant", "replicate"])
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    state, seen = np.random.get_state()[1].copy(), []  # noqa: NPY002
    result = study.rerun("repair=reflect", "p", 2, record="all.csv", callback=seen.append)
    assert isinstance(result, Result) and len(seen) > 1
    assert [result.fun, result.seed] == runs.loc["repair=reflect", 2][["fun", "seed"]].tolist()
    record = pd.read_csv("all.csv")
    assert (len(record), record["value"].min()) == (200, pytest.approx(result.fun))
    assert study.rerun("guess", "p", 1).fun == runs.loc["guess", 1]["fun"]
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


@pytest.mark.parametrize(
    ("objective", "fields"),
    [
        (lambda x: x - 1, {"residuals": True}),
        (lambda x: [x @ x, (x - 1) @ (x - 1)], {"objectives": 2}),
        (np.sum, {"maximize": True, "constraints": [lambda x: x @ x - 1]}),
        (np.sum, {"measure": lambda result: result.nit}),
    ],
)
def test_each_kind_of_problem_repeats_without_a_note(tmp_path, objective, fields):
    study = study_of(objective, fields, seeds=1)
    (nfev,) = fill(study, tmp_path).runs["nfev"]
    assert study.rerun("base", "p", 1, out=tmp_path).nfev == nfev


def test_a_name_is_taken_as_runs_csv_guards_it():
    study = study_of(variants={"+ archive": "jade"})
    assert study.rerun("'+ archive", "p", 1).fun == study.rerun("+ archive", "p", 1).fun


def test_a_step_of_a_path_is_found_from_the_store(tmp_path):
    target = {"repair": "reflect", "population": 9, "control.F": 0.3}
    study = study_of(design="path", algorithm="DE/rand/1/bin", target=target, seeds=1)
    with pytest.raises(ConfigError, match="a path's steps follow from its runs"):
        study.rerun("base", "p", 1)
    for run in fill(study, tmp_path).runs.itertuples():
        assert study.rerun(run.variant, "p", 1, out=tmp_path).fun == run.fun


def test_a_run_that_differs_or_is_not_stored_says_so(tmp_path):
    (fun,) = fill(study_of(seeds=1), tmp_path).runs["fun"]
    edited = study_of(lambda x: x @ x + 1)
    with pytest.warns(UserWarning, match=f"does not repeat the stored one, which gave {fun!r}"):
        edited.rerun("base", "p", 1, out=tmp_path)
    with pytest.warns(UserWarning, match="does not have this run"):
        edited.rerun("base", "p", 2, out=tmp_path)
    assert edited.rerun("base", "p", 1, out=tmp_path, callback=lambda result: True).nfev < 200


def test_a_failed_run_raises_its_error_and_says_when_it_is_mended(tmp_path):
    study = study_of(lambda x: 1 / 0)
    fill(study, tmp_path)
    with pytest.raises(ZeroDivisionError):
        study.rerun("base", "p", 1, out=tmp_path)
    with pytest.warns(UserWarning, match="which failed with ZeroDivisionError"):
        study_of().rerun("base", "p", 1, out=tmp_path)


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        (("bass", "p", 1), {}, "unknown variant: 'bass'.*Valid: base, random"),
        (("base", "q", 1), {}, "unknown problem: 'q'.*Valid: p"),
        (("base", "p", 0), {}, "replicate must be from 1 to 2"),
        (("paper", "p", 1), {}, "'paper' has published results"),
        (("random", "p", 1), {"record": "new.csv"}, "'random' cannot serve a record"),
        (("base", "p", 1), {"record": "paper.csv"}, "would overwrite .*paper.csv"),
        (("base", "p", 1), {"out": "nowhere"}, "holds no study"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(tmp_path, names, options, message):
    write(tmp_path / "paper.csv", "problem,fun\np,1\n")
    with pytest.raises(ConfigError, match=message):
        study_of(baselines=["random", {"results": "paper.csv"}]).rerun(*names, **options)


def test_the_runs_of_an_earlier_release_repeat_and_their_store_is_not_migrated(tmp_path):
    old = shutil.copytree(Path(__file__).parent / "migrations/written-by-0.2.0", tmp_path / "old")
    before, study = (old / "path/study.sqlite").read_bytes(), Study.from_file(old / "path.toml")
    run = pd.read_csv(old / "path/reported.csv").iloc[-1]
    result = study.rerun(run["variant"], run["problem"], run["replicate"], out=old / "path")
    assert result.fun == pytest.approx(run["fun"])
    assert (old / "path/study.sqlite").read_bytes() == before


def test_the_command_prints_the_result_and_writes_a_record_where_it_was_called(tmp_path):
    file = write(tmp_path / "sub" / "s.toml", 'problems = ["camel"]\nbudget = 60\nseeds = 1')
    fill(Study.from_file(file), tmp_path / "s-results")
    done = diffolve("rerun", file, "base", "camel", 1, "--record", "all.csv")
    assert "fun" in done.stdout and not done.stderr and len(pd.read_csv("all.csv")) == 60
    assert "Valid: camel" in refusal("rerun", file, "base", "sphere", 1)
    write(file, 'problems = ["camel"]\nbudget = 61')
    assert "note: This run does not repeat" in diffolve("rerun", file, "base", "camel", 1).stderr


def test_the_command_prints_the_result_of_a_baseline_line_by_line(tmp_path):
    toml = 'problems = ["camel"]\nbudget = 60\nseeds = 1\nbaselines = ["random"]'
    file = write(tmp_path / "s.toml", toml)
    fill(Study.from_file(file), tmp_path / "s-results")
    fun, nfev, x = diffolve("rerun", file, "random", "camel", 1).stdout.splitlines()
    assert fun.startswith(" fun: ") and nfev == "nfev: 60" and x.startswith("   x: [")
