import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit

import diffolve
from diffolve import ConfigError
from support.curves import SPACE, T, Y, decay, fitted

SIGMA = np.linspace(0.1, 0.3, 30)


def assert_agrees(result, model, x, y, start=(2, 0.7), **settings):
    values, covariance = curve_fit(model, x, y, start, **settings)
    np.testing.assert_allclose(result.x, values, rtol=1e-4)
    np.testing.assert_allclose(result.stderr, np.sqrt(covariance.diagonal()), rtol=1e-2)


@pytest.mark.parametrize("space", [SPACE, [(0, 10), (0, 10)]])
@pytest.mark.parametrize("form", [np.array, list, pd.Series])
def test_it_agrees_with_curve_fit(space, form):
    result = diffolve.fit_curve(decay, form(T), form(Y), space, sigma=form(SIGMA), seed=1)
    assert_agrees(result, decay, T, Y, sigma=SIGMA)
    np.testing.assert_allclose(result.residuals, decay(T, *result.x) - Y)


@pytest.mark.parametrize("sigma", [SIGMA, np.diag(SIGMA**2) + 0.005])
@pytest.mark.parametrize("masked", [False, True])
def test_a_datum_without_x_or_y_is_left_out_with_its_sigma(sigma, masked):
    def model(t, a, k):
        assert not np.isnan(t).any()
        return decay(t, a, k)

    x, y, kept, given = T.copy(), Y.copy(), ~np.isin(np.arange(30), [3, 7]), sigma.copy()
    x[3] = y[7] = given[7] = np.nan
    if masked:
        x, y = (np.ma.array(np.nan_to_num(each), mask=np.isnan(each)) for each in (x, y))
    result = fitted(model, x, y, sigma=given)
    assert_agrees(result, decay, T[kept], Y[kept], sigma=sigma[np.ix_(*[kept] * sigma.ndim)])
    assert (result.left_out, result.dof) == (2, 26)
    np.testing.assert_array_equal(np.isnan(result.residuals), ~kept)


@pytest.mark.parametrize(
    ("form", "second"),
    [
        (tuple, lambda x: x[1]),
        (np.transpose, lambda x: x[:, 1]),
        (lambda x: pd.DataFrame({"u": x[0], "t": x[1]}), lambda x: x["t"]),
    ],
)
@pytest.mark.parametrize("first", [0.0, np.nan])
def test_x_may_have_rows_or_columns(form, second, first):
    x, skip = np.array([np.r_[first, np.ones(29)], T]), int(np.isnan(first))
    result = fitted(lambda x, a, k: decay(second(x), a, k), form(x))
    assert_agrees(result, decay, T[skip:], Y[skip:])


def test_a_complex_datum_counts_twice():
    y = Y + 1j * Y[::-1]
    y[4] = np.nan
    result = fitted(lambda t, a, k: decay(t, a, k) + 1j * decay(5 - t, a, k), y=y, sigma=SIGMA)
    kept = np.tile(np.arange(30) != 4, 2)
    parts = np.r_[T, 5 - T], np.r_[y.real, y.imag], np.r_[SIGMA, SIGMA]
    assert_agrees(result, decay, parts[0][kept], parts[1][kept], sigma=parts[2][kept])


def test_a_model_that_changes_x_harms_nothing():
    def model(t, a, k):
        t *= -k
        return a * np.exp(t)

    assert_agrees(fitted(model), decay, T, Y)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": Y[1:]}, r"x has shape \(30,\), but y has \(29,\)"),
        ({"y": Y[:, None]}, r"but y has \(30, 1\)"),
        ({"model": lambda t, a, k: decay(t, a, k)[:, None]}, r"model returned shape \(30, 1\)"),
        ({"y": Y * np.nan}, "no datum"),
        ({"y": np.r_[Y[1:], np.inf]}, "infinite for datum 29"),
        ({"x": ["a"] * 30}, "x must be numbers"),
        ({"x": np.arange(30).astype("datetime64[D]")}, "x must be numbers"),
        ({"sigma": SIGMA[1:]}, r"sigma has shape \(29,\)"),
        ({"model": 3}, "the model must be a function"),
        ({"vectorized": True}, "cannot serve vectorized"),
        ({"args": (1,)}, "cannot serve args"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(ConfigError, match=message):
        fitted(**changes)


def test_a_checkpoint_resumes_on_workers_and_notices_changed_data(tmp_path):
    settings = {"budget": 300, "checkpoint": tmp_path / "run", "constraints": lambda p: p["a"] - 9}
    fitted(**settings, callback=lambda so_far: so_far.nfev > 50)
    with pytest.raises(ConfigError, match="other args or data"):
        fitted(y=Y + np.eye(30)[5] * 1e-9, verify=False, **settings)
    result = fitted(**settings, workers=2)
    assert result.restored
    assert_agrees(result, decay, T, Y)


def test_the_result_pickles_without_its_model():
    result = fitted(lambda t, a, k: decay(t, a, k))
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


@pytest.mark.parametrize(
    "change, message",
    [
        ({"sigma": pd.Series(SIGMA)[::-1]}, "y and sigma have the same index in another order"),
        ({"bounds": ([0, 0.1], [4, 5])}, r"curve_fit's \(lows, highs\)"),
        ({"p0": [1, 1]}, "give x0"),
        ({"y": [*Y[1:], "n/a"]}, "n/a"),
        ({"model": lambda t, a, k: None}, "lack a return"),
    ],
)
def test_the_habits_of_other_libraries_and_common_slips_are_named(change, message):
    call = {"model": decay, "x": T, "y": pd.Series(Y), "bounds": [(0, 10)] * 2} | change
    with pytest.raises((ConfigError, TypeError), match=message):
        diffolve.fit_curve(**call)


def test_the_criteria_compare_models_alike_in_any_units():
    x = np.arange(10.0)
    y = 2 * x + np.random.default_rng(0).normal(0, 0.3, 10) * (x > 0)

    def lead(unit):
        call, box = {"budget": 300, "seed": 1}, [(-5 * unit, 5 * unit)]
        through_zero = diffolve.fit_curve(lambda x, a: a * x, x, unit * y, box, **call)
        free = diffolve.fit_curve(lambda x, a, b: a * x + b, x, unit * y, box * 2, **call)
        return through_zero.aic - free.aic, through_zero.bic - free.bic

    assert lead(1e-3) == pytest.approx(lead(1e3), abs=1e-3)


@pytest.mark.parametrize("loss", ["huber", "cauchy"])
def test_a_loss_that_takes_most_data_for_outliers_gives_no_errors(loss):
    call = {"bounds": [(0, 1e4), (0, 10)], "loss": loss, "budget": 1000, "seed": 1}
    tiny, fitting = (diffolve.fit_curve(decay, T, 1e3 * Y, f_scale=s, **call) for s in (1, 200))
    assert tiny.remarks == ("f_scale is too small",) * 2 and np.isnan(tiny.stderr).all()
    assert fitting.remarks == ("", "")
