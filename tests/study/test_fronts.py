"""Studies of problems with several objectives."""

import json

import moocore
import numpy as np
import pytest

from diffolve import Config, ConfigError, Evaluation, Problem
from diffolve.study import Study, export_iohanalyzer
from diffolve_pareto.suites import dtlz, zdt


def design(x):
    spoilt = (x[:, 1:] ** 2).sum(axis=1)
    f = x[:, 0] + spoilt, 1000 * (np.sqrt(x[:, 0]) - spoilt)
    return Evaluation(f, {"big": 0.1 - x[:, 0]})


def problem(name="design", **fields):
    given = {"objectives": {"cost": "min", "range": "max"}, "size": 20, "vectorized": True}
    bounds, small = [(0, 1)] + [(-1, 1)] * 4, lambda x: x[:, 0] - 0.9
    return Problem(name=name, objective=design, bounds=bounds, constraints=small, **given | fields)


def test_variants_are_compared_by_hypervolume(tmp_path, recwarn):
    problems = [problem(), problem("stated", reference=[1, 200]), problem("far", reference=[0, 0])]
    variants = {
        "lively": {"control": "jde", "mutation": "rand"},
        "frozen": Config({"preset": "jde", "control": {"name": "fixed", "F": 0, "CR": 0}}),
    }
    study = Study(problems=problems, variants=variants, budget=400, seeds=5)
    results = study.run(tmp_path, report=False)
    references = dict(zip(results.problems.problem, results.problems.reference, strict=True))
    assert references["stated"] == [1, 200]
    assert references["design"][0] > 0.9 and references["design"][1] < 316

    algorithms = {
        each["name"]: each["algorithm"] for each in results.to_dict()["study"]["variants"]
    }
    for run in results.runs.query("replicate == 1").itertuples():
        front = problem().solve(config=algorithms[run.variant], budget=400, seed=run.seed)
        volume = moocore.hypervolume(front.fun, references[run.problem], maximise=[False, True])
        assert run.fun == pytest.approx(volume)
    errors = results.errors.query("variant == 'frozen'")
    assert [*errors.outcome] == ["loss", "loss", "tie"] and {*errors.measure} == {"hypervolume"}
    assert "10 runs on far found no point better than the reference point" in results.findings[0]
    assert results.variants.anytime[0] > results.variants.anytime[1]

    assert study.estimate(tmp_path).missing == 0
    with pytest.raises(ConfigError, match="one objective"):
        export_iohanalyzer(tmp_path, tmp_path / "ioh")


@pytest.mark.slow
def test_a_path_a_suite_many_objectives_and_runs_with_nothing_feasible(tmp_path):
    never = Problem(
        name="never", objective=lambda x: Evaluation(x, [1]), bounds=[(0, 1)] * 2, objectives=2
    )
    suite = {"suite": "dtlz", "functions": [2], "objectives": 7}
    study = Study(
        problems=[never, suite], design="path", algorithm="jde", target="gde3", budget=120, seeds=1
    )
    assert study.estimate().seconds > 0
    results = study.run(tmp_path)
    assert "Reference points of the hypervolumes" in (tmp_path / "report.html").read_text("utf-8")
    assert not results.runs.failure.any() and results.problems.reference[0] is None
    solved = results.runs.query("feasible")
    assert {*solved.problem} == {"DTLZ2 7 objectives 16D"} and solved.fun.between(
        0.01, 1.1**7
    ).all()
    json.dumps(results.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"baselines": ["random"]}, "baseline cannot serve several"),
        ({"problems": [problem(), "camel"]}, "a study of its own"),
        ({"problems": [problem(reference=[1])]}, "2 finite numbers"),
        ({"problems": [problem(optimum=1)]}, "optimum is for one"),
        ({"problems": [{"objective": "camel", "reference": [1, 1]}]}, "needs objectives"),
        ({"problems": [{"suite": "zdt", "functions": [5]}]}, "must be among"),
        ({"factors": {"selection": ["gde3", "greedy"]}}, "greedy.*needs one value"),
    ],
)
def test_what_cannot_be_served_is_refused(given, message):
    with pytest.raises(ConfigError, match=message):
        Study(**{"problems": [problem()]} | given)


def test_the_suites_have_the_usual_sizes_and_references_beyond_their_fronts():
    assert [each.dim for each in (*zdt(), *dtlz())] == [30, 30, 30, 10, 10, 7, *[12] * 5, 22]
    rng = np.random.default_rng(0)
    for each in (*zdt(), *dtlz(objectives=4)):
        name, m = each.name.split()[0], each.objectives
        x = np.full((2000, each.dim), 0.5 if name in [f"DTLZ{k}" for k in range(1, 6)] else 0.0)
        x[:, : m - 1] = rng.random((2000, m - 1))
        assert (moocore.filter_dominated(each.objective(x)) < each.reference).all()
