"""`overwrite=True` starts a record and a checkpoint anew, and harms nothing else."""

import csv
import os
import subprocess
import sys
import threading

import pytest

import diffolve
from diffolve import ConfigError, Optimizer
from support.runs import B2, never_called, sph

FILES = {"checkpoint": "run", "record": "r.csv"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A folder with the files of an earlier run."""
    monkeypatch.chdir(tmp_path)
    diffolve.minimize(sph, B2, budget=60, seed=1, **FILES)
    return tmp_path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def recorded_values():
    with open("r.csv", newline="") as file:
        return [float(row["value"]) for row in csv.DictReader(file)]


@pytest.mark.parametrize("damaged", [False, True])
def test_both_files_are_started_anew_and_can_then_be_resumed(folder, damaged):
    for name in FILES.values() if damaged else ():
        (folder / name).write_bytes(b"\xff\0")
    call = {"objective": lambda x: -1 - x[0], "bounds": [(0, 1)], "seed": 2}
    result = diffolve.minimize(**call, budget=30, overwrite=True, **FILES)
    assert result.to_dict() == diffolve.minimize(**call, budget=30).to_dict()
    assert diffolve.minimize(**call, budget=40, **FILES).fun == min(recorded_values())
    assert len(recorded_values()) == 40 and max(recorded_values()) < 0
    assert sorted(os.listdir()) == ["r.csv", "run"]


def test_a_second_call_with_the_same_record_is_told_how_to_replace_it():
    with pytest.raises(ConfigError, match=r"overwrite=True \(--overwrite\)"):
        diffolve.minimize(never_called, B2, record="r.csv")
    diffolve.minimize(sph, B2, budget=7, record="r.csv", overwrite=True)
    assert len(recorded_values()) == 7 and Optimizer.load("run").nfev == 60


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"known": "r.csv"}, "record and known are both"),
        ({"known": "r.csv", "checkpoint": "r.csv", "record": None}, "checkpoint and known"),
        ({"checkpoint": "no/run"}, "cannot write the checkpoint"),
        ({"checkpoint": "."}, "not a regular file"),
        ({"record": "no/r.csv"}, "folder does not exist"),
        ({"config": {"mutation": "nonesuch"}}, "nonesuch"),
        ({"config": {"update": "immediate"}, "workers": 2}, "cannot use workers"),
        ({"args": (threading.Lock(), (n for n in ())), "workers": 2}, "cannot send"),
    ],
)
def test_a_refused_call_replaces_nothing(folder, changes, message):
    before = contents(folder)
    with pytest.raises(ConfigError, match=message):
        diffolve.minimize(never_called, B2, overwrite=True, **FILES | changes)
    assert contents(folder) == before


@pytest.mark.parametrize("used", FILES)
def test_neither_file_is_replaced_while_another_run_uses_one(folder, used):
    live = Optimizer(B2, overwrite=True, **{used: FILES[used]})
    before = contents(folder)
    with pytest.raises(ConfigError, match="in use by another run"):
        Optimizer(B2, overwrite=True, **FILES)
    assert contents(folder) == before
    live.close()
    assert Optimizer(B2, overwrite=True, **FILES).nfev == len(recorded_values()) == 0


@pytest.mark.parametrize(
    "solve, more",
    [(diffolve.maximize, {}), (diffolve.fit, {}), (diffolve.pareto, {"objectives": 2})],
)
def test_every_kind_of_run_takes_it(solve, more):
    function = sph if solve is diffolve.maximize else lambda x: [x[0], x[1], 1.0][: 3 - len(more)]
    result = solve(function, B2, budget=200, overwrite=True, **more, **FILES)
    assert result.nfev == len(recorded_values()) == Optimizer.load("run").nfev != 60


def test_the_command_line_takes_it(folder):
    (folder / "mine.py").write_text("def slope(x): return -1 - x[0]")
    (folder / "run.toml").write_text(
        'budget = 9\n[problem]\nobjective = "mine.py:slope"\nbounds = [[0, 1]]'
    )
    command = [sys.executable, "-m", "diffolve", "run", "run.toml"]
    command += ["--record", "r.csv", "--checkpoint", "run"]
    refused = subprocess.run(command, capture_output=True, text=True)
    assert "cannot resume" in refused.stderr and "overwrite" not in refused.stderr
    subprocess.run([*command, "--overwrite"], capture_output=True, check=True)
    assert len(recorded_values()) == Optimizer.load("run").nfev == 9
