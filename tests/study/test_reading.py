import re
import sys
from pathlib import Path

import pytest

import diffolve
from diffolve import ConfigError
from diffolve.study import Study, store
from diffolve.study.migrations.old_keys import OldRuns
from diffolve.study.running.runner import survey
from support.commands import write
from support.studies import fill, noise

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
PLAIN = 'budget = 50\nseeds = 2\nproblems = ["camel"]\n[factors]\n"control.F" = [0.5, 0.9]\n'


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"problems": []}, "needs a list of problems"),
        ({"problems": ["camel", "rastrign"]}, "problem 2: .*Did you mean 'rastrigin'"),
        ({"problems": ["camel", "camel"]}, "2 problems are called 'camel'"),
        ({"problems": [{"objective": "camel", "name": "a\nb"}]}, "control character"),
        ({"problems": [{"suite": "bbob", "function": [1]}]}, "Did you mean 'functions'"),
        ({"problems": [{"suite": "bbob", "dim": 2.5}]}, "dim must be a whole number"),
        ({"problems": [{"suite": "builtins:list"}]}, "must return a list of Problem"),
        ({"factors": {"repair": "clip"}}, "needs a list of levels"),
        ({"factors": {"repair": ["clip", "reflct"]}}, "variant repair=reflct: .*'reflect'"),
        ({"factors": {"control.F": [1, 1.0]}}, "has the level 1.0 twice"),
        ({"factors": {"control.F": [1], "Control": {"F": [1]}}}, "given twice"),
        ({"factors": {"population": [9, 5], "mutation.pairs": [1, 2]}}, "=5, mutation.pairs=2: on"),
        ({"factors": {"population": range(4, 2000)}}, "1,996 variants; the limit is 1,000"),
        ({"factors": {"population": range(4, 300)}, "seeds": 1000}, "the limit is 200,000"),
        ({"design": "path"}, "go together"),
        ({"target": "lshade"}, "go together"),
        ({"design": "path", "target": {}}, "the same algorithm"),
        ({"design": "path", "target": "jde", "factors": {"repair": ["clip"]}}, "no factors"),
        ({"baselines": ["cmaes"]}, "Did you mean 'cma-es'"),
        ({"variants": {}}, "table of names and algorithms"),
        ({"variants": ["jso"]}, "table of names and algorithms"),
        ({"variants": {"a": "jso"}, "factors": {"repair": ["clip"]}}, "take the place of factors"),
        ({"variants": {"a": "jso", "b": "jsoo"}}, "variant 'b': .*Did you mean 'jso'"),
        ({"variants": {"a": {"population": 2}}}, "variant 'a': .*population"),
        ({"variants": {"a": {"from": "b"}, "b": {}}}, "unknown earlier variant in from: 'b'"),
        ({"variants": {"a": 3}}, "variant 'a': the algorithm must be"),
        ({"variants": {" ": {}}}, "a variant needs a name"),
        ({"variants": {"random": {}}, "baselines": ["random"]}, "both a variant and a baseline"),
        ({"variants": {"a": "jso"}, "algorithm": {"control.F": 1}}, r"\[algorithm\] sets control"),
        ({"budget": 10, "budget_per_variable": 10}, "not both"),
        ({"budget": 0}, "budget must be from 1"),
        ({"seeds": 0}, "seeds must be from 1"),
    ],
)
def test_a_bad_study_is_refused_with_its_cause(settings, message):
    with pytest.raises(ConfigError, match=message):
        Study(**{"problems": ["camel"], **settings})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN + 'baselines = ["pso"]', "baselines is under [factors]; move it above"),
        ('[variants]\na = "jso"\nseeds = 3', "seeds is under [variants]; move it above"),
        ("seed = 3\n" + PLAIN, "Did you mean 'seeds'"),
        ('repair = "clip"\n' + PLAIN, "belongs under [algorithm] or [factors]"),
    ],
)
def test_a_misplaced_key_is_named_with_its_file(tmp_path, text, message):
    with pytest.raises(ConfigError, match=f"s.toml: .*{re.escape(message)}"):
        Study.from_file(write(tmp_path / "s.toml", text))


def test_a_file_as_people_type_it_is_the_same_study(tmp_path):
    fill(Study.from_file(write(tmp_path / "plain.toml", PLAIN)), tmp_path, noise)
    typed = "\ufeffBudget = 5e1\r\nseeds = 2.0\r\n[[problems]]\r\nobjective = 'Camel'\r\n"
    typed += "[factors]\r\ncontrol.F = [0.5, 0.9]\r\n"
    assert Study.from_file(write(tmp_path / "é ü.toml", typed)).estimate(tmp_path).missing == 0


def test_budgets_follow_the_number_of_variables(tmp_path):
    problems = [{"objective": "sphere", "dim": dim} for dim in (2, 3)]
    runs = fill(Study(problems=problems, budget_per_variable=30, seeds=1), tmp_path).runs
    assert runs[["problem", "nfev"]].values.tolist() == [["sphere", 60], ["sphere 3D", 90]]


def test_a_path_goes_round_mixtures_that_are_invalid(tmp_path):
    target = {"mutation": {"pairs": 3}, "population": 20}
    study = Study(problems=["camel"], algorithm={"population": 5}, design="path", target=target)
    assert fill(study, tmp_path, noise).path["factor"].tolist() == ["population", "mutation"]


def test_data_that_changes_between_making_and_running_is_refused():
    data = [1.0]
    problem = diffolve.Problem(name="p", objective=max, args=(data,), bounds=[(0, 1)])
    study = Study(problems=[problem])
    data[0] = 2.0
    with pytest.raises(ConfigError, match="changed after it was made"):
        study.run()


@pytest.mark.parametrize("name", ["f_sweep", "repairs", "path_to_lshade"])
def test_the_examples_are_valid(name):
    plan = Study.from_file(EXAMPLES / f"{name}.toml")._plan
    with store.scratch_copy(None) as kept:
        assert 100 < survey(plan, kept, OldRuns(plan, kept), retry_failed=False).total < 1000


def test_a_missing_package_of_the_extra_says_how_to_install_it(monkeypatch):
    for name in ("pandas", "jinja2"):
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(ConfigError, match=r'needs pandas and jinja2.*pip install "\.\[study\]"'):
        Study(problems=["camel"]).run()


@pytest.mark.parametrize("design", [{}, {"design": "path", "target": {"repair": "reflect"}}])
def test_a_fit_with_a_budget_below_its_least_is_refused_before_the_first_run(design):
    fit = diffolve.Problem(name="fit", objective=lambda x: x, bounds=[(0, 1)] * 9, residuals=True)
    with pytest.raises(ConfigError, match="on problem 'fit'.*needs a budget of at least"):
        Study(problems=["camel", fit], budget=20, **design)
