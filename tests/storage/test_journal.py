"""After a kill, every point that `suggest` returned is pending under its id, or has been told."""

import csv
import itertools
import shutil
import zipfile

import numpy as np
import pytest

import diffolve
from diffolve import ConfigError, Evaluation, Optimizer
from support.processes import output_of
from support.runs import B2, as_if_unbroken, sph

MODES = {
    "plain": {},
    "immediate": {"config": {"update": "immediate", "population": 8}},
    "asynchronous": {"asynchronous": 4, "config": "auto"},
    "constrained": {"asynchronous": 4},
}


@pytest.fixture(autouse=True)
def _few_timed_saves(monkeypatch):
    monkeypatch.setattr("diffolve.storage.autosave.INTERVAL_SECONDS", 10.0)


def go_on(optimizer, pending, steps, mode):
    """Keep a few points pending, and tell the oldest. The last call hands a point out."""
    for step in itertools.count():
        trials = optimizer.suggest(1)
        pending |= zip(trials.ids.tolist(), trials.x, strict=True)
        if step >= steps and len(trials):
            return
        if len(pending) > 3 or not len(trials):
            x = pending.pop(id := next(iter(pending)))
            rich = Evaluation(sph(x), inequalities={"low": 1 - x[0]}, outputs={"x": x})
            optimizer.tell([rich if mode == "constrained" else sph(x)], ids=[id])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("steps", [0, 130, 900])
def test_a_copy_of_the_file_goes_on_as_the_run_itself_does(mode, steps, tmp_path):
    call, pending = {"budget": 2000, "seed": 1, **MODES[mode]}, {}
    live = Optimizer(B2, checkpoint=tmp_path / "live", **call)
    go_on(live, pending, steps, mode)
    copy = shutil.copy(tmp_path / "live", tmp_path / "copy")
    assert zipfile.ZipFile(copy).testzip() is None
    for resumed in (Optimizer.load(copy), Optimizer(B2, checkpoint=copy, **call)):
        again = resumed.suggest(len(pending))
        assert again.ids.tolist() == [*pending] and (again.x == [*pending.values()]).all()
    assert resumed.result().restored == resumed.nfev <= live.nfev
    go_on(live, dict(pending), 100, mode)
    go_on(resumed, dict(pending), 100, mode)
    assert as_if_unbroken(resumed.result()) == as_if_unbroken(live.result())
    live.close(), resumed.close()


def test_suggest_appends_to_the_file_and_seldom_rewrites_it(tmp_path):
    optimizer, versions = Optimizer(B2, checkpoint=tmp_path / "run", asynchronous=4), set()
    for _ in range(200):
        go_on(optimizer, {}, 0, "plain")
        with zipfile.ZipFile(tmp_path / "run") as archive:
            versions.add(archive.getinfo("checkpoint.json").CRC)
    optimizer.close()
    assert len(versions) < 5


def test_a_real_kill_keeps_the_ids_and_the_record(tmp_path):
    script = """
        import os, diffolve
        run = diffolve.Optimizer([(-5, 5)] * 2, asynchronous=4, checkpoint="run", record="run.csv")
        for _ in range(100):
            trials = run.suggest(1)
            run.tell([trials.x[0] @ trials.x[0]], ids=trials.ids)
        trials = run.suggest(1)
        print(trials.ids[0], *trials.x[0], flush=True)
        os._exit(0)
    """
    id, *x = output_of(tmp_path, script).split()
    files = {"checkpoint": tmp_path / "run", "record": tmp_path / "run.csv"}
    resumed = Optimizer(B2, asynchronous=4, **files)
    resumed.tell([-1.0], ids=[int(id)])
    resumed.close()
    assert resumed.result().x.tolist() == [*map(float, x)]
    with open(files["record"], newline="") as record:
        assert [int(row["evaluation"]) for row in csv.DictReader(record)] == [*range(101)]


def test_minimize_can_finish_the_run_and_a_line_cut_short_is_dropped(tmp_path):
    live = Optimizer(B2, checkpoint=tmp_path / "live", budget=400, seed=1)
    go_on(live, {}, 100, "plain")
    (tmp_path / "copy").write_bytes((tmp_path / "live").read_bytes()[:-5])
    live.close()
    result = diffolve.minimize(sph, B2, checkpoint=tmp_path / "copy")
    assert result.restored > 90
    assert np.array_equal(result.x, diffolve.minimize(sph, B2, budget=400, seed=1).x)


def test_steps_that_give_other_points_are_an_error_and_never_other_ids(tmp_path):
    live = Optimizer(B2, checkpoint=tmp_path / "live", budget=400, seed=1)
    live.suggest(2)
    data = (tmp_path / "live").read_bytes()
    live.close()
    (tmp_path / "copy").write_bytes(data.replace(b'{"count": 2', b'{"count": 3'))
    with pytest.raises(ConfigError, match="Discard the points that were under way"):
        Optimizer(B2, checkpoint=tmp_path / "copy")
    resumed = Optimizer(B2, checkpoint=tmp_path / "copy")
    assert len(resumed.ask()) == 40
    resumed.close()
