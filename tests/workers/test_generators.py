"""Random generators give the caller's data on every worker, and noise of their own."""

import contextlib
import copy
import os
import random
import time
import uuid

import numpy as np
import pytest

import diffolve
from diffolve import Problem
from diffolve.study import Study
from diffolve.workers.choose import open_pool
from support.pools import replies_to, values_of
from support.runs import B2, assert_same_run


def test_a_generator_that_is_only_copied_gives_the_callers_run(workers):
    new, old = np.random.default_rng(0), np.random.RandomState(0)

    def loss(x):
        return np.sum((x - copy.deepcopy(new).normal(size=2)) ** 2) + copy.deepcopy(old).randn()

    call = {"budget": 200, "seed": 1}
    found = diffolve.minimize(loss, B2, workers=workers, **call)
    assert_same_run(found, diffolve.minimize(loss, B2, **call))


def test_a_study_moves_only_the_generators_that_a_run_advances():
    fixed, noise, calls = np.random.default_rng(0), np.random.default_rng(1), []

    def loss(x):
        calls.append(x)
        return copy.deepcopy(fixed).integers(1000) + (noise.random() if len(calls) > 2 else 1)

    problem = Problem(name="copied", objective=loss, bounds=[(0, 1)])
    values = Study(problems=[problem], budget=3, seeds=4).run().runs["fun"].tolist()
    assert len(set(values)) == 4
    assert set(map(int, values)) == {np.random.default_rng(0).integers(1000)}


def test_a_generator_that_a_later_job_advances_moves_then():
    seeded, noise, data = np.random.default_rng(5), random.Random(1), []

    def draw(job):
        time.sleep(0.005)
        if job >= 10 and not data:
            data.append(seeded.random())
        return (data[0], noise.random()) if job >= 10 else None

    built, drawn = zip(*values_of(open_pool(draw, 2), range(40))[10:], strict=True)
    assert set(built) == {np.random.default_rng(5).random()}
    assert len(set(drawn)) == 30 and random.Random(1).random() not in drawn


def test_data_from_the_seeded_global_generator_is_the_callers():
    data = []

    def built(_):
        time.sleep(0.005)
        data[:] = data or [np.random.rand(), random.random()]  # noqa: NPY002
        return tuple(data)

    assert set(values_of(open_pool(built, 2), range(20))) == {built(0)}


@pytest.mark.parametrize("workers", ["local", "processes"], indirect=True)
def test_two_pools_in_a_row_share_no_draw(workers):
    held = np.random.default_rng(1)

    def draw(_):
        return held.random(), np.random.rand(), np.random.randn(), random.random()  # noqa: NPY002

    draws = [values_of(open_pool(draw, workers), range(20)) for _ in range(2)]
    assert len(np.unique(draws)) == 2 * 20 * 4


@pytest.mark.slow
def test_a_module_that_only_a_worker_imports_has_noise_of_its_own(project):
    model = project(
        model="def draw(_):\n    import late\n    return late.rng.random()",
        late="import numpy\nrng = numpy.random.default_rng(0)",
    )
    first, second = (values_of(open_pool(model.draw, 1), range(4)) for _ in range(2))
    assert set(first) & set(second) == {np.random.default_rng(0).random()}


def test_an_objective_that_draws_costs_one_more_job_on_each_worker(tmp_path):
    def loss(x):
        (tmp_path / f"{uuid.uuid4()}-{random.random()}-{np.random.rand()}").touch()  # noqa: NPY002
        return x @ x

    result = diffolve.minimize(loss, B2, budget=60, workers=1, timeout=60)
    assert len([*tmp_path.iterdir()]) == result.nfev + 2 + 1


@pytest.mark.parametrize("on_error", ["raise", "skip"])
def test_data_from_pythons_global_generator_passes_the_callers_check(on_error):
    data = []

    def loss(x):
        data[:] = data or [random.random()]
        return x @ x + data[0]

    result = diffolve.minimize(loss, B2, budget=60, workers=2, on_error=on_error)
    assert result.fun == loss(result.x)


def test_a_first_draw_that_kills_its_worker_does_not_kill_every_later_one():
    rng, fatal = random.Random(1), random.Random(1).random()
    pool = open_pool(lambda n: os._exit(3) if rng.random() == fatal else n, 1)
    with contextlib.closing(pool):
        replies = replies_to(pool, range(12))
    assert [reply.value for reply in replies] == [None] * 8 + [8, 9, 10, 11]


@pytest.mark.slow
def test_a_job_that_is_repeated_has_the_whole_timeout_again():
    pool = open_pool(lambda _: time.sleep(2) or random.random() < 1, 1, timeout=3.5)
    assert values_of(pool, [0]) == [True]
