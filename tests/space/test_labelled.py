"""Labelled values are read by label, in every container and wherever they are taken."""

from collections import namedtuple

import numpy as np
import pandas as pd
import pytest

import diffolve
from diffolve import Evaluation, Optimizer
from diffolve.problems import Problem
from diffolve.study import Study

WAYS = {"cost": "min", "range": "max"}
BOX = [(0, 1)] * 2


def named_tuple(fields):
    return namedtuple("Row", fields)(**fields)


def structured(fields):
    return np.rec.fromarrays([*fields.values()], names=[*fields])


def rows_as(form):
    return lambda columns: [form(row) for row in pd.DataFrame(columns).to_dict("records")]


ROWS = [dict, pd.Series, named_tuple, structured, lambda row: pd.DataFrame([row])]
TABLES = [dict, pd.DataFrame, named_tuple, structured, rows_as(dict), rows_as(named_tuple)]


def backwards(x):
    return {"range": x[..., 0] - x[..., 1], "cost": x[..., 0] ** 2}


def assert_right(front):
    assert len(front) > 0
    np.testing.assert_allclose(front.fun.T, [backwards(front.x)[name] for name in WAYS])


def pareto(function, objectives=WAYS, **more):
    return diffolve.pareto(function, BOX, objectives=objectives, budget=30, seed=1, **more)


@pytest.mark.parametrize("form", ROWS)
def test_objectives_of_a_point(form):
    assert_right(pareto(lambda x: form(backwards(x))))
    assert_right(pareto(lambda x: Evaluation(form(backwards(x)))))


@pytest.mark.parametrize("form", [*TABLES, rows_as(pd.Series)])
def test_objectives_of_a_batch(form):
    assert_right(pareto(lambda x: form(backwards(x)), vectorized=True))


@pytest.mark.parametrize("k", [1, 2, 3])
@pytest.mark.parametrize("form", [*TABLES, rows_as(pd.Series)])
def test_told_objectives(form, k):
    optimizer = Optimizer(BOX, objectives=WAYS, budget=30, seed=1)
    optimizer.tell(form(backwards(optimizer.ask()[:k])))
    assert optimizer.nfev == k
    assert_right(optimizer.result())


@pytest.mark.parametrize("form", TABLES)
def test_known_objectives(form):
    x = np.array([[0.2, 0.0], [0.9, 0.1]])
    assert_right(pareto(backwards, known=(x, form(backwards(x)))))


@pytest.mark.parametrize("form", ROWS)
def test_other_labels_are_named_in_the_error(form):
    with pytest.raises(ValueError, match=r"\['price', 'range'\]; expected \['cost', 'range'\]"):
        pareto(lambda x: form({"price": x[0], "range": x[1]}))


@pytest.mark.parametrize("form", ROWS[1:])
@pytest.mark.parametrize("labels", [("b", "a"), ("f0", "f1")])
def test_objectives_without_names_go_by_position(form, labels):
    def function(x):
        return form(dict(zip(labels, [*backwards(x).values()][::-1], strict=True)))

    assert_right(pareto(function, ["min", "max"]))


def test_an_index_of_numbers_is_no_label():
    assert_right(pareto(lambda x: pd.Series([x[0] ** 2, x[0] - x[1]])))
    assert_right(
        pareto(
            lambda x: pd.DataFrame(backwards(x)).iloc[:, ::-1].set_axis([0, 1], axis=1),
            vectorized=True,
        )
    )


@pytest.mark.parametrize("form", [pd.Series, named_tuple])
def test_labelled_directions_name_the_objectives(form):
    assert_right(pareto(backwards, form(WAYS)))


def limits(x):
    return {"wide": x[..., 0] - 2, "tall": x[..., 1] - 3}


@pytest.mark.parametrize(
    ("form", "batch"), [(f, False) for f in ROWS] + [(f, True) for f in TABLES]
)
def test_constraints_of_an_evaluation_keep_their_names(form, batch):
    def function(x):
        return Evaluation(x.sum(axis=-1), form(limits(x)))

    result = diffolve.minimize(function, BOX, budget=20, seed=1, vectorized=batch)
    assert result.constraints == limits(result.x)


@pytest.mark.parametrize(
    ("form", "batch"), [(f, False) for f in ROWS] + [(f, True) for f in TABLES[:4]]
)
def test_outputs_of_an_evaluation_keep_their_names(form, batch):
    def function(x):
        return Evaluation(x.sum(axis=-1), outputs=form(limits(x)))

    result = diffolve.minimize(function, BOX, budget=20, seed=1, vectorized=batch)
    assert result.outputs == limits(result.x)


@pytest.mark.parametrize("form", TABLES)
def test_told_constraints_may_change_their_order(form):
    optimizer = Optimizer(BOX, budget=30, seed=1)
    optimizer.tell([5, 4], form(limits(optimizer.ask()[:2])))
    optimizer.tell([0], pd.Series(limits(optimizer.ask()[0]))[::-1])
    result = optimizer.result()
    assert (result.fun, result.constraints) == (0, limits(result.x))


@pytest.mark.parametrize("form", TABLES)
def test_known_constraints(form):
    x = np.array([[0.0, 0.0], [0.9, 0.1]])
    known = x, x.sum(axis=1), form(dict(reversed(limits(x).items())))
    result = diffolve.minimize(
        lambda x: Evaluation(x.sum(), limits(x)), BOX, known=known, budget=20, seed=1
    )
    assert result.fun == 0


@pytest.mark.parametrize("form", [dict, pd.Series, named_tuple])
def test_reference_point_of_a_study(form, tmp_path):
    def stored(reference, folder):
        problem = Problem(
            name="p", objective=backwards, bounds=BOX, objectives=WAYS, reference=reference
        )
        study = Study(variants={"a": "gde3"}, problems=[problem], seeds=1, budget=30)
        return study.run(folder, report=False).problems.reference.item()

    assert stored(form({"range": -2, "cost": 3}), tmp_path) == [3, -2]


@pytest.mark.parametrize("form", ROWS)
@pytest.mark.parametrize(
    "bounds",
    [
        pd.DataFrame({"low": [0, 0], "high": [9, 9]}, index=["rate", "gain"]),
        named_tuple({"rate": (0, 9), "gain": (0, 9)}),
    ],
)
def test_labelled_bounds_order_a_labelled_start_and_integrality(bounds, form):
    whole = pd.Series({"gain": True, "rate": False})
    optimizer = Optimizer(bounds, x0=form({"gain": 7, "rate": 2.5}), integrality=whole)
    assert optimizer.ask()[0].tolist() == [2.5, 7]
    with pytest.raises(diffolve.ConfigError, match=r"x0 has the labels \['gian', 'rate'\]"):
        Optimizer(bounds, x0=form({"gian": 7, "rate": 2.5}))
