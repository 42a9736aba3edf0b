"""Stored runs are used for the problem and variant that they belong to, and for no other."""

import functools
import json
import os
import time
from pathlib import Path

import numpy as np
import pytest
import scipy  # not its modules, which each worker would import along with this one

import diffolve
from diffolve import ConfigError, Problem, WorkerError
from diffolve.study import Study, load_results
from support.commands import write
from support.processes import output_of
from support.studies import comparison, fill, really, slow, stored


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data.csv").write_text("1")


OUT = Path("out")


def study_of(objective, factors=None, seeds=2, baselines=(), **fields):
    problem = Problem(name="p", objective=objective, bounds=[(-9, 9)] * 2, **fields)
    return Study(problems=[problem], factors=factors, budget=60, seeds=seeds, baselines=baselines)


def read(name="data.csv"):
    return float(Path(name).read_text())


def fit(x):
    return float(np.sum((x - 1) ** 2)) + 100 * read()


def test_after_a_change_of_data_a_new_level_is_not_better_and_undoing_it_finds_the_old_runs():
    Path("data.csv").write_text("7")
    first = study_of(fit, {"repair": ["clip"]}, 8).run(OUT, report=False).runs
    both = study_of(fit, {"repair": ["clip", "Clip"]}, 8)
    Path("data.csv").write_text("1")  # also after the study was made
    with pytest.warns(UserWarning, match="data.*of problem 'p' changed.*kept, but unused"):
        results = both.run(OUT, report=False)
    assert results.runs["fun"].max() < 200
    assert comparison(results, "Clip")["verdict"] == "inconclusive"
    Path("data.csv").write_text("7")
    with pytest.warns(UserWarning, match="problem 'p' changed"):
        assert study_of(fit, {"repair": ["clip"]}, 8).run(OUT, report=False).runs.equals(first)
    assert len(stored(OUT)) == 8 + 16


@pytest.mark.parametrize("size", [1e-12, 1.0])
def test_noise_keeps_its_runs_and_hides_no_change(size):
    rng = np.random.default_rng()
    study = study_of(lambda x: x @ x + 1000 * read() + size * rng.normal(), baselines=["random"])
    fill(study, OUT)
    assert study.estimate(OUT).missing == 0
    Path("data.csv").write_text("2")
    assert study.estimate(OUT).missing == 4


@pytest.mark.parametrize("only", ["base", "random"])
def test_a_constraint_that_is_loosened_shows_though_the_best_point_met_it(only):
    study = study_of(
        lambda x: x @ x, baselines=["random"], constraints=lambda x: max(0, x[0] - read())
    )
    fill(study, OUT, lambda run: really(run) if run.name == only else None)
    assert study.estimate(OUT).missing == 2
    Path("data.csv").write_text("8")
    assert study.estimate(OUT).missing == 4


def capped(cap):
    return lambda x: min(x @ x, cap)


class Capped:
    def __init__(self, cap):
        self.cap = cap

    def __call__(self, x):
        return min(x @ x, self.cap)


def pull(share):
    return lambda run, x, parents: share * run.box.clip(x) + (1 - share) * parents.x


@diffolve.component
class Holder:
    held: object = None

    @diffolve.hookimpl
    def repair(self, run, x):
        return run.box.clip(x)


def at_most(limit):
    return scipy.optimize.NonlinearConstraint(sum, -np.inf, limit)


def holding(held):
    return study_of(fit, {"repair": [Holder(held=held)]})


@pytest.mark.parametrize(
    "make",
    [
        lambda n: study_of(capped(1e3 * n)),
        lambda n: study_of(lambda x, data: x @ x, args=(np.arange(5000) == n,)),
        lambda n: study_of(fit, constraints=at_most(1e3 * n)),
        lambda n: study_of(fit, {"repair": [pull(1 / n)]}),
        lambda n: holding(capped(n)),
        *slow(
            lambda n: study_of(Capped(1e3 * n)),
            lambda n: study_of(functools.partial(Capped.__call__, Capped(1e3 * n))),
            lambda n: holding(scipy.stats.norm(0, n)),
            lambda n: holding([np.sin, np.cos][n - 1]),
        ),
    ],
)
def test_what_differs_only_in_held_data_shares_no_runs(make):
    fill(make(1), OUT)
    assert [make(n).estimate(OUT).missing for n in (1, 2)] == [0, 2]


def test_a_file_that_is_named_in_args_counts_by_its_bytes():
    study = study_of(lambda x, name: x @ x + read(name), args=("data.csv",))
    study.run(OUT, report=False)
    assert study.estimate(OUT).missing == 0
    Path("data.csv").write_text("1.0")
    assert study.estimate(OUT).missing == 2


def test_objects_in_each_others_sets_run():
    nodes = [Capped(1e3) for _ in range(20)]
    for number, node in enumerate(nodes):
        node.near = {nodes[number - 1], nodes[number - 2], nodes[(number + 1) % 20]}
    study = study_of(nodes[0], {"repair": [Holder(held=Capped(nodes[:2]))]})
    fill(study, OUT)
    assert study.estimate(OUT).missing == 0


@pytest.mark.parametrize("outage", ["raise", *slow("nan", "crash")])
def test_an_outage_costs_no_runs(outage):
    def loss(x):
        if not os.path.exists("down"):
            return x @ x
        return np.nan if outage == "nan" else os._exit(1) if outage == "crash" else 1 / 0

    before = fill(study_of(loss), OUT).runs
    Path("down").touch()
    with pytest.warns(UserWarning, match="problem 'p' are used unchecked"):
        assert study_of(loss).run(OUT, report=False).runs.equals(before)


def test_a_change_is_found_when_the_outage_that_hid_it_ends():
    def loss(x):
        if down := [*Path().glob("down*")]:
            down[0].unlink()
            raise OSError
        return fit(x)

    fill(study_of(loss, seeds=1), OUT)
    Path("data.csv").write_text("7")
    for number in range(3):
        Path(f"down{number}").touch()
    with pytest.warns(UserWarning, match="problem 'p' changed"):
        assert study_of(loss).run(OUT, report=False).runs["fun"].min() >= 700


SCRIPT = """
    import os, sys, time
    from diffolve import Problem
    from diffolve.study import Study
    import other

    CAP = 1000
    LIMIT, STARTED = 2 * CAP, time.time()

    class Shape:
        floor = -5

        def of(self, x):
            import model
            return max(self.floor, min(model.loss(x), LIMIT)) + 0 * STARTED

    def stay(parents):
        return parents.x

    problem = Problem(name="p", objective=lambda x: Shape().of(x), bounds=[(0, 1)])
    study = Study(problems=[problem], factors={"repair": ["clip", stay]}, budget=30, seeds=1)
    if sys.argv[1:]:
        study.run("out", report=False)
    print(study.estimate("out").missing)
"""
MODEL = "import os\nKIND = os.environ['KIND']\ndef loss(x):\n    return x[0] + len(KIND)\n"


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    folder = tmp_path_factory.mktemp("script")
    write(folder / "model.py", MODEL)
    write(folder / "other.py", "")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KIND", "a")
        assert output_of(folder, SCRIPT, "run") == "0\n"
    return folder


@pytest.mark.parametrize(
    ("old", "new", "edit", "kind", "missing"),
    [
        ('"clip", ', '"clip", "reflect", ', "", "a", 1),
        ("CAP = 1000", "CAP = 999", "", "a", 2),
        pytest.param("floor = -5", "floor = -6", "", "a", 2, marks=pytest.mark.slow),
        pytest.param("parents.x", "parents.x + 0", "", "a", 1, marks=pytest.mark.slow),
        pytest.param("", "", "    # an edit\n", "a", 2, marks=pytest.mark.slow),
        pytest.param("", "", "", "bb", 2, marks=pytest.mark.slow),
    ],
)
def test_a_script_counts_by_what_its_functions_use(ran, monkeypatch, old, new, edit, kind, missing):
    assert old in SCRIPT
    monkeypatch.setenv("KIND", kind)
    write(ran / "model.py", MODEL + edit)
    write(ran / "other.py", "def another_part(): ...")
    assert int(output_of(ran, SCRIPT.replace(old, new))) == missing


def test_a_notebooks_function_counts_by_its_code_and_globals(tmp_path):
    script = """
        import diffolve
        from diffolve.study import Study

        del __file__

        def missing():
            problem = diffolve.Problem(name="p", objective=loss, bounds=[(0, 1)])
            return Study(problems=[problem], budget=30, seeds=1)

        exec("CAP = 5\\ndef loss(x): return min(x[0], CAP)")
        missing().run("out", report=False)
        for cell in ("pass", "CAP = 6", "CAP = 5", "def loss(x): return min(x[0], CAP, 7)"):
            exec(cell)
            print(missing().estimate("out").missing)
    """
    assert output_of(tmp_path, script).split() == ["0", "1", "0", "1"]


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


@pytest.mark.slow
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
