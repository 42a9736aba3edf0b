"""Rivals of the user's: what they get, and what holds them to the rules."""

import contextlib
import copy
import functools
import os
import pickle
import random
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from diffolve import Choice, ConfigError, Evaluation, Integer, Problem, Real
from diffolve.study import Study, load_results
from diffolve.study.baselines.rival import Rival, RivalError, run_rival
from support.commands import write
from support.processes import lines_of, started, wait_until
from support.studies import fill, stored

BOX = [(-5, 5), (1, 2)]


def sampler(f, lower, upper, budget, seed):
    for x in np.random.default_rng(seed).uniform(lower, upper, (budget, len(lower))):
        f(x)


def run(function, objective=lambda x: x @ x, budget=50, **fields):
    """The record and result of a rival's run, and the points that the objective saw."""
    seen = []

    def watched(x):
        seen.append(x.copy())
        return objective(x)

    problem = Problem(name="p", objective=watched, **{"bounds": BOX} | fields)
    return *run_rival(Rival("theirs", function), problem, budget, seed=1), seen


def endless(f, lower, upper, budget, seed):
    while True:
        with contextlib.suppress(Exception):
            sampler(f, lower, upper, 7, seed := seed + 1)


def stubborn(f, lower, upper, budget, seed):
    for number in range(3 * budget):
        with contextlib.suppress(BaseException):
            sampler(f, lower, upper, 1, number)


def rewrapping(f, lower, upper, budget, seed):
    try:
        sampler(f, lower, upper, 2 * budget, seed)
    except BaseException as error:
        raise RuntimeError("the objective failed") from error


def copying(f, lower, upper, budget, seed):
    for number in range(budget):
        sampler(copy.deepcopy(f), lower, upper, 3, number)


def threaded(f, lower, upper, budget, seed):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: sampler(f, lower, upper, budget, number), range(4)))


def boasting(f, lower, upper, budget, seed):
    sampler(f, lower, upper, budget, seed)
    lower[:] = 0
    return {"x": [0, 1], "fun": -1e9}


@pytest.mark.parametrize("rival", [endless, stubborn, rewrapping, copying, threaded, boasting])
def test_the_answer_is_the_best_point_within_the_budget(rival):
    record, result, seen = run(rival)
    assert len(seen) == record.nfev == result.nfev == 50 and record.stop_reason == "budget"
    assert record.fun == result.fun == min(x @ x for x in seen) == result.x @ result.x


def test_a_rival_may_return_early_and_miss_a_bound_by_rounding():
    record, _, seen = run(lambda f, lower, upper, *_: f(list(np.nextafter(upper, 99))))
    assert (record.nfev, record.stop_reason, seen[0].tolist()) == (1, "returned", [5, 2])


def caught(f, lower, upper, budget, seed):
    with contextlib.suppress(BaseException):
        f(upper + 1)
    with contextlib.suppress(BaseException):
        f(upper)


@pytest.mark.parametrize(
    ("rival", "deed"),
    [
        (caught, r"left the box, in which x\[0\] goes from -5 to 5\nAt the point \[6.0, 3.0\]"),
        (lambda f, *_: f([0, np.nan]), r"left the box, in which x\[1\]"),
        (lambda f, *_: f(np.ones((3, 2))), r"gave a point of shape \(3, 2\), not \(2,\)"),
        (lambda *_: 0.0, "returned without evaluating"),
        (lambda f, *_: pickle.dumps(f), "sent f to another process"),
    ],
)
def test_a_rival_that_breaks_a_rule_is_named(rival, deed):
    with pytest.raises(RivalError, match=f"the rival 'theirs' {deed}"):
        run(rival)


@pytest.mark.parametrize("rival", [sampler, endless, stubborn, rewrapping])
def test_an_error_of_the_objective_fails_the_run_even_if_the_rival_catches_it(rival):
    with pytest.raises(ZeroDivisionError):
        run(rival, lambda x: 1 / int(x[0] < 3))


def test_a_maximized_problem_is_shown_as_one_to_minimize():
    got = []
    record, *_ = run(lambda f, lower, upper, *_: got.extend(map(f, ([0, 1], upper))), maximize=True)
    assert (got, record.fun) == ([-1, -29], 29)


def test_mixed_variables_get_valid_values():
    bounds = {"n": Integer(1, 3), "rate": Real(1e-6, 1, log=True), "kind": Choice(["a", "b"])}
    *_, seen = run(sampler, lambda p: p["n"], bounds=bounds)
    assert {(p["n"], p["kind"]) for p in seen} == {(n, k) for n in (1, 2, 3) for k in "ab"}
    assert 1e-6 <= min(p["rate"] for p in seen) < 1e-4


@pytest.mark.parametrize(
    "fields",
    [{"constraints": [lambda x: 3 - x[0]]}, {"objective": lambda x: Evaluation(x @ x, [3 - x[0]])}],
)
def test_constraints_need_a_rival_that_asks_for_the_violation(fields):
    got = []
    record, *_ = run(lambda f, *_: got.extend(map(f.with_violation, ([1, 1], [4, 1]))), **fields)
    assert (got, record.fun, record.feasible) == ([(2, 2), (17, 0)], 17, True)
    with pytest.raises(ConfigError, match="'theirs' called f.* on problem 'p'.* f.with_violation"):
        run(endless, **fields)


def test_a_rival_that_ignores_constraints_stops_the_study_and_its_dry_run(tmp_path):
    study = Study(problems=["camel", "spring"], baselines=[sampler], budget=30, seeds=2)
    for start in (study.estimate, study.run):
        with pytest.raises(ConfigError, match="'sampler' called f.* on problem 'spring'"):
            start(tmp_path)
    assert {error for (error,) in stored(tmp_path, "error")} == {None}


def test_the_optima_that_a_rival_returns_are_evaluated_by_the_study():
    def returning(*arguments):
        sampler(*arguments)
        return [[0, 1], [3, 2], [-4, 1]]

    fields = {"optima": True, "maximize": True, "measure": lambda found: -len(found.x)}
    record, result, _ = run(returning, lambda x: np.nan if x[0] == -4 else x @ x, **fields)
    assert (result.x.tolist(), result.fun.tolist()) == ([[3, 2], [0, 1]], [13, 1])
    assert (record.fun, record.nfev) == (-2, 50)
    with pytest.raises(RivalError, match="must return its optima within the budget"):
        run(endless, **fields)


@pytest.mark.parametrize(
    ("baselines", "message"),
    [
        ([lambda f, bounds: 0], r"baseline 1: a rival must take \(f, lower, upper, budget, seed\)"),
        (["random", {"run": "swarm"}], "baseline 2: a rival must be a function"),
        (["math:nothing"], "math has no 'nothing'"),
        ([{"name": "a"}], "give either run"),
        ([{"run": sampler, "results": "a.csv"}], "give either run"),
        ([{"runs": sampler}], "Did you mean 'run'"),
        ([{"name": "a\nb", "run": sampler}], "control character"),
        ([sampler, functools.partial(sampler)], "two baselines are called 'sampler'"),
        ([{"name": "base", "run": sampler}], "both a variant and a baseline"),
    ],
)
def test_a_bad_baseline_is_refused_before_any_run(baselines, message):
    with pytest.raises(ConfigError, match=message):
        Study(problems=["camel"], baselines=baselines)


def study_of(*baselines):
    return Study(problems=["camel"], baselines=baselines, budget=30, seeds=2)


def from_global_generators(f, lower, upper, budget, seed):
    np.random.RandomState(seed)  # which refuses a large seed
    for _ in range(budget):
        f(np.random.uniform(lower, upper) * random.random())  # noqa: NPY002


def unseeded(f, lower, upper, budget, seed):
    sampler(f, lower, upper, budget, None)


def test_on_workers_a_failing_rival_harms_no_other_and_nothing_is_redone(tmp_path):
    raising = {"name": "raising", "run": lambda *_: 1 / 0}
    study = study_of(raising, caught, from_global_generators, unseeded)
    results = study.run(tmp_path, workers=2, report=False)
    failed = results.runs.dropna(subset="failure")["variant"]
    assert failed.tolist() == ["raising"] * 2 + ["caught"] * 2
    assert "ZeroDivisionError" in results.findings[0] and "'caught' left" in results.findings[0]
    before = stored(tmp_path)
    with pytest.warns(UserWarning, match="runs of variant 'unseeded' are used unchecked") as notes:
        study.run(tmp_path, report=False)
    assert stored(tmp_path) == before and len(notes) == 1


def test_a_rival_with_a_fixed_seed_of_its_own_is_named(tmp_path):
    fixed = {"name": "fixed", "run": lambda f, *box_and_budget: sampler(f, *box_and_budget[:3], 0)}
    (caution,) = [s for s in fill(study_of(fixed, sampler), tmp_path).findings if "ignores" in s]
    assert caution.startswith("The curves of fixed are the same for every seed")


def scaled(f, lower, upper, budget, seed, scale):
    sampler(f, scale * lower, scale * upper, budget, seed)


def test_a_changed_value_that_a_rival_holds_is_noticed(tmp_path):
    fill(study_of(functools.partial(scaled, scale=1)), tmp_path)
    with pytest.warns(UserWarning, match="2 stored runs of variant 'scaled' are set aside"):
        study_of(functools.partial(scaled, scale=0.5)).run(tmp_path, report=False)
    assert len(stored(tmp_path)) == 6


RIVAL = """
    import os, time
    import numpy as np

    def walk(f, lower, upper, budget, seed):
        with open("starts", "a") as file:
            file.write("start\\n")
        while os.path.getsize("starts") > 6 * 2 and not os.path.exists("go"):
            time.sleep(0.01)
        for x in np.random.default_rng(seed).uniform(lower, upper, (budget, 2)):
            f(x)
"""
STUDY = """
    budget = 30
    seeds = 4
    problems = ["camel"]
    baselines = [{ name = "theirs", run = "rivals.py:walk" }, { results = "paper.csv" }]
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    write(tmp_path / "rivals.py", RIVAL)
    write(tmp_path / "paper.csv", "problem,error\ncamel,0.5\ncamel,0.25\n")
    return write(tmp_path / "s.toml", STUDY)


def test_an_edited_rival_is_run_anew_and_a_renamed_one_is_not(project, tmp_path):
    write(tmp_path / "go", "")
    fill(study := Study.from_file(project), tmp_path)
    write(project, STUDY.replace("theirs", "renamed"))
    assert Study.from_file(project).estimate(tmp_path).missing == 0
    write(tmp_path / "rivals.py", RIVAL.replace("f(x)", "f(x / 2)"))
    assert Study.from_file(project).estimate(tmp_path).missing == 4
    with pytest.raises(ConfigError, match="changed after it was made"):
        study.run()


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_a_kill_inside_a_rival_loses_no_finished_run(project, tmp_path):
    out, command = tmp_path / "s-results", "from diffolve.cli import main; main()"
    with started(tmp_path, command, "study", "s.toml") as process:
        wait_until(lambda: len(lines_of(tmp_path / "starts")) == 3 and len(stored(out)) == 5)
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
    before, partial = stored(out), load_results(out)
    assert "unfinished: 5 of 8 runs" in partial.findings[0] and len(partial.runs) == 5 + 2
    write(tmp_path / "go", "")
    resumed = Study.from_file(project).run(out, report=False).runs
    assert set(before) < set(stored(out))  # down to their seconds
    unbroken = fill(Study.from_file(project), tmp_path / "unbroken").runs
    assert resumed["fun"].tolist() == unbroken["fun"].tolist()


@pytest.mark.parametrize(("release", "name"), [("0.1.0", "grid"), ("0.2.0", "traces")])
@pytest.mark.filterwarnings("ignore:.*kept,? but unused")
def test_an_earlier_store_keeps_its_baselines_runs_beside_new_kinds(project, release, name):
    old = shutil.copytree(Path(__file__).parents[1] / f"migrations/written-by-{release}", "old")
    file, before = Path(old, f"{name}.toml"), load_results(Path(old, name)).runs
    write(Path(old, "paper.csv"), f"problem,fun\n{before['problem'][0]},99\n")
    write(Path(old, "own.py"), "def middle(f, a, b, *_):\n    f.with_violation((a + b) / 2)\n")
    new = '"scipy", "own.py:middle", { results = "paper.csv" }'
    file.write_text(file.read_text().replace('"scipy"', new))
    after = Study.from_file(file).run(Path(old, name), report=False).runs
    same = before.merge(after, on=["variant", "problem", "seed", "fun", "seconds"])
    assert sum(same["variant"] == "random") == sum(before["variant"] == "random") > 0
    assert {"middle", "paper"} < set(after["variant"]) and after["failure"].isna().all()
