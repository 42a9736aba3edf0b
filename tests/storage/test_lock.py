"""A checkpoint and a record have one writer at a time, and a kill leaves nothing in the way."""

import csv
import errno
import os
import signal
import sys

import pytest

import diffolve
from diffolve import ConfigError, Optimizer
from support.processes import lines_of, output_of, started, wait_until
from support.runs import B2, never_called, sph

FILES = {"checkpoint": "run", "record": "r.csv"}
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fcntl or fork")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def recorded_ids():
    with open("r.csv", newline="") as file:
        return [int(row["evaluation"]) for row in csv.DictReader(file)]


def opened_with(told, **files):
    optimizer = Optimizer(B2, budget=100, seed=1, **files)
    optimizer.tell(sph(optimizer.ask()[:told]))
    return optimizer


RACE = """
    import multiprocessing, os, sys
    import diffolve

    def resume(folder, together, outcomes):
        os.chdir(folder)
        together.wait()
        try:
            optimizer = diffolve.Optimizer([(-5, 5)] * 2, checkpoint="run", record="r.csv")
        except Exception as error:
            outcomes.put(f"{type(error).__name__}: {error}")
            together.wait()
        else:
            together.wait()
            optimizer.tell([1.0] * len(optimizer.ask()))
            optimizer.close()
            outcomes.put("went on")

    context = multiprocessing.get_context("fork")
    for folder in sys.argv[1:]:
        arguments = folder, context.Barrier(2, timeout=60), context.SimpleQueue()
        pair = [context.Process(target=resume, args=arguments) for _ in range(2)]
        [each.start() for each in pair]
        [each.join() for each in pair]
        assert [each.exitcode for each in pair] == [0, 0]
        print(*sorted(arguments[2].get() for _ in pair), sep="|")
"""


@posix
@pytest.mark.slow
def test_of_two_processes_that_resume_at_the_same_instant_one_goes_on(folder, monkeypatch):
    tries = [folder / str(number) for number in range(20)]
    for each in tries:
        each.mkdir()
        monkeypatch.chdir(each)
        opened_with(5, **FILES).close()
    for each, line in zip(tries, output_of(folder, RACE, *tries).splitlines(), strict=True):
        refusal, other = line.split("|")
        assert refusal.startswith("ConfigError") and "in use by another run" in refusal
        assert other == "went on"
        monkeypatch.chdir(each)
        assert recorded_ids() == [*range(40)] and Optimizer.load("run").nfev == 40
        assert sorted(os.listdir()) == ["r.csv", "run"]


LIVE = """
    import os, time
    import diffolve

    optimizer = diffolve.Optimizer(
        [(-5, 5)] * 2, budget=100, seed=1, checkpoint="run", record="r.csv"
    )
    optimizer.tell([x @ x for x in optimizer.ask()[:5]])
    optimizer.save("run")
    if not os.fork():
        with open("fork", "w") as file:
            print(os.getpid(), file=file)
    time.sleep(90)
"""


@posix
def test_a_live_run_can_be_read_but_not_written_until_it_is_killed(folder):
    with started(folder, LIVE) as process:
        (fork,) = wait_until(lambda: lines_of(folder / "fork"))
        try:
            before = [(folder / name).read_bytes() for name in FILES.values()]
            for files in (FILES, {"checkpoint": "run"}, {"record": "r.csv"}):
                with pytest.raises(ConfigError, match="in use by another run"):
                    Optimizer(B2, **files)
            assert Optimizer.load("run").nfev == 5
            assert [(folder / name).read_bytes() for name in FILES.values()] == before
            process.kill()
            process.wait()
            assert diffolve.minimize(sph, B2, **FILES).nfev == len(recorded_ids()) == 100
        finally:
            os.kill(int(fork), signal.SIGKILL)
    assert not list(folder.glob(".*"))


@posix
def test_no_lock_is_on_the_files_themselves_since_some_shares_enforce_locks(folder):
    optimizer = opened_with(5, **FILES)
    code = """
        import fcntl
        for name in ("run", "r.csv"):
            for lock in (fcntl.flock, fcntl.lockf):
                with open(name, "r+") as file:
                    lock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        print("free")
    """
    assert output_of(folder, code) == "free\n"
    optimizer.close()


def test_a_closed_run_goes_on_unless_another_has_used_its_files():
    first = opened_with(5, **FILES)
    first.close()
    assert sorted(os.listdir()) == ["r.csv", "run"]
    first.tell(sph(first.ask()[:1]))
    opened_with(2, **FILES).close()
    with pytest.raises(RuntimeError, match="taken it over"):
        first.tell(sph(first.ask()[:1]))
    assert recorded_ids() == [*range(8)] and sorted(os.listdir()) == ["r.csv", "run"]


def test_an_optimizer_that_nothing_refers_to_holds_no_file():
    Optimizer(B2, record="r.csv")
    assert diffolve.minimize(sph, B2, budget=10, record="r.csv").nfev == len(recorded_ids())


def test_a_call_that_is_refused_its_checkpoint_leaves_no_lock_on_its_record():
    with pytest.raises(ConfigError, match="cannot write the checkpoint") as caught:
        Optimizer(B2, record="r.csv", checkpoint="no/run")
    assert not os.listdir(), caught
    with pytest.raises(ConfigError, match="cannot write the checkpoint") as caught:
        diffolve.minimize(never_called, B2, record="r.csv", checkpoint="no/run")
    assert not os.listdir(), caught


@posix
@pytest.mark.parametrize(
    "call, code",
    [("os.chmod", errno.EPERM), ("os.chmod", errno.ENOTSUP)] + [("fcntl.lockf", errno.ENOLCK)],
)
def test_a_drive_without_permissions_or_locks_keeps_the_run(monkeypatch, call, code):
    def unsupported(*args, **kwargs):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(call, unsupported)
    for budget in (50, 100):
        diffolve.minimize(sph, B2, budget=budget, **FILES)
        assert Optimizer.load("run").nfev == len(recorded_ids()) == budget
