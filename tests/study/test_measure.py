"""A measure takes the place of `fun`, and never mixes with it."""

import functools
import math

import numpy as np
import pytest

from diffolve import ConfigError, Problem
from diffolve.study import Study, export_iohanalyzer
from diffolve.tune import Tuning
from support.commands import write
from support.studies import fill, stored

pytestmark = pytest.mark.filterwarnings("error")


def hill(name="hill", **fields):
    fields = {"objective": lambda x: 7 - x @ x, "maximize": True, "optimum": 7} | fields
    return Problem(name=name, bounds=[(-3, 3)] * 2, **fields)


def distance(result, centre=0.0):
    return np.linalg.norm(result.x - centre)


def study_of(measure, problems=None, **settings):
    settings = {"budget": 60, "seeds": 3, "baselines": ["random"]} | settings
    return Study(problems=problems or [hill()], measure=measure, **settings)


def test_the_measure_is_minimized_in_place_of_fun_and_has_no_errors_or_curves(tmp_path):
    plain = fill(study_of(None), tmp_path / "plain").runs
    results = fill(study_of(distance), tmp_path)
    runs, row = results.runs, results.errors.iloc[0]
    assert runs["fun"].tolist() == pytest.approx(np.sqrt(7 - plain["fun"]).tolist())
    assert runs["error"].isna().all() and runs["nfev_to_target"].isna().all()
    assert (row["measure"], row["best"]) == ("measure", runs["fun"][:3].min())
    assert results.speed.empty and results.variants["anytime"].isna().all()
    results.write_report(tmp_path)
    assert not [*tmp_path.glob("figures/convergence*"), *tmp_path.glob("figures/ecdf*")]
    assert "value is the measure distance" in (tmp_path / "report.html").read_text()
    assert "final measure in 3 runs" in (tmp_path / "errors.tex").read_text()
    with pytest.raises(ConfigError, match="needs curves"):
        export_iohanalyzer(tmp_path, tmp_path / "export")


def test_a_problem_with_a_measure_of_its_own_stays_out_of_the_others_anytime_score(tmp_path):
    alone = fill(study_of(None), tmp_path / "alone")
    both = fill(
        study_of(None, [hill(), hill("scored", measure=distance)], errors_at=[0.5]), tmp_path
    )
    assert {row["problem"] for row in both.to_dict()["errors_at"]} == {"hill"}
    assert both.variants["anytime"].tolist() == alone.variants["anytime"].tolist()
    assert both.errors["measure"].tolist() == ["error"] * 2 + ["measure"] * 2
    both.write_report(tmp_path)
    assert "<td>scored**</td>" in (tmp_path / "report.html").read_text()


def test_a_measure_gets_the_front_of_several_objectives(tmp_path):
    problems = [{"suite": "zdt", "functions": [1], "dim": 3}]
    study = study_of(lambda front: -len(front.fun), problems, baselines=[], budget=200)
    results = fill(study, tmp_path)
    assert (results.runs["fun"] <= -1).all() and (results.runs["fun"] % 1 == 0).all()
    assert "hypervolume" not in str(results)


def test_a_measure_gets_the_optima_that_a_run_found(tmp_path):
    problem = hill(objective=lambda x: np.cos(2 * x).sum(), maximize=False, optima=True)
    settings = {"algorithm": "optima", "budget": 3000, "seeds": 1}
    study = study_of(lambda found: -len(found.x), [problem], **settings)
    ours, random = fill(study, tmp_path).runs["fun"]
    assert -len(study.rerun("base", "hill", 1, out=tmp_path).x) == ours < random == -1


def test_a_run_without_a_value_is_not_measured_and_ranks_last(tmp_path):
    results = fill(study_of(lambda result: 0, [hill(objective=lambda x: math.nan)]), tmp_path)
    assert (results.runs["fun"] == math.inf).all()


@pytest.mark.parametrize(
    ("measure", "message"),
    [
        (lambda result: None, "'<lambda>' returned None, not one finite number"),
        (lambda result: "1", "returned '1', not"),
        (lambda result: result.x, "returned array"),
        (lambda result: math.nan, "returned nan"),
        (lambda result: result.nit, "raised AttributeError: 'BareResult' .*'nit'"),
        (lambda: 1, r"measure must take \(result\)"),
        ("peaks", "measure must be a function"),
    ],
)
def test_a_faulty_measure_is_named(tmp_path, measure, message):
    with pytest.raises(ConfigError, match=message):
        fill(study_of(measure), tmp_path)


def test_a_measure_that_raises_on_a_worker_ends_the_study_and_stores_no_failure(tmp_path):
    study = study_of(lambda result: 1 / 0)
    for start in (study.run, study.estimate):
        with pytest.raises(ConfigError, match="the measure '<lambda>' raised ZeroDivisionError"):
            start(tmp_path)
    assert not stored(tmp_path)


def test_a_tuning_by_anytime_score_is_refused():
    with pytest.raises(ConfigError, match="needs curves"):
        Tuning(problems=[hill(measure=distance)], space={"population": [6, 30]}, score="anytime")


def test_an_edited_measure_is_noticed(tmp_path):
    file = write(tmp_path / "s.toml", 'problems = ["camel"]\nbudget = 40\nmeasure = "m.py:size"')
    write(tmp_path / "m.py", "def size(result):\n    return abs(result.x).sum()\n")
    fill(Study.from_file(file), tmp_path)
    assert Study.from_file(file).estimate(tmp_path).missing == 0
    write(tmp_path / "m.py", "def size(result):\n    return abs(result.x).max()\n")
    assert Study.from_file(file).estimate(tmp_path).missing == 15


def test_a_changed_value_that_a_measure_holds_is_noticed(tmp_path):
    fill(study_of(functools.partial(distance, centre=0)), tmp_path)
    with pytest.warns(UserWarning, match="6 stored runs .* are set aside"):
        moved = study_of(functools.partial(distance, centre=50)).run(tmp_path, report=False)
    assert (moved.runs["fun"] > 50).all()
