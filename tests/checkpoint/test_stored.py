"""A stored file of each format version opens, and its run goes on."""

import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

import diffolve
from diffolve.checkpoint.file import VERSION

FOLDER = Path(__file__).with_name("stored")
script = SimpleNamespace(**runpy.run_path(str(FOLDER / "write.py")))


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_a_stored_file_resumes(version, tmp_path):
    path = shutil.copy(FOLDER / f"version{version}.checkpoint", tmp_path)
    before = diffolve.Optimizer.load(path).result()
    assert (before.nfev, before.seed) == (script.CALLS, 1) and before.nfailed > 0
    assert before.fun == pytest.approx(script.cost(before.params))
    result = diffolve.minimize(script.cost, script.BOUNDS, checkpoint=path, **script.SETTINGS)
    assert result.nfev == 3000 and result.feasible
    assert result.params == {"rate": pytest.approx(2, abs=1e-3), "layers": 4, "kind": "warm"}
    assert result.history[0].tolist() == before.history[0].tolist()
