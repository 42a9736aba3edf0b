"""Stored work is never passed off as another problem's, and the same problem always resumes."""

import dataclasses
import functools
import os
import time

import numpy as np
import pytest

import diffolve
from diffolve import ConfigError, Optimizer
from support.noises import NOISES
from support.processes import output_of
from support.runs import B2, Recorded, assert_same_run, sph


def refused(match, *arguments, checkpoint, **settings):
    before = checkpoint.read_bytes()
    with pytest.raises(ConfigError, match=match):
        diffolve.minimize(*arguments, checkpoint=checkpoint, **settings)
    assert checkpoint.read_bytes() == before


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("before, after", [(2, 1), (1, 2)])
@pytest.mark.parametrize("budget", [2000, 3000])
def test_a_moved_limit_is_noticed_where_the_constraint_is_mostly_0(
    tmp_path, seed, before, after, budget
):
    limit = [before]
    call = {"constraints": lambda x: max(0, 1 / (x[0] * x[1]) - limit[0]), "seed": seed}
    call["checkpoint"] = tmp_path / "run"
    diffolve.minimize(sum, [(0.1, 10)] * 2, budget=2000, **call)
    limit[0] = after
    refused("other constraints", sum, [(0.1, 10)] * 2, budget=budget, **call)


@pytest.mark.parametrize("width", [10, 1e15])
def test_a_changed_data_file_is_noticed(tmp_path, width):
    def objective(x):
        return (x[0] - float((tmp_path / "data").read_text())) ** 2

    call = {"bounds": [(-width, width)], "budget": 4000, "checkpoint": tmp_path / "run", "seed": 1}
    (tmp_path / "data").write_text("1")
    diffolve.minimize(objective, **call)
    (tmp_path / "data").write_text("7")
    refused("another objective", objective, **call)


def test_a_run_that_was_saved_by_hand_is_checked_too(tmp_path):
    optimizer = Optimizer(B2)
    optimizer.tell(sph(optimizer.ask()))
    optimizer.save(tmp_path / "run")
    refused("another objective", lambda x: sph(x - 1), B2, checkpoint=tmp_path / "run")


SCRIPT = """
    import logging, sys
    import diffolve

    logging.basicConfig(stream=sys.stdout)

    def objective(x):
        import model
        return model.loss(x)

    try:
        diffolve.minimize(objective, [(-9, 9)], budget=int(sys.argv[1]), checkpoint="run")
    except diffolve.ConfigError as error:
        print(error)
"""
MODEL = "import os\ndef loss(x):\n    return (x[0] - {} - float(os.environ['SHIFT'])) ** 2\n"


def test_edits_and_the_environment_are_noticed_in_a_new_process(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")

    def run(model, shift, budget):
        (tmp_path / "model.py").write_text(model)
        monkeypatch.setenv("SHIFT", shift)
        return output_of(tmp_path, SCRIPT, budget)

    assert run(MODEL.format(1), "0", 100) == run(MODEL.format(1), "0", 200) == ""
    assert "another objective" in run(MODEL.format(1), "1", 200)
    assert "source code has changed" in run(MODEL.format(1) + "# tidied\n", "0", 300)
    assert Optimizer.load(tmp_path / "run").nfev == 300


GAP_NOISES = {
    "tiny": lambda rng, value: value + 1e-12 * rng.normal(),
    "normal": lambda rng, value: value + rng.normal(),
    "relative": lambda rng, value: value * rng.lognormal(0, 0.05),
    "heavy": lambda rng, value: value + 0.1 * rng.standard_t(3),
    "counts": lambda rng, value: round(value) + rng.poisson(2),
}


@pytest.mark.parametrize("name", GAP_NOISES)
def test_a_gap_is_judged_against_the_noise(tmp_path, name):
    for seed in range(4):
        rng, path = np.random.default_rng(seed), tmp_path / f"run {seed}"

        def noisy(x, rng=rng):
            return GAP_NOISES[name](rng, sph(x))

        for budget in (400, 440):
            assert (
                diffolve.minimize(noisy, B2, budget=budget, seed=seed, checkpoint=path).nfev
                == budget
            )
        refused("another objective", lambda x, f=noisy: f(x) + 1000, B2, checkpoint=path)


@pytest.mark.parametrize("failure", [np.nan, np.inf])
def test_an_objective_that_fails_now_and_then_still_resumes(tmp_path, failure):
    call = {"budget": 200, "seed": 1, "checkpoint": tmp_path / "run"}
    first, calls = diffolve.minimize(sph, B2, **call), []

    def flaky(x):
        calls.append(tuple(x))
        return failure if calls.count(tuple(x)) <= (5 if (x == first.x).all() else 1) else sph(x)

    assert diffolve.minimize(flaky, B2, **call).fun == first.fun


def test_a_run_without_a_value_leaves_no_checkpoint(tmp_path):
    call = {"budget": 200, "seed": 1, "checkpoint": tmp_path / "run"}
    assert not diffolve.minimize(lambda x: np.nan, B2, **call).feasible
    assert not list(tmp_path.iterdir())
    assert_same_run(
        diffolve.minimize(sph, B2, **call), diffolve.minimize(sph, B2, budget=200, seed=1)
    )


def test_a_saved_run_that_ended_without_a_value_starts_anew(tmp_path):
    optimizer = Optimizer(B2, budget=40, seed=1)
    optimizer.tell(np.full(len(optimizer.ask()), np.nan))
    optimizer.save(tmp_path / "run")
    assert Optimizer.load(tmp_path / "run").done
    result = diffolve.minimize(sph, B2, checkpoint=tmp_path / "run")
    assert_same_run(result, diffolve.minimize(sph, B2, budget=40, seed=1))


@dataclasses.dataclass(eq=False)
class Node:
    neighbours: set


def test_tangled_args_are_described_at_once(tmp_path):
    nodes = []
    for _ in range(60):
        nodes.append(Node(set(nodes[-2:])))
    nodes[0].neighbours.add(nodes[-1])
    for budget in (50, 100):
        call = {"args": (nodes[-1],), "budget": budget, "checkpoint": tmp_path / "run"}
        assert diffolve.minimize(lambda x, _: sph(x), B2, **call).nfev == budget


def test_args_that_log_the_calls_still_resume(tmp_path):
    log = []
    for budget in (50, 100, 150):
        call = {"args": (log,), "budget": budget, "checkpoint": tmp_path / "run"}
        diffolve.minimize(lambda x, log: log.append(1) or sph(x), B2, **call)
    assert Optimizer.load(tmp_path / "run").nfev == 150


@pytest.mark.parametrize("config", [None, {"update": "immediate"}, "lshade"], ids=str)
def test_an_outage_stops_the_run_and_keeps_its_budget(tmp_path, config):
    calls, outage = [], [True]

    def objective(x):
        calls.append(x)
        if outage and len(calls) > 200:
            raise OSError("no licence")
        return sph(x)

    call = {"config": config, "budget": 2000, "seed": 1, "on_error": "skip"}
    with pytest.raises(OSError, match="keeps the rest of its budget") as caught:
        diffolve.minimize(objective, B2, checkpoint=tmp_path / "run", **call)
    assert 200 <= caught.value.diffolve_result.nfev < 225 and len(calls) < 280
    outage.clear()
    result = diffolve.minimize(objective, B2, checkpoint=tmp_path / "run", **call)
    assert result.nfev == 2000 and result.nfailed < 25 and result.fun < 1e-6


def test_a_long_streak_of_points_that_fail_by_themselves_is_no_outage():
    def objective(x):
        if x[0] != 1:
            raise OSError
        return 7.0

    result = diffolve.minimize(objective, B2, x0=[1, 1], budget=400, seed=1, on_error="skip")
    assert (result.fun, result.nfev) == (7, 400)


def test_drafts_go_before_the_first_save_needs_their_room(tmp_path, monkeypatch):
    draft, fsync = tmp_path / ".run.0123456789ab.tmp", os.fsync

    def fills_the_disk(descriptor):
        if draft.exists():
            raise OSError(28, "No space left on device")
        fsync(descriptor)

    diffolve.minimize(sph, B2, budget=50, checkpoint=tmp_path / "run")
    draft.write_bytes(b"left by a kill")
    monkeypatch.setattr(os, "fsync", fills_the_disk)
    assert diffolve.minimize(sph, B2, budget=100, checkpoint=tmp_path / "run").nfev == 100


@pytest.mark.parametrize("first_refused", [1, 2])
def test_a_file_that_is_held_for_a_moment_ends_no_run(tmp_path, monkeypatch, first_refused):
    replace, times = os.replace, []

    def held(*paths):
        times.append(time.monotonic())
        if len(times) >= first_refused and times[-1] < times[first_refused - 1] + 0.2:
            raise PermissionError(13, "in use")
        replace(*paths)

    monkeypatch.setattr(os, "replace", held)
    diffolve.minimize(sph, B2, budget=200, checkpoint=tmp_path / "run")
    assert Optimizer.load(tmp_path / "run").nfev == 200 and len(times) > 2


def test_one_failed_save_ends_no_run(tmp_path, monkeypatch):
    monkeypatch.setattr("diffolve.storage.autosave.INTERVAL_SECONDS", 0.0)
    monkeypatch.setattr("diffolve.storage.autosave.MAX_SHARE", np.inf)
    saves = []

    def fsync(descriptor):
        saves.append(descriptor)
        if len(saves) == 3:
            raise OSError(5, "Input/output error")

    monkeypatch.setattr(os, "fsync", fsync)
    diffolve.minimize(sph, B2, budget=400, checkpoint=tmp_path / "run")
    assert Optimizer.load(tmp_path / "run").nfev == 400 and len(saves) > 3


def test_open_slots_keep_the_stored_parts_and_given_ones_are_compared(tmp_path):
    call = {"seed": 1, "checkpoint": tmp_path / "run"}
    config = {"preset": "jade", "repair": "reflect"}
    diffolve.minimize(sph, B2, config=config, budget=200, **call)
    refused("repair 'reflect', not 'midpoint'", sph, B2, config="jade", **call)
    refused("repair 'reflect', not 'wrap'", sph, B2, config={"repair": "wrap"}, **call)
    result = diffolve.minimize(sph, B2, config={"repair": "reflect"}, budget=400, **call)
    assert_same_run(result, diffolve.minimize(sph, B2, config=config, budget=400, seed=1))


def halfway(objective, path, **settings):
    """Stop a run of 2,000 evaluations at 1,000, and give the arguments that resume it."""
    call = {"bounds": [(-5, 5)] * 3, "budget": 2000, "checkpoint": path} | settings
    diffolve.minimize(objective, callback=lambda result: result.nfev >= 1000, **call)
    return call


@pytest.mark.parametrize("config", [None, "auto"])
@pytest.mark.slow
def test_a_change_in_a_corner_of_the_box_is_noticed(tmp_path, config):
    outcomes = []
    for seed in range(20):
        depth = [0]

        def objective(x, depth=depth):
            return x @ x - depth[0] * (x[0] > 4.5)

        call = halfway(objective, tmp_path / str(seed), seed=seed, config=config)
        depth[0] = 100
        try:
            outcomes.append(diffolve.minimize(objective, callback=lambda _: True, **call))
        except ConfigError as error:
            assert "another objective" in str(error)
    assert len(outcomes) <= 2


@pytest.mark.parametrize("seed", range(5))
def test_a_noisy_objective_that_has_moved_is_refused(tmp_path, seed):
    rng, shift = np.random.default_rng(seed), [0]
    objective = Recorded(lambda x: x @ x + shift[0] + rng.normal())
    call = halfway(objective, tmp_path / "run", seed=seed, noisy=True)
    shift[0], before = 5, len(objective.calls)
    refused("another objective", objective, **call)
    assert len(objective.calls) - before <= 20 + 40


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("seeds", [1, pytest.param(10, marks=pytest.mark.slow)])
def test_an_unchanged_noisy_objective_resumes(tmp_path, noise, noisy, seeds):
    for seed in range(seeds):
        objective = functools.partial(NOISES[noise], rng=np.random.default_rng(seed))
        call = halfway(objective, tmp_path / str(seed), seed=seed, noisy=noisy)
        assert diffolve.minimize(objective, **call).restored == 1000


@pytest.mark.parametrize("stored, repeated", [(80, 4), (1000, 20), (10_000, 200), (40_000, 200)])
@pytest.mark.parametrize("verify", [True, False])
def test_a_resume_repeats_two_percent_and_says_what_it_restored(tmp_path, stored, repeated, verify):
    call = {"budget": stored, "checkpoint": tmp_path / "run", "vectorized": True, "verify": verify}
    first = diffolve.minimize(sph, B2, **call)
    again = diffolve.minimize(objective := Recorded(), B2, **call)
    assert sum(map(len, objective.calls)) == repeated * verify
    assert (first.restored, again.restored) == (0, stored)
    assert "restored" not in str(first) and f"restored: {stored} from the checkpoint" in str(again)


def test_an_edited_part_warns_an_unfinished_run_and_refuses_a_finished_one(tmp_path):
    script = """
        import sys, logging, diffolve
        logging.basicConfig(stream=sys.stdout)
        call = {"config": {"control": "mine.py:control"}, "budget": 400, "checkpoint": "run"}
        stops = lambda result: sys.argv[1] == "stop"
        try:
            print(diffolve.minimize(lambda x: x @ x, [(-5, 5)] * 2, callback=stops, **call).nfev)
        except diffolve.ConfigError as error:
            print(error)
    """

    def run(F, how):
        (tmp_path / "mine.py").write_text(f"def control():\n    return dict(F={F}, CR=0.9)\n")
        return output_of(tmp_path, script, how)

    assert run(0.5, "stop") == "80\n"
    assert "resumes with the changed part" in run(0.65, "finish")
    assert run(0.65, "finish") == "400\n"
    assert "finished run, and the source code of a part" in run(0.755, "finish")
