"""Real runs. tests/benchmarks/study.py repeats the first test on many more studies."""

import pytest

from diffolve.study import Study
from support.studies import SAME, claims_a_difference, comparison, fill

PROBLEMS = [{"objective": "sphere", "dim": 2}, {"objective": "step", "dim": 1}]


@pytest.mark.parametrize(("studies", "most"), [(3, 1), pytest.param(60, 6, marks=pytest.mark.slow)])
def test_one_algorithm_on_different_streams_rarely_differs_from_itself(tmp_path, studies, most):
    alarms = 0
    for seed in range(studies):
        study = Study(
            problems=PROBLEMS,
            algorithm={"population": 10},
            factors={"repair": SAME[:2]},
            budget=30,
            seeds=8,
            master_seed=seed,
        )
        results = fill(study, tmp_path)
        assert results.runs["seed"].is_unique
        assert not results.comparisons["too_few_seeds"].any()
        alarms += claims_a_difference(results)
    assert alarms <= most  # 3 of 60 would be expected at exactly 5%


def test_clipping_wins_where_the_optimum_lies_on_a_bound(tmp_path):
    corner = {"name": "corner", "objective": "sphere", "bounds": [[1, 5]] * 4}
    factors = {"repair": ["reinitialize", "clip"]}
    results = fill(Study(problems=[corner], factors=factors, budget=400, seeds=8), tmp_path)
    assert comparison(results, "clip", "corner")["verdict"] == "better"


def test_the_best_scale_factor_depends_on_the_mutation(tmp_path):
    study = Study(
        problems=[{"objective": "sphere", "dim": 5}],
        algorithm={"population": 20},
        factors={"mutation": ["rand", "best"], "control.F": [0.2, 0.6]},
        budget=600,
        seeds=10,
    )
    assert fill(study, tmp_path).interactions["significant"].all()
