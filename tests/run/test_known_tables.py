"""`known=` from a record or a DataFrame, also after a spreadsheet has had it."""

import csv
import re

import numpy as np
import pandas as pd
import pytest

import diffolve
from diffolve import Choice, ConfigError, Evaluation, Integer, Real
from support.runs import B2, Recorded, never_called, sph

KINDS = ["1", 1, 1.0, True, False, None, "None", "", "=A1", "1/2", "007", "1e5", "a;b", 'x,"y"']
KINDS += ["Größe", " a", "'a", "a\r\nb", 0.001, 2500, 1 / 3, (1, 2), np.sin, lambda: 0]
SPACE = {"rate": Real(1e-3, 5000), "source": Integer(0, 9999), "kind": Choice(KINDS)}
CALL = {"config": {"population": 150}, "seed": 1}


def simulate(p):
    if p["source"] % 10 == 0:
        return np.nan
    place = next(i for i, kind in enumerate(KINDS) if kind is p["kind"])
    value = p["rate"] + p["source"] + 1000 * place
    return Evaluation(value, {"rate": 2000 - p["rate"]}, outputs={"g0": 1.0, "note": "1,5"})


def start_from(known):
    """The members that the known points give, with their values."""
    result = diffolve.minimize(simulate, SPACE, known=known, budget=1, **CALL)
    members = np.column_stack([result.population, result.population_values])
    return result.params, members[members[:, 0].argsort()]


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    path = tmp_path_factory.mktemp("known") / "r.csv"
    result = diffolve.minimize(simulate, SPACE, budget=150, record=path, **CALL)
    members = np.column_stack([result.population, result.population_values])
    members = members[np.isfinite(members[:, -1])]
    assert len(set(members[:, 2])) == len(KINDS)
    return path, result.params, members[members[:, 0].argsort()]


def numbers(form):
    """Applies to the cells that a spreadsheet takes for numbers."""
    number = re.compile(r"-?\d+(\.\d+)?(e-?\d+)?")
    return lambda rows: [[form(float(c)) if number.fullmatch(c) else c for c in r] for r in rows]


def german(number):
    return f"{number:,.15g}".translate(str.maketrans(",.", ".,"))


def texts(form):
    return lambda rows: [[*map(form, row)] for row in rows]


def test_a_record_reads_back_exactly(record):
    path, params, members = record
    for known in (path, str(path)):
        found = start_from(known)
        assert found[0] == params and found[1].tolist() == members.tolist()
    assert start_from(pd.read_csv(path))[1] == pytest.approx(members, rel=1e-12)


@pytest.mark.parametrize(
    "change, dialect",
    [
        (numbers(german), {"delimiter": ";"}),
        (numbers(german), {}),
        (numbers(lambda number: f"{number:,.15g}"), {"delimiter": "\t"}),
        (numbers(lambda number: f"{number:.7G}"), {"quoting": csv.QUOTE_ALL}),
        (texts(lambda cell: cell.removeprefix("'")), {"lineterminator": "\n"}),
        (texts(lambda cell: {"False": "FALSE", "'007": "7"}.get(cell, cell)), {}),
        (lambda rows: [[each.upper() for each in rows[0]], *rows[1:]], {}),
        (lambda rows: [["note", *row[::-1], "", ""] for row in rows], {"delimiter": ";"}),
        (lambda rows: [["Tuesday"], [], *rows[:9], [""] * 5, rows[0], *rows[9:], []], {}),
    ],
)
def test_a_record_from_a_spreadsheet_reads_the_same(record, tmp_path, change, dialect):
    with open(record[0], encoding="utf-8-sig", newline="") as file:
        rows = change(list(csv.reader(file)))
    with open(tmp_path / "saved.csv", "w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, **dialect).writerows(rows)
    assert start_from(tmp_path / "saved.csv")[1] == pytest.approx(record[2], rel=1e-6)


def test_a_number_with_an_exponent_has_no_thousands_separator(tmp_path):
    (tmp_path / "t.csv").write_text("x0;value\n5.561E-06;5.561E-06\n1.234;1.234\n")
    result = diffolve.minimize(lambda x: x[0], [(0, 2)], known=tmp_path / "t.csv", budget=1)
    assert result.population[:, 0].tolist() == [5.561e-6, 1.234]


def test_a_hand_made_frame_holds_the_choices_themselves():
    kinds = pd.Series(KINDS, dtype=object)
    frame = pd.DataFrame({"value": np.arange(len(KINDS)), "kind": kinds})
    objective = lambda p: float(p["kind"] != "1")  # noqa: E731
    result = diffolve.minimize(objective, {"kind": Choice(KINDS)}, known=frame, budget=1)
    assert result.population[:, 0].tolist() == result.population_values.tolist() == [*frame.value]


def test_a_choice_is_recognized_with_a_note_that_it_no_longer_needs(tmp_path):
    (tmp_path / "t.csv").write_text("c,value\nwahr (0),0\nvrai (str),1\nTrue (bool),2\n")
    bounds = {"c": Choice(["wahr", "vrai", True])}
    result = diffolve.minimize(lambda p: 0, bounds, known=tmp_path / "t.csv", budget=1)
    assert result.population[:, 0].tolist() == result.population_values.tolist() == [0, 1, 2]


def test_a_torn_line_is_left_out_and_a_rounded_bound_is_kept(tmp_path):
    path = tmp_path / "r.csv"
    path.write_text(
        "evaluation,x0,value,violation,source,seconds,failure\n0,0.666667,2,0,rand,,\n1,0.5,1"
    )
    result = diffolve.minimize(lambda x: 3 * x[0], [(0, 2 / 3)], known=path, budget=1)
    assert result.population.tolist() == [[2 / 3]]


def test_named_constraints_need_no_violation_column_if_the_best_value_is_feasible():
    def objective(x):
        return Evaluation(x[0], {"h1": x[1]})

    frame = pd.DataFrame({"x0": [1, 2], "x1": [-3, 0], "value": [1, 2], "h1": [-3, 0]})
    assert diffolve.minimize(objective, B2, known=frame, budget=1).fun == 1
    frame["x1"] = frame["h1"] = [3, 0]
    with pytest.raises(ConfigError, match="needs a column 'violation'"):
        diffolve.minimize(objective, B2, known=frame, budget=1)
    assert diffolve.minimize(objective, B2, known=frame.assign(violation=[3, 0]), budget=1).fun == 2
    with pytest.raises(ConfigError, match="row 1: h1 = 'soon' is not a number"):
        diffolve.minimize(objective, B2, known=frame.assign(h1=[3, "soon"]), budget=1)


def test_a_new_constraint_function_counts_beside_the_recorded_violation(tmp_path):
    def objective(x):
        return Evaluation(sph(x), {"left": 1 - x[0]})

    first = Recorded(objective)
    diffolve.minimize(first, B2, budget=40, seed=1, record=tmp_path / "r.csv")
    call = {"known": tmp_path / "r.csv", "constraints": lambda x: 2 - x[1], "budget": 1}
    allowed = first.points[(first.points >= [1, 2]).all(axis=1)]
    assert diffolve.minimize(objective, B2, **call).fun == sph(allowed).min()


def test_the_known_file_is_never_the_record_and_the_same_call_resumes(tmp_path):
    old, new = tmp_path / "old.csv", tmp_path / "new.csv"
    diffolve.minimize(sph, B2, budget=50, record=old)
    before, call = old.read_bytes(), {"known": old, "checkpoint": tmp_path / "run"}
    with pytest.raises(ConfigError, match="record and known are both"):
        diffolve.minimize(never_called, B2, record=str(old), **call)
    for budget in (30, 60):
        diffolve.minimize(sph, B2, record=new, budget=budget, **call)
    assert old.read_bytes() == before and [*pd.read_csv(new).evaluation] == [*range(60)]


NAMED = {"n": Integer(0, 9), "c": Choice([1, "1", "a"])}
SWITCH = {"n": Integer(0, 9), "on": Choice([True, False])}


@pytest.mark.parametrize(
    "bounds, text, message",
    [
        (B2, "x0,x1,cost\n1,1,2", "needs a header with the variables and 'value'"),
        (B2, "x1,x2,value\n1,1,2", "no column 'x0'; its columns are x1, x2, value"),
        (B2, "x0,x1,x2,value\n1,1,1,2", "'x2', but the problem has only 2 variables"),
        (B2, "x0,x1,x1,value\n1,1,1,2", "2 columns called 'x1'"),
        (B2, "x0,x1,value\n\n1,1,#NAME?", "line 3: value = '#NAME.' is not a number"),
        (B2, "x0,x1,value\n1,,2", "line 2: x1 = '' is not a number"),
        (B2, "x0,x1,value\n1,5,1,3,25", "line 2: there are 5 cells, but the header has 3"),
        (B2, 'x0,x1,value\n1,"1,2\n1,1,2\n', "line 2: a quote is misplaced"),
        (B2, "x0;x1;value\n1.234;1;2", "line 2: x0 = '1.234' may have a decimal mark or"),
        (B2, "x0;x1;value\n1;1.5;2\n1;6,29E-03;2", "line 3: x1 = '6,29E-03' has a decimal comma"),
        (B2, "x0,x1,value,Größe\n1,1,2,3", "not UTF-8"),
        (NAMED, "n,c,value\n1.5,a,2", "line 2: n = '1.5' is not a whole number"),
        (NAMED, "n,c,value\n1,b,2", "line 2: c = 'b' is none of"),
        (SWITCH, "n,on,value\n1,WAHR,2", "line 2: on = 'WAHR' is none of True, False$"),
        (SWITCH | {"on": Choice([True])}, "n,on,value\n1,WAHR,2", "line 2: on = 'WAHR' .* True"),
        (SWITCH | {"on": True}, "n,on,value\n1,WAHR,2", "line 2: on = 'WAHR' .* True"),
        (NAMED, "n,c,value\n1,1,2", "line 2: c = '1' may be any of"),
        (NAMED, "evaluation,n,c,m,value,violation,source,seconds,failure", "the variable 'm'"),
    ],
)
def test_a_table_that_cannot_be_read_gets_its_cause(tmp_path, bounds, text, message):
    (tmp_path / "t.csv").write_text(text, encoding="latin-1")
    with pytest.raises(ConfigError, match=message):
        diffolve.minimize(never_called, bounds, known=tmp_path / "t.csv")
