import inspect

import attrs
import pytest

import diffolve
from diffolve import Choice, ConfigError, Integer, Problem, Real
from diffolve.config.files import read_toml
from diffolve.problems import read_problem
from support.commands import write

MODEL = """
    from scipy.optimize import LinearConstraint

    BOX = [(-5, 5), (-5, 5)]
    LINE = LinearConstraint([[1, 1]], 1, 1)

    def loss(x, shift=0):
        return ((x - shift) ** 2).sum()

    def total(x):
        return x[0] + x[1]

    def off_line(x):
        return x[0] + x[1] - 1

    def below_line(x):
        return 1 - x[0] - x[1]
"""
LOSS = 'objective = "model.py:loss"\n'
BOXED = LOSS + "bounds = [[-5, 5], [-5, 5]]\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        write(tmp_path / "model.py", MODEL)
        return read_problem(read_toml(write(tmp_path / "problem.toml", text)), tmp_path)

    return read


def test_fields_are_arguments_of_minimize_or_fit_with_the_same_defaults():
    functions = diffolve.fit, diffolve.minimize
    parameters = {n: p for f in functions for n, p in inspect.signature(f).parameters.items()}
    own = {"name", "optimum", "reference", "maximize", "residuals", "objectives", "size"}
    own |= {"optima", "within", "official_budget", "measure"}
    for field in attrs.fields(Problem):
        if field.name not in {*own, "objective", "bounds"}:
            assert parameters[field.name].default == field.default


def test_keys_reach_minimize(read):
    problem = read(BOXED + "args = [1.4]\nintegrality = [true, false]\nx0 = [3, 0.1]")
    assert (problem.name, problem.dim) == ("loss", 2)
    assert problem.solve(budget=1).x.tolist() == [3, 0.1]
    assert problem.solve(budget=4000, seed=1).x == pytest.approx([1, 1.4], abs=1e-5)


def test_maximize(read):
    assert read(BOXED + "Maximize = true").solve(budget=2000, seed=1).fun == pytest.approx(50)


@pytest.mark.parametrize(
    "line",
    [
        'equalities = ["model.py:off_line"]',
        'constraints = ["model.py:below_line"]',
        'constraints = "model.py:below_line"',
        'constraints = ["model.py:LINE"]',
        'constraints = [{ function = "model.py:total", lower = 1 }]',
        'constraints = [{ function = "model.py:total", lower = 1, upper = 1 }]',
    ],
)
def test_forms_of_a_constraint(read, line):
    problem = read(f"{BOXED}equality-tolerance = 1e-3\n{line}")
    result = problem.solve(budget=5000, seed=1)
    assert result.feasible
    assert result.fun == pytest.approx(0.5, abs=5e-3)


def test_an_equality_binds_from_both_sides(read):
    problem = read(BOXED + 'args = [3]\nequalities = ["model.py:off_line"]')
    assert problem.solve(budget=4000, seed=1).x.sum() == pytest.approx(1, abs=1e-5)


def test_named_variables(read):
    problem = read(
        LOSS
        + """
        [bounds]
        Plain_Name = [0, 1]
        rate = { low = 1e-4, high = 1, log = true }
        layers = { Type = "Integer", low = 1, high = 8 }
        kind = { values = ["a", 2, true] }
        """
    )
    assert problem.bounds == {
        "Plain_Name": [0, 1],
        "rate": Real(1e-4, 1, log=True),
        "layers": Integer(1, 8),
        "kind": Choice(["a", 2, True]),
    }


@pytest.mark.parametrize("lines", ["bounds = [-5, 5]\ndim = 2", 'bounds = "model.py:BOX"'])
def test_short_forms_of_bounds(read, lines):
    assert [list(pair) for pair in read(LOSS + lines).bounds] == [[-5, 5], [-5, 5]]


@pytest.mark.parametrize("place", ["beside", "current"])
def test_a_module_is_found_beside_the_file_or_in_the_current_folder(tmp_path, monkeypatch, place):
    for folder in ("beside", "current"):
        (tmp_path / folder).mkdir()
    write(tmp_path / place / f"lab_{place}" / "costs.py", "def loss(x): return 7")
    monkeypatch.chdir(tmp_path / "current")
    table = {"objective": f"lab_{place}.costs:loss", "bounds": [[0, 1]]}
    assert read_problem(table, tmp_path / "beside").solve(budget=1).fun == 7


def test_a_changed_builtin_has_no_known_optimum(read):
    assert read('objective = "Sphere"\ndim = 3').optimum == 0
    problem = read('objective = "sphere"\nbounds = [[1, 2], [1, 2], [1, 2]]')
    assert (problem.dim, problem.optimum) == (3, None)


def test_own_constraints_on_a_builtin_get_single_points(read):
    problem = read('objective = "sphere"\ndim = 2\nconstraints = ["model.py:below_line"]')
    assert problem.solve(budget=4000, seed=1).fun == pytest.approx(0.5, abs=1e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dim = 2", "needs an objective"),
        (LOSS, "needs bounds"),
        ("objective = 3", "objective must be a built-in problem"),
        ('objective = "model.loss"', '"model.py:loss"'),
        ('objective = "model.py:BOX"', "not a function"),
        ('command = ["sim"]', "give a command as the objective"),
        (BOXED + "vectorised = true", "Did you mean 'vectorized'"),
        (BOXED + 'maximize = "false"', "true or false"),
        (BOXED + "dim = 3", "dim is 3, but bounds has 2"),
        (BOXED + "x0 = [9, 9]", "does not contain x0"),
        (BOXED + "args = 3", "args must be a list"),
        (BOXED + "integrality = [1]", "integrality needs"),
        (BOXED + 'constraints = ["x[0] < 1"]', r"constraints\[0\] must be"),
        (BOXED + 'constraints = [{ function = "model.py:total" }]', "a lower or an upper"),
        (BOXED + 'constraints = [{function="model.py:total", lower=2, upper=1}]', "nothing can"),
        (BOXED + 'equalities = ["model.py:LINE"]', "not a function"),
        (LOSS + "bounds = [-5, 5]", "needs dim"),
        (LOSS + 'bounds.solver = ["euler", "rk4"]', "'solver' .* write { values"),
        (LOSS + "bounds.plate = [6, 8, 10]", "'plate' .* write { values"),
        (LOSS + "bounds = [[0, true]]", "variable 0 needs numbers"),
        (LOSS + "bounds = [[5, -5]]", "lower bound above"),
        (LOSS + "bounds.a = { low = 1 }", "needs the option 'high'"),
        (LOSS + 'bounds.a = { type = "int", low = 1, high = 2 }', "Did you mean 'integer'"),
        (LOSS + 'bounds.a = { type = "integer", low = 1.5, high = 2 }', "whole number"),
        (LOSS + "bounds.a = { low = 0, high = 1, log = true }", "above 0"),
        ('objective = "sphere"\ndim = 1e12', "dim must be from 1 to"),
        ('objective = "sphere"\ndim = 2.5', "whole number"),
        ('objective = "sphere"\nargs = [1]', "takes no args"),
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(ConfigError, match=message):
        read(text)
