"""The calling process checks a study's workers, on an early point and on the answer."""

import copy
import functools
import json
import os
import time
from pathlib import Path

import numpy as np
import pytest

from diffolve import ConfigError, Problem, WorkerError
from diffolve.study import Study, load_results
from support.processes import lines_of
from support.studies import stored

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::UserWarning")]
OUT = Path("out")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def study_of(*objectives, seeds=2, **fields):
    problems = [
        Problem(name=name, objective=objective, bounds=[(-9, 9)] * 2, **fields)
        for name, objective in zip("pqr", objectives, strict=False)
    ]
    return Study(problems=problems, budget=60, seeds=seeds)


def bowl(x):
    return x @ x


def differing(in_caller, on_worker=bowl):
    """A library's module is not sent to workers, so only the caller and its forks have the mark."""
    return lambda x: in_caller(x) if hasattr(json, "in_caller") else on_worker(x)


@pytest.fixture(autouse=True)
def _marked(monkeypatch):
    monkeypatch.setattr(json, "in_caller", True, raising=False)


def counted(x):
    with open("caller" if hasattr(json, "in_caller") else "worker", "a") as file:
        file.write("call\n")
    return x @ x


def test_it_costs_two_evaluations_for_each_problem_with_new_runs():
    for _ in range(2):
        study_of(counted, counted, seeds=3).run(OUT, report=False)
        assert len(lines_of(Path("caller"))) == 2 * 2


def test_without_verify_nothing_is_evaluated_again():
    for seeds in (2, 3):
        study_of(counted, seeds=seeds).run(OUT, report=False, verify=False)
    assert study_of(counted).estimate(OUT, verify=False).missing == 0
    assert len(lines_of(Path("worker"))) == 3 * 60 and not Path("caller").exists()


def test_workers_with_another_function_end_the_study_after_one_run_of_each_problem():
    study = study_of(bowl, differing(lambda x: 7.0, lambda x: 5.0), seeds=9)
    with pytest.raises(WorkerError, match="'q'.*gave 5 on a worker, but the calling.* 7.*cache"):
        study.run(OUT)
    assert len(stored(OUT)) == 2
    assert load_results(OUT).runs["problem"].tolist() == ["p"]


def test_a_difference_that_shows_only_at_the_answer_is_found_at_the_end():
    study = study_of(differing(lambda x: x @ x + (x @ x < 0.5)), seeds=6)
    with pytest.raises(WorkerError, match="6 runs of problem 'p' cannot be trusted"):
        study.run(OUT)
    assert study.estimate(OUT).missing == 6


def test_a_constraint_that_differs_is_named():
    study = study_of(bowl, constraints=differing(lambda x: -2.0, lambda x: -1.0))
    with pytest.raises(WorkerError, match="a constraint gave -1 on a worker, but .* gets -2"):
        study.run()


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        (lambda x: 1 / 0, "ZeroDivisionError"),
        (lambda x: os._exit(1), "the process died"),
        (lambda x: time.sleep(999), "it took over"),
    ],
)
def test_what_the_caller_cannot_evaluate_is_checked_on_a_worker(trouble, cause):
    with pytest.warns(UserWarning, match=f"cannot evaluate problem 'p'.*{cause}") as notes:
        runs = study_of(differing(trouble, counted), bowl).run().runs
    assert len(notes) == 1 and len(runs) == 4
    assert len(lines_of(Path("worker"))) == 2 * 60 + 2


def test_noise_raises_no_alarm():
    rng = np.random.default_rng(0)
    study = study_of(
        lambda x: x @ x + np.random.default_rng().normal(),
        lambda x: x @ x + rng.integers(2),
        lambda x: float(rng.random() < 0.95),
    )
    assert len(study.run().runs) == 6


def test_a_generator_that_is_only_copied_gives_the_callers_function():
    rng = np.random.default_rng(0)
    problem = Problem(
        name="p",
        objective=lambda x: ((x - copy.deepcopy(rng).normal(size=2)) ** 2).sum(),
        bounds=[(-5, 5)] * 2,
    )
    Study(problems=[problem], budget=2000, seeds=2).run(OUT, workers=2, report=False)
    for (x,) in stored(OUT, "x"):
        assert np.frombuffer(x) == pytest.approx([0.126, -0.132], abs=1e-3)


def through_a_file(x, name):
    """Runs that share the name wait for each other, so that they surely overlap."""
    Path(f"started {os.getpid()}").touch()
    while len([*Path().glob("started *")]) < 2:
        time.sleep(0.01)
    scratch = Path(name.format(os.getpid()))
    scratch.write_text(json.dumps(x @ x))
    time.sleep(0.002)
    return float(scratch.read_text()[:8] or 0)


def with_a_lock_file(x):
    Path(f"started {os.getpid()}").write_text("")
    while len([*Path().glob("started *")]) < 2:
        time.sleep(0.01)
    Path("lock").touch(exist_ok=False)
    time.sleep(0.02)
    Path("lock").unlink()
    return x @ x


def test_runs_that_fail_only_beside_each_other_end_in_that_error_too():
    with pytest.raises(WorkerError, match="fail side by side, but not alone.*scratch file"):
        study_of(with_a_lock_file, seeds=4).run(workers=2)
    broken = study_of(lambda x: Path("log").write_text("") / 0, seeds=4)
    assert broken.run(workers=2).runs["failure"].notna().all()


def test_runs_that_share_a_scratch_file_end_in_an_error_and_are_not_reported():
    shared = study_of(functools.partial(through_a_file, name="scratch"))
    with pytest.raises(WorkerError, match="problem 'p' cannot be trusted.*share a scratch file"):
        shared.run(OUT, workers=2)
    with pytest.raises(ConfigError, match="no runs to report"):
        load_results(OUT)
    assert (len(stored(OUT)), shared.estimate(OUT).missing) == (2, 2)
    apart = study_of(functools.partial(through_a_file, name="scratch {}"))
    assert len(apart.run(workers=2).runs) == 2
