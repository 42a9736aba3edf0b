"""A file that does not fit the call is refused, and left as it is."""

import io
import json
import pickle
import sys
import zipfile

import numpy as np
import pytest
from scipy.optimize import NonlinearConstraint

import diffolve
from diffolve import Choice, ConfigError, Optimizer
from support.runs import B2, never_called, rastrigin, sph


def shifted(x, data):
    return sph(x - data["centre"])


CALL = {
    "objective": shifted,
    "bounds": B2,
    "args": ({"centre": np.ones(2)},),
    "constraints": [lambda x: x[0] - 3],
    "budget": 200,
    "seed": 1,
}


@pytest.fixture
def path(tmp_path):
    diffolve.minimize(**CALL, checkpoint=tmp_path / "run")
    return tmp_path / "run"


def assert_refused(path, message, solve=diffolve.minimize, **changes):
    before = path.read_bytes()
    with pytest.raises(ConfigError, match=message):
        solve(**{**CALL, "budget": 400, **changes}, checkpoint=path)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        document, arrays = json.loads(archive.read("checkpoint.json")), archive.read("arrays.bin")
    change(document)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("checkpoint.json", json.dumps(document))
        archive.writestr("arrays.bin", arrays)


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"bounds": [(-5, 5), (-5, 6)]}, "another problem, with bounds"),
        ({"bounds": [(-5, 5)] * 3}, "bounds"),
        ({"integrality": [True, False]}, "integrality"),
        ({"x0": [1, 1]}, "x0"),
        ({"solve": diffolve.maximize}, "maximize"),
        ({"equality_tolerance": 0.1}, "equality_tolerance"),
        ({"args": ({"centre": np.zeros(2)},)}, "other args"),
        ({"constraints": ()}, "other constraints"),
        ({"constraints": [lambda x: x[0] - 4]}, "other constraints"),
        ({"constraints": NonlinearConstraint(lambda x: x[0] - 3, -9, 0)}, "other constraints"),
        ({"objective": lambda x, data: rastrigin(x)}, "another objective"),
        ({"objective": lambda x, data: rastrigin(x), "workers": 2}, "another objective"),
        ({"config": {"repair": "reflect"}}, "repair 'clip', not 'reflect'"),
        ({"config": {"population": 41}}, "population.size 40, not 41"),
        ({"seed": 2}, "seed 1, not 2"),
        ({"budget": 100}, "not cut to 100"),
    ],
)
def test_another_call_is_refused(path, changes, message):
    assert_refused(path, message, **changes)


def test_data_that_the_objective_closes_over_counts(tmp_path):
    data = [1.0, 2.0]
    call = {"objective": lambda x: sph(x - data), "args": ()}
    diffolve.minimize(**{**CALL, **call}, checkpoint=tmp_path / "run")
    data[1] = 3.0
    assert_refused(tmp_path / "run", "another objective", **call)


def test_other_choices_are_refused_and_objects_among_them_are_accepted(tmp_path):
    call = {"objective": lambda p: p["f"](2), "args": (), "constraints": ()}
    for budget in (100, 200):
        bounds = {"f": Choice([np.sin, np.cos])}
        settings = {**CALL, **call, "bounds": bounds, "budget": budget}
        assert diffolve.minimize(**settings, checkpoint=tmp_path / "run").nfev == budget
    assert_refused(tmp_path / "run", "variables", bounds={"f": Choice([np.cos, np.sin])}, **call)
    with pytest.raises(ConfigError, match="a Choice holds objects"):
        Optimizer.load(tmp_path / "run")


def test_a_noisy_objective_may_be_mended(tmp_path):
    noise = np.random.default_rng(0).random
    diffolve.minimize(lambda x: sph(x) + noise(), B2, budget=100, checkpoint=tmp_path / "run")
    mended = diffolve.minimize(
        lambda x: noise() + sph(x), B2, budget=200, checkpoint=tmp_path / "run"
    )
    assert mended.nfev == 200


def test_progress_that_another_run_makes_during_the_checks_is_not_overwritten(path):
    def slow_to_check(x, data):
        diffolve.minimize(**{**CALL, "budget": 300}, checkpoint=path)
        return shifted(x, data)

    with pytest.raises(ConfigError, match="in use by another run"):
        diffolve.minimize(**{**CALL, "objective": slow_to_check, "budget": 400}, checkpoint=path)
    assert Optimizer.load(path).nfev == 300


def test_damaged_and_foreign_files_are_refused(path):
    whole, arrays = path.read_bytes(), io.BytesIO()
    np.savez(arrays, x=np.ones(3))
    flipped = bytearray(whole)
    flipped[len(whole) // 2] ^= 1
    cuts = [whole[:length] for length in (0, 10, len(whole) // 2, len(whole) - 60)]
    for content in (*cuts, flipped, b"thesis", pickle.dumps({}), arrays.getvalue()):
        path.write_bytes(content)
        assert_refused(path, "truncated, damaged or not a checkpoint")


def test_a_later_format_asks_for_an_upgrade(path):
    rewrite(path, lambda document: document.update(version=999))
    assert_refused(path, "version 999.*upgrade")


def test_missing_content_is_a_refusal(path):
    rewrite(path, lambda document: document["state"]["dict"].pop(0))
    assert_refused(path, "does not fit")


@pytest.mark.parametrize("name", ["missing/run", ".", "", 3])
def test_an_unusable_path_is_refused_before_the_first_call(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ConfigError, match="checkpoint|not a regular file"):
        diffolve.minimize(never_called, B2, checkpoint=name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("place", ["component", "state"])
def test_a_file_never_causes_an_import(path, tmp_path_factory, monkeypatch, place):
    folder = tmp_path_factory.mktemp("modules")
    (folder / "named_by_a_file.py").write_text("import attrs\n@attrs.define\nclass Thing: pass")
    monkeypatch.syspath_prepend(folder)

    def change(document):
        if place == "component":
            document["settings"]["algorithm"][0]["registered"] = "named_by_a_file:Thing"
        else:
            document["state"] = {"id": 0, "class": "named_by_a_file:Thing", "fields": {}}

    rewrite(path, change)
    with pytest.raises(ConfigError, match="not a registered component|has not been imported"):
        Optimizer.load(path)
    assert "named_by_a_file" not in sys.modules
