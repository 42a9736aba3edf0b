"""Made-up results, whose right analysis is known."""

import numpy as np
import pytest
from scipy import stats

from diffolve.study import Study
from diffolve.study.statistics.rank_test import holm
from diffolve.study.store import RunRecord
from support.studies import comparison, ending_at, fill, noise, stored, unknown

REPAIRS = {"repair": ["clip", "reflect"]}
TWO_FACTORS = {**REPAIRS, "control.F": [0.5, 0.9]}


def study(factors=REPAIRS, problems=(unknown("p"),), **settings):  # noqa: B008
    return Study(problems=problems, factors=factors, budget=100, **settings)


def reflects(run):
    return run.levels["repair"] == "reflect"


def scaled(value, scale, offset=0):
    """A whole run on `scale * f + offset`."""
    trace = ending_at(value).trace * [1, scale] + [0, offset]
    return RunRecord(fun=trace[-1, 1], violation=0, feasible=True, nfev=100, trace=trace)


def shares(results):
    rows = results.to_dict()["variation"]
    return {row["term"]: row["share"] for row in rows if row["problem"] is None}


def test_opposite_effects_show_on_each_problem_whatever_the_scale(tmp_path):
    def value(run):
        gain = 5 * reflects(run)
        if run.problem == "huge":
            return scaled(noise(run) + gain, 1e9)
        return scaled(noise(run) - gain, 1e-30)

    results = fill(study(problems=[unknown("huge"), unknown("tiny")]), tmp_path, value)
    verdicts = [comparison(results, "reflect", name)["verdict"] for name in ("huge", "tiny", None)]
    assert verdicts == ["worse", "better", "inconclusive"]
    assert "better on tiny, but worse on huge" in " ".join(results.findings)


def test_a_small_effect_is_not_drowned_by_a_large_one_of_another_factor(tmp_path):
    def value(run):
        return noise(run) - 2 * reflects(run) + 1000 * run.levels["control.F"]

    results = fill(study(TWO_FACTORS), tmp_path, value)
    row = comparison(results, "reflect")
    assert row["verdict"] == "better"
    assert row["effect_interval"][0] < stats.norm.cdf(2**0.5) < row["effect_interval"][1]
    assert shares(results)["control.F"] > 0.7 > shares(results)["repair"] > 0.05
    assert not results.interactions["significant"].any()


@pytest.mark.parametrize(
    "planted", [lambda a, b: a != b, lambda a, b: a and b], ids=["crossing", "only together"]
)
def test_a_planted_interaction_is_found(tmp_path, planted):
    def value(run):
        return noise(run) + 4 * planted(reflects(run), run.levels["control.F"] == 0.9)

    results = fill(study(TWO_FACTORS, seeds=30), tmp_path, value)
    assert results.interactions["significant"].all()
    assert shares(results)["repair × control.F"] > 0.1
    assert sum(shares(results).values()) == pytest.approx(1)
    assert any("repair and control.F interact" in sentence for sentence in results.findings)


def test_one_at_a_time_gives_an_idle_factor_no_share(tmp_path):
    plan = study(TWO_FACTORS, design="one-at-a-time")
    results = fill(plan, tmp_path, lambda run: noise(run) + 5 * reflects(run))
    assert len(results.variants) == 3
    assert shares(results)["repair"] > 0.5
    assert shares(results)["control.F"] < 0.1


def test_all_tests_are_one_family_and_friedman_is_scipys(tmp_path):
    plan = study(TWO_FACTORS, [*map(unknown, "abcdefg")], seeds=3)
    results = fill(plan, tmp_path, lambda run: noise(run) + reflects(run))
    summary = results.to_dict()
    tests = [*summary["comparisons"], *summary["interactions"], summary["friedman"]]
    assert [t["p_adjusted"] for t in tests] == holm([t["p"] for t in tests]).tolist()
    runs = results.runs.assign(rank=results.runs.groupby("problem")["fun"].rank())
    table = runs.pivot_table(index="problem", columns="variant", values="rank")
    expected = stats.friedmanchisquare(*table.to_numpy().T).pvalue
    assert summary["friedman"]["p"] == pytest.approx(expected)
    ranks = results.variants.set_index("variant")["mean_rank"]
    assert ranks.to_dict() == table.rank(axis=1).mean().to_dict()
    # Demšar's table has 2.569 for four algorithms.
    assert summary["critical_difference"] == pytest.approx(2.569 * (20 / 42) ** 0.5, rel=1e-3)


def test_greater_is_better_on_a_maximized_problem(tmp_path):
    plan = study(problems=[unknown("p", maximize=True)])
    results = fill(plan, tmp_path, lambda run: noise(run) + 9 * reflects(run))
    assert comparison(results, "reflect")["verdict"] == "better"
    assert (results.performance["best"] > results.performance["worst"]).all()


@pytest.mark.parametrize(("problem", "best"), [("sphere", 0), (unknown("p"), 3)])
def test_differences_below_the_precision_are_ties(tmp_path, problem, best):
    results = fill(study(problems=[problem]), tmp_path, lambda run: best + 1e-9 * reflects(run))
    row = comparison(results, "reflect")
    assert (row["effect"], row["p"], row["verdict"]) == (0.5, 1, "inconclusive")
    assert "every run reached the same value" in results.findings[-1]


def test_feasible_beats_infeasible_beats_failed(tmp_path):
    outcomes = {
        0.5: ending_at(-9, violation=1),
        0.1: ending_at(1e9),
        0.2: ending_at(5, violation=0.5),
        0.3: ending_at(-99, violation=2),
        0.4: RunRecord(error="ValueError: no"),
        0.6: RunRecord(fun=np.inf, violation=0),
    }
    plan = study({"control.F": list(outcomes)})
    results = fill(plan, tmp_path, lambda run: outcomes[run.levels["control.F"]])
    assert [comparison(results, F)["effect"] for F in list(outcomes)[1:]] == [1, 1, 0, 0, 0]
    assert results.findings[0].startswith("15 runs failed, ranking last: ValueError: no (15×).")
    assert results.findings[1].startswith("15 runs failed to find any value")
    assert results.findings[2].startswith("45 runs found no feasible point")


def test_wins_ties_and_losses_are_counted_as_they_are(tmp_path):
    ends = {False: [0] * 12 + [1, 2, 3], True: [0] * 3 + [2] * 12}
    results = fill(
        study(problems=["sphere"]), tmp_path, lambda run: ends[reflects(run)][run.replicate - 1]
    )
    signs = [np.sign(theirs - ours) for ours in ends[True] for theirs in ends[False]]
    row = comparison(results, "reflect")
    expected = [signs.count(sign) / len(signs) for sign in (1, 0, -1)]
    assert [row["wins"], row["ties"], row["losses"]] == pytest.approx(expected)
    assert "it wins 9%, ties 21% and loses 69% of pairs" in " ".join(results.findings)


def test_no_sentence_claims_equality_or_an_untested_winner(tmp_path):
    plan = study({"control.F": [0.1, 0.2, 0.9]}, [*map(unknown, "abcdefghijkl")], seeds=8)
    results = fill(plan, tmp_path, lambda run: noise(run) + 9 * (run.levels["control.F"] == 0.9))
    assert "no difference" not in " ".join(results.findings).lower()
    assert any("inconclusive for control.F = 0.2" in sentence for sentence in results.findings)
    assert "Friedman" in results.findings[-1] and "control.F" not in results.findings[-1]


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-12, 0), (1, 1e3), (1e-5, -1)])
def test_the_default_precision_follows_the_scale_and_not_the_offset(tmp_path, known, scale, offset):
    errors = {0.1: 0, 0.2: 1e-10, 0.3: 1e-6}
    problem = unknown("p", optimum=offset) if known else unknown("p")
    plan = study({"control.F": list(errors)}, [problem], seeds=6)
    results = fill(
        plan, tmp_path, lambda run: scaled(errors[run.levels["control.F"]], scale, offset)
    )
    assert (comparison(results, 0.2)["ties"], comparison(results, 0.3)["verdict"]) == (1, "worse")
    assert results.performance["solved"].tolist() == ([6, 6, 0] if known else [None] * 3)


def test_steep_walls_do_not_pass_a_poor_run_as_solved(tmp_path):
    run = RunRecord(fun=0.1, violation=0, feasible=True, trace=np.array([[1, 1e20], [50, 0.1]]))
    results = fill(study(problems=["sphere"], seeds=2), tmp_path, lambda _: run)
    assert not results.performance["solved"].any()


def test_a_given_precision_is_absolute(tmp_path):
    plan = study(problems=["sphere"], precision=1e-8, seeds=2)
    results = fill(plan, tmp_path, lambda run: scaled(reflects(run), 1e-12))
    assert results.performance["solved"].tolist() == [2, 2]


def test_tiny_violations_are_told_apart(tmp_path):
    results = fill(study(), tmp_path, lambda run: ending_at(0, 1e-12 * (1 + reflects(run))))
    assert comparison(results, "reflect")["verdict"] == "worse"


@pytest.mark.parametrize("sign", [1, -1])
def test_an_optimum_that_runs_beat_is_named_and_solves_nothing(tmp_path, sign):
    plan = study(problems=[unknown("p", optimum=sign * 5, maximize=sign < 0)])
    results = fill(plan, tmp_path, lambda run: scaled(4 - reflects(run), sign))
    assert (
        f"beat the stated optimum of p ({sign * 3.0} against {sign * 5.0})" in results.findings[0]
    )
    assert results.performance["solved"].isna().all()
    assert comparison(results, "reflect")["verdict"] == "better"


@pytest.mark.parametrize(
    "failure", [RunRecord(error="OSError: down"), RunRecord(fun=np.inf, violation=0)]
)
def test_a_verdict_that_rests_on_failed_runs_says_so(tmp_path, failure):
    def outcome(run):
        F = run.levels["control.F"]
        if run.replicate <= {0.2: 14, 0.3: 1}.get(F, 0):
            return failure
        return noise(run) + 9 * (F >= 0.3)

    plan = study({"control.F": [0.1, 0.2, 0.3, 0.4]})
    results = fill(plan, tmp_path, outcome)
    assert set(results.comparisons["verdict"]) == {"worse"}
    assert [comparison(results, F)["rests_on_failures"] for F in (0.2, 0.3, 0.4)] == [
        True,
        False,
        False,
    ]
    sentences = [sentence for sentence in results.findings if "is worse" in sentence]
    assert ["--retry-failed" in sentence for sentence in sentences] == [True, False, False]
    assert str(results).count("worse*") == 1
    assert plan.estimate(tmp_path, retry_failed=True).missing == 15


def test_too_few_seeds_are_named_and_the_advised_number_is_the_least(tmp_path):
    def swept(seeds):
        plan = study({"control.F": [0.1, 0.2, 0.3]}, seeds=seeds)
        return fill(plan, tmp_path, lambda run: run.levels["control.F"] + run.replicate / 1e3)

    needed = swept(1).to_dict()["seeds_needed"]
    few, enough = swept(needed - 1), swept(needed)
    assert few.comparisons["too_few_seeds"].all()
    assert set(few.comparisons["verdict"]) == {"inconclusive"}
    assert f"Use at least {needed} seeds" in few.findings[0]
    assert set(enough.comparisons["verdict"]) == {"worse"}


def test_the_anytime_score_tells_apart_runs_that_end_alike(tmp_path):
    def outcome(run):
        trace = np.array([[1, 50], [1 if reflects(run) else 100, 0]])
        return RunRecord(fun=0, violation=0, feasible=True, nfev=100, trace=trace)

    slow, quick = fill(study(problems=["sphere"]), tmp_path, outcome).variants["anytime"]
    assert quick == 1
    # One of 51 targets at 49 checkpoints, and all of them at the last.
    assert slow == pytest.approx((49 / 51 + 1) / 50)


def test_a_path_takes_the_greatest_gain_first_and_divides_the_gap(tmp_path):
    target = {"repair": "reflect", "control": "dither", "crossover": "exponential"}
    plan = study(None, design="path", target=target)

    def value(run):
        return noise(run) - 9 * reflects(run) - 3 * (run.levels["control"] == "dither")

    results = fill(plan, tmp_path, value)
    assert results.path["factor"].tolist() == ["repair", "control", "crossover"]
    assert results.path["share"].sum() == pytest.approx(1)
    assert len({*stored(tmp_path, "seed")}) == 15 * (3 + 2 + 4)  # candidates, and the path anew
    levels = ["reflect", "dither", "exponential", "target"]
    verdicts = [comparison(results, level)["verdict"] for level in levels]
    assert verdicts == ["better", "better", "inconclusive", "better"]


@pytest.mark.slow
def test_the_step_that_a_path_picks_is_not_flattered_by_its_luck(tmp_path):
    target = {"repair": "reflect", "control": "dither", "crossover": "exponential", "population": 9}
    effects = []
    for seed in range(30):
        plan = study(None, design="path", target=target, seeds=4, master_seed=seed)
        results = fill(plan, tmp_path, noise)
        effects.append(results.comparisons["effect"][0])
        assert results.path["share"].isna().all()
    # Judged on the runs that chose it, the best of four would win about 0.64.
    assert np.mean(effects) == pytest.approx(0.5, abs=0.1)
