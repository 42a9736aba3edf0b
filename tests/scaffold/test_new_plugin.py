"""`diffolve new-plugin` writes a distribution that installs and works."""

import csv
import os
import runpy
import subprocess
import sys
import tomllib

import pytest

import diffolve
from diffolve import ConfigError
from diffolve.hookspecs import SLOTS
from diffolve.scaffold import write_plugin
from diffolve.testing import check_component
from support.runs import Recorded


@pytest.mark.slow
def test_the_path_from_the_command_to_a_study(tmp_path):
    def python(*arguments):
        environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
        command = [sys.executable, "-m", *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.decode()

    assert "diffolve check mine" in python("diffolve", "new-plugin", "diffolve-mine")
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    python("pip", "install", *offline, "--target", "site", "./diffolve-mine")
    assert (tmp_path / "site/diffolve_mine/py.typed").exists()
    assert "diffolve-mine" in python("diffolve", "plugins")
    assert "2 passed" in python("pytest", "diffolve-mine")
    study = tmp_path / "diffolve-mine/study.toml"
    study.write_text(study.read_text().replace("budget = 4000", "budget = 200"))
    python("diffolve", "study", "diffolve-mine/study.toml", "--out", "out")
    with open(tmp_path / "out/runs.csv", encoding="utf-8-sig") as file:
        assert {row["mutation"] for row in csv.DictReader(file)} == {"rand", "mine"}


@pytest.mark.parametrize("slot", SLOTS)
@pytest.mark.slow
def test_each_slot_gets_a_sound_component_that_changes_the_search(slot, tmp_path, install):
    write_plugin("diffolve-my-idea", slot, tmp_path)
    folder = tmp_path / "diffolve-my-idea"
    groups = tomllib.loads((folder / "pyproject.toml").read_text())["project"]["entry-points"]
    entry = f"[diffolve.{slot}]\nmy-idea = {groups[f'diffolve.{slot}']['my-idea']}"
    install("diffolve-my-idea", entry, (folder / "src/diffolve_my_idea/__init__.py").read_text())

    check_component("my-idea", examples=2)
    tests = runpy.run_path(str(folder / "tests/test_diffolve_my_idea.py"))
    tests["test_it_works_by_name_and_solves_an_easy_problem"]()

    searches = []
    for level in tomllib.loads((folder / "study.toml").read_text())["factors"][slot]:
        f = Recorded(lambda x: x[:, 0].round())
        settings = {"budget": 2000, "seed": 1, "vectorized": True, "config": {slot: level}}
        diffolve.minimize(f, [(0, 3)] * 2, constraints=[lambda x: x[:, 1] - 1], **settings)
        searches.append(f.points.tobytes())
    assert len(set(searches)) == 2


@pytest.mark.parametrize(
    "name",
    [
        *["", "diffolve-", "../up", "a/b", "my plugin", "café", "a--b", "a.b", 'a"b', "mine\n"],
        *["diffolve-2opt", "x" * 300],
        *["diffolve", "diffolve-classic", "numpy", "random", "class"],
        *["diffolve-rand", "Diffolve_Best"],
    ],
)
def test_a_bad_or_taken_name_is_refused_and_nothing_is_written(name, tmp_path):
    with pytest.raises(ConfigError, match="name"):
        write_plugin(name, "mutation", tmp_path)
    assert not any(tmp_path.iterdir())


def test_an_unknown_slot_is_refused(tmp_path):
    with pytest.raises(ConfigError, match="Did you mean 'mutation'"):
        write_plugin("diffolve-mine", "mutate", tmp_path)


def test_nothing_is_overwritten(tmp_path):
    write_plugin("diffolve-mine", "mutation", tmp_path)
    source = tmp_path / "diffolve-mine/src/diffolve_mine/__init__.py"
    source.write_text("a week of work")
    with pytest.raises(ConfigError, match="already exists"):
        write_plugin("diffolve-mine", "repair", tmp_path)
    assert source.read_text() == "a week of work"
