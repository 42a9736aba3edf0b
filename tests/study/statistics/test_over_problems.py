"""The signed-rank test and Friedman's. tests/benchmarks/study.py simulates many more studies."""

import itertools
import math

import numpy as np
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from diffolve import ConfigError
from diffolve.study import Study
from diffolve.study.report.files import write_tables
from diffolve.study.report.tables import variant_table
from diffolve.study.report.words import p_clause
from diffolve.study.statistics.rank_test import holm
from diffolve.study.statistics.signed_ranks import signed_rank_test
from diffolve.study.store import RunRecord
from support.studies import assert_compiles, ending_at, fill, noise, unknown


def study(problems, names="abc", **settings):
    return Study(problems=problems, variants={n: {} for n in names}, budget=100, **settings)


@given(st.lists(st.sampled_from([0, 1, -1, 2, -2, 3.5, -7, math.inf, -math.inf]), max_size=9))
def test_the_signed_rank_test_counts_all_choices_of_signs(leads):
    untied = [lead for lead in leads if lead]
    ranks = [
        sum(abs(o) < abs(lead) for o in untied) + (sum(abs(o) == abs(lead) for o in untied) + 1) / 2
        for lead in untied
    ]
    plus = sum(rank for rank, lead in zip(ranks, untied, strict=True) if lead > 0)
    sums = [sum(chosen) for chosen in itertools.product(*([0, rank] for rank in ranks))]
    p = np.mean([abs(each - sum(ranks) / 2) >= abs(plus - sum(ranks) / 2) for each in sums])
    row = signed_rank_test(np.array(leads, float))
    assert (row["r_plus"], row["r_minus"], row["p"]) == (plus, sum(ranks) - plus, pytest.approx(p))


@pytest.mark.parametrize(("count", "digits"), [(2, 9), (8, 0), (30, 9), (120, 9)])
def test_the_signed_rank_test_is_scipys_where_that_is_exact(count, digits):
    leads = np.random.default_rng(count).normal(0.4, 1, count).round(digits)
    expected = stats.wilcoxon(leads, method="exact" if digits else "auto")
    row = signed_rank_test(leads)
    assert min(row["r_plus"], row["r_minus"]) == expected.statistic
    assert row["p"] == pytest.approx(expected.pvalue)


def test_equal_differences_are_found_no_more_often_than_stated():
    tests = [signed_rank_test(np.repeat([1.0, -1.0], [k, 16 - k])) for k in range(17)]
    assert sum(stats.binom.pmf(k, 16, 0.5) for k in range(17) if tests[k]["p"] <= 0.05) <= 0.05


def test_overall_tests_the_means_of_errors_csv_in_each_problems_direction(tmp_path):
    problems = [
        unknown(f"p{i}", maximize=i % 2 == 1, **{"optimum": 0} if i < 4 else {}) for i in range(9)
    ]

    def value(run):
        number = int(run.problem[1])
        if (run.name, number) == ("c", 0):
            return None
        error = 1 if number == 8 else abs(noise(run)) * 3**number * (1 if run.name == "b" else 3)
        return -error if number % 2 else error

    write_tables(fill(study(problems, seeds=4), tmp_path, value)._analysis, tmp_path)
    overall = pandas.read_csv(tmp_path / "overall.csv", index_col="variant")
    errors = pandas.read_csv(tmp_path / "errors.csv")
    means = errors.pivot_table("mean", "problem", "variant").abs()
    assert overall.loc["a", "r_plus":].isna().all()
    for name, count in (("b", 9), ("c", 8)):
        leads, row = (means["a"] - means[name]).dropna(), overall.loc[name]
        assert row.r_plus == stats.wilcoxon(leads, alternative="greater").statistic
        assert row.p == pytest.approx(stats.wilcoxon(leads).pvalue)
        assert (row.better + row.worse, row.tied) == (count - 1, 1)
        assert row.r_plus + row.r_minus == count * (count - 1) / 2
    assert overall.r_plus["b"] > overall.r_minus["b"]
    assert overall.p_adjusted[1:].tolist() == pytest.approx(holm(overall.p[1:]))
    assert "averaged over 8" in (tmp_path / "overall.tex").read_text()


def test_failures_outweigh_any_difference_and_rounding_is_none(tmp_path):
    failed, infeasible = RunRecord(error="ValueError: no"), ending_at(0, violation=1)
    runs = {  # those of a, and those of b
        "fails": ([9e99, 9e99], [0, failed]),
        "less often": ([infeasible, infeasible], [infeasible, 5]),
        "as often": ([infeasible, 1], [failed, 9]),
        "rounding": ([1, 1], [1 + 1e-12, 1]),
        "far": ([1e200, 1e200], [0, 0]),
    }
    plan = study([*map(unknown, runs)], "ab", seeds=2)
    results = fill(plan, tmp_path, lambda r: runs[r.problem][r.name == "b"][r.replicate - 1])
    row = results.variants.iloc[1]
    assert (row.better, row.tied, row.worse, row.r_plus, row.r_minus) == (2, 2, 1, 3.5, 2.5)
    assert "counts failed runs as the worst" in variant_table(results._analysis).note


def test_published_runs_of_another_number_get_no_corrected_p(tmp_path):
    (tmp_path / "theirs.csv").write_text("problem,fun\n" + "p,9\nq,9\n" * 3)
    baselines = [{"name": "theirs", "results": str(tmp_path / "theirs.csv")}]
    for seeds, shown in ((2, ["0.500*", "-"]), (3, ["0.500", "1.000"])):
        plan = study([*map(unknown, "pqr")], "ab", seeds=seeds, baselines=baselines)
        table = variant_table(fill(plan, tmp_path / "out", lambda run: 1)._analysis)
        assert table.rows[-1][3:] == ["0/0/2", "0.0", "3.0", *shown]
        assert ("unequal numbers of runs" in table.note) == (seeds == 2)


def test_the_table_and_the_findings_give_the_same_friedman_test(tmp_path):
    plan = study([*map(unknown, "pqrstuvwxyz")], seeds=2)
    results = fill(plan, tmp_path, lambda run: noise(run) + 9 * "abc".index(run.name))
    test, note = results.to_dict()["friedman"], variant_table(results._analysis).note
    assert test["p"] == pytest.approx(stats.chi2.sf(22, 2))
    corrected = p_clause(test["p_adjusted"])
    assert f"22.00 (p < 0.001 by itself, and {corrected} with the study's correction)" in note
    assert f"(Friedman's test, {corrected})" in results.findings[-1]


@pytest.mark.parametrize("seeds", [2, 3])
def test_ranks_are_tested_only_with_equal_numbers_of_runs(tmp_path, seeds):
    (tmp_path / "theirs.csv").write_text(
        "problem,fun\n" + "".join(f"{p},9\n" for p in "pqrstu" * 3)
    )
    baselines = [{"results": str(tmp_path / "theirs.csv")}]
    plan = study([*map(unknown, "pqrstuv")], "ab", seeds=seeds, baselines=baselines)
    results = fill(plan, tmp_path / "out", noise)
    summary, note = results.to_dict(), variant_table(results._analysis).note
    untested = [summary[key] is None for key in ("friedman", "critical_difference")]
    assert [*untested, "Friedman's test is left out" in note] == [seeds == 2] * 3


@pytest.mark.parametrize("studies", [30, pytest.param(400, marks=pytest.mark.slow)])
def test_variants_that_are_alike_rarely_differ(tmp_path, studies):
    alarms = np.zeros(2)
    problems = [unknown(f"p{i}", optimum=0) for i in range(8)]
    for seed in range(studies):
        plan = study(problems, seeds=1, master_seed=seed, alpha=0.2)
        results = fill(plan, tmp_path, lambda run: round(np.exp(2 * noise(run))))
        friedman = results.to_dict()["friedman"]["p"]
        alarms += [results.variants.p_adjusted.min() <= 0.2, friedman <= 0.2]
    assert (alarms > 0).all() and (alarms <= stats.binom.ppf(0.95, studies, 0.2)).all()


def test_names_stay_text_and_the_tables_fit_an_article(tmp_path):
    names = ["=<b>&a_1%", r"[x]\input{y}#$", "W" * 40, *(f"variant {i}" for i in range(20))]
    problems = [unknown(f"<i>_{i}") for i in range(12)]
    results = fill(study(problems, names, seeds=1, errors_at=[1]), tmp_path, noise)
    write_tables(results._analysis, tmp_path)
    for file in ("overall.csv", "errors_at.csv"):
        assert pandas.read_csv(tmp_path / file).variant[0] == f"'{names[0]}"
    assert_compiles(tmp_path, r"\input{overall}\input{errors_at}")


def test_a_file_of_the_users_beside_an_earlier_report_is_not_overwritten(tmp_path):
    results = fill(study([unknown("p")], seeds=1), tmp_path, noise)
    (tmp_path / "summary.json").write_text('{\n "errors": []\n}')
    (tmp_path / "overall.csv").write_text("mine")
    with pytest.raises(ConfigError, match="overall.csv"):
        results.write_report(tmp_path)
    assert (tmp_path / "overall.csv").read_text() == "mine"
