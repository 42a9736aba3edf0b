"""`sigma`, losses and gaps: a fit's value against plain formulas, and its minimum against SciPy."""

import pickle

import numpy as np
import pytest
from scipy import optimize, stats

import diffolve
from diffolve import ConfigError, FitSettings, Optimizer, Real
from support.commands import run_json, write
from support.runs import Recorded, as_if_unbroken, finish, never_called

X = np.arange(20.0)
Y = 2 * X + 1 + np.random.default_rng(0).normal(0, 0.5, 20)
BOX = [(-10, 10)] * 2
SIGMA = 0.3 + X / 20
COVARIANCE = np.outer(SIGMA, SIGMA) * 0.6 ** abs(X[:, None] - X)
LOSSES = {
    "soft_l1": lambda z: 2 * (np.sqrt(1 + z) - 1),
    "huber": lambda z: np.where(z <= 1, z, 2 * np.sqrt(z) - 1),
    "cauchy": np.log1p,
    "arctan": np.arctan,
}


def line(p, y=Y):
    return p[..., :1] * X + p[..., 1:] - y


def fit(function=line, **settings):
    return diffolve.fit(function, BOX, **{"seed": 1, "budget": 400} | settings)


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize("sigma", [0.5, SIGMA, COVARIANCE], ids=["one", "each", "covariance"])
def test_sigma_gives_the_values_and_errors_of_curve_fit(sigma, vectorized):
    result = fit(sigma=sigma, vectorized=vectorized)
    each = sigma if np.ndim(sigma) else np.full(20, sigma)
    best, covariance = optimize.curve_fit(lambda x, a, b: a * x + b, X, Y, sigma=each)
    assert result.x == pytest.approx(best) and result.covariance == pytest.approx(covariance, 1e-4)
    r, matrix = line(result.x), each if each.ndim == 2 else np.diag(each**2)
    assert result.fun == pytest.approx(r @ np.linalg.solve(matrix, r))
    assert result.residuals.tolist() == r.tolist()


@pytest.mark.parametrize("sigma", [SIGMA, COVARIANCE], ids=["each", "covariance"])
def test_the_criteria_follow_from_the_likelihood(sigma):
    relative, absolute = fit(sigma=sigma), fit(sigma=sigma, absolute_sigma=True)
    assert relative.aic == pytest.approx(20 * np.log(relative.fun / 20) + 2 * 2)
    assert relative.bic == pytest.approx(20 * np.log(relative.fun / 20) + 2 * np.log(20))
    matrix = sigma if sigma.ndim == 2 else np.diag(sigma**2)
    log_likelihood = stats.multivariate_normal(cov=matrix).logpdf(absolute.residuals)
    assert absolute.aic == pytest.approx(2 * 2 - 2 * log_likelihood)


@pytest.mark.parametrize("loss", LOSSES)
def test_a_robust_loss_ends_where_least_squares_does(loss):
    y = Y + 30 * (X % 7 == 3)
    result = fit(args=(y,), loss=loss, f_scale=0.7, sigma=0.5, budget=2000)
    theirs = optimize.least_squares(
        lambda p: line(p, y) / 0.5, [2, 1], loss=loss, f_scale=0.7, ftol=1e-14, xtol=1e-14
    )
    assert result.x == pytest.approx(theirs.x, abs=1e-3)
    assert result.fun == pytest.approx(2 * theirs.cost, rel=1e-6)


@pytest.mark.parametrize("loss", LOSSES)
def test_a_loss_and_its_derivatives_follow_the_formula(loss):
    settings, r, h = FitSettings(loss=loss, f_scale=0.7), np.linspace(-5, 5, 24), 1e-4
    below, at, above = (0.49 * LOSSES[loss](((r + step) / 0.7) ** 2) for step in (-h, 0, h))
    assert settings.softened(r) == pytest.approx(np.sign(r) * np.sqrt(at))
    slope, curvature = settings.influence(r)
    assert slope == pytest.approx((above - below) / (4 * h), abs=1e-6)
    assert curvature == pytest.approx((above - 2 * at + below) / (2 * h * h), abs=1e-5)


GAP = X == 3
HOLED = np.where(GAP, np.nan, Y)
GAPS = {
    "masked": {"args": (np.ma.masked_invalid(HOLED),)},
    "vectorized": {"args": (np.ma.masked_invalid(HOLED),), "vectorized": True},
    "infinite sigma": {"args": (HOLED,), "sigma": np.where(GAP, np.inf, 1)},
    "masked sigma": {"sigma": np.ma.masked_array(np.ones(20), GAP)},
    "covariance": {"args": (np.ma.masked_invalid(HOLED),), "sigma": np.eye(20)},
    "workers": {"args": (np.ma.masked_invalid(HOLED),), "workers": 2, "cache": True},
}


@pytest.mark.parametrize("gap", GAPS)
def test_a_gap_is_left_out(gap):
    result, expected = fit(**GAPS[gap]), stats.linregress(X[~GAP], Y[~GAP])
    assert result.x == pytest.approx([expected.slope, expected.intercept])
    assert np.isnan(result.weighted_residuals).tolist() == GAP.tolist()
    assert result.left_out == 1 and "left out: 1 of the residuals" in str(result)


@pytest.mark.parametrize("settings", [{}, {"sigma": COVARIANCE}, {"asynchronous": 4}])
def test_a_residual_that_is_always_nan_is_named_after_the_first_population(settings, tmp_path):
    function = Recorded(lambda p: line(p, HOLED))
    files = {"checkpoint": tmp_path / "run", "record": tmp_path / "run.csv"}
    with pytest.raises(ConfigError, match="residual 3 is NaN at every point"):
        fit(function, budget=None, **settings, **files)
    assert len(function.calls) < 100
    assert fit(sigma=np.where(GAP, np.inf, 1), **files).left_out == 1


def test_a_mask_that_moves_is_an_error_and_a_whole_one_is_a_failure():
    with pytest.raises(ValueError, match="masked at one point, but not at another"):
        fit(lambda p: np.ma.masked_greater(line(p), 50))
    result = fit(lambda p: np.ma.masked_array(line(p), p[0] < 0))
    assert result.nfailed > 0 and result.x == pytest.approx(np.polyfit(X, Y, 1))


def test_the_parts_of_a_complex_residual_share_a_sigma():
    result = fit(lambda p: line(p) * (1 + 2j), sigma=SIGMA)
    assert result.fun == pytest.approx(5 * fit(sigma=SIGMA).fun) and result.residuals.shape == (40,)


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"sigma": 0}, "sigma must be above 0"),
        ({"sigma": np.where(GAP, np.nan, 1)}, "is nan for residual 3"),
        ({"sigma": np.inf}, "leaves no data"),
        ({"sigma": "wide"}, "sigma is str"),
        ({"sigma": np.ones((20, 20))}, "positive definite"),
        ({"sigma": np.tril(COVARIANCE)}, "symmetric"),
        ({"loss": "l1"}, "soft_l1"),
        ({"f_scale": 0}, "f_scale"),
        ({"likelihood": True, "sigma": 1}, "sigma needs a fit whose function returns residuals"),
        ({"likelihood": True, "loss": "huber"}, "loss needs"),
    ],
)
def test_bad_settings_are_refused_before_any_evaluation(settings, message):
    with pytest.raises(ConfigError, match=message):
        fit(never_called, **settings)


@pytest.mark.parametrize("sigma", [np.ones(10), np.ones((4, 5)), np.eye(19)])
def test_a_sigma_of_another_shape_is_refused_at_the_first_evaluation(sigma, tmp_path):
    function = Recorded(line)
    with pytest.raises(ConfigError, match=r"sigma has shape .* the residuals have \(20,\)"):
        fit(function, sigma=sigma, checkpoint=tmp_path / "run")
    assert len(function.calls) == 1 and not (tmp_path / "run").exists()


def test_a_checkpoint_keeps_sigma_and_the_loss(tmp_path):
    settings = {"sigma": COVARIANCE, "loss": "soft_l1", "absolute_sigma": True}
    optimizer = Optimizer(BOX, residuals=True, seed=1, budget=400, **settings)
    optimizer.tell(line(optimizer.ask()))
    optimizer.save(tmp_path / "run")
    for resumed in (Optimizer.load(tmp_path / "run"), pickle.loads(pickle.dumps(optimizer))):
        finish(resumed, line)
        assert as_if_unbroken(resumed.result()) == as_if_unbroken(fit(vectorized=True, **settings))
    for change in ({"sigma": 2 * COVARIANCE}, {"loss": "huber"}, {"absolute_sigma": False}):
        with pytest.raises(ConfigError, match=f"another problem, with {[*change][0]}"):
            fit(checkpoint=tmp_path / "run", **settings | change)


def test_errors_have_the_form_of_params():
    space = {"unit": "m", "slope": (-10, 10), "rest": Real(-10, 10, shape=(1,))}
    result = diffolve.fit(lambda p: p["slope"] * X + p["rest"] - Y, space, seed=1, budget=400)
    assert result.errors == {"unit": 0, "slope": result.stderr[0], "rest": result.stderr[1:]}
    assert fit().errors is None


def test_a_problem_table_takes_sigma_and_a_loss(tmp_path):
    write(tmp_path / "model.py", f"SIGMA = {SIGMA.tolist()}\ndef f(p): return p[0] - {Y.tolist()}")
    table = """
        [problem]
        objective = "model.py:f"
        bounds = [[0, 50]]
        residuals = true
        sigma = "model.py:SIGMA"
        loss = "huber"
        f_scale = 1000
    """
    write(tmp_path / "fit.toml", table)
    (mean,) = run_json("fit.toml", cwd=tmp_path)["x"]
    assert mean == pytest.approx(np.average(Y, weights=SIGMA**-2))
