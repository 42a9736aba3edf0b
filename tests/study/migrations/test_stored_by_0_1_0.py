"""Stores that the released 0.1.0 wrote: two finished ones, and one whose study was killed."""

import shutil
import sys
from pathlib import Path

import pytest

from diffolve import ConfigError
from diffolve.study import Study, load_results
from support.studies import stored


@pytest.fixture
def old(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    return shutil.copytree(Path(__file__).parent / "written-by-0.1.0", tmp_path / "old")


def study(old, name, before="", after=""):
    file = old / f"{name}.toml"
    assert before in file.read_text()
    file.write_text(file.read_text().replace(before, after))
    return Study.from_file(file)


def kept(before, after):
    """The rows that are still the same, down to the time that they took."""
    return before.merge(after, on=["variant", "problem", "seed", "fun", "seconds"])


OLD_DEFAULT = ("[factors]", '[algorithm]\npreset = "DE/rand/1/bin"\n[factors]')


def test_runs_that_repeat_stay_in_use_and_a_note_names_the_rest(old):
    before, rows = load_results(old / "killed").runs, stored(old / "killed")
    with pytest.warns(UserWarning, match="kept but unused.*those of 'preset=lshade' on 'fit'"):
        after = study(old, "killed").run(old / "killed", report=False).runs
    same = kept(before, after)
    assert len(after) == 8 and set(same["variant"]) == {"preset=DE/rand/1/bin"}
    assert len(same) == sum(before["variant"] == "preset=DE/rand/1/bin")
    assert set(rows) < set(stored(old / "killed"))


@pytest.mark.filterwarnings("ignore:.*kept,? but unused")
def test_a_config_without_a_preset_has_todays_default_until_it_names_the_old_one(old):
    before = load_results(old / "grid").runs
    assert len(before) == 20
    after = study(old, "grid").run(old / "grid", report=False).runs
    assert set(kept(before, after)["variant"]) <= {"random", "scipy"}
    after = study(old, "grid", *OLD_DEFAULT).run(old / "grid", report=False).runs
    assert {"repair=clip", "repair=model.py:stay"} < set(kept(before, after)["variant"])


@pytest.mark.filterwarnings("ignore:.*kept but unused")
def test_a_change_of_data_shows_although_the_old_runs_had_no_witnesses(old):
    study(old, "killed", "seeds = 4", "seeds = 1")
    few = study(old, "killed", ', "lshade"', "")
    assert (
        len(kept(load_results(old / "killed").runs, few.run(old / "killed", report=False).runs))
        == 1
    )
    (old / "data.csv").write_text("7")
    assert few.estimate(old / "killed").missing == 1


@pytest.mark.parametrize(
    ("file", "before", "after"),
    [
        ("killed.toml", "[[-5, 5], ", "[[-5, 5.01], "),
        ("data.csv", "1", "1.001"),
        pytest.param("killed.toml", "]] }", "]], maximize = true }", marks=pytest.mark.slow),
        pytest.param("killed.toml", "2000", "2001", marks=pytest.mark.slow),
    ],
)
def test_runs_of_another_study_are_not_used(old, file, before, after):
    then = load_results(old / "killed").runs
    (old / file).write_text((old / file).read_text().replace(before, after))
    with pytest.warns(UserWarning, match=f"{len(then)} runs that an earlier diffolve stored"):
        assert kept(then, study(old, "killed").run(old / "killed", report=False).runs).empty


@pytest.mark.filterwarnings("ignore:.*kept but unused")
def test_an_outage_leaves_the_old_runs_for_later(old):
    before = load_results(old / "killed").runs
    (old / "data.csv").rename(old / "away")
    with pytest.raises(ConfigError, match="cannot be checked.*FileNotFoundError"):
        study(old, "killed").run(old / "killed")
    assert load_results(old / "killed").runs.equals(before)
    (old / "away").rename(old / "data.csv")
    assert len(kept(before, study(old, "killed").run(old / "killed", report=False).runs))
