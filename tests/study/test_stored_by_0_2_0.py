"""The stores that the released 0.2.0 wrote open whole, and their studies go on."""

import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

from diffolve.study import Study, load_results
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


@pytest.mark.parametrize("name", ["traces", "fronts", "path"])
def test_a_study_goes_on_with_its_stored_runs(old, name):
    file, rows = old / f"{name}.toml", stored(old / name, "variant, problem, seed, fun, seconds")
    file.write_text(file.read_text().replace("seeds = 2", "seeds = 3"))
    runs = Study.from_file(file).run(old / name, report=False).runs
    assert sorted(set(runs["replicate"])) == [1, 2, 3]
    assert set(rows) < set(stored(old / name, "variant, problem, seed, fun, seconds"))
