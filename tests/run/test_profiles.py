import copy
import os
import pickle

import numpy as np
import pytest
from scipy import optimize, stats

import diffolve
from diffolve import Choice, ConfigError, Integer, Real
from support.curves import SPACE, START, T, Y, decay, fitted, residuals


def least_with_rate(k):
    shape = np.exp(-k * T)
    return Y @ Y - (shape @ Y) ** 2 / (shape @ shape)


def least_with_height(a):
    return optimize.minimize_scalar(lambda k: ((decay(T, a, k) - Y) ** 2).sum(), (0.5, 1)).fun


def exact(rise=None, level=0.95):
    """The decay's profile intervals, by default from the F-test."""
    best = optimize.curve_fit(decay, T, Y, (2, 0.7))[0]
    least = least_with_rate(best[1])
    ceiling = least + (rise or least / 28 * stats.f.ppf(level, 1, 28))
    return [
        [optimize.brentq(lambda v, f=f: f(v) - ceiling, centre, centre * s) for s in (0.5, 2)]
        for f, centre in zip((least_with_height, least_with_rate), best, strict=True)
    ]


@pytest.mark.parametrize("level", [0.68, 0.95])
def test_an_estimated_scatter_uses_the_f_test(level):
    intervals = fitted().intervals(level)
    np.testing.assert_allclose(intervals, exact(level=level), rtol=1e-4)
    assert not intervals.at_bound.any() and intervals.better is None


def test_an_absolute_sigma_uses_chi_squared():
    result = fitted(sigma=0.2, absolute_sigma=True)
    np.testing.assert_allclose(result.intervals(), exact(0.04 * stats.chi2.ppf(0.95, 1)), rtol=1e-4)


def test_a_vectorized_likelihood_uses_chi_squared():
    def minus_log_likelihood(p):
        return ((decay(T[:, None], **p).T - Y) ** 2).sum(axis=1) / 0.08

    settings = {"likelihood": True, "vectorized": True, "budget": 500, "seed": 1}
    result = diffolve.fit(minus_log_likelihood, SPACE, **settings)
    np.testing.assert_allclose(result.intervals(), exact(0.04 * stats.chi2.ppf(0.95, 1)), rtol=1e-4)
    assert [axes.get_title() for axes in result.plot().axes] == ["correlations"]


def test_an_equality_narrows_them_as_a_substitution_does():
    total = optimize.NonlinearConstraint(lambda p: p["a"] + p["k"], 2.7, 2.7)
    tied = fitted(constraints=total, budget=1000).intervals()
    single = fitted(lambda t, a: decay(t, a, 2.7 - a), space=[(0, 2.7)], x0=[2]).intervals()[0]
    np.testing.assert_allclose(tied, [single, 2.7 - single[::-1]], rtol=1e-4)


def test_the_refits_keep_to_the_scale_of_the_errors_in_a_huge_box():
    def line(t, a, centre):
        return a / (1 + (t - (centre - 5e9)) ** 2)

    y = line(T, 2, 5e9 + 2) + Y - decay(T, **START)
    near = fitted(line, T, y, [(0, 9), (5e9 - 9, 5e9 + 9)], [2, 5e9 + 2], budget=500)
    wide = fitted(line, T, y, [(0, 9), (4e9, 6e9)], near.x)
    np.testing.assert_allclose(np.diff(wide.intervals()), np.diff(near.intervals()), rtol=1e-2)


def test_a_robust_loss_matches_its_errors_and_ignores_an_outlier():
    result = fitted(y=Y + 50 * np.eye(30)[9], loss="cauchy", f_scale=0.4)
    np.testing.assert_allclose(np.diff(result.intervals()), np.diff(exact()), rtol=0.2)


def test_an_absolute_sigma_sets_the_intervals_of_exact_data_under_a_robust_loss():
    result = fitted(y=decay(T, **START), sigma=0.02, absolute_sigma=True, loss="huber", f_scale=2)
    np.testing.assert_allclose(np.diff(result.intervals())[:, 0], 3.92 * result.stderr, rtol=0.03)


def test_they_are_an_array_that_marks_an_end_at_a_bound():
    intervals = fitted(space=SPACE | {"a": (0, 2.2)}).intervals()
    for each in (intervals, pickle.loads(pickle.dumps(intervals))):
        low, high = each.T
        assert type(low) is type(each[0]) is type(each * 2) is np.ndarray
        assert high[0] == 2.2 and low[0] == pytest.approx(exact()[0][0], rel=1e-4)
        assert each.at_bound.tolist() == [[False, True], [False, False]]
        assert "2.2 (bound)" in str(each) and "2.2 (bound)" in each._repr_html_()


def test_an_idle_variable_spans_its_bounds_and_a_fixed_one_stays():
    more = {"idle": Real(0, 1, periodic=True, shape=2), "fixed": (3, 3), "constant": "text"}
    start = START | {"idle": [0.5, 0.5], "fixed": 3}
    result = fitted(lambda t, a, k, **_: decay(t, a, k), space=SPACE | more, x0=start)
    intervals = result.intervals()
    np.testing.assert_allclose(intervals, [*exact(), (0, 1), (0, 1), (3, 3)], rtol=1e-4)
    assert intervals.remarks[:, 0].tolist() == ["", "", "bound", "bound", "fixed"]


def test_a_threshold_lies_between_two_data():
    x = np.linspace(0, 10, 101)
    y = 2 * (x > 4.23) + np.random.default_rng(0).normal(0, 0.1, 101)
    space = {"h": (0, 5), "c": (0, 10)}
    result = fitted(lambda x, h, c: h * (x > c), x, y, space, {"h": 2, "c": 4.23})
    np.testing.assert_allclose(result.intervals()[1], [4.2, 4.3], atol=1e-4)


def test_a_periodic_interval_passes_the_seam():
    def wave(t, a, phase):
        return a * np.sin(t + phase)

    y = wave(T, 1, 0) + Y - decay(T, **START)
    spaces = Real(0, 2 * np.pi, periodic=True), Real(-1, 1)
    ring, line = (
        fitted(wave, T, y, {"a": (0, 5), "phase": each}, {"a": 1, "phase": 0}) for each in spaces
    )
    assert line.intervals()[1].prod() < 0
    np.testing.assert_allclose(*(each.intervals() - each.x[:, None] for each in (ring, line)), 1e-3)


@pytest.mark.parametrize("kind", [Integer(1, 9999), Integer(1, 9999, True), Real(0, 9999, step=2)])
def test_a_discrete_variable_is_refitted_and_ends_on_its_steps(kind):
    space, start = SPACE | {"a": kind}, START | {"a": 2000}
    result = fitted(lambda t, a, k: decay(t, a / 1000, k), space=space, x0=start)
    heights, rates = exact(result.fun / result.dof * stats.f.ppf(0.95, 1, result.dof))
    step, intervals = kind.step or 1, result.intervals()
    inner = np.ceil(heights[0] * 1000 / step) * step, np.floor(heights[1] * 1000 / step) * step
    np.testing.assert_array_equal(intervals[0], inner)
    np.testing.assert_allclose(intervals[1], rates, rtol=1e-3)


def test_a_fine_step_does_not_narrow_the_intervals_of_correlated_variables():
    def model(t, a, k, c):
        return decay(t, a, k) + c

    free = fitted(model, space=SPACE | {"c": (-1, 1)}, x0=START | {"c": 0})
    start = free.params | {"c": round(free.params["c"], 2)}
    stepped = fitted(model, space=SPACE | {"c": Real(-1, 1, step=0.01)}, x0=start)
    np.testing.assert_allclose(np.diff(stepped.intervals()), np.diff(free.intervals()), rtol=0.06)


def test_a_constraint_cuts_an_interval_also_after_pickling():
    def at_most(p):
        return p["a"] - 2.2

    result = fitted(constraints=at_most, budget=600)
    stored = pickle.loads(pickle.dumps(result))
    with pytest.raises(ConfigError, match="need function= and constraints="):
        stored.intervals()
    with pytest.raises(ConfigError, match=r"had the constraints \['g0'\]"):
        stored.intervals(function=decay, constraints=[])
    intervals = stored.intervals(function=decay, constraints=at_most)
    np.testing.assert_allclose(intervals[0], [exact()[0][0], 2.2], rtol=1e-3)


def test_a_result_of_ask_and_tell_needs_the_same_function():
    optimizer = diffolve.Optimizer(SPACE, residuals=True, budget=400, seed=1)
    while not optimizer.done:
        optimizer.tell([residuals(dict(zip(SPACE, x, strict=True))) for x in optimizer.ask()])
    result = optimizer.result()
    with pytest.raises(ConfigError, match="need function= here"):
        result.intervals()
    with pytest.raises(ConfigError, match="same function and data"):
        result.intervals(function=lambda p: residuals(p) + 0.1)
    np.testing.assert_allclose(result.intervals(function=residuals), exact(), rtol=1e-4)


def test_the_workers_open_once_and_the_files_stay_as_they_are(tmp_path):
    def fails_beyond(p, folder):
        (folder / str(os.getpid())).touch()
        if p["a"] > 2.2:
            raise RuntimeError("too high")
        return residuals(p)

    (pids := tmp_path / "pids").mkdir()
    files = {"checkpoint": tmp_path / "run", "record": tmp_path / "run.csv"}
    settings = {"workers": 2, "timeout": 60, "on_error": "skip", "args": (pids,), **files}
    result = diffolve.fit(fails_beyond, SPACE, x0=START, config="local", **settings)
    before, earlier = [each.read_bytes() for each in files.values()], {*pids.iterdir()}
    (pids / str(os.getpid())).unlink(missing_ok=True)
    intervals = copy.deepcopy(result).intervals()
    assert len({*pids.iterdir()} - earlier) <= 2 and not (pids / str(os.getpid())).exists()
    assert before == [each.read_bytes() for each in files.values()]
    np.testing.assert_allclose(intervals[0], [exact()[0][0], 2.2], rtol=1e-3)
    assert intervals.remarks[0].tolist() == ["", "model fails"]


def test_a_better_point_is_reported(caplog):
    def dip(x):
        return [x[0], 1 - 0.9 * np.exp(-(((x[0] - 0.5) / 0.1) ** 2)), 1, 1]

    intervals = diffolve.fit(dip, [(-2, 2)], x0=[0], config="local").intervals()
    assert intervals.better == pytest.approx([0.5], abs=0.1)
    assert "x0=intervals.better" in caplog.text and "x0=intervals.better" in str(intervals)


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (Choice([0, 1]), "'u' is a Choice"),
        (Integer(0, 5, shape=2), r"has 3: u\[0\], u\[1\], c"),
        (Real(0, 1, when={"c": 1}), "'u' has a condition"),
    ],
)
def test_other_kinds_are_refused_by_name(kind, message):
    space = SPACE | {"u": kind, "c": Integer(0, 1)}
    result = fitted(lambda t, a, k, **_: decay(t, a, k), space=space, x0=None, budget=100)
    with pytest.raises(ConfigError, match=message):
        result.intervals()


def test_a_bad_level_or_too_few_data_are_refused():
    with pytest.raises(ConfigError, match="level must lie between 0 and 1"):
        fitted().intervals(95)
    with pytest.raises(ConfigError, match="more data than variables"):
        fitted(x=T[:2], y=Y[:2]).intervals()
