import math

import numpy as np
import pytest

from diffolve import Choice, ConfigError, Integer, Problem, Real
from diffolve.cli.plot import Plot
from diffolve.problems import read_problem
from support.commands import diffolve, run_json, write
from support.runs import B2, Recorded, sph


def drawn(problem, path, budget=300):
    plot = Plot(path, problem)
    result = problem.solve(budget=budget, seed=1, callback=plot.callback)
    figure = plot.figure(result)
    figure.savefig(path, dpi=30)
    return figure.subfigs[0].axes, result


def test_the_flag_writes_a_picture_where_the_command_was_given(tmp_path):
    write(tmp_path / "inner" / "a.toml", 'seed = 1\nbudget = 200\nproblem.objective = "camel"')
    assert run_json("inner/a.toml", "--plot", "a.png") == run_json("inner/a.toml")
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_a_builtin_shows_its_distance_from_the_optimum_and_its_population(tmp_path):
    problem = read_problem({"objective": "camel"})
    (convergence, landscape, _), result = drawn(problem, tmp_path / "a.png")
    np.testing.assert_allclose(
        convergence.lines[-1].get_xydata(), result.history - [0, problem.optimum]
    )
    population, best = landscape.lines
    np.testing.assert_array_equal(population.get_xydata(), result.population)
    np.testing.assert_array_equal(best.get_xydata(), [result.x])
    assert landscape.collections[0].levels[0] == pytest.approx(problem.optimum, abs=0.01)


def test_a_result_draws_its_history_and_each_trace():
    def trace(run):
        return {r"$\nosuch{$": 10.0**-run.generation, "never": math.nan}

    problem = Problem(name="mine", objective=sph, bounds=B2)
    result = problem.solve(config={"extras": [trace]}, budget=400, seed=1)
    figure = result.plot()
    figure.draw_without_rendering()
    history, *panels = figure.axes
    np.testing.assert_array_equal(history.lines[-1].get_xydata(), result.history)
    assert [axes.get_title() for axes in panels] == [*result.traces]
    np.testing.assert_array_equal(panels[2].lines[0].get_xydata(), result.traces["success rate"])
    assert [axes.get_yscale() for axes in panels[-3:]] == ["linear", "log", "linear"]


def test_the_users_objective_is_not_called_for_the_map(tmp_path):
    objective = Recorded()
    axes, _ = drawn(Problem(name="mine", objective=objective, bounds=B2), tmp_path / "a.png")
    assert len(objective.calls) == 300
    assert set(axes[1].collections[0].levels[[0, -1]]) <= set(objective.values)


def test_the_users_text_is_not_mathtext(tmp_path):
    broken = r"$\nosuch{$"
    bounds = {broken: Real(1e-3, 1, log=True), "kind": Choice([broken, "b"])}
    problem = Problem(name=broken, objective=lambda p: p[broken], bounds=bounds)
    axes, _ = drawn(problem, tmp_path / "a.svg")
    assert (axes[1].get_xlabel(), axes[1].get_xscale()) == (broken, "log")
    assert axes[1].get_yticklabels()[0].get_text() == broken


# The lowest Matplotlib that we allow calls pyparsing by its old names.
@pytest.mark.filterwarnings("error", "ignore:.*deprecated.* use ")
@pytest.mark.parametrize(
    ("objective", "bounds", "budget", "panels"),
    [
        pytest.param(sph, B2, 1, 2, marks=pytest.mark.slow),
        (lambda x: math.nan, B2, 100, 2),
        pytest.param(lambda x: 1.0, B2, 100, 2, marks=pytest.mark.slow),
        (lambda x: 1.7e308 if x[0] < 4 else -sph(x), B2, 100, 3),
        (lambda p: abs(p["a"]) * 1000 + p["b"], {"a": Integer(-9, 9), "b": Integer(0, 9)}, 400, 3),
        (sph, [(2, 2), (-5, 5)], 100, 1),
        pytest.param(sph, [(-5, 5)] * 3, 100, 1, marks=pytest.mark.slow),
    ],
)
@pytest.mark.slow
def test_awkward_runs_can_be_drawn(tmp_path, objective, bounds, budget, panels):
    problem = Problem(name="odd", objective=objective, bounds=bounds)
    axes, _ = drawn(problem, tmp_path / "a.png", budget)
    assert len(axes) == panels


@pytest.mark.parametrize("name", ["absent/a.png", "folder.png", "a.toml"])
def test_a_bad_path_is_refused(tmp_path, name):
    (tmp_path / "folder.png").mkdir()
    with pytest.raises(ConfigError, match=name):
        Plot(tmp_path / name, read_problem({"objective": "sphere"}))


def test_the_path_is_checked_before_the_first_evaluation():
    arguments = ("builtins:print", "--set", "bounds=[[0, 1]]", "--plot", "absent/a.png")
    assert diffolve("run", *arguments, status=2).stdout == ""


@pytest.mark.parametrize("width", [False, 8])
def test_the_map_follows_proposals_and_changes_no_result(tmp_path, width):
    problem = Problem(name="mine", objective=sph, bounds=B2)
    plot = Plot(tmp_path / "a.png", problem)
    settings = {"config": "auto", "budget": 200, "seed": 1, "asynchronous": width}
    result = problem.solve(callback=plot.callback, **settings)
    assert result.to_dict() == problem.solve(**settings).to_dict()
    assert plot.figure(result).axes[1].collections[0].levels[0] == result.fun
