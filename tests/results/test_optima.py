"""How the optima that a part reports are shown, written and drawn."""

import csv
import io
import json

import numpy as np
import pytest

import diffolve
from diffolve import Constant, Integer, PluginError, Real

BOX = [(-5, 5)] * 2
THREE = {"x": [[1, 2], [-3, 4], [0.5, 0]], "f": [0, 1, 2]}
MARKED = THREE | {"valley": [True, False, True], "polished": [True, True, False]}


def reported(optima, bounds=BOX, **settings):
    def conclude():
        return {"optima": optima, "more": 1}

    config = {"extras": [conclude]}
    return diffolve.optima(lambda x: 9.0, bounds, config=config, budget=8, seed=1, **settings)


def test_the_fields_have_the_users_units_and_sign():
    bounds = {"rate": Real(1e-3, 1e3, log=True), "n": Integer(0, 5)}
    found = reported({"x": [[0, 3]], "f": [-2]}, bounds, maximize=True)
    assert found.params == [{"rate": pytest.approx(1), "n": 3}]
    assert (found.fun.tolist(), len(found), found.conclusions) == ([2], 1, {"more": 1})
    assert found.polished.all() and not found.valley.any() and not found.full


@pytest.mark.parametrize(
    "optima", [3, {"x": [[1, 2]]}, THREE | {"valley": [True]}, {"x": [[1, 9]], "f": [0]}]
)
def test_a_malformed_report_names_its_part(optima):
    with pytest.raises(PluginError, match="conclude"):
        reported(optima)


def test_reported_constraints_are_named_and_those_of_the_best_point_are_filled_in():
    def objective(x):
        return diffolve.Evaluation(x @ x, {"room": x[0] - 9})

    def conclude(run):
        if not run.nfev:
            return {"optima": {"x": [], "f": []}}
        x, f = [run.best.x, [5, 5]], [run.best.f, 50]
        return {"optima": {"x": x, "f": f, "constraints": [[np.nan], [-4]]}}

    found = diffolve.optima(objective, BOX, config={"extras": [conclude]}, budget=8, seed=1)
    assert found.constraints["room"].tolist() == (found.x[:, 0] - 9).tolist()
    assert reported(THREE, constraints=lambda x: -1.0).constraints == {}


def test_the_table_has_notes_only_where_there_is_something_to_say():
    assert not any(word in repr(reported(THREE)) for word in ("note", "valley", "polish", "size"))
    summary, table = repr(reported(MARKED, size=3)).split("\n\n")
    assert "3 points, which is all that size allows" in summary
    assert "valley: 2 of them" in summary and "unpolished: 1 of them" in summary
    assert [" ".join(line.split()) for line in table.splitlines()] == [
        "fun note x[0] x[1]",
        "0 0 valley 1 2",
        "1 1 -3 4",
        "2 2 valley, unpolished 0.5 0",
    ]


def test_a_long_table_shows_the_best():
    found = reported({"x": np.zeros((50, 2)), "f": np.arange(50)})
    assert "shown: 20 points" in repr(found) and repr(found).splitlines()[-1].startswith("19  19")


def test_the_users_text_stays_text(tmp_path):
    names = ["<b>$a^$</b>", "=1+1", "value", "note"]
    found = reported({"x": [[1] * 4], "f": [0]}, dict.fromkeys(names, (0, 2)))
    assert "<b>" not in found._repr_html_() and "&lt;b&gt;" in found._repr_html_()
    found.to_csv(tmp_path / "found.csv")
    header = next(csv.reader((tmp_path / "found.csv").read_text().splitlines()))
    assert header == ["'<b>$a^$</b>", "'=1+1", "value (variable)", "note", "value", "note (output)"]
    found.plot().savefig(io.BytesIO())  # which would fail on the broken formula


def test_the_files_hold_everything(tmp_path):
    found = reported(MARKED)
    found.to_csv(tmp_path / "found.csv")
    found.to_json(tmp_path / "found.json")
    assert (tmp_path / "found.csv").read_text().splitlines() == [
        "x0,x1,value,note",
        "1.0,2.0,0.0,valley",
        "-3.0,4.0,1.0,",
        '0.5,0.0,2.0,"valley, unpolished"',
    ]
    data = json.loads((tmp_path / "found.json").read_text())
    assert (data["x"], data["valley"], data["full"]) == (THREE["x"], MARKED["valley"], False)


def test_one_variable_is_drawn_against_the_value():
    _, places = reported({"x": [[1], [-3]], "f": [5, 7]}, BOX[:1]).plot().axes
    assert places.collections[0].get_offsets().tolist() == [[1, 5], [-3, 7]]


def test_two_free_variables_are_drawn_as_a_map_on_their_scales():
    bounds = {"c": Constant(1), "rate": Real(1e-3, 1e3, log=True), "n": Integer(0, 5)}
    _, places = reported({"x": [[0, 3]], "f": [0]}, bounds).plot().axes
    assert (places.get_xlabel(), places.get_xscale(), places.get_ylabel()) == ("rate", "log", "n")
    np.testing.assert_allclose(places.collections[0].get_offsets().tolist(), [[1, 3]])


def test_more_variables_are_drawn_from_bound_to_bound():
    bounds = {"w": Real(0, 4, shape=2), "rate": Real(1e-3, 1e3, log=True)}
    _, places = reported({"x": [[1, 4, 0]], "f": [0]}, bounds).plot().axes
    np.testing.assert_allclose(places.collections[0].get_segments()[0][:, 1], [0.25, 1, 0.5])
