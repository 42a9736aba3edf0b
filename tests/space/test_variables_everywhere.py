"""Every kind of variable in records, known points, checkpoints, workers, TOML and studies."""

import csv
import json
import pickle
import sys

import numpy as np
import pandas as pd
import pytest

from diffolve import (
    Choice,
    ConfigError,
    Evaluation,
    Optimizer,
    Permutation,
    Problem,
    Real,
    Simplex,
    minimize,
)
from diffolve.study import Study, export_iohanalyzer
from support.commands import run_json, strict_json, write
from support.runs import Recorded, assert_same_run
from support.spaces import SPACE, START, as_lists, loss


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    path, f = tmp_path_factory.mktemp("kinds") / "record.csv", Recorded(loss)
    return path, f, minimize(f, SPACE, budget=150, seed=1, record=path)


def test_a_record_has_a_column_for_each_entry_and_no_cell_for_what_is_absent(recorded):
    path, f, _ = recorded
    with open(path, newline="") as stream:
        rows = [*csv.DictReader(stream)]
    assert len(rows) == 150 and "gravity" not in rows[0]
    for row, p in zip(rows, f.calls, strict=True):
        assert float(row["gains[1][2]"]) == p["gains"][1, 2]
        assert [row[f"route[{i}]"] for i in range(3)] == p["route"]
        assert (row["order[0]"], row["plate"]) == (str(p["order"][0]), str(p["plate"]))
        assert row["degree"] == str(p.get("degree", ""))
        assert [bool(row[name]) for name in ("gamma", "scaler")] == ["gamma" in p, "scaler" in p]


@pytest.mark.parametrize("digits", [None, "all", "%.7g"])
def test_a_record_starts_another_run(recorded, tmp_path, digits):
    known, _, first = recorded
    if digits:
        known = pd.read_csv(known)
    if digits == "%.7g":
        known.to_csv(known := tmp_path / "rounded.csv", float_format=digits, index=False)
    result = minimize(loss, SPACE, known=known, budget=1, config={"population": 150})
    np.testing.assert_allclose(result.x, first.x, rtol=1e-5 if digits else 0)
    members = Optimizer(SPACE, known=known, config={"population": 150})
    members.tell([loss(members.params(members.ask()[0]))])
    found = members.result()
    values = [loss(members.params(row)) for row in found.population]
    assert len(values) == 150 and values == pytest.approx(found.population_values, rel=1e-5)


def test_rows_of_a_record_serve_as_x0(recorded):
    path, f, _ = recorded
    frame = pd.read_csv(path).loc[:9, "gains[0][0]":"scaler"]
    again = Recorded(loss)
    minimize(again, SPACE, x0=frame.replace({"scaler": {"'None": None}}), budget=10)
    assert again.values == pytest.approx(f.values[:10], rel=1e-12)


def test_a_known_point_arrives_as_given_also_after_a_resume(tmp_path):
    value = minimize(loss, SPACE, x0=START, budget=1).fun
    optimizer = Optimizer(SPACE, known=([START], [value]))
    optimizer.save(tmp_path / "run")
    for each in (optimizer, Optimizer.load(tmp_path / "run")):
        assert as_lists(each.params(each.ask()[0])) == START


def test_known_rows_with_another_value_of_a_constant_are_left_out():
    frame = pd.DataFrame({"a": [0.1, 0.2], "mode": ["fast", "fine"], "value": [0.0, 0.2]})
    assert (
        minimize(lambda p: p["a"], {"a": (0, 1), "mode": "fine"}, known=frame, budget=1).fun == 0.2
    )


def test_a_constant_is_not_mistaken_for_an_output_or_a_variable_in_other_capitals(tmp_path):
    def simulate(p):
        return Evaluation(p["N"], outputs={"mass": 5.0})

    space = {"N": (0, 1), "n": 3, "mass": 2.0}
    first = minimize(simulate, space, budget=20, seed=1, record=tmp_path / "r.csv")
    assert minimize(simulate, space, known=tmp_path / "r.csv", budget=1).fun == first.fun


@pytest.mark.parametrize("change", [{"order": [0, 0, 1, 2]}, {"weights": [1, 0, 0, 0, 0]}])
def test_a_known_point_that_is_not_valid_is_refused(change):
    with pytest.raises(ConfigError, match=rf"known has {[*change][0]}\[.\] ="):
        Optimizer(SPACE, known=([START | change], [1.0]))


def finished(optimizer):
    while not optimizer.done:
        optimizer.tell([loss(optimizer.params(row)) for row in optimizer.ask()])
    return optimizer.result()


def test_a_run_is_the_same_however_it_is_driven(tmp_path):
    call = {"x0": START, "config": {"population": 20}, "budget": 200, "seed": 1}
    whole = minimize(loss, SPACE, **call)
    assert_same_run(minimize(loss, SPACE, **call, workers=2, cache=True), whole)
    minimize(loss, SPACE, **call, checkpoint=tmp_path / "run", callback=lambda r: r.nit == 3)
    loaded = Optimizer.load(tmp_path / "run")
    assert_same_run(finished(pickle.loads(pickle.dumps(loaded))), whole)
    assert_same_run(finished(loaded), whole)
    assert_same_run(minimize(loss, SPACE, **call, checkpoint=tmp_path / "run"), whole)
    assert strict_json(json.dumps(whole.to_dict()))["params"]["route"] == whole.params["route"]


def test_a_list_of_kinds_is_loaded(tmp_path):
    optimizer = Optimizer([Real([1, 2], 9, log=True), Simplex(3)], seed=1)
    optimizer.save(tmp_path / "run")
    np.testing.assert_array_equal(Optimizer.load(tmp_path / "run").ask(), optimizer.ask())


@pytest.mark.parametrize(
    "change, message",
    [
        ({"gravity": 10}, "'gravity' has value 9.81, not 10"),
        ({"gains": Real(1e-3, 1e3, log=True, shape=(3, 2))}, "'gains' has shape"),
        ({"gains": Real(1e-3, 1e3, log=True, shape=(2, 3))}, "bounds"),
        ({"plate": Real(0.1, 0.75, step=0.05)}, "'plate' has step"),
        ({"weights": Simplex(5, total=2)}, "'weights' has at_most 3, not 5"),
        ({"route": Permutation(["mill", "yard", "dock, east"])}, "'route' has items"),
        ({"scaler": Choice([None, "robust"], when={"kernel": "poly"})}, "'scaler' has when"),
    ],
)
def test_a_checkpoint_refuses_a_changed_declaration(tmp_path, change, message):
    Optimizer(SPACE).save(tmp_path / "run")
    with pytest.raises(ConfigError, match=message):
        Optimizer(SPACE | change, checkpoint=tmp_path / "run")


TOML = """
    seed = 1
    budget = 8
    [problem]
    objective = [{python}, "-S", "model.py"]
    vectorized = {vectorized}
    [problem.bounds]
    gravity = 9.81
    gains = {{ low = 1e-3, high = [10, 100], log = true }}
    plate = {{ low = 0, high = 1, step = 0.1 }}
    weights = {{ type = "simplex", n = 3, at_most = 2 }}
    order = {{ type = "permutation", items = 3 }}
    route = {{ items = ["a", "b"] }}
    kernel = {{ values = ["linear", "poly"] }}
    degree = {{ type = "integer", low = 1, high = 99, log = true, when = {{ kernel = "poly" }} }}
"""
MODEL = """
    import json, sys
    print(line := input(), file=open("seen", "a"))
    print(json.loads(line)["plate"])
"""


def test_a_command_gets_the_variables_of_a_toml_file(tmp_path):
    seen = []
    for vectorized in ("false", "true"):
        folder = write(tmp_path / vectorized / "model.py", MODEL).parent
        text = TOML.format(python=json.dumps(sys.executable), vectorized=vectorized)
        result = run_json(write(folder / "run.toml", text))
        seen.append([*map(strict_json, (folder / "seen").read_text().splitlines())])
    points, batch = seen[0][:8], seen[1][0]
    assert result["params"] in points and batch.pop("gravity") == 9.81
    assert {("degree" in p, p["kernel"]) for p in points} == {(True, "poly"), (False, "linear")}
    assert batch == {name: [p.get(name) for p in points] for name in batch}


def test_a_study_runs_on_them_and_is_taken_up_again(tmp_path):
    def study(space):
        problem = Problem(name="p", objective=loss, bounds=space, x0=START)
        return Study(problems=[problem], baselines=["cma-es"], budget=60, seeds=2)

    first = study(SPACE).run(tmp_path, workers=1, report=False)
    export_iohanalyzer(tmp_path, tmp_path / "export")
    assert [strict_json(each.read_text()) for each in tmp_path.glob("export/*/*.json")]
    assert first.runs.fun.max() <= minimize(loss, SPACE, x0=START, budget=1).fun
    assert study(SPACE).run(tmp_path, workers=1, report=False).runs.equals(first.runs)
