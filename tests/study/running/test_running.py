"""Real worker processes, and a real Dask cluster."""

import contextlib
import json
import os
import random
import shutil
import signal
import sys
import threading

import numpy as np
import psutil
import pytest

import diffolve
from diffolve import ConfigError, Problem
from diffolve.study import Study, load_results
from support.commands import write
from support.pools import dask_client
from support.processes import is_alive, lines_of, output_of, started, wait_until
from support.studies import fill, noise, stored

NUMBERS = "key, seed, fun, nfev, x, trace, error"
FILES = {
    "shift.txt": "1.5",
    "shape_of_study.py": "def bowl(x):\n    return float(x @ x)\n",
    "model.py": """
        import numpy as np
        import shape_of_study

        SHIFT = np.loadtxt("shift.txt")

        def loss(x):
            return shape_of_study.bowl(x - SHIFT) + np.random.rand() * 1e-3

        def limit(x):
            return x[0] - 1
    """,
    "parts.py": """
        import diffolve

        @diffolve.component
        class Halfway:
            @diffolve.hookimpl
            def repair(self, run, x, parents):
                return (run.box.clip(x) + parents.x) / 2
    """,
    "study.toml": """
        budget = 100
        seeds = 2
        baselines = ["random"]
        [[problems]]
        objective = "model.py:loss"
        bounds = [[-5, 5], [-5, 5]]
        constraints = ["model.py:limit"]
        [factors]
        repair = ["clip", "parts.py:Halfway"]
    """,
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    for name, text in FILES.items():
        write(tmp_path / "project" / name, text)
    yield tmp_path / "project"
    sys.modules.pop("shape_of_study", None)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def run(project, out="out", **settings):
    return Study.from_file(project / "study.toml").run(
        project.parent / out, report=False, **settings
    )


def test_a_stored_run_can_be_repeated_from_its_config(tmp_path):
    def pull(run, x, parents):
        return parents.x

    problem = Problem(name="p", objective=lambda x: float(np.sum(x**2)), bounds=[(1, 5)] * 2)
    study = Study(problems=[problem], factors={"repair": ["reflect", pull]}, budget=120, seeds=1)
    runs = study.run(tmp_path, report=False).runs
    assert runs["repair"].tolist() == ["reflect", "pull"]
    assert (
        runs["fun"][1]
        == problem.solve(config={"repair": pull}, budget=120, seed=runs["seed"][1]).fun
    )
    rows = stored(tmp_path, "variant, config, versions, trace")
    ((_, config, versions, trace),) = [row for row in rows if row[0] == "repair=reflect"]
    again = problem.solve(config=json.loads(config))
    assert np.frombuffer(trace).tolist()[2:] == again.history.ravel().tolist()  # after the first
    assert json.loads(versions)["diffolve"] == diffolve.__version__


def assert_failures_are_recorded_and_harm_no_other_run(**where):
    objectives = {
        "fine": lambda x: 0.0,
        "dies": lambda x: os._exit(1),
        "exits": lambda x: sys.exit(3),
        "raises": lambda x: 1 / 0,
    }
    problems = [Problem(name=name, objective=f, bounds=[(0, 1)]) for name, f in objectives.items()]
    runs = Study(problems=problems, budget=10, seeds=1).run(**where).runs
    assert [text.partition("\n")[0] for text in runs["failure"].fillna("")] == [
        "",
        "the worker process died during this run, twice",
        "SystemExit: 3",
        "ZeroDivisionError: division by zero",
    ]


def test_a_run_may_raise_or_kill_its_worker():
    assert_failures_are_recorded_and_harm_no_other_run()


@pytest.fixture(scope="class")
def cluster():
    """It starts before `project`, so that its worker knows nothing of that folder."""
    with dask_client() as client:
        yield client.scheduler.address


class TestOnACluster:
    def test_one_worker_two_workers_and_a_cluster_give_the_same_numbers(self, cluster, project):
        run(project, "one")
        run(project, "two", workers=2)
        study = Study.from_file(project / "study.toml")
        (project / "shift.txt").unlink()  # the cluster's worker cannot run model.py for itself
        results = study.run(project.parent / "dask", scheduler=cluster, report=False)
        one, two, dask = (stored(project.parent / out, NUMBERS) for out in ("one", "two", "dask"))
        assert one == two == dask
        assert results.runs["feasible"].tolist() == [True] * 6
        again = study.run(project.parent / "dask", scheduler=cluster, report=False)
        assert again.runs.equals(results.runs)

    def test_cec_and_a_part_inside_a_part_reach_workers_and_a_cluster(self, cluster, project):
        pytest.importorskip("minionpy")
        file = write(project / "inner.py", "def still(parents):\n    return parents.x\n")
        variants = {"mine": {"mutation": {"name": "pool", "parts": ["rand", f"{file}:still"]}}}
        problems = [{"suite": "cec", "year": year, "functions": [5]} for year in (2014, 2017)]
        study = Study(problems=problems, variants=variants, budget=300, seeds=2)
        local = study.run(report=False)
        there = study.run(scheduler=cluster, report=False)
        assert local.errors.equals(there.errors) and local.traces.equals(there.traces)
        assert (local.runs["error"] == local.runs["fun"] - 500).all()
        assert local.traces["share of mutation 1 (still)"].notna().any()

    @pytest.mark.slow
    def test_a_run_may_raise_or_kill_its_worker(self, cluster):
        assert_failures_are_recorded_and_harm_no_other_run(scheduler=cluster)


def test_a_malformed_address_is_refused():
    with pytest.raises(ConfigError, match="cannot reach a Dask scheduler.*unknown address scheme"):
        Study(problems=["camel"]).run(scheduler="nonsense://")


def test_failed_runs_are_repeated_on_request(tmp_path):
    licence = str(tmp_path / "licence")
    problem = Problem(name="p", objective=lambda x: os.path.getsize(licence), bounds=[(0, 1)])
    study = Study(problems=[problem], budget=5, seeds=2)
    fill(study, tmp_path)
    write(tmp_path / "licence", "")
    assert study.estimate(tmp_path, retry_failed=True).missing == 2
    assert study.run(tmp_path, report=False).runs["failure"].notna().all()
    assert study.run(tmp_path, report=False, retry_failed=True).runs["failure"].isna().all()
    assert len(stored(tmp_path)) == 2


def test_more_levels_and_seeds_run_only_what_is_new(project):
    run(project)
    before = stored(project.parent / "out")
    edit(project / "study.toml", "seeds = 2", "seeds = 3")
    edit(project / "study.toml", '["clip", ', '["reflect", "clip", ')
    assert len(run(project).runs) == 12
    after = stored(project.parent / "out")
    assert len(after) == 12
    assert set(before) < set(after)  # down to their seconds


@pytest.mark.parametrize(
    ("file", "old", "new", "missing"),
    [
        ("model.py", "1e-3", "2e-3", 6),
        ("shape_of_study.py", "x @ x", "x @ x + 1", 6),
        ("parts.py", "/ 2", "* 0.5", 2),
        ("study.toml", "budget = 100", "budget = 101", 6),
        ("study.toml", "[factors]", "[algorithm]\npopulation = 9\n[factors]", 4),
        ("study.toml", "[factors]", "optimum = 0.25\n[factors]", 0),
    ],
)
def test_runs_from_before_a_change_are_not_used(project, file, old, new, missing):
    fill(Study.from_file(project / "study.toml"), project, noise)
    edit(project / file, old, new)
    assert Study.from_file(project / "study.toml").estimate(project).missing == missing


def test_a_moved_folder_goes_on_unless_its_data_changed(project):
    fill(Study.from_file(project / "study.toml"), project)
    for shift, missing in (("1.5", 0), ("2.5", 6)):
        moved = shutil.copytree(project, project.parent / shift)
        write(moved / "shift.txt", shift)
        assert Study.from_file(moved / "study.toml").estimate(moved).missing == missing


def test_a_path_is_run_once_and_found_again(tmp_path):
    target = {"repair": "reflect", "population": 8, "control": "dither"}
    study = Study(problems=["camel"], design="path", target=target, budget=60, seeds=2)
    assert study.estimate(tmp_path).missing == 18
    assert len(study.run(tmp_path, report=False).runs) == 8
    assert len({seed for (seed,) in stored(tmp_path, "seed")}) == 18
    assert study.estimate(tmp_path).missing == 0


PLUGIN = """
    import diffolve

    def stay(x, parents):
        return parents.x

    def suite(count: int = 1):
        box = [(0, 1)]
        return [diffolve.Problem(name=f"s{i}", objective=sum, bounds=box) for i in range(count)]
"""
POINTS = "[diffolve.repair]\nstay = studied:stay\n[diffolve.suites]\nmine = studied:suite\n"


def test_another_packages_parts_and_suites_are_repeated_under_a_new_version(tmp_path, monkeypatch):
    def install(version):
        site = tmp_path / version
        write(site / "studied.py", PLUGIN)
        write(site / "studied.dist-info" / "METADATA", f"Name: studied\nVersion: {version}\n")
        write(site / "studied.dist-info" / "entry_points.txt", POINTS)
        monkeypatch.syspath_prepend(site)
        problems = ["camel", {"suite": "mine", "count": 2}]
        return Study(problems=problems, factors={"repair": ["clip", "stay"]}, budget=50, seeds=1)

    old = install("1.0")
    assert old.run(tmp_path, report=False).runs["failure"].isna().all()
    new = install("2.0")
    assert new.estimate(tmp_path).repeats == 5
    assert len(new.run(tmp_path, report=False).runs) == len(stored(tmp_path)) == 6
    assert new.estimate(tmp_path).repeats == 1
    with pytest.raises(ConfigError, match="studied is 1.0 here, but 2.0 on a worker"):
        old.run(tmp_path / "other")
    assert stored(tmp_path / "other", "variant, problem") in ([], [("repair=clip", "camel")])


def test_a_plugin_that_is_reinstalled_under_the_same_version_is_noticed(tmp_path, monkeypatch):
    site = tmp_path / "site-packages"
    write(
        site / "edited" / "__init__.py",
        "from edited.formula import share\ndef pull(parents):\n    return share(parents.x)\n",
    )
    write(site / "edited.dist-info" / "METADATA", "Name: edited\nVersion: 1.0\n")
    write(site / "edited.dist-info" / "entry_points.txt", "[diffolve.repair]\npull = edited:pull\n")
    monkeypatch.syspath_prepend(site)

    def install(formula):
        write(site / "edited" / "formula.py", f"def share(x):\n    return {formula}\n")
        return Study(problems=["camel"], factors={"repair": ["clip", "pull"]}, budget=400, seeds=2)

    install("x").run(tmp_path, report=False)
    with pytest.warns(UserWarning, match="2 stored runs of variant 'repair=pull' are set aside"):
        install("x * 0.5").run(tmp_path, report=False)
    assert len(stored(tmp_path)) == 6


HELD = """
    import os, time

    def loss(x):
        with open("calls", "a") as file:
            file.write("call\\n")
        while os.path.getsize("calls") > 5 * 26 and not os.path.exists("go"):
            time.sleep(0.01)
        return float(x[0])
"""
COMMAND = "from diffolve.cli import main; main()"


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("ending", ["SIGKILL", "SIGINT"])
def test_after_a_kill_no_child_is_left_and_the_study_goes_on(tmp_path, ending):
    write(tmp_path / "held.py", HELD)
    text = 'budget = 10\nseeds = 5\nproblems = [{ objective = "held.py:loss", bounds = [[0, 1]] }]'
    study, out = Study.from_file(write(tmp_path / "s.toml", text)), tmp_path / "out"
    with started(tmp_path, COMMAND, "study", "s.toml", "--out", "out") as process:
        wait_until(lambda: len(lines_of(tmp_path / "calls")) == 27 and len(stored(out)) == 2)
        with pytest.raises(ConfigError, match="another study is running"):
            study.run(out)
        assert "unfinished: 2 of 5 runs" in load_results(out).findings[0]
        children = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, getattr(signal, ending))
        _, errors = process.communicate()
    assert children
    wait_until(lambda: not any(is_alive(child.pid) for child in children))
    if ending == "SIGINT":
        assert process.returncode == 130
        assert "the same command goes on" in errors
        assert "Traceback" not in errors
    write(tmp_path / "go", "")
    resumed = study.run(out, report=False).runs
    # Three points of each stored run are evaluated again, and two of the new runs.
    assert len(lines_of(tmp_path / "calls")) == 27 + 2 * 3 + 30 + 2
    with contextlib.chdir(tmp_path):
        assert resumed["fun"].tolist() == fill(study, tmp_path / "unbroken").runs["fun"].tolist()


def test_workers_see_a_module_as_the_script_left_it(tmp_path):
    model = "import numpy as np\nnp.seterr(over='raise')\nFLOOR = 0.0\n"
    model += "def loss(x):\n    return FLOOR + 10 * (np.geterr()['over'] == 'raise')\n"
    (tmp_path / "model.py").write_text(model)
    script = """
        import model
        from diffolve import Problem
        from diffolve.study import Study

        model.FLOOR = 3.0
        problem = Problem(name="mine", objective=model.loss, bounds=[(0, 1)])
        study = Study(problems=[problem], budget=10, seeds=1)
        study.estimate()
        assert __import__("model") is model
        print(study.run().to_dict()["performance"][0]["best"])
    """
    assert float(output_of(tmp_path, script)) == 13


def test_each_run_builds_the_same_data_and_has_noise_of_its_own():
    rng, data = np.random.default_rng(), []

    def loss(x):
        if not data:
            data.append(rng.integers(1000))
            return 1e9
        return data[0] + rng.random()

    problem = Problem(name="noisy", objective=loss, bounds=[(0, 1)])
    study = Study(problems=[problem], budget=5, seeds=6)
    values = study.run().runs["fun"].tolist()
    assert len(set(values)) == 6 and len(set(map(int, values))) == 1


def test_each_run_builds_the_same_data_from_the_generator_of_a_file(tmp_path):
    model = """
        import numpy as np

        rng, data = np.random.default_rng(0), []

        def loss(x):
            if not data:
                data.append(rng.random())
            return data[0]
    """
    problem = {"objective": f"{write(tmp_path / 'lazy.py', model)}:loss", "bounds": [[0, 1]]}
    runs = Study(problems=[problem], budget=2, seeds=3).run().runs
    assert set(runs["fun"]) == {np.random.default_rng(0).random()}


def test_noise_from_unseeded_generators_follows_from_the_seed_from_the_first_value_on():
    def noisy(unseeded):
        one, other = unseeded(), unseeded()
        return Problem(
            name=unseeded.__name__,
            objective=lambda x: one.random() - other.random(),
            bounds=[(0, 1)],
        )

    def values():
        problems = map(noisy, [np.random.default_rng, np.random.RandomState, random.Random])
        return Study(problems=[*problems], budget=1, seeds=3).run().runs["fun"].tolist()

    first = values()
    assert first == values() and len(set(first)) == 9


def test_a_problem_that_cannot_travel_is_named_with_advice_that_works():
    lock = threading.Lock()
    problem = Problem(name="locked", objective=lambda x: lock.locked() + 0.0, bounds=[(0, 1)])
    study = Study(problems=["camel", problem], budget=5, seeds=1)
    for attempt in (study.run, study.estimate):
        with pytest.raises(ConfigError, match="problem 'locked'.*inside the function") as caught:
            attempt()
        assert "ThreadPoolExecutor" not in str(caught.value)


def test_prints_arrive_from_single_threaded_runs_and_the_bar_needs_no_stdout(tmp_path):
    script = """
        import os, sys
        from diffolve import Problem
        from diffolve.study import Study

        def loss(x):
            print(os.environ["VECLIB_MAXIMUM_THREADS"], os.environ["OMP_NUM_THREADS"])
            return 0.0

        os.environ.pop("PYTHONUNBUFFERED", None)
        os.environ["OMP_NUM_THREADS"] = "2"
        sys.stdout = None
        problem = Problem(name="loud", objective=loss, bounds=[(0, 1)])
        Study(problems=[problem], budget=10, seeds=3).run(progress=True, verify=False)
    """
    assert output_of(tmp_path, script) == "1 1\n" * 30
