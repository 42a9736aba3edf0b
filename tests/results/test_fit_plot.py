import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import diffolve
from diffolve.cli.plot import Plot
from support.curves import SPACE, START, T, Y, decay, fitted, residuals


def drawn(result):
    figure = result.plot()
    figure.draw_without_rendering()
    return figure.axes


def legend(axes):
    return [text.get_text() for text in axes.get_legend().get_texts()]


def test_a_curve_has_its_data_bars_band_residuals_and_correlations():
    y = pd.Series(np.where(T[4] == T, np.nan, Y), name=r"$\nosuch{$")
    result = fitted(y=y, sigma=0.2)
    curve, under, beside = drawn(result)
    assert legend(curve) == ["data", "fit", "95% confidence band"]
    assert (curve.get_xscale(), curve.get_ylabel()) == ("linear", y.name)
    (bars, band), (x, line) = curve.collections, curve.lines[-1].get_data()
    np.testing.assert_allclose(bars.get_segments()[0], [[0, Y[0] - 0.2], [0, Y[0] + 0.2]])
    np.testing.assert_allclose(line, decay(x, *result.x))
    top = band.get_paths()[0].vertices[:, 1].max()
    assert len(x) > 400
    assert top == pytest.approx(result.x[0] + stats.t.ppf(0.975, result.dof) * result.stderr[0])
    np.testing.assert_array_equal(under.lines[-1].get_ydata(), result.weighted_residuals)
    np.testing.assert_array_equal(beside.images[0].get_array(), result.correlation)


def test_complex_data_over_decades_are_two_series_on_a_log_axis():
    x = np.geomspace(0.01, 5, 30)
    y = decay(x, **START) * (1 + 2j) + Y - decay(T, **START)
    result = fitted(lambda t, a, k: decay(t, a, k) * (1 + 2j), x, y, sigma=np.eye(60))
    curve, under, _ = drawn(result)
    assert curve.get_xscale() == "log" and legend(curve)[:2] == ["data, real", "data, imaginary"]
    np.testing.assert_allclose(under.lines[-1].get_ydata(), result.residuals[1::2])


@pytest.mark.parametrize(
    "model", [lambda t, a, k: decay(T, a, k), lambda t, a, k: decay(np.arange(len(t)) / 6, a, k)]
)
def test_a_model_that_is_tied_to_the_data_is_drawn_only_at_them(model):
    result = fitted(model)
    x, line = drawn(result)[0].lines[-1].get_data()
    np.testing.assert_allclose([x, line], [T, Y + result.residuals])


def test_a_missing_band_is_explained():
    stored = pickle.loads(pickle.dumps(fitted()))
    assert legend(drawn(stored)[0]) == ["data", "fit (no band: the result has no model)"]
    space, start = SPACE | {"b": (0, 9)}, START | {"b": 1}
    curve, _, beside = drawn(fitted(lambda t, a, k, b: decay(t, a * b, k), space=space, x0=start))
    assert legend(curve) == ["data", "fit (no band: a variable has no error)"]
    assert beside.get_yticklabels()[0].get_text() == "a\n(not determined)"


def test_the_command_draws_a_fit_and_its_convergence_stays_reachable(tmp_path):
    problem = diffolve.Problem(name="decay", objective=residuals, bounds=SPACE, residuals=True)
    result = problem.solve(budget=200, seed=1)
    for figure in (result.plot(), Plot(tmp_path / "fit.png", problem).figure(result)):
        np.testing.assert_array_equal(figure.axes[0].lines[-1].get_ydata(), result.residuals)
    for figure in (result.plot(optimum=0), result.plot_convergence()):
        np.testing.assert_array_equal(figure.axes[0].lines[-1].get_xydata(), result.history)
