"""Studies without worker processes: runs are done here, or their results are made up."""

import contextlib
import shutil
import sqlite3
import subprocess
from collections import namedtuple

import numpy as np
import pytest

from diffolve.study import load_results, store
from diffolve.study.running.job import solve
from diffolve.study.store import RunRecord

Wanted = namedtuple("Wanted", "problem levels name replicate seed trial")
SAME = ["clip", "Clip", "CLIP"]
"""Levels of `repair` that are one algorithm."""


def slow(*cases):
    """These values of a test's one parameter, for the slow run."""
    return [pytest.param(case, marks=pytest.mark.slow) for case in cases]


def really(run):
    case = run.trial.case
    method = run.trial.variant.method
    return solve(case.problem, method, case.info.budget, run.seed, case.info.errors_at)


def ending_at(value, violation=0.0, budget=100):
    trace = np.array([[1, value + 10], [budget / 2, value]])[: 2 * (violation == 0)]
    return RunRecord(
        fun=value, violation=violation, feasible=not violation, nfev=budget, trace=trace
    )


def noise(run):
    return np.random.default_rng(run.seed).normal()


@contextlib.contextmanager
def making_up(folder, outcome_of):
    """The store, and a function that adds trials to it."""
    with store.writing(folder) as kept:
        kept._connection.execute("PRAGMA synchronous = OFF")  # made-up runs need not reach the disk

        def complete(trials):
            runs = []
            for trial in trials:
                problem, info = trial.case.info.name, trial.variant.info
                run = Wanted(problem, info.levels, info.name, trial.replicate, trial.seed, trial)
                if (found := outcome_of(run)) is not None:
                    outcome = found if isinstance(found, RunRecord) else ending_at(found)
                    runs.append((trial.columns(), outcome))
            kept.add(runs)
            return kept

        yield kept, complete


def fill(study, folder, outcome_of=really):
    """`outcome_of` gives a value, a `RunRecord`, or None to leave the run out."""
    plan = study._plan
    with making_up(folder, outcome_of) as (kept, complete):
        layout, variants = plan.lay_out(complete)
        kept.set_layout(layout)
        complete(plan.trials(variants))
    return load_results(folder)


def tuned(tuning, folder, outcome_of=really):
    """Fills the store of a tuning likewise, and gives its `Decisions`."""
    plan = tuning._plan
    with making_up(folder / "study", outcome_of) as (_, complete):
        outcome = plan.decide(complete)
        complete(plan.trials(outcome.variants))
    return outcome


def unknown(name, **fields):
    """A problem whose optimum is not known."""
    return {"name": name, "objective": "math:fsum", "bounds": [[0, 1]] * 2, **fields}


def comparison(results, level, problem=None):
    rows = results.to_dict()["comparisons"]
    (row,) = [row for row in rows if (row["level"], row["problem"]) == (level, problem)]
    return row


def claims_a_difference(results):
    summary = results.to_dict()
    kinds = ("comparisons", "speed_comparisons", "interactions")
    tests = [*(test for kind in kinds for test in summary[kind]), summary["friedman"]]
    return any(test and test["p_adjusted"] <= 0.05 for test in tests)


def stored(folder, columns="*"):
    with contextlib.closing(sqlite3.connect(folder / "study.sqlite", timeout=60)) as connection:
        return connection.execute(f"SELECT {columns} FROM runs ORDER BY key").fetchall()


def assert_compiles(folder, body, size="10pt"):
    """As an `article`, in which everything must fit the page. Returns the number of pages."""
    if not shutil.which("pdflatex"):
        pytest.skip("compiling needs pdflatex")
    start = rf"\documentclass[{size}]{{article}}\usepackage{{booktabs}}\begin{{document}}"
    (folder / "paper.tex").write_text(rf"{start}{body}\end{{document}}")
    command = ["pdflatex", "-interaction=nonstopmode", "paper"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "Overfull" not in done.stdout and "too large" not in done.stdout, done.stdout
    return int(done.stdout.rpartition("paper.pdf (")[2].split()[0])
