"""Runs the command line, and watches processes, for real."""

import json
import os
import subprocess
import sys
import textwrap
import time

DIFFOLVE = [sys.executable, "-m", "diffolve"]


def diffolve(*arguments, cwd=None, status=0, **environment):
    done = subprocess.run(
        [*DIFFOLVE, *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, "COLUMNS": "200", "PYTHONIOENCODING": "utf-8", **environment},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )
    assert done.returncode == status, done.stderr
    return done


def run_json(*arguments, **options):
    """The result of `diffolve run --json`, whose whole output must be strict JSON."""
    return strict_json(diffolve("run", *arguments, "--json", **options).stdout)


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def refusal(*arguments, **options):
    """The one line of a command that ends with status 2."""
    done = diffolve(*arguments, status=2, **options)
    assert done.stdout == ""
    (line,) = done.stderr.splitlines()
    return line


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text), encoding="utf-8")
    return path


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def is_running(pid):
    import psutil

    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
