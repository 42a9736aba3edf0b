"""`optima` through each interface. The tests of its search are with its plugin."""

import csv
import math
import pickle

import numpy as np
import pytest

import diffolve
from diffolve import ConfigError, Optimizer, Problem
from support.commands import diffolve as command
from support.commands import refusal, run_json, write

BOX = [(-2, 2)] * 2
RUN = {"budget": 1500, "seed": 1}
CORNERS = [[-1, -1], [-1, 1], [1, -1], [1, 1]]


def wells(x):
    return ((x**2 - 1) ** 2).sum()


def places(found):
    return sorted(found.x.round(3).tolist())


def test_the_call_a_problem_and_an_optimizer_agree():
    found = diffolve.optima(wells, BOX, within=1e-6, **RUN)
    assert places(found) == CORNERS and found.fun.tolist() == sorted(map(wells, found.x))
    problem = Problem(name="wells", objective=wells, bounds=BOX, within=1e-6)
    assert problem.solve(**RUN).to_dict() == found.to_dict()
    optimizer = Optimizer(BOX, within=1e-6, **RUN)
    assert len(optimizer.result()) == 0
    while not optimizer.done:
        optimizer.tell([*map(wells, optimizer.ask())])
        if optimizer.nfev < 200:
            optimizer = pickle.loads(pickle.dumps(optimizer))
    assert pickle.loads(pickle.dumps(optimizer.result())).to_dict() == found.to_dict()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        *(({"within": bad}, "within") for bad in (-1, math.nan, math.inf, "near", True, [1])),
        *(({"size": bad}, "size") for bad in (0, 10_001, 2.5, "many", True)),
        ({"config": "lshade"}, "reports optima; add 'hill-valley'"),
    ],
)
def test_bad_settings_are_refused_before_any_evaluation(settings, message):
    with pytest.raises(ConfigError, match=message):
        diffolve.optima(lambda x: pytest.fail("evaluated"), BOX, **settings)


def test_nothing_feasible_gives_an_empty_list_that_says_so(tmp_path):
    found = diffolve.optima(wells, BOX, constraints=lambda x: 3.0, budget=100)
    assert found and not found.feasible and found.x.shape == (0, 2)
    assert "nothing was feasible: the least violation was 3" in repr(found)
    assert "nothing was feasible" in found.plot().get_suptitle()
    found.to_csv(tmp_path / "none.csv")
    (header,) = (tmp_path / "none.csv").read_text().splitlines()
    assert header.startswith("x0,x1,value")


@pytest.mark.parametrize("count", [5, 100])
def test_an_error_carries_the_best_point_so_far(count):
    seen = []

    def failing(x):
        if len(seen) == count:
            raise OSError("the licence ran out")
        seen.append(wells(x))
        return seen[-1]

    with pytest.raises(OSError) as raised:
        diffolve.optima(failing, BOX, **RUN)
    found = raised.value.diffolve_result
    assert (found.nfev, found.fun[0], found.polished[0]) == (count, min(seen), False)


def test_a_checkpoint_goes_on_with_a_larger_budget_and_refuses_another_goal(tmp_path):
    kept = {"checkpoint": tmp_path / "run", "seed": 1}
    diffolve.optima(wells, BOX, within=1e-6, budget=200, **kept)
    for other in {"within": 1}, {}, {"within": 1e-6, "size": 3}:
        with pytest.raises(ConfigError, match=r"another problem, with (within|size)"):
            diffolve.optima(wells, BOX, **other, **kept)
    with pytest.raises(ConfigError, match="with optima True, not False"):
        diffolve.minimize(wells, BOX, **kept)
    found = diffolve.optima(wells, BOX, within=1e-6, budget=1500, **kept)
    assert (found.restored, found.nfev, places(found)) == (200, 1500, CORNERS)
    assert Optimizer.load(kept["checkpoint"]).result().x.tolist() == found.x.tolist()


def test_known_reads_the_csv_file(tmp_path):
    limit = {"constraints": lambda x: x[0]}
    found = diffolve.optima(wells, BOX, **limit, **RUN)
    found.to_csv(tmp_path / "found.csv")
    again = diffolve.optima(wells, BOX, known=tmp_path / "found.csv", budget=1, **limit)
    np.testing.assert_array_equal(again.x, found.x[:1])


def test_the_command_line_prints_writes_and_draws_the_optima(tmp_path):
    flags = "camel", "--within", 1e-6, "--budget", 1000, "--seed", 1
    printed = command("run", *flags, "--csv", "a.csv", "--plot", "a.png", cwd=tmp_path).stdout
    rows = [*csv.DictReader((tmp_path / "a.csv").read_text().splitlines())]
    assert "optima: 2 points" in printed and (tmp_path / "a.png").stat().st_size
    assert [float(row["value"]) for row in rows] == run_json(*flags)["fun"]
    assert "within must be" in refusal("run", "camel", "--within", -1)


def test_a_flag_chooses_the_preset_whose_options_the_file_may_set(tmp_path):
    file = tmp_path / "camel.toml"
    write(file, '[problem]\nobjective = "camel"\n[algorithm]\npopulation = 12\n')
    printed = run_json(file, "--optima", "--size", 1, "--budget", 500)
    assert printed["full"] and "hill-valley" in str(printed["config"])


@pytest.mark.parametrize("budget", [10, 60, 3000])
def test_each_optimum_has_its_constraint_values(budget, tmp_path):
    def saddle(x):
        return diffolve.Evaluation(x[0] * x[1], inequalities={"disc": x @ x - 4, "top": x[1] - 9})

    found = diffolve.optima(saddle, [(-2, 2)] * 2, budget=budget, seed=1)
    assert len(found) == (2 if budget == 3000 else 1)
    np.testing.assert_array_equal(found.constraints["disc"], [x @ x - 4 for x in found.x])
    np.testing.assert_array_equal(found.constraints["top"], found.x[:, 1] - 9)
    found.to_csv(tmp_path / "found.csv")
    again = diffolve.minimize(saddle, [(-2, 2)] * 2, known=tmp_path / "found.csv", budget=5)
    assert again.fun <= found.fun[0]
