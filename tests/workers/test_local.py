"""The processes that diffolve starts, and how they end."""

import contextlib
import multiprocessing
import os
import signal
import sys
import time
from multiprocessing import shared_memory

import psutil
import pytest

from diffolve import ConfigError, WorkerError
from diffolve.workers import launch
from diffolve.workers.local import LocalPool, _readable
from support.pools import replies_to, values_of
from support.processes import PATIENCE, is_alive, lines_of, log, started, wait_until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs signals")

BUSY = """
    import ctypes, os, subprocess, sys
    import diffolve

    def objective(x):
        child = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(600)"])
        with open("pids", "a") as file:
            file.write(f"{os.getpid()}\\n{child.pid}\\n")
        ctypes.PyDLL(None).sleep(600)  # holds the GIL, as compiled simulations do

    try:
        diffolve.minimize(objective, [(0, 1)], workers=2)
    except KeyboardInterrupt as error:
        print("interrupted", hasattr(error, "diffolve_result"))
"""


@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL"])
def test_no_child_is_left(tmp_path, ending):
    with started(tmp_path, BUSY) as parent:
        wait_until(lambda: len(lines_of(tmp_path / "pids")) == 4)
        family = [child.pid for child in psutil.Process(parent.pid).children(recursive=True)]
        assert set(map(int, lines_of(tmp_path / "pids"))) <= set(family)
        if ending == "SIGINT":
            os.killpg(parent.pid, signal.SIGINT)
        else:
            parent.kill()
        output, errors = parent.communicate(timeout=PATIENCE)
    wait_until(lambda: not any(map(is_alive, family)))
    if ending == "SIGINT":
        assert (output, errors) == ("interrupted True\n", "")


def test_signals_to_an_idle_worker_blame_no_job_and_are_quiet(capfd):
    with contextlib.closing(LocalPool(lambda _: os.getpid(), 1)) as pool:
        first = replies_to(pool, [0])[0].value
        os.kill(first, signal.SIGINT)
        assert replies_to(pool, [0])[0].value == first
        os.kill(first, signal.SIGKILL)
        wait_until(lambda: not is_alive(first))
        assert replies_to(pool, [0])[0].value not in (first, None)
    assert capfd.readouterr().err == ""


def test_sigterm_blames_only_a_job_that_always_meets_it(tmp_path):
    calls = tmp_path / "calls"

    def job(times):
        with open(calls, "a+") as file:
            print(times, file=file, flush=True)
            file.seek(0)
            if file.read().count(str(times)) <= times:
                os.kill(os.getpid(), signal.SIGTERM)
        return times

    with contextlib.closing(LocalPool(job, 1)) as pool:
        once, always = replies_to(pool, [1, 9])
    assert (once.value, once.death) == (1, None)
    assert isinstance(always.death, WorkerError) and "SIGTERM" in str(always.death)


def test_a_job_over_the_timeout_ends_alone_and_its_prints_arrive(capfd, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    pool = LocalPool(lambda seconds: print(seconds) or time.sleep(seconds), 1, timeout=0.5)
    with contextlib.closing(pool):
        deaths = [type(reply.death) for reply in replies_to(pool, [600, 0])]
    assert deaths == [TimeoutError, type(None)]
    assert capfd.readouterr().out == "600\n0\n"


def test_the_function_is_loaded_once_in_a_worker_with_the_given_environment(tmp_path):
    class Counted:
        def __reduce__(self):
            return log, (tmp_path / "loads", "load")

    counted = Counted()
    pool = LocalPool(lambda _: (counted, os.environ["COLOUR"]), 1, env={"COLOUR": "red"})
    assert not (tmp_path / "loads").exists()
    assert values_of(pool, range(20)) == [(None, "red")] * 20
    assert lines_of(tmp_path / "loads") == ["load"]


def test_a_worker_takes_after_the_caller_as_it_is_now(tmp_path, monkeypatch):
    def surroundings(_):
        return psutil.Process().parent().ppid(), os.getcwd(), sys.path[0], os.getenv("COLOUR")

    ((server, *_),) = values_of(LocalPool(surroundings, 1), [0])
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend("models")
    assert values_of(LocalPool(surroundings, 1), [0]) == [(server, str(tmp_path), "models", None)]
    monkeypatch.setenv("COLOUR", "blue")
    ((later, *_, colour),) = values_of(LocalPool(surroundings, 1), [0])
    assert colour == "blue" and not is_alive(server)
    with contextlib.closing(LocalPool(lambda n: n or os._exit(3), 1)) as pool:
        replies_to(pool, [1])
        os.kill(later, signal.SIGKILL)
        wait_until(lambda: not is_alive(later))
        guilty, replaced = replies_to(pool, [0, 2])
    assert "status 3" in str(guilty.death) and replaced.value == 2


def test_a_worker_flushes_its_files_and_leaves_shared_memory_to_the_caller(tmp_path):
    files, memory = [], shared_memory.SharedMemory(create=True, size=1)

    def job(_):
        files.append(open(tmp_path / "log", "w"))  # noqa: SIM115
        files[0].write("buffered")
        memory.buf[0] = 7
        return psutil.Process().children()

    try:
        assert values_of(LocalPool(job, 1), [0]) == [[]]  # it started no resource tracker
        assert memory.buf[0] == 7 and (tmp_path / "log").read_text() == "buffered"
    finally:
        memory.close()
        memory.unlink()


def test_the_way_of_starting_workers_on_windows(monkeypatch):
    monkeypatch.setattr("diffolve.workers.local.Process", launch._Spawned)
    with contextlib.closing(LocalPool(lambda n: n or os._exit(3), 1)) as pool:
        sound, guilty = replies_to(pool, [1, 0])
    assert sound.value == 1 and "status 3" in str(guilty.death)


def test_a_daemonic_process_is_refused_with_advice():
    with (
        multiprocessing.get_context("spawn").Pool(1) as outer,
        pytest.raises(ConfigError, match="daemonic.*ProcessPoolExecutor"),
    ):
        outer.apply(LocalPool, (abs, 2))


def test_more_pipes_than_windows_can_wait_for_at_once_are_all_heard():
    with contextlib.ExitStack() as stack:
        pairs = [tuple(map(stack.enter_context, multiprocessing.Pipe())) for _ in range(130)]
        near = [end for end, _ in pairs]
        assert _readable(near, 0.01) == []
        for number in (0, 63, 129):
            pairs[number][1].send(number)
        assert [pipe.recv() for pipe in _readable(near, PATIENCE)] == [0, 63, 129]
