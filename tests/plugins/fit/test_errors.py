"""Standard errors for weights, losses and constraints, and for models that are hard to probe."""

import numpy as np
import pytest
from scipy import optimize, stats

import diffolve
from diffolve import Evaluation, Real

X = np.arange(20.0)
DESIGN = np.column_stack([X, np.ones(20)])
Y = 2 * X + 1 + np.random.default_rng(0).normal(0, 0.5, 20)
LINE = stats.linregress(X, Y)
BOX = [(-10, 10)] * 2
SIGMA = np.linspace(0.1, 1, 20)
T = np.linspace(0, 5, 30)
DECAYED = 2 * np.exp(-0.7 * T) + np.random.default_rng(0).normal(0, 0.02, 30)
NO_DESCENTS = {"extras": {"name": "levenberg-marquardt", "share": 0}}


def line(p, y=Y):
    return DESIGN @ p - y


def decay(t, a, k):
    return a * np.exp(-k * t)


def fit(residuals=line, bounds=BOX, **given):
    return diffolve.fit(residuals, bounds, **{"budget": 400, "seed": 1} | given)


def errors_of(regression):
    return [regression.stderr, regression.intercept_stderr]


@pytest.mark.parametrize("y", [Y, 2 * X + 1], ids=["noisy", "exact"])
@pytest.mark.parametrize(
    "sigma", [np.full(20, 0.1), SIGMA, np.outer(SIGMA, SIGMA) * 0.6 ** abs(X - X[:, None])]
)
def test_absolute_errors_are_those_of_curve_fit(y, sigma):
    result = fit(args=(y,), sigma=sigma, absolute_sigma=True)
    _, covariance = optimize.curve_fit(
        lambda x, a, b: a * x + b, X, y, (3, 2), sigma=sigma, absolute_sigma=True
    )
    assert result.covariance == pytest.approx(covariance, rel=1e-4) and result.converged


def test_absolute_errors_need_no_degrees_of_freedom():
    result = fit(lambda p: line(p)[:2], sigma=0.1, absolute_sigma=True)
    assert result.stderr == pytest.approx([0.1 * 2**0.5, 0.1]) and result.dof == 0


@pytest.mark.parametrize(
    ("residuals", "used"),
    [
        (lambda p: np.ma.masked_where(X == 3, line(p)), X != 3),
        (lambda p: line(p) * (X < 10), X < 10),
        (lambda p: line(p).astype(complex), X < 20),
    ],
    ids=["masked", "zero weights", "complex"],
)
def test_a_residual_that_is_always_zero_is_no_datum(residuals, used):
    result = fit(residuals)
    assert (result.ndata, result.dof) == (used.sum(), used.sum() - 2)
    assert result.stderr == pytest.approx(errors_of(stats.linregress(X[used], Y[used])))


def test_a_step_far_below_the_error_does_not_fix_a_variable():
    result = fit(bounds=[(-10, 10), Real(-10, 10, step=0.001)], budget=2000)
    assert result.stderr == pytest.approx(errors_of(LINE), rel=0.01)
    assert result.dof == 18 and result.converged


def test_a_step_far_above_the_error_does():
    result = fit(bounds=[(-10, 10), Real(-10, 10, step=1)], budget=2000)
    assert result.remarks == ("", "discrete") and result.converged
    assert result.stderr[0] == pytest.approx(np.sqrt(result.fun / 19 / (X @ X)))


@pytest.mark.parametrize("interval", [1, 60])
@pytest.mark.parametrize("seed", range(3))
def test_timestamps_have_the_errors_of_linregress(interval, seed):
    t = 1.7e9 + interval * np.arange(50)
    y = 0.01 * (t - t[0]) + np.random.default_rng(seed).normal(0, 0.1, 50)
    best = stats.linregress(t, y)
    start = [best.slope, best.intercept]
    result = fit(lambda p: p[0] * t + p[1] - y, [(-1, 1), (-1e9, 1e9)], x0=start, budget=30)
    assert result.stderr == pytest.approx(errors_of(best), rel=1e-3) and result.converged


@pytest.mark.parametrize("noise", [0.01, 0.3])
def test_a_narrow_resonance_far_from_zero_is_determined(noise):
    def dip(f, a, f0, w):
        return 1 - a / (1 + ((f - f0) / w) ** 2)

    detuning = np.linspace(-1000, 1000, 101)
    y = dip(detuning, 0.8, 0, 100) + np.random.default_rng(0).normal(0, noise, 101)
    best, covariance = optimize.curve_fit(dip, detuning, y, (0.8, 1, 100))
    bounds, start = [(0, 2), (4e9, 6e9), (1, 1000)], np.add(best, [0, 5e9, 0])
    result = fit(lambda p: dip(5e9 + detuning, *p) - y, bounds, x0=start, budget=60)
    assert result.stderr == pytest.approx(np.sqrt(covariance.diagonal()), rel=0.01)


def test_a_threshold_has_no_slope_and_leaves_the_other_errors_alone():
    x = np.linspace(0, 10, 101)
    y = 2 * (x > 4.23) + np.random.default_rng(0).normal(0, 0.1, 101)
    result = fit(lambda p: p[0] * (x > p[1]) - y, [(0, 5), (0, 10)], budget=1000)
    assert result.remarks == ("", "not smooth; see intervals") and result.dof == 99
    assert result.stderr[0] == pytest.approx(np.sqrt(result.fun / 99 / (x > 4.23).sum()), rel=1e-3)
    assert 4.2 <= result.x[1] < 4.3 and np.isnan(result.stderr[1]) and result.converged


@pytest.mark.parametrize("budget", [30, 2000])
def test_a_model_that_is_rounded_nearly_to_the_noise_keeps_its_errors(budget):
    best, covariance = optimize.curve_fit(decay, T, DECAYED, (2, 0.7))
    result = fit(lambda p: decay(T, *p).round(2) - DECAYED, [(0, 10)] * 2, x0=best, budget=budget)
    assert result.stderr == pytest.approx(np.sqrt(covariance.diagonal()), rel=0.1)


def test_a_model_with_noise_of_its_own_keeps_its_errors():
    best, covariance = optimize.curve_fit(decay, T, DECAYED, (2, 0.7))
    rng = np.random.default_rng(1)
    result = fit(lambda p: rng.normal(decay(T, *p), 1e-3) - DECAYED, x0=best, budget=2000)
    assert result.stderr == pytest.approx(np.sqrt(covariance.diagonal()), rel=0.05)


def test_an_equality_narrows_the_errors():
    y = Y - 1
    result = fit(lambda p: Evaluation(p.sum() * X - y, equalities=[p[0] - p[1]]), budget=2000)
    error = np.sqrt(result.fun / 19 / (X @ X)) / 2
    assert result.covariance == pytest.approx(np.full((2, 2), error**2), rel=1e-4)
    assert (result.dof, result.nvarys, result.converged) == (19, 1, True)


def test_a_curved_equality_gives_the_errors_of_the_model_without_one_variable():
    (a,), ((variance,),) = optimize.curve_fit(lambda t, a: decay(t, a, 1.4 / a), T, DECAYED, 2)
    product = optimize.NonlinearConstraint(np.prod, 1.4, 1.4)
    result = fit(
        lambda p: decay(T, *p) - DECAYED, [(0, 10)] * 2, constraints=product, x0=[a, 1.4 / a]
    )
    assert result.stderr == pytest.approx(np.sqrt(variance) * np.array([1, 1.4 / a**2]), rel=1e-3)


def test_an_active_inequality_does_not_narrow_the_errors():
    slope = LINE.slope - 2 * LINE.stderr
    start = [slope, np.mean(Y - slope * X)]
    result = fit(constraints=lambda p: p[0] - slope, x0=start)
    covariance = result.fun / 18 * np.linalg.inv(DESIGN.T @ DESIGN)
    assert result.covariance == pytest.approx(covariance) and result.converged


@pytest.mark.parametrize("budget", [50, 80])
def test_a_constrained_fit_has_converged_only_at_its_feasible_minimum(budget):
    def constrained(**given):
        total = optimize.LinearConstraint([1, 1], 2.7, 2.7)
        residuals, box = (lambda p: decay(T, *p) - DECAYED), [(0, 10)] * 2
        return fit(residuals, box, constraints=total, budget=budget, config=NO_DESCENTS, **given)

    (a,), _ = optimize.curve_fit(lambda t, a: decay(t, a, 2.7 - a), T, DECAYED, 2)
    assert constrained(x0=[a, 2.7 - a]).converged
    assert not constrained(x0=[1, 1.7]).converged and not constrained().converged


def hubers_errors(residuals, threshold):
    """His H1, as a plain loop."""
    n, p = DESIGN.shape
    influences = [max(-threshold, min(r, threshold)) for r in residuals]
    inside = [abs(r) <= threshold for r in residuals]
    correction = 1 + p / n * np.var(inside) / np.mean(inside) ** 2
    variance = correction**2 * sum(each**2 for each in influences) / (n - p) / np.mean(inside) ** 2
    return np.sqrt(variance * np.linalg.inv(DESIGN.T @ DESIGN).diagonal())


def test_a_robust_loss_has_hubers_errors():
    result = fit(args=(Y + 30 * (X % 7 == 3),), loss="huber", f_scale=0.6)
    assert result.stderr == pytest.approx(hubers_errors(result.residuals, 0.6), rel=1e-6)
    assert result.converged


@pytest.mark.parametrize("loss", ["soft_l1", "huber", "cauchy", "arctan"])
def test_the_size_of_an_outlier_hardly_matters_to_robust_errors(loss):
    near, far = (fit(args=(Y + size * (X == 7),), loss=loss, x0=[2, 1]) for size in (30, 3000))
    assert far.stderr == pytest.approx(near.stderr, rel=0.01)
    assert far.stderr == pytest.approx(errors_of(LINE), rel=0.35)


def test_absolute_robust_errors_follow_sigma_until_outliers_widen_them():
    robust = {"loss": "huber", "f_scale": 1.345, "sigma": 0.5, "absolute_sigma": True}
    plain = 0.5 * np.sqrt(np.linalg.inv(DESIGN.T @ DESIGN).diagonal())
    efficiency = 0.95  # of that threshold, under normal noise
    assert fit(args=(2 * X + 1,), **robust).stderr == pytest.approx(plain / efficiency**0.5, 1e-3)
    spoiled = fit(args=(Y + 30 * (X % 5 == 3),), **robust)
    assert spoiled.stderr == pytest.approx(hubers_errors(spoiled.residuals, 0.5 * 1.345), rel=1e-6)


def test_a_smooth_model_takes_one_round_of_probes():
    points = []
    result = fit(lambda p: points.append(p.copy()) or line(p), budget=None)
    assert points[-5] == pytest.approx(result.x, rel=1e-12)


def test_a_slope_too_noisy_to_give_errors_still_shows_that_the_minimum_is_elsewhere():
    def curve(t, a, k, c):
        return decay(t, a, k) + c

    y = DECAYED + 0.5
    best, covariance = optimize.curve_fit(curve, T, y, (2, 0.7, 0.5))
    astray = best + 8 * covariance[1] / np.sqrt(covariance[1, 1])
    bounds = [(0, 10), (0, 5), (-5, 5)]
    result = fit(lambda p: curve(T, *p).round(2) - y, bounds, x0=astray, budget=38)
    assert not result.converged
