"""Arrays, steps, shares, orders, constants and conditions: what the objective gets."""

import itertools
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import LinearConstraint

from diffolve import Choice, ConfigError, Integer, Optimizer, Permutation, Real, Simplex, minimize
from support.runs import Recorded, assert_same_run, run_with_members, sph
from support.spaces import SPACE, START, as_lists, loss


def drawn(kind, n=3000):
    return Optimizer({"v": kind}, config={"population": n}, seed=1).ask()


@pytest.mark.parametrize("config", [None, "auto", "jso", {"repair": "wrap"}], ids=str)
def test_every_point_is_valid(config):
    result = minimize(loss, SPACE, config=config, budget=800, seed=1)
    assert result.fun == loss(result.params)


def test_a_batch_holds_the_same_values_with_nan_or_none_for_those_that_are_absent():
    optimizer, batches = Optimizer(SPACE, seed=1), []

    def keep(batch):
        batches.append(batch)
        return np.zeros(len(batch["plate"]))

    minimize(keep, SPACE, vectorized=True, budget=60, seed=1)
    batch = batches[0]
    assert (batch.pop("gravity"), batch.pop("table")) == (9.81, [1, 2])
    assert batch["order"].dtype.kind == batch["trees"].dtype.kind == "i"
    for row, point in enumerate(optimizer.ask()[: len(batch["plate"])]):
        absent = {"gamma": np.nan, "degree": np.nan, "power": np.nan, "scaler": None}
        expected = absent | as_lists(optimizer.params(point))
        np.testing.assert_equal(
            as_lists({name: each[row] for name, each in batch.items()}), expected
        )


def test_x0_arrives_as_given():
    assert as_lists(minimize(loss, SPACE, x0=START, budget=1).params) == START


def test_an_objective_that_edits_its_arrays_harms_nobody():
    def editing(p):
        value = loss(p)
        p["gains"][:], p["weights"][:], p["order"][:] = 0, 0, 0
        return value

    settings = {"budget": 200, "seed": 1, "constraints": [lambda p: -loss(p)]}
    assert_same_run(minimize(editing, SPACE, **settings), minimize(loss, SPACE, **settings))


@given(st.integers(-3000, 3000), st.integers(1, 500), st.integers(0, 12), st.integers(0, 12))
@settings(max_examples=60, deadline=None, derandomize=True)
def test_steps_give_the_decimals_that_one_would_write(first, stride, count, places):
    grid = [float(Decimal(first + k * stride).scaleb(-places)) for k in range(count + 1)]
    step = float(Decimal(stride).scaleb(-places))
    assert np.unique(drawn(Real(grid[0], grid[-1], step=step), 300)).tolist() == grid


@pytest.mark.parametrize(
    "kind, values",
    [
        (Real(0, 1, step=1 / 3), [0, 1 / 3, 2 / 3, 1]),
        (Real(0, np.pi, step=np.pi / 2), [0, np.pi / 2, np.pi]),
        (Real(0, 1, step=0.4), [0, 0.4, 0.8]),
        (Real(2, 3, step=5), [2]),
        (Integer(1, 12, step=5), [1, 6, 11]),
        (Integer(7, 7, log=True), [7]),
        (Simplex(1, total=3), [3]),
        (Permutation(1), [0]),
    ],
)
def test_a_grid_has_its_values_in_equal_shares(kind, values):
    found, counts = np.unique(drawn(kind), return_counts=True)
    assert found.tolist() == values and counts.min() > 0.85 * counts.max()


def test_a_log_integer_gives_each_value_its_share_of_the_logarithm():
    values, counts = np.unique(drawn(Integer(1, 20, log=True)), return_counts=True)
    shares = np.log((values + 0.5) / (values - 0.5)) / np.log(20.5 / 0.5)
    assert values.tolist() == [*range(1, 21)]
    assert stats.chisquare(counts, 3000 * shares).pvalue > 1e-3


def test_each_order_is_equally_likely():
    orders, counts = np.unique(drawn(Permutation(4)), axis=0, return_counts=True)
    assert [*map(tuple, orders)] == [*itertools.permutations(range(4))]
    assert stats.chisquare(counts).pvalue > 1e-3


@pytest.mark.parametrize("config, at_most", [(None, None), ("lshade", 2), ("auto", 1)])
def test_a_simplex_reaches_a_vertex_exactly(config, at_most):
    space = {"w": Simplex(5, total=0.3, at_most=at_most)}
    result = minimize(lambda p: p["w"] @ [3, 2, 1, 4, 5], space, config=config, budget=3000, seed=1)
    assert result.x.tolist() == [0, 0, 0.3, 0, 0]


@given(st.lists(st.floats(0, 1e6), min_size=1, max_size=60).filter(lambda w: sum(w) > 1e-6))
@settings(max_examples=60, deadline=None, derandomize=True)
def test_any_shares_start_a_run_bit_for_bit(weights):
    shares = np.divide(weights, sum(weights))
    space = [Simplex(len(shares), at_most=np.count_nonzero(shares))]
    assert (
        Optimizer(space, x0=shares, config={"population": 4}).ask()[0].tolist() == shares.tolist()
    )


def test_a_plain_list_takes_kinds_and_gives_one_array():
    f = Recorded(lambda x: sph(x - [0.01, 3, 0.5, 0.3, 0.3]))
    bounds = [Real(1e-4, 1, log=True), Integer(0, 9), (0, 1), Real(0, 1, step=0.1, shape=2)]
    result = minimize(f, bounds, budget=4000, seed=1)
    assert result.params is None and set(f.points[:, 1]) <= set(range(10))
    assert result.x.tolist() == [pytest.approx(0.01, 1e-3), 3, pytest.approx(0.5, 1e-3), 0.3, 0.3]


def test_kinds_in_a_list_search_as_pairs_do():
    pairs = minimize(sph, [(-1, 2), (0, 5)], integrality=[0, 1], budget=300, seed=1)
    assert_same_run(minimize(sph, [Real(-1, 2), Integer(0, 5)], budget=300, seed=1), pairs)


def test_no_model_is_evaluated_twice_with_a_cache():
    space = {
        "kernel": Choice(["linear", "poly"]),
        "degree": Integer(1, 3, when={"kernel": "poly"}),
        "order": Permutation(3, when={"degree": 3}),
        "w": Simplex(2, at_most=1, when={"degree": range(1, 3)}),
    }
    f = Recorded(lambda p: 1.0)
    minimize(f, space, cache=True, budget=2000, seed=1)
    assert len(f.calls) == len({*map(repr, f.calls)}) == 1 + 6 + 2 * 2


def test_a_condition_may_name_a_constant_a_step_or_a_tuple():
    space = {
        "mode": "fine",
        "size": Choice([(1, 2), (3, 4)]),
        "plate": Real(0, 0.3, step=0.1),
        "v": Real(0, 1, when={"mode": ["fine", "rough"], "size": (1, 2), "plate": 3 * 0.1}),
    }
    x = Optimizer(space, config={"population": 200}, seed=1).ask()
    assert np.isfinite(x[:, 2]).tolist() == ((x[:, 0] == 0) & (x[:, 1] == 0.3)).tolist()
    assert np.isfinite(x[:, 2]).any()


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_linear_constraint_takes_an_absent_variable_as_zero(vectorized):
    space = {"on": Integer(0, 1), "a": (0, 5), "b": Real(0, 5, when={"on": 1})}
    result = minimize(
        lambda p: p["a"] + 9 * p["on"],
        space,
        constraints=LinearConstraint([[0, 1, 1]], 2, np.inf),
        vectorized=vectorized,
        budget=2000,
        seed=1,
    )
    assert result.feasible and result.params == {"on": 0, "a": pytest.approx(2)}


def test_components_see_the_kind_of_each_coordinate():
    space = {
        "r": (0, 1),
        "step": Real(0, 1, step=0.5),
        "n": Integer(1, 100, log=True),
        "c": Choice([1, 2]),
        "order": Permutation(2),
        "w": Simplex(3, at_most=2),
    }
    x = Optimizer(space, config={"population": 4}, seed=1).ask()
    box = run_with_members(x, space).box
    masks = box.smooth, box.integers, box.log_integers, box.unordered
    assert [np.flatnonzero(mask).tolist() for mask in masks] == [[0, 6, 7, 8], [1, 3], [2], [3]]
    assert (box.permutations, box.simplexes) == ((slice(4, 6),), ((slice(6, 9), 2),))
    corners = box.snap(np.stack([box.lower, box.upper]))
    assert np.exp(corners[:, 2]) == pytest.approx([1, 100])


@pytest.mark.parametrize(
    "kind, message",
    [
        (Real(0, 1, shape=(10**6, 10**6)), "from 1 to 1,000,000 entries"),
        (Real(0, 1, shape=(2, 0)), "from 1 to"),
        (Real(0, 1, shape=(1,) * 70), "axes"),
        (Real(0, 1, shape=2.5), "shape must be a whole number"),
        (Real([0, 0], 1, shape=3), r"do not fit the shape \(3,\)"),
        (Real([0, 0], [1, 1, 1]), "do not fit each other"),
        (Real([0, 2], 1), r"'v\[1\]'.*lower bound above"),
        (Real("0", 1), "must be numbers"),
        (Real(0, 1, step=0), "step must be above 0"),
        (Real(0, 1, step=1e-20), "too small"),
        (Real(1, 2, step=0.5, log=True), "log or step"),
        (Integer(0, 9, step=0.5), "step must be a whole number"),
        (Integer(0, 9, log=True), "low must be above 0"),
        (Integer(1, 10**15, log=True), "high may be at most"),
        (Simplex(10**12), "from 1 to"),
        (Simplex(3, total=0), "total must be above 0"),
        (Simplex(3, at_most=0), "at_most must be 1 or more"),
        (Permutation(10**12), "from 1 to"),
        (Permutation([]), "from 1 to"),
        (Permutation(["a", "b", "a"]), "'a' twice"),
        (range(2), "Choice"),
        (Real(0, 1, when="k"), "when must be a mapping"),
        (Real(0, 1, when={"kk": "a"}), "Did you mean 'k'"),
        (Real(0, 1, when={"k": ["a", "c"]}), "'k' must be one of"),
        (Real(0, 1, when={"k": []}), "'k' has no values"),
        (Real(0, 1, when={"n": 4}), "'n' can never be 4"),
        (Real(0, 1, when={"n": 1.5}), "'n' can never be 1.5"),
        (Real(0, 1, when={"r": 0.5}), "can depend only on"),
        (Real(0, 1, when={"c": 2}), "'c' must be 1, got 2"),
        (Integer(0, 1, when={"v": 1}), "cycle"),
    ],
)
def test_a_bad_declaration_is_refused_with_its_name(kind, message):
    with pytest.raises(ConfigError, match=message) as caught:
        Optimizer({"k": Choice(["a", "b"]), "n": Integer(0, 3), "r": (0, 1), "c": 1, "v": kind})
    assert "'v" in str(caught.value)


@pytest.mark.parametrize(
    "bounds, message",
    [
        ({"a": Integer(0, 1, when={"b": 1}), "b": Integer(0, 1, when={"a": 1})}, "cycle"),
        ({name: Real(0, 1, shape=600_000) for name in "ab"}, "at most 1,000,000"),
        ({"a": 1}, "not a constant"),
        ([Real(0, 1), Choice([1, 2])], "variable 1: a Choice needs named variables"),
        ([Real(0, 1, when={"a": 1})], "when needs named variables"),
    ],
)
def test_bad_bounds_are_refused(bounds, message):
    with pytest.raises(ConfigError, match=message):
        Optimizer(bounds)


@pytest.mark.parametrize(
    "change, message",
    [
        ({"gains": [1, 2, 3]}, r"'gains' must be numbers of shape \(2, 3\)"),
        ({"plate": 0.35}, "'plate'.*steps of 0.1"),
        ({"plate": 0.8}, "'plate'.*does not contain"),
        ({"trees": 10.5}, "'trees'.*whole number"),
        ({"weights": [0.5, 0.5, 0.5, 0, 0]}, "add up to 2"),
        ({"weights": [0.5, 0.5, 0.5, 0.5, 0]}, "at most 3"),
        ({"order": [0, 1, 1, 2]}, "each of 4 items once"),
        ({"route": ["mill", "yard"]}, "'route' must have the shape"),
        ({"route": ["mill", "yard", "sea"]}, "'route' must be one of"),
        ({"kernel": "poly"}, "'degree'.*in x0"),
        ({"gravity": 10}, "'gravity' must be 9.81"),
    ],
)
def test_an_x0_that_is_not_valid_is_refused(change, message):
    with pytest.raises(ConfigError, match=message):
        Optimizer(SPACE, x0=START | change)
