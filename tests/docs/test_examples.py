"""The example scripts of the manual, at reduced budgets."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(name, budget):
        monkeypatch.setattr("sys.argv", [name, str(budget)])
        return runpy.run_path(str(EXAMPLES / name), run_name="__main__")["result"]

    return run


@pytest.mark.filterwarnings("ignore:overflow")  # in a step that the solver then rejects
@pytest.mark.slow
def test_the_ode_fit_goes_on_from_its_checkpoint(run):
    first, second = run("fit_ode.py", 80), run("fit_ode.py", 240)
    assert (first.nfev, second.nfev, second.nfailed) == (80, 240, 0)
    assert second.fun < first.fun and Path("fit_ode.checkpoint").is_file()


@pytest.mark.slow
def test_the_classifier_is_tuned(run):
    pytest.importorskip("sklearn")
    result = run("tune_classifier.py", 24)
    assert result.fun > 0.9 and type(result.params["features"]) is int


def test_the_pressure_vessel_reaches_the_best_known_cost(run):
    result = run("pressure_vessel.py", 20_000)
    assert result.feasible and result.fun == pytest.approx(6059.714, abs=1e-3)
    assert (result.params["shell"], result.params["head"]) == (13 / 16, 7 / 16)
