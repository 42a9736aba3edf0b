"""Runs the command line as a real process."""

import atexit
import json
import os
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

from support.forks import forking

DIFFOLVE = [sys.executable, "-m", "diffolve"]
_PATIENCE = 300
_SEARCH_PATH = [*sys.path]


def diffolve(*arguments, cwd=None, status=0, **environment):
    """With an `environment`, in a new interpreter. Otherwise a fork spares the imports."""
    arguments = [*map(str, arguments)]
    env = {**os.environ, "COLUMNS": "200", "PYTHONIOENCODING": "utf-8", **environment}
    if environment:
        done = subprocess.run(
            [*DIFFOLVE, *arguments],
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=_PATIENCE,
        )
    else:
        done = _forked(arguments, os.path.abspath(cwd or "."), env)
    assert done.returncode == status, done.stderr
    return done


def _forked(arguments, cwd, env):
    with tempfile.TemporaryDirectory() as folder:
        outputs = Path(folder, "stdout"), Path(folder, "stderr")
        process = forking().Process(target=_main, args=(arguments, cwd, env, _SEARCH_PATH, outputs))
        process.start()
        process.join(_PATIENCE)
        process.kill()
        texts = (each.read_text(encoding="utf-8") for each in outputs)
        return subprocess.CompletedProcess(arguments, process.exitcode, *texts)


def _main(arguments, cwd, env, search_path, outputs):
    from diffolve.cli import main

    for stream, path in zip((sys.stdout, sys.stderr), outputs, strict=True):
        with open(path, "ab") as file:
            os.dup2(file.fileno(), stream.fileno())
        stream.reconfigure(encoding="utf-8")
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv[1:], sys.path[:] = arguments, [cwd, *search_path]
    try:
        main()
    finally:
        atexit._run_exitfuncs()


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
