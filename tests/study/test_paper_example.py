"""The example of a whole paper, from its one file."""

import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

from diffolve.study import Study
from support.commands import diffolve
from support.studies import assert_compiles

pytest.importorskip("minionpy")
EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "paper"
VARIANTS = ["mine", "no leap", "jso", "rdex", "dual annealing", "minionpy AGSK"]


def test_the_whole_example_has_the_official_budget_and_published_runs_on_each_problem(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    layout, _ = Study.from_file(EXAMPLE / "study.toml")._plan.lay_out(lambda trials: None)
    assert [problem.budget for problem in layout.problems] == [200_000] * 12
    assert [len(runs) for runs in layout.variants[-1].published.values()] == [30] * 12


def test_a_small_form_gives_the_tables_of_a_paper(tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "paper")
    text = (folder / "study.toml").read_text()
    smaller = {'"official"': "300", "seeds = 30": "seeds = 2", "10 }": "10, functions = [1, 6] }"}
    for old, new in smaller.items():
        assert text.count(old) == 1
        text = text.replace(old, new)
    (folder / "study.toml").write_text(text)
    diffolve("study", folder / "study.toml", "--out", tmp_path / "out")
    errors = pd.read_csv(tmp_path / "out" / "errors.csv")
    assert errors["variant"].tolist() == VARIANTS * 2
    assert errors["runs"].tolist() == errors["feasible"].tolist() == [2, 2, 2, 2, 2, 30] * 2
    assert pd.read_csv(tmp_path / "out" / "overall.csv")["variant"].tolist() == VARIANTS
    assert set(pd.read_csv(tmp_path / "out" / "errors_at.csv")["variant"]) == {*VARIANTS[:-1]}
    theirs = pd.read_csv(EXAMPLE / "published.csv").groupby("problem")["error"].mean()
    assert errors["mean"].iloc[-1] == pytest.approx(theirs["CEC2022 F6 10D"])
    assert "minionpy AGSK was not run here" in (tmp_path / "out" / "report.html").read_text()
    tables = "".join(rf"\input{{{file.stem}}}\clearpage" for file in tmp_path.glob("out/*.tex"))
    assert_compiles(tmp_path / "out", tables)
