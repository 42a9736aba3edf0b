"""Each setting of a fit, together with named variables, a constraint, workers and a checkpoint."""

import numpy as np
import pytest

import diffolve
from diffolve.problems import read_problem
from support import curves

TABLE = {
    "bounds": {"a": [0, 10], "k": {"low": 0, "high": 7, "periodic": True}},
    "constraints": ["support.curves:height_at_most"],
}
SETTINGS = {
    "weighted": {"sigma": np.linspace(0.1, 0.3, 30).tolist(), "absolute_sigma": True},
    "correlated": {"sigma": (0.04 * np.eye(30) + 0.001).tolist()},
    "robust, with a gap": {"sigma": [0.2] * 29 + [np.inf], "loss": "huber", "f_scale": 1.5},
    "likelihood": {"likelihood": True},
}


@pytest.mark.slow
@pytest.mark.parametrize("settings", SETTINGS.values(), ids=SETTINGS)
def test_a_resumed_problem_on_workers_gives_what_the_plain_call_does(settings, tmp_path):
    name = "minus_log_likelihood" if "likelihood" in settings else "residuals"
    table = TABLE | settings | {"objective": f"support.curves:{name}"}
    problem = read_problem(table | {"residuals": name == "residuals"})
    run = {"budget": 600, "seed": 1}
    problem.solve(**run, checkpoint=tmp_path / "run", callback=lambda so_far: so_far.nfev > 100)
    resumed = problem.solve(**run, checkpoint=tmp_path / "run", workers=2)
    plain = diffolve.fit(
        getattr(curves, name), problem.bounds, constraints=curves.height_at_most, **settings, **run
    )
    assert resumed.restored and resumed.errors == pytest.approx(plain.errors, rel=1e-2)
    assert resumed.aic == pytest.approx(plain.aic)
    assert resumed.propagate(lambda p: p["k"])[1] == pytest.approx(plain.errors["k"], rel=1e-2)
    intervals = resumed.intervals()
    np.testing.assert_allclose(intervals, plain.intervals(), rtol=1e-3)
    assert intervals[0, 1] == pytest.approx(2.2, rel=1e-3)
