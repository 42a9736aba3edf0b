"""The files that a release wrote open whole, and their runs go on."""

import json
import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import diffolve
from support.stored import in_todays_terms

FOLDER = Path(__file__).with_name("stored")
script = SimpleNamespace(**runpy.run_path(str(FOLDER / "write.py")))
FILES = sorted(FOLDER.glob("format-*/*.checkpoint"))
each_file = pytest.mark.parametrize("file", FILES, ids=lambda f: f"{f.parent.name}/{f.stem}")


def reported(file):
    return in_todays_terms(json.loads(file.with_name("reported.json").read_text())[file.stem])


def names(config):
    return {
        slot: [each["name"] for each in (parts if isinstance(parts, list) else [parts])]
        for slot, parts in config["algorithm"].items()
    }


@each_file
def test_a_stored_file_opens_whole(file):
    loaded, then = diffolve.Optimizer.load(file), reported(file)
    now = loaded.result().to_dict()
    assert names(now.pop("config")) == names(then["result"].pop("config"))
    assert now["nfev"] == script.CALLS and now["nfailed"] > 0
    assert now["params"]["kind"] == then["result"].pop("params")["kind"]
    for key, value in then["result"].items():
        if key in ("x", "population"):  # exp may round otherwise on another machine
            assert getattr(loaded.result(), key) == pytest.approx(np.array(value), rel=1e-14)
        else:
            assert now[key] == value
    assert loaded.ask() == pytest.approx(np.array(then["waiting"]), rel=1e-14)


@each_file
def test_a_stored_run_goes_on_with_its_own_parts(file, tmp_path):
    settings = (
        script.SETTINGS | script.CASES[file.stem] | {"checkpoint": shutil.copy(file, tmp_path)}
    )
    without_config = {key: value for key, value in settings.items() if key != "config"}
    for first in (without_config, settings):  # each rewrites the file in today's format
        shutil.copy(file, tmp_path)
        early = diffolve.minimize(script.cost, script.BOUNDS, callback=lambda _: True, **first)
        assert names(early.config.to_dict()) == names(reported(file)["result"]["config"])
    result = diffolve.minimize(script.cost, script.BOUNDS, **without_config)
    assert names(result.config.to_dict()) == names(reported(file)["result"]["config"])
    assert result.nfev == 3000 and result.violation < 1e-3
    assert result.params["rate"] == pytest.approx(2, abs=0.02)
    if "equality" not in file.stem:
        assert (result.params["layers"], result.params["kind"]) == (4, "warm")


def test_the_first_stored_file_resumes(tmp_path):
    path = shutil.copy(FOLDER / "version1.checkpoint", tmp_path)
    before = diffolve.Optimizer.load(path).result()
    assert (before.nfev, before.seed) == (script.CALLS, 1) and before.nfailed > 0
    assert before.fun == pytest.approx(script.cost(before.params))
    settings = script.SETTINGS | {"config": "lshade", "checkpoint": path}
    result = diffolve.minimize(script.cost, script.BOUNDS, **settings)
    assert result.nfev == 3000 and result.feasible
    assert result.params == {"rate": pytest.approx(2, abs=1e-3), "layers": 4, "kind": "warm"}
    assert result.history[0].tolist() == before.history[0].tolist()


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"objective": lambda p: script.cost(p) + 1}, "another objective"),
        ({"constraints": [lambda p: 3 - p["rate"]]}, "other constraints"),
        ({"config": "auto"}, "another config"),
    ],
)
def test_a_stored_file_is_refused_for_another_problem(changes, message, tmp_path):
    path = shutil.copy(FOLDER / "format-1" / "lshade.checkpoint", tmp_path)
    call = {"objective": script.cost, "bounds": script.BOUNDS, **script.SETTINGS, **changes}
    with pytest.raises(diffolve.ConfigError, match=message):
        diffolve.minimize(**call, checkpoint=path)
