"""Scripts as real processes, and waiting for what they do."""

import contextlib
import subprocess
import sys
import textwrap
import time

import psutil

PATIENCE = 90


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (answer := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return answer


@contextlib.contextmanager
def started(folder, code, *arguments):
    """The script, running in `folder` as the leader of its own group, as in a terminal."""
    # A shell starts background jobs, and so perhaps these tests, with SIGINT ignored.
    prelude = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    (folder / "script.py").write_text(prelude + textwrap.dedent(code))
    with subprocess.Popen(
        [sys.executable, "script.py", *map(str, arguments)],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def output_of(folder, code, *arguments):
    with started(folder, code, *arguments) as process:
        output, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0, errors
    return output


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def lines_of(path):
    """The complete lines of a log that others append to."""
    return path.read_text().split("\n")[:-1] if path.exists() else []


def log(path, line):
    with open(path, "a") as file:
        file.write(f"{line}\n")
