"""The stores that the released 0.2.0 wrote open whole, and their studies go on."""

import json
import re
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

from diffolve import ConfigError
from diffolve.study import Study, load_results
from diffolve.tune import Tuning
from support.processes import lines_of, output_of
from support.studies import stored

FOLDER = Path(__file__).parent / "written-by-0.2.0"


@pytest.fixture
def old(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    return shutil.copytree(FOLDER, tmp_path / "old")


@pytest.mark.parametrize("name", ["traces", "fronts", "path", "script", "tuning/study"])
def test_a_store_opens_whole(old, name):
    results = load_results(old / name)
    then = pd.read_csv(old / name / "reported.csv")
    for column in ("variant", "problem", "replicate", "seed", "nfev"):
        assert results.runs[column].tolist() == then[column].tolist()
    assert results.runs["fun"].tolist() == pytest.approx(then["fun"].tolist(), rel=1e-12)
    assert results.traces["mean F"].notna().any()


COUNTING = """

_uncounted = loss


def loss(x):
    with open("calls", "a") as file:
        file.write("call\\n")
    return _uncounted(x)
"""


def runs_in(folder):
    """A run that is done anew takes another time, and so is a new member of this set."""
    return set(stored(folder, "variant, problem, seed, fun, seconds"))


def repeats_in(text):
    return sum(map(int, re.findall(r"Repeating (\d+) of the stored runs", text)))


# The problem "decay" is a fit. Its descents round otherwise with other numerical libraries, and its
# runs are then rightly done anew.
@pytest.mark.filterwarnings("ignore:.*on 'decay'")
@pytest.mark.parametrize(
    ("name", "pairs", "calls"),
    [("traces", 5 * 5, 2 * 5 * 200), ("fronts", 2, 2 * 300), ("path", 9, 9 * 100)],
)
def test_a_study_goes_on_after_one_repeat_of_each_pair(old, caplog, name, pairs, calls):
    with open(old / "model.py", "a") as file:
        file.write(COUNTING)
    before, study = runs_in(old / name), Study.from_file(old / f"{name}.toml")
    estimate = study.estimate(old / name)
    assert (estimate.missing, estimate.repeats) == (0, pairs)
    runs = study.run(old / name, report=False).runs
    assert (repeats_in(caplog.text), len(lines_of(old / "calls"))) == (pairs, calls)
    assert {run[1] for run in runs_in(old / name) ^ before} <= {"decay"}
    assert runs["seed"].tolist() == pd.read_csv(old / name / "reported.csv")["seed"].tolist()
    assert study.estimate(old / name).repeats == (name == "traces")  # which has a part of its own


def test_runs_from_before_an_x0_was_given_are_not_used(old):
    file, before = old / "path.toml", runs_in(old / "path")
    file.write_text(file.read_text().replace("maximize = true", "maximize = true, x0 = [0, 0]"))
    with pytest.warns(UserWarning, match="8 runs that an earlier diffolve stored here"):
        Study.from_file(file).run(old / "path", report=False)
    assert len(runs_in(old / "path") - before) == 18


def test_a_study_gets_more_seeds(old):
    file, before = old / "fronts.toml", runs_in(old / "fronts")
    file.write_text(file.read_text().replace("seeds = 2", "seeds = 3"))
    runs = Study.from_file(file).run(old / "fronts", report=False).runs
    assert len(runs) == 6 and len(runs_in(old / "fronts") - before) == 2


@pytest.mark.parametrize(("change", "anew"), [("", 0), ("scale=0.6", 2), ("centre=2.0", 4)])
def test_a_script_goes_on_unless_a_closure_or_a_partial_has_changed(old, change, anew):
    before = runs_in(old / "script")
    text = (old / "script.py").read_text()
    logged = f"import logging\nlogging.basicConfig(filename='log')\n{text}"
    output_of(old, logged.replace("study().run", f"study({change}).run"))
    assert repeats_in((old / "log").read_text()) == 2
    assert len(runs_in(old / "script") - before) == anew


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_tuning_goes_on_to_the_same_winner(old, caplog):
    folder = old / "tuning" / "study"
    before = runs_in(folder)
    pairs = {
        (variant, problem, json.dumps(json.loads(config)["algorithm"]))
        for variant, problem, config in stored(folder, "variant, problem, config")
    }
    results = Tuning.from_file(old / "tuning.toml").run(old / "tuning", report=False)
    assert runs_in(folder) == before and repeats_in(caplog.text) == len(pairs)
    then = json.loads((old / "tuning" / "reported.json").read_text())
    assert results.findings[0] == then["findings"][0]


def test_an_edit_after_the_migration_does_not_bring_the_old_runs_back(old):
    Study.from_file(old / "fronts.toml").run(old / "fronts", report=False)
    with open(old / "model.py", "a") as file:
        file.write("# edited\n")
    assert Study.from_file(old / "fronts.toml").estimate(old / "fronts").missing == 4


def test_a_dry_run_leaves_the_store_as_it_is(old):
    Study.from_file(old / "fronts.toml").estimate(old / "fronts")
    assert (old / "fronts/study.sqlite").read_bytes() == (
        FOLDER / "fronts/study.sqlite"
    ).read_bytes()


def test_the_old_runs_are_used_after_an_edit_has_ended_an_outage(old):
    model, before = old / "model.py", runs_in(old / "fronts")
    text = model.read_text()
    model.write_text(f"{text}\n\ndef loss(x):\n    raise OSError\n")
    with pytest.raises(ConfigError, match="cannot be checked.*OSError"):
        Study.from_file(old / "fronts.toml").run(old / "fronts", report=False)
    model.write_text(text)
    Study.from_file(old / "fronts.toml").run(old / "fronts", report=False)
    assert runs_in(old / "fronts") == before


def test_without_verify_the_old_runs_are_not_taken_on_trust(old):
    study = Study.from_file(old / "fronts.toml")
    with pytest.raises(ConfigError, match="earlier diffolve.*once without --no-verify"):
        study.run(old / "fronts", report=False, verify=False)
    runs = study.run(old / "fronts", report=False).runs
    assert study.run(old / "fronts", report=False, verify=False).runs.equals(runs)
