"""`record=`: each evaluation once, in a file that is the run's own."""

import csv
import math
import os
import random
import shutil
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import diffolve
from diffolve import Choice, ConfigError, Evaluation, Integer, Optimizer
from support.processes import lines_of, output_of, started, wait_until
from support.runs import B2, Recorded, never_called, sph

modes = pytest.mark.parametrize("mode", [{}, {"vectorized": True}, {"asynchronous": 4}], ids=str)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def rows_of(path="r.csv"):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, strict=True))


def ids_of(path="r.csv"):
    return sorted(int(row["evaluation"]) for row in rows_of(path))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def run(objective=sph, budget=50, **more):
    call = {"record": "r.csv", "checkpoint": "run", "seed": 1} | more
    return diffolve.minimize(objective, B2, budget=budget, **call)


@modes
def test_the_rows_are_the_evaluations_with_the_users_sign(mode):
    objective, call = Recorded(lambda x: -sph(x)), {"budget": 90, "seed": 1, "x0": [1, 2], **mode}
    call["known"] = [[3, 4]], [-25]
    result = diffolve.maximize(objective, B2, record="r.csv", **call)
    rows = rows_of()
    assert [*rows[0]] == [
        "evaluation",
        "x0",
        "x1",
        "value",
        "violation",
        "source",
        "seconds",
        "failure",
    ]
    assert [[float(row["x0"]), float(row["x1"])] for row in rows] == objective.points.tolist()
    assert [float(row["value"]) for row in rows] == (-sph(objective.points)).tolist()
    assert [row["source"] for row in (*rows[:3], rows[-1])] == ["known", "x0", "uniform", "rand"]
    assert ids_of() == [*range(90)] and all(0 < float(row["seconds"]) < 60 for row in rows)
    assert result.to_dict() == diffolve.maximize(objective, B2, **call).to_dict()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(values=st.lists(st.floats(), min_size=1, max_size=20), count=st.integers(0, 10**30))
def test_numbers_round_trip_exactly(tmp_path_factory, values, count):
    path = tmp_path_factory.mktemp("numbers") / "r.csv"
    optimizer = Optimizer({"n": Integer(2**51, 2**52 - 1)}, config={"population": 20}, record=path)
    trials = optimizer.suggest(len(values))
    told = [Evaluation(1, outputs={"y": each, "count": count}) for each in values]
    optimizer.tell(told, ids=trials.ids)
    optimizer.close()
    found = [(int(row["n"]), float(row["y"]).hex(), int(row["count"])) for row in rows_of(path)]
    assert found == [(n, y.hex(), count) for n, y in zip(trials.x[:, 0], values, strict=True)]


def test_a_slow_evaluation_finds_the_one_before_in_the_file():
    seen = []

    def slow(x):
        seen.append(len(rows_of()))
        time.sleep(0.26)
        return 0.0

    run(slow, 2, checkpoint=None)
    assert seen == [0, 1]


def test_late_columns_are_added_and_names_that_clash_say_their_kind():
    optimizer = Optimizer({"value": (0, 1), "mass": (0, 1)}, record="r.csv")
    optimizer.ask()
    optimizer.tell([math.nan])
    optimizer.tell([Evaluation(1, outputs={"stress": "a,\nb", "mass": 2})])
    optimizer.close()
    optimizer.tell([Evaluation(2, outputs={"source": [1, 2], "g0": None})])
    rows = rows_of()
    assert [*rows[0]][1:-3] == [
        *("value (variable)", "mass", "value", "violation"),
        *("stress", "mass (output)", "source (output)", "g0 (output)"),
    ]
    assert [[*row.values()][5:9] for row in rows] == [
        ["", "", "", ""],
        ["a,\nb", "2", "", ""],
        ["", "", "[1, 2]", ""],
    ]


@modes
def test_constraints_may_first_appear_after_failures(mode):
    calls = []

    def simulate(x):
        calls.append(x)
        if len(calls) < 4:
            raise OSError("no licence")
        return Evaluation(sph(x), {"stress": x[..., 0]}, outputs={"stress": x[..., 1]})

    result = run(simulate, on_error="skip", **mode)
    failed = [row for row in rows_of() if row["failure"]]
    assert [row["failure"] for row in failed] == ["OSError: no licence"] * result.nfailed != []
    for row in rows_of():
        if not row["failure"]:
            assert (row["stress"], row["stress (output)"]) == (row["x0"], row["x1"])
            assert float(row["violation"]) == max(float(row["x0"]), 0)


@pytest.mark.parametrize(
    "text",
    ["=1+1", "+A1", "-A1", "@A1", "\t=A1", "1/2", "007", "TRUE", "1e5", "", "Mar 1", "NA"]
    + ["3p", "1mar20", "0x1F"],
)
def test_text_that_a_spreadsheet_would_convert_is_guarded(text):
    name = text or "'"
    objective = lambda p: Evaluation(0, outputs={"out": text})  # noqa: E731
    diffolve.minimize(objective, {name: Choice([text])}, budget=1, record="r.csv")
    (row,) = rows_of()
    assert row["'" + name] == row["out"] == "'" + text


def test_a_code_stays_bare_and_a_point_without_a_value_says_so():
    run(lambda x: Evaluation(math.nan if x[0] < 0 else 1, outputs={"pack": "14s2p"}))
    found = {(row["value"], row["pack"], row["failure"]) for row in rows_of()}
    assert found == {("nan", "14s2p", "returned NaN"), ("1.0", "14s2p", "")}


def test_a_byte_order_mark_comes_with_the_first_text_that_needs_it(folder):
    run(lambda x: Evaluation(sph(x), outputs={"word": "size"}))
    assert (folder / "r.csv").read_bytes().startswith(b"evaluation")
    for budget in (60, 70):
        run(lambda x: Evaluation(sph(x), outputs={"word": "Größe"}), budget)
    assert (folder / "r.csv").read_bytes().startswith(b"\xef\xbb\xbfevaluation")
    assert [row["word"] for row in rows_of()] == ["size"] * 50 + ["Größe"] * 20


@modes
def test_a_finished_record_is_left_alone_and_a_larger_budget_appends(mode, folder):
    run(**mode)
    before, found = (folder / "r.csv").read_bytes(), os.stat("r.csv")
    run(**mode)
    assert (os.stat("r.csv").st_ino, os.stat("r.csv").st_mtime) == (found.st_ino, found.st_mtime)
    run(budget=100, **mode)
    assert (folder / "r.csv").read_bytes().startswith(before) and ids_of() == [*range(100)]


def test_a_column_keeps_its_cells_if_an_earlier_release_guarded_its_title(monkeypatch):
    def run_to(budget):
        call = {"budget": budget, "record": "r.csv", "checkpoint": "run"}
        diffolve.minimize(lambda p: p["vero"], {"vero": (0, 1)}, **call)

    with monkeypatch.context() as patch:
        patch.setattr("diffolve.storage.cells._SPECIAL_WORDS", {"vero"})
        run_to(50)
    assert "'vero" in rows_of()[0]
    run_to(60)
    run_to(70)
    assert [row["vero"] == row["value"] for row in rows_of()] == [True] * 70


def run_past_an_early_checkpoint(folder):
    """The record as it was when the checkpoint `early` was saved."""
    run()
    before = (folder / "r.csv").read_bytes()
    shutil.copy("run", "early")
    run(lambda x: Evaluation(sph(x), outputs={"late": "é"}), 80)
    with open("r.csv", "a") as file:
        file.write('80,0.5,"to')
    return before


def test_rows_and_columns_past_the_checkpoint_go(folder):
    before = run_past_an_early_checkpoint(folder)
    run(budget=60, checkpoint="early")
    assert (folder / "r.csv").read_bytes().startswith(before) and ids_of() == [*range(60)]


def test_rows_long_past_the_checkpoint_are_kept_until_the_record_is_moved_away(folder):
    run_past_an_early_checkpoint(folder)
    os.utime("r.csv", (0, time.time() + 3600))
    before = contents(folder)
    with pytest.raises(ConfigError, match="over a minute after.*Move the record away"):
        run(budget=60, checkpoint="early")
    assert contents(folder) == before
    os.rename("r.csv", "moved.csv")
    run(budget=60, checkpoint="early")
    assert ids_of() == [*range(50, 60)]


@pytest.mark.parametrize("told", [0, 10])
@pytest.mark.parametrize(
    "replace",
    [
        lambda text, other: "my notes\n",
        lambda text, other: other,
        lambda text, other: other.replace(",", ";"),
        lambda text, other: text.replace("\n", ",note\n") + "1,2\n",
    ],
)
def test_a_file_that_is_not_this_runs_is_refused_and_left_as_it_is(folder, replace, told):
    run(record="other.csv", checkpoint=None)
    optimizer = Optimizer(B2, budget=50, seed=1, record="r.csv", checkpoint="run")
    optimizer.tell(sph(optimizer.ask()[:told]))
    optimizer.close()
    path = folder / "r.csv"
    path.write_text(text := replace(path.read_text(), (folder / "other.csv").read_text()))
    for checkpoint in ("run", "new", None):
        with pytest.raises(ConfigError, match="cannot keep the record") as caught:
            run(checkpoint=checkpoint)
        assert ("overwrite=True" in str(caught.value)) == (checkpoint != "run")
    assert path.read_text() == text and not (folder / "new").exists()


@pytest.mark.parametrize(
    "record, message",
    [("run", "both"), (".", "regular file"), ("no/r.csv", "folder"), (True, "record needs")],
)
def test_a_wrong_path_is_refused_before_any_evaluation(folder, record, message):
    with pytest.raises(ConfigError, match=message):
        run(never_called, record=record)
    assert not list(folder.iterdir())


def test_a_second_run_is_refused_but_a_resumed_one_takes_over():
    call = {"seed": 1, "record": "r.csv"}
    first = Optimizer(B2, checkpoint="run", **call)
    with pytest.raises(ConfigError, match="in use by another run"):
        Optimizer(B2, **call)
    with pytest.raises(ConfigError, match="the run's record"):
        first.save("r.csv")
    first.tell(sph(first.ask()[:5]))
    second = Optimizer(B2, checkpoint="run", **call)
    with pytest.raises(RuntimeError, match="taken it over"):
        first.tell(sph(first.ask()[:1]))
    second.tell(sph(second.ask()[:2]))
    second.close()
    assert ids_of() == [*range(7)]


def test_a_record_that_is_saved_over_stops_the_run_and_gets_no_more_rows(folder):
    with pytest.raises(RuntimeError, match="has been changed") as caught:
        run(budget=500, callback=lambda result: (folder / "r.csv").write_text("edited"))
    assert (folder / "r.csv").read_text() == "edited"
    assert Optimizer.load("run").nfev == caught.value.diffolve_result.nfev == 80


def test_a_record_that_is_missing_or_first_asked_for_starts_there(caplog):
    run(record=None)
    run(budget=60)
    assert ids_of() == [*range(50, 60)] and "lacks 50 of" in caplog.text
    run(budget=70, record=None)
    run(budget=80)
    assert ids_of() == [*range(50, 60), *range(70, 80)] and "lacks 60 of" in caplog.text
    os.remove("r.csv")
    run(budget=90)
    assert ids_of() == [*range(80, 90)]


def test_load_goes_on_with_the_record():
    optimizer = Optimizer(B2, asynchronous=4, record="r.csv")
    trials = optimizer.suggest(4)
    optimizer.tell([3.0], ids=[3])
    optimizer.save("saved")
    optimizer.tell([1.0], ids=[1])
    loaded = Optimizer.load("saved", record="r.csv")
    loaded.tell([0.0, 1.5], ids=trials.ids[:2])
    assert [(row["evaluation"], row["value"]) for row in rows_of()] == [
        ("3", "3.0"),
        ("0", "0.0"),
        ("1", "1.5"),
    ]


@modes
@pytest.mark.parametrize("checkpoint", ["run", None])
def test_a_run_without_a_value_or_a_refused_one_does_not_block_the_mended_call(mode, checkpoint):
    call = {"checkpoint": checkpoint, **mode}
    with pytest.raises(ZeroDivisionError):
        run(lambda x: 1 / 0, **call)
    with pytest.raises(ZeroDivisionError):
        run(lambda x: 1 / 0, on_error="skip", **call)
    assert len(rows_of()) == 50
    with pytest.raises(ConfigError, match="another problem"):
        run(known=([[1, 1]], [-7]), x0=[2, 2], **call)
    assert not os.listdir()
    assert run(**call).nfev == len(rows_of()) == 50


def test_values_that_arrive_after_a_refusal_leave_no_record():
    refused = Optimizer(B2, asynchronous=2, known=([[1, 1]], [-7]), record="r.csv")
    refused.suggest(2)
    with pytest.raises(ConfigError, match="another problem"):
        for _ in range(3):
            refused.tell([2], ids=[0])
    refused.tell([5], ids=[1])
    assert not os.listdir()


def test_a_cache_hit_has_a_row_but_no_seconds():
    objective = Recorded()
    diffolve.minimize(objective, B2, integrality=[1, 1], budget=99, cache=True, record="r.csv")
    assert sum(bool(row["seconds"]) for row in rows_of()) == len(objective.points) < 99
    assert ids_of() == [*range(99)]


KILLED = """
    import sys, time
    import diffolve
    from diffolve.storage import autosave

    autosave.INTERVAL_SECONDS, autosave.MAX_SHARE = 0.03, 1.0

    def simulate(x):
        with open("calls", "a") as file:
            file.write("call\\n")
        time.sleep(0.0005)
        return diffolve.Evaluation(x @ x, outputs={f"near {int(x[0])}": "a\\nb"})

    print(diffolve.minimize(
        simulate, [(-5, 5)] * 2, budget=250, checkpoint="run", record="r.csv",
        asynchronous=int(sys.argv[1]) or False, workers=1,
    ).fun)
"""


@pytest.mark.parametrize("width", [pytest.param(0, marks=pytest.mark.slow), 4])
def test_after_kills_each_evaluation_is_there_once(folder, width):
    chance = random.Random(width)
    for calls in (1, 60):
        goal = len(lines_of(folder / "calls")) + calls
        with started(folder, KILLED, width) as process:
            wait_until(
                lambda goal=goal: (
                    len(lines_of(folder / "calls")) >= goal or process.poll() is not None
                )
            )
            time.sleep(chance.uniform(0, 0.01))
        assert Optimizer.load("run").nfev <= len(rows_of())
    best = float(output_of(folder, KILLED, width))
    rows = rows_of()
    assert ids_of() == [*range(250)] and min(float(row["value"]) for row in rows) == best
    for row in rows:
        x = np.array([float(row["x0"]), float(row["x1"])])
        assert float(row["value"]) == x @ x and row[f"near {int(x[0])}"] == "a\nb"
    assert sorted(path.name for path in folder.glob("*r.*")) == ["r.csv"]
