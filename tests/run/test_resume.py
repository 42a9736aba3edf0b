"""A resumed run ends as an unbroken one does, bit for bit."""

import time

import numpy as np
import pytest

import diffolve
from diffolve import Choice, Integer, Optimizer, Real
from diffolve.hookspecs import LIST_SLOTS, SLOTS
from support.catalogue import for_any_run
from support.processes import wait_until
from support.runs import B2, Recorded, as_if_unbroken, assert_same_run, finish, rastrigin, sph

B3 = [(-5, 5)] * 3
PRESETS = [entry.name for entry in for_any_run("presets")]
USUAL = ("lshade", "auto")
EACH_PRESET = [
    pytest.param(name, marks=() if name in USUAL else pytest.mark.slow) for name in PRESETS
]
PARTS = [
    {slot: [entry.name] if slot in LIST_SLOTS else entry.name}
    for slot in SLOTS
    for entry in for_any_run(slot)
]


def crashing(function, call, error=OSError):
    count = iter(range(1, 10**9))

    def objective(x):
        if next(count) == call:
            raise error
        return function(x)

    return objective


def tell(optimizer, points, constrained, ids=None):
    values = np.where(points[:, 0] > 4.5, np.nan, rastrigin(points))
    optimizer.tell(values, 1 - points[:, :1] if constrained else None, ids=ids)


def check_resumes(config, constrained, budget, chance, path):
    unbroken = Optimizer(B3, config=config, budget=budget, seed=5)
    batches = 0
    while not unbroken.done:
        tell(unbroken, unbroken.ask(), constrained)
        batches += 1
    rng = np.random.default_rng(0)
    optimizer = Optimizer(B3, config=config, budget=budget, seed=5)
    while not optimizer.done:
        first, points = optimizer.nfev, optimizer.ask()
        if rng.random() > chance / batches and optimizer.nfev:
            tell(optimizer, points, constrained)
            continue
        early, late = np.split(rng.permutation(len(points)), [rng.integers(len(points))])
        tell(optimizer, points[early], constrained, first + early)
        optimizer.save(path)
        optimizer = Optimizer.load(path)
        tell(optimizer, points[late], constrained, first + late)
    assert_same_run(optimizer.result(), unbroken.result())
    assert as_if_unbroken(optimizer.result()) == as_if_unbroken(unbroken.result())


@pytest.mark.parametrize("constrained", [False, True])
@pytest.mark.parametrize("preset", EACH_PRESET)
def test_every_preset_resumes_in_the_middle_of_batches(preset, constrained, tmp_path):
    check_resumes(preset, constrained, 2000, 5, tmp_path / "run")


@pytest.mark.parametrize("config", PARTS, ids=str)
@pytest.mark.slow
def test_every_part_resumes(config, tmp_path):
    check_resumes(config, "constraint_handling" in config, 500, 3, tmp_path / "run")


def test_adaptation_resumes_inside_an_immediate_generation(tmp_path):
    check_resumes({"preset": "jade", "update": "immediate"}, True, 300, 5, tmp_path / "run")


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_an_exception_loses_nothing_and_the_seed_is_remembered(tmp_path, error):
    settings = {"budget": 1003, "checkpoint": tmp_path / "run"}
    with pytest.raises(error) as caught:
        diffolve.maximize(crashing(sph, 500, error), B2, **settings)
    mended = Recorded()
    result = diffolve.maximize(mended, B2, **settings)
    assert result.seed == caught.value.diffolve_result.seed
    assert_same_run(result, diffolve.maximize(sph, B2, budget=1003, seed=result.seed))
    assert len(mended.calls) == 1003 - 499 + 499 // 50


def test_a_finished_run_is_returned_without_a_search_or_a_write(tmp_path):
    path, objective = tmp_path / "run", Recorded()
    first = diffolve.minimize(objective, B2, budget=300, checkpoint=path)
    written = path.read_bytes()
    again = diffolve.minimize(objective, B2, budget=300, checkpoint=path)
    assert again.to_dict() == first.to_dict() | {"restored": 300}
    assert len(objective.calls) == 300 + 300 // 50 and path.read_bytes() == written
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("config", [None, {"update": "immediate"}, *EACH_PRESET], ids=str)
@pytest.mark.parametrize("crash", [None, 501])
def test_a_larger_budget_goes_on(tmp_path, config, crash):
    settings = {"config": config, "seed": 1, "checkpoint": tmp_path / "run"}
    try:
        first = diffolve.minimize(crashing(rastrigin, crash), B3, budget=503, **settings)
    except OSError as error:
        first = error.diffolve_result
    objective = Recorded(rastrigin)
    result = diffolve.minimize(objective, B3, budget=1000, **settings)
    assert result.nfev == result.config.budget == 1000 and result.fun <= first.fun
    assert len(objective.calls) == 1000 - first.nfev + first.nfev // 50
    assert as_if_unbroken(diffolve.minimize(rastrigin, B3, **settings)) == as_if_unbroken(result)


def test_without_schedules_a_larger_budget_equals_one_longer_run(tmp_path):
    diffolve.minimize(sph, B2, budget=400, seed=1, checkpoint=tmp_path / "run")
    optimizer = Optimizer.load(tmp_path / "run", budget=800)
    finish(optimizer)
    assert_same_run(optimizer.result(), diffolve.minimize(sph, B2, budget=800, seed=1))


@pytest.mark.parametrize("ending", ["stop", "raise"])
def test_a_run_that_its_callback_ended_resumes(tmp_path, ending):
    def callback(snapshot):
        if snapshot.nit == 5 and ending == "raise":
            raise OSError
        return snapshot.nit == 5

    settings = {"config": "lshade", "budget": 900, "seed": 1}
    try:
        diffolve.minimize(sph, B2, callback=callback, checkpoint=tmp_path / "run", **settings)
    except OSError:
        assert ending == "raise"
    assert Optimizer.load(tmp_path / "run").result().nit == 5
    result = diffolve.minimize(sph, B2, checkpoint=tmp_path / "run", **settings)
    assert_same_run(result, diffolve.minimize(sph, B2, **settings))
    assert result.stop_reason == "budget"


@pytest.mark.parametrize("interval", [0.0, 100.0])
def test_a_half_changed_state_is_never_saved(tmp_path, monkeypatch, interval):
    monkeypatch.setattr("diffolve.storage.autosave.INTERVAL_SECONDS", interval)
    monkeypatch.setattr("diffolve.storage.autosave.MAX_SHARE", np.inf)
    armed = [True]

    def after_generation(run):
        if run.generation == 3 and armed:
            raise KeyboardInterrupt

    settings = {"config": {"extras": [after_generation]}, "budget": 400, "seed": 1}
    optimizer = Optimizer(B2, checkpoint=tmp_path / "run", **settings)
    with pytest.raises(KeyboardInterrupt):
        finish(optimizer)
    optimizer.close()
    with pytest.raises(RuntimeError, match="halfway"):
        optimizer.save(tmp_path / "other")
    armed.clear()
    optimizer = Optimizer(B2, checkpoint=tmp_path / "run", **settings)
    assert optimizer.nfev == (0 if interval else 160)
    finish(optimizer)
    assert_same_run(optimizer.result(), diffolve.minimize(sph, B2, **settings))


def test_load_rebuilds_named_variables_and_the_sign(tmp_path):
    bounds = {"a": Real(1e-3, 10, log=True), "n": Integer(1, 5), "c": Choice([None, (1, 2), "é"])}
    first = Optimizer(bounds, x0={"a": 0.3, "n": 2, "c": (1, 2)}, budget=200, maximize=True)
    first.save(tmp_path / "run")
    second = Optimizer.load(tmp_path / "run")
    assert second.params(second.ask()[0]) == {"a": 0.3, "n": 2, "c": (1, 2)}
    finish(first), finish(second)
    assert second.result().to_dict() == first.result().to_dict()


def test_the_clock_goes_on_from_the_save(tmp_path, monkeypatch):
    clock = time.monotonic
    optimizer = Optimizer(B2, config={"stopping": {"name": "time", "seconds": 1000}})
    monkeypatch.setattr(time, "monotonic", lambda: clock() + 600)
    optimizer.save(tmp_path / "run")
    monkeypatch.setattr(time, "monotonic", lambda: clock() + 5000)
    optimizer = Optimizer.load(tmp_path / "run")
    optimizer.tell(sph(optimizer.ask()))
    assert not optimizer.done
    monkeypatch.setattr(time, "monotonic", lambda: clock() + 5500)
    optimizer.tell(sph(optimizer.ask()))
    assert optimizer.result().stop_reason == "time"


def test_a_value_told_just_after_a_save_is_saved_without_another_tell(tmp_path):
    optimizer = Optimizer(B2, checkpoint=tmp_path / "run")
    optimizer.tell(sph(optimizer.ask()[:3]))
    wait_until(lambda: Optimizer.load(tmp_path / "run").nfev == 3)


def test_a_second_run_takes_the_file_over_and_the_first_stops(tmp_path):
    settings = {"budget": 400, "seed": 1}
    first = Optimizer(B2, checkpoint=tmp_path / "run", **settings)
    first.tell(sph(first.ask()))
    second = Optimizer(B2, checkpoint=tmp_path / "run", **settings)
    assert second.nfev == 40
    with pytest.raises(RuntimeError, match="taken over"):
        finish(first)
    finish(second)
    assert_same_run(
        Optimizer.load(tmp_path / "run").result(), diffolve.minimize(sph, B2, **settings)
    )


def test_a_failing_save_is_an_error_that_carries_the_result(tmp_path):
    (folder := tmp_path / "scratch").mkdir()

    def unmount(snapshot):
        if snapshot.nit == 1:
            folder.rename(tmp_path / "elsewhere")

    with pytest.raises(FileNotFoundError) as caught:
        diffolve.minimize(sph, B2, budget=200, checkpoint=folder / "run", callback=unmount)
    assert caught.value.diffolve_result.nfev >= 80


@pytest.mark.parametrize("on_error", ["raise", "skip"])
def test_an_edit_that_breaks_the_objective_leaves_the_file_alone(tmp_path, on_error):
    path = tmp_path / "run"
    diffolve.minimize(sph, B2, budget=200, checkpoint=path)
    before = path.read_bytes()
    with pytest.raises(AttributeError, match="had a value before") as caught:
        diffolve.minimize(lambda x: x.summ(), B2, budget=400, checkpoint=path, on_error=on_error)
    assert caught.value.diffolve_result.nfev == 200 and path.read_bytes() == before


def test_skip_does_not_spend_a_resumed_run_on_a_missing_file(tmp_path):
    def objective(x):
        return sph(x - float((tmp_path / "data").read_text()))

    settings = {"config": "lshade", "budget": 900, "seed": 1, "on_error": "skip"}
    call = {"objective": objective, "bounds": B2, "checkpoint": tmp_path / "run", **settings}
    (tmp_path / "data").write_text("1")
    diffolve.minimize(**call, callback=lambda snapshot: snapshot.nit == 3)
    (tmp_path / "data").unlink()
    with pytest.raises(FileNotFoundError, match="had a value before"):
        diffolve.minimize(**call)
    (tmp_path / "data").write_text("1")
    assert_same_run(diffolve.minimize(**call), diffolve.minimize(objective, B2, **settings))


def test_a_resumed_run_may_end_on_points_that_fail_by_themselves(tmp_path):
    def objective(x):
        if x[0] != 1:
            raise OSError
        return 7.0

    settings = {"x0": [1, 1], "on_error": "skip", "checkpoint": tmp_path / "run", "seed": 1}
    for budget in (5, 8):
        result = diffolve.minimize(objective, B2, budget=budget, **settings)
        assert (result.fun, result.nfailed) == (7, budget - 1)
    assert Optimizer.load(tmp_path / "run").nfev == 8


@pytest.mark.parametrize("told", [[], [2], [3, 0], [0, 1, 2]])
def test_a_larger_budget_completes_a_cut_batch_that_is_partly_told(tmp_path, told):
    optimizer = Optimizer(B2, config={"population": 10}, budget=24, seed=1)
    for _ in range(2):
        tell(optimizer, optimizer.ask(), True)
    trials = optimizer.suggest(10)
    tell(optimizer, trials.x[told], True, trials.ids[told])
    optimizer.save(tmp_path / "run")
    optimizer = Optimizer.load(tmp_path / "run", budget=60)
    late = sorted({0, 1, 2, 3} - set(told))
    tell(optimizer, trials.x[late], True, trials.ids[late])
    assert len(optimizer.ask()) == 6
    unbroken = Optimizer(B2, config={"population": 10}, budget=60, seed=1)
    for each in (optimizer, unbroken):
        while not each.done:
            tell(each, each.ask(), True)
    assert_same_run(optimizer.result(), unbroken.result())


def test_workers_complete_a_cut_batch_under_a_larger_budget(tmp_path):
    settings = {"config": {"population": 10}, "seed": 1}
    with pytest.raises(OSError):
        diffolve.minimize(crashing(sph, 23), B2, budget=24, checkpoint=tmp_path / "run", **settings)
    result = diffolve.minimize(
        lambda x: x[0] ** 2 + x[1] ** 2,
        B2,
        budget=60,
        workers=2,
        checkpoint=tmp_path / "run",
        **settings,
    )
    assert_same_run(result, diffolve.minimize(sph, B2, budget=60, **settings))


def test_one_stalled_save_does_not_put_off_the_next(tmp_path, monkeypatch):
    now, stalls = [time.monotonic()], [0, 5]

    def fsync(descriptor):
        now[0] += stalls.pop(0) if stalls else 0

    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr("os.fsync", fsync)
    optimizer = Optimizer(B2, checkpoint=tmp_path / "run")
    try:
        for told in (1, 2):
            now[0] += 1
            optimizer.tell(sph(optimizer.ask()[:1]))
            assert Optimizer.load(tmp_path / "run").nfev == told
    finally:
        optimizer.close()
