"""What every pool promises."""

import contextlib
import dataclasses
import decimal
import os
import random
import threading
import time
import traceback
import warnings

import numpy as np
import pytest

from diffolve import ConfigError, WorkerError
from diffolve.workers.choose import open_pool
from support.pools import replies_to, values_of


def test_each_job_gets_its_own_reply(workers):
    def double(x):
        x *= factor  # the argument is writable
        return x

    factor = 2
    values = values_of(open_pool(double, workers), [np.full(3, float(n)) for n in range(30)])
    assert [value.tolist() for value in values] == [[2.0 * n] * 3 for n in range(30)]


def test_a_pool_takes_only_about_as_many_jobs_as_it_can_run(workers):
    with contextlib.closing(open_pool(time.sleep, workers)) as pool:
        assert pool.collect(0) == []
        replies_to(pool, [0] * 4)
        taken = sum(pool.offer(n, 0.01) for n in range(50))
        assert pool.width == 2 and 1 <= taken <= 6


def test_what_the_function_raises_is_raised_and_the_other_jobs_still_end(workers):
    with contextlib.closing(open_pool(lambda n: 1 / n, workers)) as pool:
        with pytest.raises(ZeroDivisionError):
            replies_to(pool, [0])
        assert replies_to(pool, [4])[0].value == 0.25


def test_exceptions_inside_a_value_keep_their_type_notes_and_traceback(workers):
    class Reworded(Exception):
        def __init__(self, step):
            super().__init__(f"failed at {step}")
            self.step, self.lock = step, threading.Lock()

    @dataclasses.dataclass(frozen=True)
    class Frozen(Exception):
        step: int

    def errors():
        noted = Reworded(3)
        noted.add_note("at x = 1")
        missing = FileNotFoundError(2, "missing", "a.dat")
        return [noted, Frozen(3), missing, SystemExit(4), ExceptionGroup("two", [Reworded(1)])]

    def fail_in_every_way(_):
        caught = []
        for error in errors():
            try:
                raise error
            except BaseException as same:
                caught.append(same)
        return {"skipped": caught}

    constructor = Reworded.__init__
    (value,) = values_of(open_pool(fail_in_every_way, workers), [0])
    found = value["skipped"]
    assert [(type(e), str(e)) for e in found] == [(type(e), str(e)) for e in errors()]
    assert (found[0].__notes__, found[0].step, found[1].step) == (["at x = 1"], 3, 3)
    assert (found[3].code, type(found[4].exceptions[0])) == (4, Reworded)
    assert "in fail_in_every_way\n    raise error" in "".join(traceback.format_exception(found[0]))
    assert Reworded.__init__ is constructor


@pytest.mark.slow
def test_modules_are_as_the_caller_left_them_at_each_call(workers, project):
    model = project(
        model="""
            import threading
            import physics.laws
            from physics.laws import Spring

            TARGET, LOCK = 0, threading.Lock()

            def loss(_):
                import settings
                from physics import units

                with LOCK:
                    return TARGET, physics.laws.G, Spring().k, settings.SCALE, units.metre()
        """,
        physics____init__="",
        physics__laws="G = 0\nclass Spring:\n    k = 0",
        physics__units="METRE = 0\ndef metre():\n    from . import units\n    return units.METRE",
        settings="SCALE = 0",
    )
    import settings
    from physics import laws, units

    for n in (3, 4):
        model.TARGET = laws.G = laws.Spring.k = settings.SCALE = units.METRE = n
        assert values_of(open_pool(model.loss, workers), range(3)) == [(n,) * 5] * 3


def test_the_callers_settings_hold_in_jobs_and_nowhere_else(workers):
    class Unconverged(UserWarning):
        pass

    def settings(_=None):
        try:
            with warnings.catch_warnings(record=True):
                warnings.warn("not yet", Unconverged, stacklevel=1)
        except Unconverged:
            return "error", np.geterr()["over"], decimal.getcontext().prec
        return "shown", np.geterr()["over"], decimal.getcontext().prec

    with warnings.catch_warnings(), np.errstate(over="raise"), decimal.localcontext(prec=5):
        warnings.simplefilter("error", Unconverged)
        assert values_of(open_pool(settings, workers), [0]) == [("error", "raise", 5)]
    if workers != 2:
        probe = "__import__('numpy').geterr()['over'], __import__('decimal').getcontext().prec"
        probe += ", 'Unconverged' in str(__import__('warnings').filters)"
        for _ in range(6):
            assert workers.submit(eval, probe, {}).result() == ("warn", 28, False)


def test_workers_build_the_same_data_and_then_draw_apart(workers):
    new, old, plain = np.random.default_rng(1), np.random.RandomState(1), random.Random(1)
    data = []

    def draw(_):
        time.sleep(0.005)
        if not data:
            data.append(seeded.random())
        drawn = new.random(), new.spawn(1)[0].random(), old.randn(), plain.random()
        return data[0], *drawn, np.random.rand(), random.random()  # noqa: NPY002

    seeded = np.random.default_rng(5)
    built, *streams = zip(*values_of(open_pool(draw, workers), range(60)), strict=True)
    assert set(built) == {np.random.default_rng(5).random()}
    assert min(len(set(stream)) for stream in streams) >= 59  # they share only the first draw


@pytest.mark.parametrize("workers", ["local", "cluster", "processes"], indirect=True)
def test_what_cannot_travel_or_load_is_refused(workers):
    class Unloadable:
        def __reduce__(self):
            return __import__, ("no_such_simulator",)

    lock, unloadable = threading.Lock(), Unloadable()
    with pytest.raises(ConfigError, match="cannot send.*lock.*ThreadPoolExecutor"):
        open_pool(lambda _: lock, workers)
    with pytest.raises(ConfigError, match="cannot load.*no_such_simulator"):
        values_of(open_pool(lambda _: unloadable, workers), [0])


@pytest.mark.parametrize("workers", ["local", "cluster"], indirect=True)
def test_only_the_job_that_kills_its_worker_is_blamed(workers):
    def deadly(n):
        time.sleep(0.02)
        return os._exit(3) if n == 2 else n

    with contextlib.closing(open_pool(deadly, workers)) as pool:
        replies = replies_to(pool, range(6))
    assert [reply.value for reply in replies] == [0, 1, None, 3, 4, 5]
    assert [isinstance(reply.death, WorkerError) for reply in replies] == [n == 2 for n in range(6)]
