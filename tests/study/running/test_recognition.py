"""Stored runs are used for the problem that they belong to, and for no other."""

import functools
import os
from pathlib import Path

import numpy as np
import pytest
import scipy  # not its modules, which each worker would import along with this one

from diffolve import Problem
from diffolve.study import Study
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


def at_most(limit):
    return scipy.optimize.NonlinearConstraint(sum, -np.inf, limit)


@pytest.mark.parametrize(
    "make",
    [
        lambda n: study_of(capped(10 * n)),
        lambda n: study_of(Capped(10 * n)),
        lambda n: study_of(functools.partial(Capped.__call__, Capped(10 * n))),
        lambda n: study_of(lambda x, data: x @ x, args=(np.arange(5000) == n,)),
        lambda n: study_of(fit, constraints=at_most(1e3 * n)),
    ],
)
def test_problems_that_differ_only_in_held_data_share_no_runs(make):
    fill(make(1), OUT)
    assert [make(n).estimate(OUT).missing for n in (1, 2)] == [0, 2]


def test_a_change_in_a_corner_of_the_box_shows_among_the_points_of_many_runs():
    def loss(x):
        return x @ x + read() * (x[0] > 5)

    study = study_of(loss, seeds=40)
    fill(study, OUT)
    Path("data.csv").write_text("2")
    assert study.estimate(OUT).missing == 40


NOISES = {
    "gaussian": lambda rng: rng.normal(),
    "steps": lambda rng: rng.integers(3),
    "rare": lambda rng: rng.random() < 0.05,
}


@pytest.mark.parametrize("kind", NOISES)
def test_noise_that_no_seed_fixes_keeps_its_runs_and_hides_no_change(kind):
    """The runs are made here, so the generator moves on, as that of an outside program does."""
    rng = np.random.default_rng(0)
    study = study_of(lambda x: x @ x + 20 * read() + NOISES[kind](rng), seeds=12)
    fill(study, OUT)
    assert study.estimate(OUT).missing == 0
    Path("data.csv").write_text("2")
    assert study.estimate(OUT).missing == 12


def test_runs_that_each_build_their_data_from_their_seed_are_recognized():
    data = []

    def loss(x):
        if not data:
            data.append(np.random.rand())  # noqa: NPY002
        return x @ x + 1000 * data[0]

    study = study_of(loss, seeds=4)
    assert study.run(OUT, report=False).runs["fun"].std() > 50
    assert study.estimate(OUT).missing == 0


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
    study = study_of(nodes[0])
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
    for number in range(3):  # as many as the stored run has points
        Path(f"down{number}").touch()
    with pytest.warns(UserWarning, match="problem 'p' changed"):
        assert study_of(loss).run(OUT, report=False).runs["fun"].min() >= 700


SCRIPT = """
    import os, sys, time
    from diffolve import Problem
    from diffolve.study import Study
    import other

    STARTED = time.time()

    def capped(value):
        return min(value, 1000)

    class Shape:
        floor = -5

        def of(self, x):
            import model
            return max(self.floor, capped(model.loss(x))) + 0 * STARTED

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
        ("value, 1000", "value, 999", "", "a", 2),
        pytest.param("floor = -5", "floor = -6", "", "a", 2, marks=pytest.mark.slow),
        pytest.param("parents.x", "parents.x + 0", "", "a", 1, marks=pytest.mark.slow),
        pytest.param("", "", "    # an edit\n", "a", 2, marks=pytest.mark.slow),
        pytest.param("", "", "", "bb", 2, marks=pytest.mark.slow),
    ],
)
def test_a_script_counts_by_the_text_of_its_functions(
    ran, monkeypatch, old, new, edit, kind, missing
):
    assert old in SCRIPT
    monkeypatch.setenv("KIND", kind)
    write(ran / "model.py", MODEL + edit)
    write(ran / "other.py", "def another_part(): ...")
    assert int(output_of(ran, SCRIPT.replace(old, new))) == missing


def test_a_function_without_source_text_counts_by_its_values(tmp_path):
    script = """
        import diffolve
        from diffolve.study import Study

        def study():
            problem = diffolve.Problem(name="p", objective=loss, bounds=[(0, 1)])
            return Study(problems=[problem], budget=30, seeds=1)

        exec("SHIFT = 5\\ndef loss(x): return x[0] + SHIFT")
        study().run("out", report=False)
        for cell in ("pass", "SHIFT = 6", "SHIFT = 5", "def loss(x): return x[0] - SHIFT"):
            exec(cell)
            print(study().estimate("out").missing)
    """
    assert output_of(tmp_path, script).split() == ["0", "1", "0", "1"]


@pytest.mark.parametrize("refusal", [lambda: np.inf, *slow(lambda: np.nan, lambda: 1 / 0)])
def test_a_change_that_takes_the_value_from_only_some_points_is_no_outage(refusal):
    study = study_of(lambda x: refusal() if x @ x < read() - 1 else x @ x, seeds=4)
    fill(study, OUT)
    Path("data.csv").write_text("10")
    assert study.estimate(OUT).missing == 4


def test_points_that_fail_by_chance_cost_no_runs():
    rng = np.random.default_rng(0)
    study = study_of(lambda x: np.nan if rng.random() < 0.3 else x @ x, seeds=12)
    fill(study, OUT)
    assert study.estimate(OUT).missing == 0
