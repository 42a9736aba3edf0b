"""Workers, failures, checkpoints and signals, through the command line."""

import fcntl
import os
import signal
import subprocess
import sys
import termios

import pytest

from diffolve import Optimizer
from support.commands import DIFFOLVE, diffolve, refusal, run_json, strict_json, write
from support.processes import is_alive, wait_until

pytestmark = pytest.mark.slow

MODEL = """
    import os, time
    from pathlib import Path

    def note(name):
        with open(name, "a") as file:
            print(os.getpid(), file=file)

    note("loads")

    def loss(x):
        note("calls")
        if Path("hold").exists() and len(Path("calls").read_text().split()) > 50:
            note("stuck")
            time.sleep(600)
        return (x * x).sum()

    def tidy(x):
        try:
            return loss(x)
        except KeyboardInterrupt:
            os.kill(os.getpid(), int(Path("hold").read_text()))
            time.sleep(0.05)
            note("undisturbed")
            raise

    def fragile(x):
        return 1 / 0 if x[0] < 0 else x[0]

    def crash(x):
        return os._exit(3) if x[0] < 0 else x[0]

    def void(x):
        return float("nan")
"""
STUCK_COMMAND = """
    import os, subprocess, time
    ways = [{}, {"process_group": 0}, {"start_new_session": True}]  # the second is GNU timeout's
    children = [subprocess.Popen(["sleep", "600"], **way).pid for way in ways]
    with open("pids.part", "w") as file:
        print(os.getpid(), *children, file=file)
    os.replace("pids.part", "stuck")
    time.sleep(600)
"""


@pytest.fixture
def problem(tmp_path):
    def problem(objective="model.py:loss", run=""):
        write(tmp_path / "model.py", MODEL)
        write(tmp_path / "stuck.py", STUCK_COMMAND)
        text = f"budget = 120\nseed = 1\n[problem]\nobjective = {objective!r}\n"
        return write(tmp_path / "a.toml", f"{text}bounds = [[-2, 2], [-2, 2]]\n[run]\n{run}")

    return problem


def pids(file):
    return [int(word) for word in file.read_text().split()]


def signalled(file, number, *flags, command=("run", "--json")):
    """Send a signal to the whole job once it is stuck, as a terminal does for Ctrl-C."""
    with subprocess.Popen(
        [*DIFFOLVE, *command, file, *flags],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
        # A test run that was started in the background ignores SIGINT, and would pass that on.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            stuck = file.parent / "stuck"
            wait_until(lambda: process.poll() is not None or (stuck.exists() and pids(stuck)))
            os.killpg(process.pid, number)
            out, err = process.communicate(timeout=120)
        finally:
            process.kill()
    wait_until(lambda: not any(map(is_alive, pids(stuck))))
    return process.returncode, out, err


def test_an_interrupted_run_prints_its_best_and_resumes(problem, tmp_path):
    file, hold = problem(run='checkpoint = "saved"'), write(tmp_path / "hold", "")
    status, out, err = signalled(file, signal.SIGTERM)
    result = strict_json(out)
    assert (status, result["stop_reason"], result["nfev"]) == (143, "interrupted", 50)
    assert result["fun"] == pytest.approx(sum(x * x for x in result["x"]))
    assert "Traceback" not in err
    hold.unlink()
    resumed = run_json(file)
    assert len(pids(tmp_path / "calls")) == 120 + 1 + 4  # the stuck call, and four checks
    assert resumed == run_json(file, "--checkpoint", "unbroken") | {"restored": 50}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_repeated_signal_does_not_disturb_the_ending(problem, tmp_path, number):
    write(tmp_path / "hold", str(int(number)))
    status, out, _ = signalled(problem("model.py:tidy"), number)
    assert (status, strict_json(out)["nfev"]) == (128 + number, 50)
    assert (tmp_path / "undisturbed").exists()


def test_sigterm_ends_a_study_as_ctrl_c_does(problem, tmp_path):
    problem()
    write(tmp_path / "hold", "")
    study = """
        budget = 40
        seeds = 2
        problems = [{ objective = "model.py:loss", bounds = [[-2, 2]] }]
        [factors]
        repair = ["clip", "reflect"]
    """
    file = write(tmp_path / "study.toml", study)
    status, _, err = signalled(file, signal.SIGTERM, command=["study"])
    assert status == 143
    assert "the same command goes on" in err
    assert "leak" not in err and "Traceback" not in err


def test_a_command_that_asks_at_the_terminal_fails_at_once(problem):
    file = problem(["sh", "-c", "read password < /dev/tty && echo 1"])
    ours, theirs = os.openpty()
    with open(ours), open(theirs):
        done = subprocess.run(
            [*DIFFOLVE, "run", file],
            stdin=theirs,
            capture_output=True,
            text=True,
            timeout=120,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
    assert done.returncode == 1
    assert "/dev/tty" in done.stderr and "exited with status" in done.stderr


def test_workers_change_nothing_but_the_processes(problem, tmp_path):
    file = problem(run="workers = 2")
    parallel = run_json(file, "--set", "objective=model:loss")
    assert pids(tmp_path / "calls").count(pids(tmp_path / "loads")[0]) == 2  # the checks
    assert parallel == run_json(file, "--workers", 1)


def test_on_error(problem):
    file = problem("model.py:fragile", 'on-error = "skip"')
    result = run_json(file)
    assert 0 < result["nfailed"] < result["nfev"] == 120
    assert "ZeroDivisionError" in diffolve("run", file, "--on-error", "raise", status=1).stderr


def test_cache(problem, tmp_path):
    run_json(problem(), "--cache", "--set", "integrality=[true, true]")
    assert len(pids(tmp_path / "calls")) <= 25


def test_a_command_that_times_out_leaves_no_child(problem, tmp_path):
    script = "(sleep 600 & echo $! > stuck); sleep 600 & echo $$ $! >> stuck; wait"  # and an orphan
    done = diffolve("run", problem(["sh", "-c", script], "timeout = 1"), status=1)
    assert "timeout of 1 s" in done.stderr
    assert len(pids(tmp_path / "stuck")) == 3
    wait_until(lambda: not any(map(is_alive, pids(tmp_path / "stuck"))))


@pytest.mark.parametrize(
    ("number", "workers"), [(signal.SIGINT, "1"), (signal.SIGINT, "2"), (signal.SIGKILL, "1")]
)
def test_a_signal_leaves_no_child_of_a_command(problem, number, workers):
    file = problem([sys.executable, "stuck.py"])
    status, _, err = signalled(file, number, "--workers", workers, "--budget", "1")
    assert status == (130 if number == signal.SIGINT else -number)
    assert "Traceback" not in err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--checkpoint", "absent/saved"], "absent"),
        (["--checkpoint", "a.png", "--plot", "a.png"], "overwrite the checkpoint"),
        (["--record", "a.png", "--plot", "./a.png"], "overwrite the record"),
        (["--known", "a.png", "--plot", "a.png"], "overwrite the known points"),
        (["--set", "asynchronous=0"], "asynchronous must be true, false or from 1"),
        (["--checkpoint", "a.toml"], "a.toml"),
        (["--on-error", "skp"], "'skip'"),
        (["--set", "workers=two"], "workers"),
        (["--timeout", "-1"], "timeout"),
    ],
)
def test_bad_settings_cost_no_evaluation(problem, tmp_path, flags, cause):
    assert cause in refusal("run", problem(), *flags)
    assert not (tmp_path / "calls").exists()


def test_a_crash_is_survived_without_asking_for_workers(problem):
    file = problem("model.py:crash", 'on_error = "skip"')
    result = run_json(file, "--budget", 2, "--set", "x0=[[-1, 0], [1, 0]]")
    assert (result["nfailed"], result["fun"]) == (1, 1)


def test_a_resumed_run_says_so(problem):
    file = problem(run='checkpoint = "saved"')
    first, second = diffolve("run", file), diffolve("run", file)
    assert first.stdout == second.stdout.replace("   restored: 120 from the checkpoint\n", "")
    assert first.stdout != second.stdout
    assert "Resumed" not in first.stderr
    assert f"Resumed from {file.parent / 'saved'}" in second.stderr
    assert "the flag --asynchronous" in refusal("run", file, "--asynchronous")


def test_a_resume_is_promised_only_if_there_is_a_checkpoint(problem):
    file = problem("model.py:fragile", 'checkpoint = "saved"')
    all_fail = ("--on-error", "skip", "--set", "bounds=[[-2, -1]]")
    assert "resumes it" not in diffolve("run", file, *all_fail, status=1).stderr
    assert "resumes it" in diffolve("run", file, "--set", "x0=[1, 1]", status=1).stderr


def test_a_run_without_a_value_fails_and_leaves_nothing_to_resume(problem, tmp_path):
    file = problem("model.py:void", 'checkpoint = "saved"\nrecord = "record.csv"')
    done = diffolve("run", file, "--json", status=1)
    assert "none of its 120 evaluations gave a finite value" in done.stderr
    assert strict_json(done.stdout)["fun"] is None and not (tmp_path / "saved").exists()
    assert "Resumed" not in diffolve("run", file, "--set", "objective=model.py:loss").stderr


def test_a_checkpoint_that_is_passed_over_is_not_called_resumed(problem, tmp_path):
    optimizer = Optimizer([(-2, 2)] * 2, budget=120, seed=1)
    while not optimizer.done:
        optimizer.tell([float("nan")] * len(optimizer.ask()))
    optimizer.save(tmp_path / "saved")
    assert diffolve("run", problem(run='checkpoint = "saved"')).stderr == ""
    assert len(pids(tmp_path / "calls")) == 120
