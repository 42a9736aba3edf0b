"""What the user gives and returns is read as it was meant, or refused."""

import collections
import decimal
import fractions
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint

import diffolve
from diffolve import Choice, ConfigError, Optimizer
from diffolve.config import registry
from support.runs import B2, Recorded, assert_same_run, never_called, sph

NAMED = {"rate": (0, 10), "gain": (0, 10)}


@pytest.mark.parametrize(
    "x0",
    [
        pd.Series({"gain": 7, "rate": 2}),
        pd.DataFrame({"gain": [7], "rate": [2]}),
        [pd.Series({"gain": 7, "rate": 2})],
        np.array([(7, 2)], [("gain", float), ("rate", float)]),
        collections.namedtuple("Start", "gain rate")(7, 2),
        pd.Series([2, 7]),
    ],
)
def test_labels_in_x0_are_matched_by_name(x0):
    assert Optimizer(NAMED, x0=x0).ask()[0].tolist() == [2, 7]


def test_a_wrong_label_in_x0_is_refused():
    with pytest.raises(ConfigError, match="gian"):
        Optimizer(NAMED, x0=pd.Series({"gian": 7, "rate": 2}))


def test_more_starting_points_than_the_budget_are_refused():
    with pytest.raises(ConfigError, match="200 points.*budget of 100"):
        diffolve.minimize(never_called, B2, x0=np.zeros((200, 2)), budget=100)


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize("container", [list, tuple, lambda items: [[each] for each in items]])
def test_a_comparison_among_constraint_values_is_refused(container, vectorized):
    def constraint(x):
        return container([x[..., 0] >= 2, x[..., 1] - 4])

    with pytest.raises(TypeError, match="constraint 0 returned"):
        diffolve.minimize(sph, B2, constraints=constraint, vectorized=vectorized)


def test_a_comparison_among_told_values_is_refused():
    optimizer = Optimizer(B2)
    optimizer.ask()
    with pytest.raises(TypeError, match="inequalities"):
        optimizer.tell([1.0], [[True, 0.5]])


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize("solve, sign", [(diffolve.minimize, 1), (diffolve.maximize, -1)])
@pytest.mark.parametrize(
    "constraint",
    [
        NonlinearConstraint(lambda x: x[..., 0], 4.9, np.inf, keep_feasible=True),
        LinearConstraint([[1, 0], [0, 1]], [4.9, 1], np.inf, keep_feasible=[True, False]),
        Bounds([4.9, -5], 5, keep_feasible=True),
    ],
)
def test_the_objective_is_not_called_where_a_kept_constraint_is_broken(
    constraint, solve, sign, vectorized
):
    f = Recorded(lambda x: sign * sph(x - [0, 1]))
    result = solve(f, B2, constraints=constraint, vectorized=vectorized, budget=4000, seed=1)
    assert (f.points[:, 0] >= 4.9).all() and result.nfailed == 0
    assert result.feasible and result.x == pytest.approx([4.9, 1], abs=1e-2)
    assert (f.points[:, 1] < 1).any()


@pytest.mark.parametrize("settings", [{}, {"vectorized": True}, {"workers": 1}], ids=str)
def test_constraints_still_steer_where_the_objective_raises(settings):
    def out_of_order(x):
        return -np.diff(x, axis=-1)

    def spline(x):
        if (out_of_order(x) > 0).any():
            raise ValueError("knots out of order")
        return sph(x)

    def with_nan(x):
        return np.nan if (out_of_order(x) > 0).any() else sph(x)

    call = {"bounds": [(0, 1)] * 7, "constraints": out_of_order, "budget": 1200, "seed": 1}
    result = diffolve.minimize(spline, on_error="skip", **call, **settings)
    assert result.feasible and result.nfailed > 100
    assert_same_run(result, diffolve.minimize(with_nan, **call))


class Loss:
    def __init__(self, value):
        self.value = value

    def __float__(self):
        return self.value

    def __array__(self, *_, **__):
        raise RuntimeError("it carries a gradient")


@pytest.mark.parametrize("kind", [decimal.Decimal, fractions.Fraction, Loss])
def test_anything_with_float_is_a_number(kind):
    call = {"bounds": B2, "budget": 100, "seed": 1}
    expected = diffolve.minimize(sph, constraints=lambda x: 1 - x[0], **call)
    single = diffolve.minimize(
        lambda x: kind(float(sph(x))), constraints=lambda x: kind(float(1 - x[0])), **call
    )
    many = diffolve.minimize(
        lambda x: [*map(kind, sph(x).tolist())],
        constraints=lambda x: 1 - x[:, 0],
        vectorized=True,
        **call,
    )
    assert_same_run(single, expected)
    assert_same_run(many, expected)


@pytest.mark.parametrize("value", ["1.5", np.str_("1.5"), b"1", np.complex128(1), np.True_])
def test_text_and_the_like_are_no_numbers(value):
    with pytest.raises(TypeError, match="the objective returned"):
        diffolve.minimize(lambda x: value, B2)


def test_numpys_error_setting_holds_in_the_users_code_only():
    modes = []

    def penalized(x):
        modes.append(np.geterr()["under"])
        return sys.float_info.max if x[0] > 1 else sum((float(each) - 0.5) ** 2 for each in x)

    with np.errstate(all="raise"):
        result = diffolve.minimize(penalized, B2, config="auto", budget=6000, seed=1)
    assert result.fun < 1e-12 and set(modes) == {"raise"}


@pytest.mark.parametrize("returned", [np.ones(5), [1.0, 2.0, 3.0]])
def test_several_values_for_a_point_get_advice_that_fits(returned):
    with pytest.raises((TypeError, ValueError), match="sum of squares") as caught:
        diffolve.minimize(lambda x: returned, B2)
    assert "vectorized" not in str(caught.value)


def test_array_bounds_of_a_named_variable_are_explained():
    with pytest.raises(ConfigError, match=r"variable 'w'.* For an array, write Real\(low, high"):
        Optimizer({"w": (np.zeros(3), np.ones(3))})


@pytest.mark.parametrize("settings", [{}, {"cache": True}, {"workers": 2}], ids=str)
def test_an_exception_names_its_point(settings):
    def objective(x):
        point = x.tolist()
        x[:] = 0
        if point[0] > 4:
            raise OSError(point)
        return 1.0

    with pytest.raises(OSError) as caught:
        diffolve.minimize(objective, B2, seed=1, **settings)
    assert f"At the point {caught.value.args[0]}" in caught.value.__notes__


@pytest.mark.parametrize("repair", [entry.name for entry in registry.entries("repair")])
def test_no_value_of_a_choice_is_favoured_by_its_place(repair):
    counts = np.zeros(10)

    def objective(p):
        counts[:] += np.bincount(p["idle"].astype(int), minlength=10)
        return (p["x"] - 4.9) ** 2

    bounds = {"idle": Choice(range(10)), "x": (-5, 5)}
    for seed in range(25):
        config = {"repair": repair}
        diffolve.minimize(objective, bounds, config=config, budget=1000, seed=seed, vectorized=True)
    assert counts / counts.sum() == pytest.approx(np.full(10, 0.1), abs=0.015)
