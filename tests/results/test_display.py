"""The tables that a result prints."""

import contextlib
import io
import pickle
import re
from xml.etree import ElementTree

import numpy as np

import diffolve
from diffolve import Choice, Evaluation, Integer, Optimizer, Permutation, Real, Simplex, minimize
from diffolve.results.display import Display
from support.spaces import SPACE, START, loss


def rows(text):
    """The cells of each line of the tables, by its first."""
    cells = [re.split("  +", line) for line in str(text).partition("\n\n")[2].splitlines()]
    return {first: rest for first, *rest in cells}


def at(bounds, x0, objective=lambda x: 0.0):
    return minimize(objective, bounds, x0=x0, budget=1)


def test_each_kind_has_its_value_and_its_bounds():
    table = rows(at(SPACE, START | {"plate": 0.7}, loss))
    assert table["gains[0][2]"] == ["123.456", "0.001 to 1000, log"]
    assert table["gains[1][0]"] == ["0.001", "0.001 to 10, log", "at lower bound"]
    assert table["plate"] == ["0.7", "0.1 to 0.7, step 0.1", "at upper bound"]
    assert table["order"] == ["[2, 0, 3, 1]", "any order"]
    assert table["route"] == ["['yard', 'mill', 'dock, east']"]
    assert (table["scaler"], table["degree"]) == (["None", "one of 2"], ["absent"])
    assert table["gravity"] == ["9.81", "constant"]


def test_a_bound_is_marked_when_approached_but_not_when_merely_far_from_the_other():
    bounds = [(1, 2), (0, 1e30), Real(1e-15, 1, log=True), Integer(0, 1), (3, 3)]
    table = rows(at(bounds, [2 - 1e-12, 5, 1e-14, 1, 3]))
    assert [table[f"x[{i}]"][2:] for i in range(5)] == [["at upper bound"], [], [], [], ["fixed"]]


def test_long_arrays_are_abridged_and_say_what_is_hidden():
    x0 = {"a": np.r_[np.full(500, 0.5), np.ones(500)], "w": np.eye(20)[7], "order": range(60)}
    result = at({"a": Real(0, 1, shape=1000), "w": Simplex(20), "order": Permutation(60)}, x0)
    table, lines = rows(result), str(result).splitlines()
    assert table["..."] == ["985 more", "495 at upper bound"] and "a[999]" in table
    assert table["w[7]"][0] == "1" and table["w: 19 others"][0] == "0"
    assert str([*range(60)]) in " ".join(str(result).split())
    assert len(lines) < 35 and max(map(len, lines)) <= 100


def test_violated_constraints_are_shown_before_others_are():
    table = rows(at([(0, 1)], [0.5], lambda x: Evaluation(0, [-1] * 99 + [0.25])))
    assert (table["g0"], table["g99"]) == (["-1", "met"], ["0.25", "violated"])
    assert table["..."] == ["70 more"]


def test_errors_and_remarks_get_columns():
    result = at({"a": (0, 1), "b": (0, 1), "c": (0, 1)}, [0.5, 0.25, 1])
    remarks = ["", "not determined", "at upper bound"]
    text = Display(result, np.array([0.012345, np.inf, np.nan]), remarks).text()
    assert [*rows(text).values()] == [
        ["value", "std. error", "bounds"],
        ["0.5", "0.01235", "0 to 1"],
        ["0.25", "inf", "0 to 1", "not determined"],
        ["1", "0 to 1", "at upper bound"],
    ]


def test_the_users_text_stays_text():
    name, value = "<b>σ&\x1b", "<script>"
    result = at(
        {name: Choice([value])}, [0], lambda p: Evaluation(0, {"<i>": 1}, outputs={"<u>": 1})
    )
    page = ElementTree.fromstring(result._repr_html_().replace("\x1b", ""))
    assert {each.tag for each in page.iter()} == {
        "div",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    }
    assert {"<b>σ&", "'<script>'", "<i>"} <= {each.text for each in page.iter("td")}
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), "cp1252")) as terminal:
        print(result, [result], flush=True)
    assert terminal.buffer.getvalue().count(rb"<b>\u03c3&\x1b") == 2 and "σ" in repr(result)


def test_a_result_shows_without_a_value_and_pickles_without_the_other_choices():
    assert "nfev: 0" in str(Optimizer(SPACE).result())
    result = at({"f": Choice([None, lambda: 0])}, {"f": None})
    assert str(pickle.loads(pickle.dumps(result))) == str(result)


def test_variables_in_a_list_show_what_was_declared_of_them():
    bounds = [Real(1e-4, 1, log=True, shape=2), (0, 1), Real(0, 1, step=0.5)]
    rows = str(diffolve.minimize(sum, bounds, budget=5)).splitlines()[-4:]
    assert ["log" in row for row in rows] == [True, True, False, False]
    assert "step" in rows[3]


def test_minus_zero_is_shown_as_zero(tmp_path):
    box = [(-0.0, -0.0)]
    result = diffolve.maximize(lambda x: diffolve.Evaluation(-0.0, [-0.0]), box, budget=5, seed=1)
    front = diffolve.pareto(lambda x: (-0.0, -0.0), box, objectives=2, budget=5, seed=1)
    front.to_csv(tmp_path / "front.csv")
    shown = [result, front, result.to_dict(), front.to_dict(), result.plot().get_suptitle()]
    assert not re.search(r"(?<!e)-0", f"{shown}{(tmp_path / 'front.csv').read_text()}")


def test_a_figure_shows_in_a_notebook_without_pyplot():
    result = diffolve.minimize(sum, [(0, 1)], budget=5)
    front = diffolve.pareto(lambda x: (x[0], -x[0]), [(0, 1)], objectives=2, budget=5)
    for each in (result, front):
        assert each.plot()._repr_png_().startswith(b"\x89PNG")
