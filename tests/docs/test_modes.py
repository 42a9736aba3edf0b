"""Each cell of the table in docs/modes.md: a "yes" finds the answer, and a "no" is refused."""

from pathlib import Path

import attrs
import numpy as np
import pytest

import diffolve
from diffolve import ConfigError, Optimizer, Problem, Real, component, hookimpl
from support.bowls import OPTIMUM, Bowl, at_least_two
from support.queues import drain

pytestmark = pytest.mark.slow

BUDGET = 400


@component
class Remembering:
    """Notes each trial's F while breeding, and reads the note when the trials are judged."""

    latest: diffolve.Floats | None = attrs.field(init=False, default=None)
    gained: float = attrs.field(init=False, default=0.0)

    @hookimpl
    def control(self, parents, rng):
        self.latest = rng.uniform(0.4, 0.9, len(parents))
        return {"F": self.latest, "CR": 0.9}

    @hookimpl
    def after_generation(self, outcome):
        self.gained += self.latest[: len(outcome.gain)] @ outcome.gain


SMALL = {"population": 10}
SETTINGS = {
    "Workers": {"workers": 2},
    "Asynchronous": {"asynchronous": 3},
    "Fit": {"residuals": True},
    "A fit": {"residuals": True},
    "A fit with `sigma` and a robust loss": {"residuals": True, "sigma": 2, "loss": "huber"},
    "A likelihood": {"likelihood": True},
    "Noise": {"noisy": True},
    "Several objectives": {"objectives": 2},
    "Several optima": {"optima": True},
    "`maximize`": {"maximize": True},
    "Constraints": {"constraints": at_least_two},
    "Named variables": {"bounds": {"a": Real(-5, 5), "b": Real(-5, 5)}},
    "`vectorized=True`": {"vectorized": True},
    "`auto`": {"config": "auto"},
    "`lshade`": {"config": "lshade"},
    "A pool": {"config": SMALL | {"mutation": {"name": "pool", "parts": ["rand", "rand"]}}},
    "An immediate update": {"config": SMALL | {"update": "immediate"}},
    "A part with state for each trial": {"config": SMALL | {"control": Remembering}},
    "`cache=True`": {"cache": True},
    '`on_error="skip"`': {"on_error": "skip"},
}


def problem_and_rest(settings):
    given = {"name": "bowl", "objective": Bowl(settings), "bounds": [(-5, 5)] * 2, **settings}
    own = {name: given.pop(name) for name in attrs.fields_dict(Problem) if name in given}
    return Problem(**own), {"config": SMALL, "budget": BUDGET, "seed": 1, **given}


def solved(settings, **more):
    problem, rest = problem_and_rest(settings)
    return problem.solve(**rest | more)


def resumed(settings):
    first = solved(settings, checkpoint="run", callback=lambda so_far: so_far.nfev > 100)
    assert first.stop_reason == "callback"
    result = solved(settings, checkpoint="run")
    for name, rows in first.traces.items():
        np.testing.assert_array_equal(result.traces[name][: len(rows)], rows)
    return result


def recorded_and_reused(settings):
    first = solved(settings, record="first.csv")
    assert len(Path("first.csv").read_text().splitlines()) == 1 + first.nfev
    return solved(settings, known="first.csv", budget=40)  # too few to find it anew


def asked_and_told(settings):
    optimizer = Optimizer([(-5, 5)] * 2, config=SMALL, budget=BUDGET, seed=1, **settings)
    return drain(optimizer, Bowl(settings), 3).result()


WAYS = {
    "A checkpoint": resumed,
    "A record and known points": recorded_and_reused,
    "Ask and tell": asked_and_told,
}


def check_study(settings):
    problem, rest = problem_and_rest(settings)
    study = diffolve.study.Study(
        problems=[problem], factors={"population": [10, 8]}, seeds=2, budget=BUDGET
    )
    runs = study.run(workers=rest.get("workers", 1)).runs
    assert len(runs) == 4 and (runs.fun > 0 if problem.objectives else runs.fun < 0.1).all()


def check(row, column):
    settings = SETTINGS.get(row, {}) | SETTINGS.get(column, {})
    if row == "A study":
        check_study(settings)
        return
    result = solved(settings) if row in SETTINGS else WAYS[row](settings)
    optimum = [2, -2] if "constraints" in settings else OPTIMUM
    assert result.feasible
    assert abs(result.x - optimum).max() < (0.2 if "objectives" in settings else 0.03)


def cells():
    page = Path(__file__).parents[2] / "docs" / "modes.md"
    table = page.read_text(encoding="utf-8").split("\n\n| With ")[1].split("\n\n")[0]
    header, _, *rows = ([c.strip() for c in line.split("|")[1:-1]] for line in table.split("\n"))
    columns = [title.partition("]")[0].lstrip("[") for title in header]
    assert set(columns) <= set(SETTINGS)
    return [
        (row, column, answer)
        for row, *answers in rows
        for column, answer in zip(["Plain", *columns], ["yes", *answers], strict=True)
        if answer
    ]


@pytest.mark.parametrize(("row", "column", "answer"), cells())
def test_the_cell_is_true(row, column, answer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if {"yes": True, "no": False}[answer]:
        check(row, column)
        return
    with pytest.raises(ConfigError) as refusal:
        check(row, column)
    assert not hasattr(refusal.value, "diffolve_result")  # which any error in mid-run carries
