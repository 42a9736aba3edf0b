import itertools
import math
import pickle

import ioh
import numpy as np
import pytest

from diffolve import ConfigError, Problem
from diffolve.study import Study
from diffolve.study.measure import BareResult
from diffolve_cec.niching import PEAKS, suite
from support.studies import fill

HIMMELBLAU = [[3, 2], [-2.805118, 3.131313], [-3.779310, -3.283186], [3.584428, -1.848127]]


def known_peaks(number):
    known = ioh.get_problem(1100 + number, 1, PEAKS[number].dim, ioh.ProblemClass.CEC2013)
    return np.array([peak.x for peak in known.optima])


def score(problem, x):
    return problem.measure(BareResult(x, np.array(problem.objective(x)), 0))


@pytest.mark.parametrize("number", PEAKS)
def test_the_known_peaks_lie_in_the_box_have_the_published_height_and_miss_nothing(number):
    problem, x = pickle.loads(pickle.dumps(suite([number])[0])), known_peaks(number)
    lower, upper = np.transpose(problem.bounds)
    assert len(x) == PEAKS[number].number and ((lower <= x) & (x <= upper)).all()
    assert problem.objective(x) == pytest.approx([problem.optimum] * len(x), abs=1e-6)
    assert score(problem, x) == 0
    assert score(problem, np.repeat(x[:1], 9, axis=0)) == pytest.approx(1 - 1 / len(x))


def test_boxes_and_budgets_are_the_organizers():
    problems = suite()
    ends = [(0, 30), (0, 1), (0, 1), (-6, 6), (-1.1, 1.1), *[(-10, 10), (0.25, 10)] * 2, (0, 1)]
    assert [tuple(problem.bounds[-1]) for problem in problems] == ends + [(-5, 5)] * 10
    thousands = [50] * 5 + [200] * 2 + [400] * 2 + [200] * 4 + [400] * 7
    assert [problem.official_budget / 1000 for problem in problems] == thousands


@pytest.mark.parametrize("number", [2, 4, 5, 7, 12])
def test_the_score_is_that_of_the_competitions_loop(number):
    (problem,), peaks, rng = suite([number]), PEAKS[number], np.random.default_rng(number)
    for _ in range(10):
        x = rng.choice(known_peaks(number), 12)
        x += rng.normal(size=x.shape) * 10 ** rng.uniform(-5, 0, (len(x), 1))
        x = x.clip(*np.transpose(problem.bounds))
        seeds = []
        for value, point in sorted(
            zip(problem.objective(x), x.tolist(), strict=True), reverse=True
        ):
            if all(math.dist(point, other) > peaks.radius for _, other in seeds):
                seeds.append((value, point))
        counts = [sum(peaks.height - v <= 10.0**-k for v, _ in seeds) for k in range(1, 6)]
        share = np.minimum(counts, peaks.number).mean() / peaks.number
        assert score(problem, x) == pytest.approx(1 - share)


def three_of_four(f, lower, upper, budget, seed):
    for x in HIMMELBLAU:
        f(x)
    return HIMMELBLAU[:3]


def test_a_study_scores_optima_last_populations_and_what_a_rival_returns(tmp_path):
    crowding = {"preset": "DE/rand/1/bin", "selection": "crowding", "population": 20}
    study = Study(
        problems=[{"suite": "niching", "functions": [4]}],
        variants={"optima": {}, "crowding": crowding, "greedy": "jade"},
        baselines=[three_of_four, "scipy"],
        budget=5000,
        seeds=1,
    )
    scores = study.run(tmp_path, report=False).runs.set_index("variant").fun
    assert (scores["optima"], scores["three_of_four"], scores["scipy"]) == (0, 0.25, 0.75)
    assert len(study.rerun("optima", "Niching F4", 1, out=tmp_path).x) == 4
    for name in ("crowding", "greedy"):
        population = study.rerun(name, "Niching F4", 1, out=tmp_path).population
        assert scores[name] == score(suite([4])[0], population) > 0


def test_runs_are_done_anew_when_the_goal_changes(tmp_path):
    def study(**goal):
        problem = Problem(name="p", objective=np.sum, bounds=[(0, 1)], measure=count, **goal)
        return Study(problems=[problem], algorithm="jade", budget=200, seeds=1)

    def count(found):
        return len(found.x)

    goals = [{}, {"optima": True}, {"within": 1}, {"within": 1, "size": 2}]
    for one, other in itertools.pairwise(goals):
        fill(study(**one), tmp_path)
        assert study(**other).estimate(tmp_path).missing == 1


def test_a_population_does_not_stand_for_optima_under_constraints():
    problem = {"objective": "spring", "optima": True}
    with pytest.raises(ConfigError, match="no part of this config reports optima"):
        Study(problems=[problem], algorithm="jade", measure=lambda found: 0)


def test_an_unknown_function_is_refused():
    with pytest.raises(ConfigError, match="from 1 to 20"):
        Study(problems=[{"suite": "niching", "functions": [21]}])
