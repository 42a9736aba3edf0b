"""The files that a release wrote in each mode open whole, and their runs go on."""

import csv
import json
import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import diffolve
from diffolve_auto.preset import AUTO
from support.stored import in_todays_terms

pytestmark = pytest.mark.slow

FOLDER = Path(__file__).with_name("stored")
script = SimpleNamespace(**runpy.run_path(str(FOLDER / "write_modes.py")))
script.CASES["staged"]["config"] |= {"population": "stages", "extras.opening.share": 0.5}
FILES = sorted(FOLDER.glob("modes-of-format-*/*.checkpoint"))
each_file = pytest.mark.parametrize("file", FILES, ids=lambda f: f"{f.parent.name}/{f.stem}")


def reported(file):
    return in_todays_terms(json.loads(file.with_name("reported.json").read_text())[file.stem])


def assert_holds(now, then, where):
    """Later releases may add keys. Numbers that are worked out may round otherwise elsewhere."""
    if isinstance(then, dict):
        for key in then:
            assert_holds(now[key], then[key], f"{where}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for new, old in zip(now, then, strict=True):
            assert_holds(new, old, where)
    else:
        assert now == (pytest.approx(then, rel=1e-9) if isinstance(then, float) else then), where


@each_file
def test_a_stored_file_opens_whole(file):
    now, then = json.loads(json.dumps(script.report(file))), reported(file)
    assert_holds(now, then, file.stem)


@each_file
def test_a_stored_run_goes_on(file, tmp_path):
    for each in file.parent.glob(f"{file.stem}.*"):
        shutil.copy2(each, tmp_path)
    name, before = file.stem.partition(".")[0], reported(file)["result"]
    ending = reported(file.with_name(f"{name}.finished.checkpoint"))["result"]
    result = script.solve(name, tmp_path / file.name, budget=3 * script.BUDGET)
    assert result.nfev > ending["nfev"] and result.feasible
    assert result.nfailed >= before["nfailed"]
    if isinstance(result, diffolve.Front):
        assert len(result) >= 10 and result.fun[0, 0] <= ending["fun"][0][0] + 0.05
    elif "noisy" in name:
        assert script.bowl(result.x) < 0.1 and result.fun_error > 0
    else:
        sign = -1 if name == "maximized" else 1
        assert sign * result.fun <= min(sign * before["fun"], sign * ending["fun"] + 0.05)
    if isinstance(result, diffolve.FitResult):
        assert result.stderr == pytest.approx(np.array(ending["stderr"]), rel=1e-3)
    if script.CASES[name].get("record"):
        with open(tmp_path / f"{file.stem}.csv", newline="") as record:
            ids = [int(row["evaluation"]) for row in csv.DictReader(record)]
        assert ids == list(range(result.nfev))


def test_a_run_that_set_an_option_of_one_extra_keeps_its_extras(tmp_path, monkeypatch):
    config = {"preset": "auto", "extras.cma.share": 0.4}
    settings = {"config": config, "seed": 1, "checkpoint": tmp_path / "run"}
    with monkeypatch.context() as earlier_release:
        earlier_release.setitem(AUTO, "extras", ["cma", "restart"])
        diffolve.minimize(script.bowl, [(-5, 5)] * 3, budget=50, **settings)
    result = diffolve.minimize(script.bowl, [(-5, 5)] * 3, budget=80, **settings)
    assert [part.name for part in result.config.parts if part.slot == "extras"] == [
        "cma",
        "restart",
    ]
