"""The manual's example of an external solver: killed, resumed, and followed by a second run."""

import csv
import runpy
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from diffolve import Optimizer
from support.commands import DIFFOLVE, diffolve, run_json, strict_json
from support.processes import wait_until

EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "heat_sink"
# Stalls the solver after four evaluations, so that the kill comes in the middle of the run.
HOLD = """
import os, time
if os.path.exists("hold") and len(open("heat_sink.csv").readlines()) > 4:
    time.sleep(600)
"""
BRIEFLY = ("heat_sink.toml", "--workers", "2", "--seed", "1", "--set", "bounds.height=[10, 30]")
BRIEFLY += ("--set", f"objective={[sys.executable, '-S', 'solver.py']}")


def rows(name):
    return [*csv.DictReader(Path(name).read_text().splitlines())]


def design(row):
    return int(row["fins"]), float(row["height"]), float(row["thickness"]), row["metal"]


def test_a_killed_run_resumes_and_its_record_starts_another():
    shutil.copy(EXAMPLE / "heat_sink.toml", ".")
    Path("solver.py").write_text(HOLD + (EXAMPLE / "solver.py").read_text())
    Path("hold").touch()
    saved = Path("heat_sink.checkpoint")
    with subprocess.Popen([*DIFFOLVE, "run", *BRIEFLY, "--budget", "12"]) as process:
        try:
            wait_until(lambda: saved.exists() and Optimizer.load(saved).nfev >= 4)
        finally:
            process.kill()
    assert process.returncode == -signal.SIGKILL
    before = rows("heat_sink.csv")[:4]
    Path("hold").unlink()

    done = diffolve("run", *BRIEFLY, "--budget", 12, "--json")
    first, record = strict_json(done.stdout), rows("heat_sink.csv")
    assert "Resumed from" in done.stderr and record[:4] == before
    assert len({row["evaluation"] for row in record}) == len(record) == first["nfev"] == 12
    simulate = runpy.run_path(EXAMPLE / "solver.py")["simulate"]
    assert all(float(row["value"]) == simulate(*design(row))["value"] for row in record[::5])
    expected = simulate(**first["params"])
    assert (first["constraints"], first["outputs"]) == (
        expected["inequalities"],
        expected["outputs"],
    )

    files = ("--known", "heat_sink.csv", "--record", "second.csv", "--checkpoint", "second")
    second = run_json(*BRIEFLY, "--budget", 2, *files)
    assert (second["violation"], second["fun"]) <= (first["violation"], first["fun"])
    assert tuple(first["params"].values()) in map(design, rows("second.csv"))
    assert rows("heat_sink.csv") == record
