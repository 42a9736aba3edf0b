"""A front as a table, a picture and a file, from Python and from the command line."""

import csv
import json
import pickle
import sys

import numpy as np
import pytest

import diffolve
from diffolve import Choice, Evaluation, Integer, Permutation, Real
from support.commands import diffolve as command
from support.commands import refusal, run_json, strict_json, write

SPACE = {
    "cost": Real(0.1, 10, log=True),
    "n": Integer(1, 5),
    "kind": Choice(["=1+1", "<b>é"]),
    "gamma": Real(0, 1, when={"kind": "=1+1"}),
    "order": Permutation(3),
}
WAYS = {"cost": "min", "$\\x$ <i>,\x1b": "max"}


def design(p):
    f = p["cost"] * p["n"], p["cost"] + p.get("gamma", p["n"] / 2) - p["order"][0]
    return Evaluation(f, {"small": p["cost"] - 5}, outputs={"note": "@home"})


def solve(**given):
    return diffolve.pareto(design, SPACE, **{"objectives": WAYS, "budget": 400, "seed": 1} | given)


def bowls(m, **given):
    def objective(x):
        return ((x[:, None] - np.eye(m, 30)) ** 2).sum(axis=2)

    given = {"budget": 300, "seed": 1, "vectorized": True} | given
    return diffolve.pareto(objective, [(0, 1)] * 30, objectives=m, **given)


@pytest.fixture(scope="module")
def front():
    return pickle.loads(pickle.dumps(solve(size=12)))


def test_the_table_has_each_point_and_keeps_text_as_text(front):
    summary, table = repr(front).split("\n\n")
    header, *rows = table.splitlines()
    assert "front: 12 points" in summary and "cost (min)" in header and "\\x1b (max)" in header
    shown = np.array([row.split()[:4] for row in rows], float)
    assert shown == pytest.approx(np.c_[range(12), front.fun, front.x[:, 0]], rel=1e-5)
    page = front._repr_html_()
    assert "&lt;i&gt;" in page and "<i>" not in page and "<b>" not in page


def test_a_large_table_keeps_its_ends_and_says_what_it_leaves_out():
    front = bowls(5, budget=1500)
    lines = str(front).splitlines()
    assert max(map(len, lines)) <= 105 and "20 points, in part" in str(front)
    assert [lines[-20].split()[0], lines[-1].split()[0]] == ["0", str(len(front) - 1)]


def test_nothing_feasible_is_said_everywhere(tmp_path):
    front = solve(constraints=lambda p: 1 + p["n"], budget=100)
    assert "nothing was feasible: the least violation was 2" in str(front)
    assert "nothing was feasible" in front.plot().get_suptitle()
    front.to_csv(tmp_path / "a.csv")
    assert len((tmp_path / "a.csv").read_text(encoding="utf-8").splitlines()) == 1


def test_files_have_every_digit_and_no_formula_and_start_another_run(front, tmp_path):
    front.to_json(tmp_path / "a.json")
    assert strict_json((tmp_path / "a.json").read_text()) == front.to_dict()
    front.to_csv(path := tmp_path / "a.csv")
    with open(path, encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header[:4] + header[-2:] == ["cost", "n", "kind", "gamma", "small", "note"]
    assert [[*map(float, row[-4:-2])] for row in rows] == front.fun.tolist()
    assert not [cell for row in (header, *rows) for cell in row if cell.startswith(("=", "@", "$"))]
    assert solve(known=path, budget=1).fun.tolist() == front.fun[:1].tolist()


def test_pictures_show_the_points(front, tmp_path):
    plane, pairs, parallel = front.plot(), (three := bowls(3)).plot(), (five := bowls(5)).plot()
    assert np.array_equal(plane.axes[0].collections[0].get_offsets(), front.fun)
    for axes, (i, j, colour) in zip(pairs.axes, [(0, 1, 2), (0, 2, 1), (1, 2, 0)], strict=False):
        assert np.array_equal(axes.collections[0].get_offsets(), three.fun[:, [i, j]])
        assert np.array_equal(axes.collections[0].get_array(), three.fun[:, colour])
    heights = np.array(parallel.axes[0].collections[0].get_segments())[:, :, 1]
    assert heights * np.ptp(five.fun, axis=0) + five.fun.min(axis=0) == pytest.approx(five.fun)
    with pytest.warns(UserWarning, match="Glyph 27"):  # but the dollar signs make no formula
        plane.savefig(tmp_path / "a.png", dpi=20)


MODEL = """
    import os, signal
    calls = 0

    def two(x):
        global calls
        calls += 1
        if str(calls) == os.environ.get("STOP"):
            signal.raise_signal(signal.SIGTERM)
        return x[0] + x[1] ** 2, x[0] ** 0.5

    def fails(x):
        return float("nan")
"""
PROBLEM = """
    budget = 200
    seed = 1
    [problem]
    objective = "model.py:two"
    bounds = [[0, 1], [-1, 1]]
    objectives = { cost = "min", range = "max" }
    size = 25
    [algorithm.population]
    factor = 0.5
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "model.py", MODEL)
    write(tmp_path / "a.toml", PROBLEM)
    return tmp_path


def test_the_command_prints_draws_and_writes_the_whole_front(folder):
    shown = command("run", "a.toml", "--plot", "a.png", "--csv", "a.csv").stdout
    table = np.loadtxt("a.csv", delimiter=",", skiprows=1)
    assert np.loadtxt(shown.splitlines()[-25:])[:, [3, 4, 1, 2]] == pytest.approx(table)
    assert (folder / "a.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGTERM to catch")
def test_an_interrupted_command_gives_the_front_so_far_and_resumes(folder):
    flags = ("a.toml", "--checkpoint", "run", "--budget", 3000)
    first = run_json(*flags, status=143, STOP="100")
    assert first["stop_reason"] == "interrupted" and first["fun"] and first["nfev"] < 3000
    assert run_json(*flags) | {"restored": 0} == run_json("a.toml", "--budget", 3000)


def test_an_external_program_may_name_its_objectives(folder):
    answer = {"value": {"range": 2, "cost": 1}, "inequalities": [-1]}
    program = json.dumps([sys.executable, "-Sc", f"print({json.dumps(answer)!r})"])
    assert run_json("a.toml", "--set", f"objective={program}", "--budget", 3)["fun"] == [[1, 2]]


def test_the_command_fails_without_a_value_and_refuses_a_bad_table(folder):
    done = command("run", "a.toml", "--set", "objective=model.py:fails", status=1)
    assert "nothing was feasible" in done.stdout
    assert "several objectives" in refusal("run", "camel", "--csv", "a.csv")
    assert "overwrite the record" in refusal("run", "a.toml", "--csv", "a.csv", "--record", "a.csv")
