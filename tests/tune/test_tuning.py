"""The search and its test on made-up results, and the whole command on real runs."""

import contextlib
import json
import sqlite3
from pathlib import Path

import numpy as np
import pytest

from diffolve import Config, ConfigError, Problem
from diffolve.study import Estimate, store
from diffolve.study.store import RunRecord
from diffolve.tune import Tuning, TuningResults
from support.commands import diffolve, run_json
from support.studies import noise, tuned

SEEN, UNSEEN = (Problem(name=name, objective=sum, bounds=[(0, 1)] * 2, optimum=0) for name in "ab")
REPAIRS = {"repair": ["clip", "reflect", "wrap"]}


@pytest.fixture
def results_of(tmp_path):
    """`value` is given a run, and its algorithm."""

    def run(value, space=REPAIRS, **keys):
        keys = {"runs": 40, "test_problems": [UNSEEN], "test_seeds": 12, **keys}
        tuning = Tuning(problems=[SEEN], space=space, budget=100, **keys)
        tuned(tuning, tmp_path, lambda run: value(run, run.trial.variant.info.algorithm))
        with store.reading(tmp_path / "study") as kept:
            return TuningResults(tuning._plan, kept, {})

    return run


def wraps(algorithm):
    return algorithm["repair"]["name"] == "wrap"


def test_a_planted_gain_is_found_and_credited_to_its_slots(results_of):
    def value(run, algorithm):
        return 10 + noise(run) - 3 * wraps(algorithm) + 10 * abs(algorithm["control"]["CR"] - 0.3)

    space = {**REPAIRS, "control.CR": {}, "initializer": ["gaussian"]}
    summary = results_of(value, space, runs=300).to_dict()
    changes = summary["winner"]["changes"]
    assert changes["repair"] == "wrap" and abs(changes["control.CR"] - 0.3) < 0.1
    assert summary["test"]["verdict"] == "better" and summary["test"]["problems"] == ["b"]
    steps = [(step["factor"], step["verdict"]) for step in summary["path"]]
    assert steps == [("control", "better"), ("repair", "better"), ("initializer", "inconclusive")]


def test_a_winner_that_fails_on_unseen_problems_is_not_handed_on(results_of):
    results = results_of(lambda run, a: 10 + wraps(a) * (5 if run.problem == "b" else -5))
    assert results.test["verdict"] == "worse" and results.config == Config()
    assert results.to_dict()["winner"]["changes"] == {"repair": "wrap"}


def test_the_test_shares_no_seed_with_the_search(results_of):
    lucky = set()

    def value(run, algorithm):
        if run.name == "candidate" and wraps(algorithm):
            lucky.add(run.seed)
        return 1.0 - (run.seed in lucky)

    test = results_of(value, test_problems=None).test
    assert (test["verdict"], test["effect"], test["runs"]) == ("inconclusive", 0.5, 12)


def test_a_tie_goes_to_the_base(results_of, tmp_path):
    results = results_of(lambda *_: 1.0)
    results.write_report(tmp_path)
    assert results.test["runs"] == 0 and Config(tmp_path / "best.toml") == Config()
    assert "The base won" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(("score", "winner"), [("final", "reflect"), ("anytime", "wrap")])
def test_the_score_decides_both_the_search_and_the_test(results_of, score, winner):
    def value(_, algorithm):
        at, end = {"clip": (50, 1e-3), "reflect": (99, 1e-5), "wrap": (5, 1e-2)}[
            algorithm["repair"]["name"]
        ]
        trace = np.array([[1, 10], [at, end]])
        return RunRecord(fun=end, violation=0, feasible=True, nfev=100, trace=trace)

    results = results_of(value, score=score)
    assert results.config == Config({"repair": winner}) and results.test["effect"] == 1


def test_it_stops_early_if_nothing_runs(results_of):
    with pytest.raises(ConfigError, match="all failed: OSError: no licence"):
        results_of(lambda *_: RunRecord(error="OSError: no licence"))


def test_a_part_that_no_file_can_name_gives_no_file(results_of, tmp_path):
    space = {"repair": [lambda parents: parents.x]}
    results = results_of(lambda run, a: float(a["repair"]["name"] == "clip"), space)
    assert "There is no best.toml" in results.findings[0]


FILE = """
runs = 12
budget = 60
test_seeds = 4
problems = [{ objective = "sphere", dim = 2 }]
[algorithm]
preset = "base.toml"
[space]
control.F = { low = 0.5, high = 0.6 }
"""


def test_best_toml_runs_after_the_project_has_moved(tmp_path):
    (old := tmp_path / "old").mkdir()
    code = "def loss(x):\n    return x @ x\n\ndef stay(parents):\n    return parents.x\n"
    (old / "model.py").write_text(code)
    problem = {"objective": f"{old}/model.py:loss", "bounds": [[-1, 1]]}
    space, base = {"control.F": [0.5, 0.6]}, {"repair": f"{old}/model.py:stay"}
    tuning = Tuning(problems=[problem], space=space, algorithm=base, runs=10, budget=20)
    tuned(tuning, old / "out", noise)
    with store.reading(old / "out/study") as kept:
        TuningResults(tuning._plan, kept, tuning._run_settings).write_report(old / "out")
    new = old.rename(tmp_path / "new")
    assert (new / "out/best.toml").read_text().count('"../model.py:') == 2
    assert run_json(new / "out/best.toml")["nfev"] == 20


def test_the_command_goes_on_from_any_stored_runs_to_the_same_end(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("base.toml").write_text("[algorithm]\npopulation = 6\ncontrol.F = 1e-9")
    Path("tune.toml").write_text(FILE)
    whole = tuned(Tuning.from_file("tune.toml"), Path("out"))
    with contextlib.closing(sqlite3.connect("out/study/study.sqlite")) as kept, kept:
        kept.execute("DELETE FROM runs WHERE rowid % 2")
    diffolve("tune", "tune.toml", "--out", "out", "--workers", "2")
    assert Tuning.from_file("tune.toml").estimate("out") == Estimate(20, 0, 0, 1)
    assert json.loads(Path("out/summary.json").read_text())["test"]["p"] == whole.test["p"]
    assert Config("out/best.toml") == Config(whole.winner.config, budget=60)
    result = run_json("out/best.toml")
    assert result["config"]["algorithm"] == whole.winner.config.algorithm


def test_a_file_of_the_user_is_not_overwritten(tmp_path):
    (tmp_path / "best.toml").touch()
    with pytest.raises(ConfigError, match="would overwrite .*best.toml"):
        Tuning(problems=[SEEN], space=REPAIRS).run(tmp_path)
