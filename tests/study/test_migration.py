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


def test_what_can_be_shown_is_adopted_and_the_rest_is_named_and_done_anew(old):
    before, rows = load_results(old / "grid").runs, stored(old / "grid")
    assert len(before) == len(rows) == 20
    assert study(old, "grid").estimate(old / "grid").missing == 14
    with pytest.warns(UserWarning, match="6 are adopted. 14 are kept but unused") as notes:
        results = study(old, "grid", "seeds = 2", "seeds = 3").run(old / "grid", report=False)
    for reason in ("'held' has constraints", "stay' has code of your own", "'scipy' behaves"):
        assert reason in str(notes[0].message)
    same = kept(before, results.runs)
    assert (len(results.runs), len(same), set(same["problem"])) == (30, 6, {"fit"})
    assert set(same["variant"]) == {"repair=clip", "repair=reflect", "random"}
    assert set(rows) < set(stored(old / "grid"))

    # Later levels have the old default too, and adopted runs come under the usual rule.
    more = study(old, "grid", '"reflect"', '"reflect", "reinitialize"')
    assert more.estimate(old / "grid").missing == 6
    for variant in more.run(old / "grid", report=False).to_dict()["study"]["variants"][:4]:
        assert variant["algorithm"]["extras"] == []
        assert variant["algorithm"]["constraint_handling"] == {"name": "feasibility"}
    (old / "model.py").write_text((old / "model.py").read_text() + "# edited\n")
    assert study(old, "grid").estimate(old / "grid").missing == 36


@pytest.mark.parametrize(("name", "total"), [("killed", 8), ("path", 18)])
def test_a_killed_study_goes_on_and_a_path_keeps_its_candidates(old, name, total):
    before, count = load_results(old / name).runs, len(stored(old / name))
    assert 0 < count < total if name == "killed" else count == total
    with pytest.warns(UserWarning, match=f" {count} are adopted. In this folder"):
        after = study(old, name).run(old / name, report=False).runs
    assert (len(after), len(kept(before, after))) == (8, len(before))
    assert len(stored(old / name)) == count + total
    (old / "data.csv").write_text("7")
    assert study(old, name).estimate(old / name).missing == total


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("[[-5, 5], ", "[[-5, 5.01], "),
        ("]] }", "]], maximize = true }"),
        pytest.param("]] }", "]], integrality = [true, false] }", marks=pytest.mark.slow),
        pytest.param("]] }", "]], x0 = [4, 4] }", marks=pytest.mark.slow),
        ("2000", "2001"),
        ("[factors]", "[algorithm]\nrepair = 'reflect'\n[factors]"),
    ],
)
def test_runs_of_another_study_are_not_adopted(old, before, after):
    assert study(old, "killed", before, after).estimate(old / "killed").missing == 8


def test_runs_on_other_data_are_not_adopted(old):
    assert study(old, "killed").estimate(old / "killed").missing < 8
    (old / "data.csv").write_text("1.001")
    assert study(old, "killed").estimate(old / "killed").missing == 8


def test_runs_whose_constraint_has_been_dropped_are_not_adopted(old):
    free = study(old, "grid", ', constraints = ["model.py:limit"]')
    assert free.estimate(old / "grid").missing == 14


def test_an_outage_leaves_the_old_runs_for_later(old):
    (old / "data.csv").rename(old / "away")
    with pytest.raises(ConfigError, match="cannot be checked.*FileNotFoundError"):
        study(old, "grid").run(old / "grid")
    assert len(load_results(old / "grid").runs) == 20
    (old / "away").rename(old / "data.csv")
    assert study(old, "grid").estimate(old / "grid").missing == 14
