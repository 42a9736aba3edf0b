"""Integer and named variables."""

import math

import numpy as np
import pytest
from scipy import stats

from diffolve import Choice, ConfigError, Integer, Optimizer, Real, minimize
from support.catalogue import for_any_run
from support.runs import Recorded, never_called, sph

SPACE = {
    "rate": Real(1e-5, 0.3, log=True),
    "depth": Integer(1, 8),
    "kind": Choice(["a", None, (1, 2)]),
    "shift": (-1, 1),
}
CONFIGS = [
    *({"repair": entry.name} for entry in for_any_run("repair")),
    *({"preset": entry.name} for entry in for_any_run("presets") if entry.name != "pareto"),
    *({"extras": [entry.name]} for entry in for_any_run("extras")),
]


@pytest.mark.parametrize("config", CONFIGS, ids=str)
def test_only_whole_numbers_inside_the_bounds_are_evaluated(config):
    f = Recorded(lambda x: sph(x - [0, 0.5]))
    bounds = [(0.2, 3.7), (-1, 1)]
    result = minimize(f, bounds, integrality=[True, False], config=config, budget=600, seed=1)
    assert set(f.points[:, 0]) == {1, 2, 3} >= set(result.population[:, 0])
    assert result.x[0] == 1 and result.fun == f.function(result.x)


def test_each_whole_number_is_equally_likely_at_the_start():
    x = Optimizer([(0.2, 3.7)], integrality=[1], config={"population": 6000}, seed=1).ask()
    values, counts = np.unique(x, return_counts=True)
    assert values.tolist() == [1, 2, 3]
    assert stats.chisquare(counts).pvalue > 1e-3


@pytest.mark.parametrize("integrality", [[1], True, [0, 1, 2], ["yes"] * 3])
def test_integrality_needs_one_flag_for_each_variable(integrality):
    with pytest.raises(ConfigError, match="each of the 3 variables"):
        minimize(never_called, [(0, 5)] * 3, integrality=integrality)


def test_an_integer_variable_needs_a_whole_number_in_its_bounds_and_in_x0():
    with pytest.raises(ConfigError, match="variable 0.*no whole number"):
        Optimizer([(0.2, 0.8)], integrality=[True])
    with pytest.raises(ConfigError, match="whole number in x0"):
        Optimizer([(0, 3)], integrality=[True], x0=[1.5])


def loss(p):
    return (math.log10(p["rate"]) + 3) ** 2 + abs(p["depth"] - 5) + (p["kind"] is not None)


def test_named_variables_arrive_and_return_with_their_own_types():
    f = Recorded(loss)
    result = minimize(f, SPACE, constraints=[lambda p: 0.5 - p["shift"]], budget=3000, seed=1)
    assert {type(p["depth"]) for p in f.calls} == {int}
    assert {p["kind"] for p in f.calls} == {"a", None, (1, 2)}
    assert all(1e-5 <= p["rate"] <= 0.3 for p in f.calls)
    best = result.params
    assert (best["depth"], best["kind"], loss(best)) == (5, None, result.fun)
    assert best["rate"] == pytest.approx(1e-3, rel=0.01) and best["shift"] >= 0.5


def test_a_vectorized_objective_gets_one_array_for_each_name():
    def batch(columns):
        rows = zip(*columns.values(), strict=True)
        return [loss(dict(zip(columns, row, strict=True))) for row in rows]

    together = minimize(batch, SPACE, vectorized=True, budget=200, seed=1)
    assert together.params == minimize(loss, SPACE, budget=200, seed=1).params


def test_a_log_variable_gives_each_decade_an_equal_share():
    x = Optimizer({"a": Real(1e-4, 1, log=True)}, config={"population": 3000}, seed=1).ask()
    assert stats.kstest(np.log10(x[:, 0]), stats.uniform(-4, 4).cdf).pvalue > 1e-3


def test_named_x0_and_log_bounds_are_exact():
    x0 = {"rate": 0.1, "depth": 8, "kind": (1, 2), "shift": 0.1}
    assert minimize(loss, SPACE, x0=x0, budget=1).params == x0
    assert minimize(lambda p: p["rate"], SPACE, budget=1000, seed=1).fun == 1e-5


@pytest.mark.parametrize(
    "kind", [Real(0, 1, log=True), Real(2, 1), Integer(3, 1), Choice([]), ["x", "y"], {1, 2}]
)
def test_a_bad_variable_is_named(kind):
    with pytest.raises(ConfigError, match="'width'"):
        Optimizer({"fine": (0, 1), "width": kind})


@pytest.mark.parametrize("x0", [{}, {"width": 2}, {"widht": 0.5}])
def test_a_bad_named_x0_is_named(x0):
    with pytest.raises(ConfigError, match="'width'"):
        Optimizer({"width": (0, 1)}, x0=x0)


def test_x0_tells_equal_choices_apart_by_their_type():
    bounds = {"k": Choice([1, 1.0, True])}
    assert Optimizer(bounds, x0={"k": True}).ask()[0, 0] == 2


def test_params_reads_a_labelled_row_by_its_labels():
    row = pytest.importorskip("pandas").Series({"gain": 7.0, "rate": 2.0})
    assert Optimizer({"rate": (0, 10), "gain": (0, 10)}).params(row) == {"rate": 2, "gain": 7}
