import numpy as np
import pytest
from scipy.optimize import curve_fit

import diffolve
from diffolve import ConfigError, Evaluation, Integer, Real

T = np.linspace(0, 4, 30)
BOX, START = [(0, 10), (0.01, 10), (-5, 5)], [2, 1, 0.2]


def model(t, a, k, c):
    return a * np.exp(-k * t) + c


Y = model(T, 3, 1.3, 0.5) + np.random.default_rng(0).normal(0, 0.05, len(T))
BEST, COVARIANCE = curve_fit(model, T, Y, START, xtol=1e-14, ftol=1e-14)


def decay(x):
    return model(T, *x) - Y


def refit(residuals=decay, bounds=BOX, **given):
    return diffolve.fit(residuals, bounds, **{"x0": START, "config": "local"} | given)


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"workers": 2},
        {"asynchronous": 3},
        {"callback": lambda result: None},
        {"x0": [[9, 9, 4], START]},
        {"residuals": lambda x: decay(x.T[:, :, None]), "vectorized": True},
        {
            "residuals": lambda p: model(T, **p) - Y,
            "bounds": {"a": (0, 10), "k": Real(0.01, 10, log=True), "c": (-5, 5)},
            "x0": dict(zip("akc", START, strict=True)),
        },
    ],
)
def test_a_refit_agrees_with_curve_fit(given):
    result = refit(**given)
    assert result.x == pytest.approx(BEST, rel=1e-5)
    assert result.stderr == pytest.approx(np.sqrt(COVARIANCE.diagonal()), rel=0.01)
    assert (result.nit, result.converged, result.stop_reason) == (0, True, "local descent")
    assert result.nfev < 80


def test_it_stays_in_the_basin_of_its_start():
    result = refit(lambda x: [x[0] ** 2 - 1, (x[0] - 1) / 10, 1], [(-3, 3)], x0=[-0.8])
    assert result.x == pytest.approx(-1, abs=0.01)


@pytest.mark.parametrize("first", [(0, 2), (2, 2), Integer(1, 5)])
def test_a_variable_may_be_on_a_bound_fixed_or_discrete(first):
    expected, _ = curve_fit(lambda t, k, c: model(t, 2, k, c), T, Y, START[1:], ftol=1e-14)
    assert refit(bounds=[first, *BOX[1:]]).x == pytest.approx([2, *expected], rel=1e-4)


def test_with_every_variable_fixed_it_gives_the_value_there():
    result = refit(bounds=[(each, each) for each in START])
    assert result.fun == pytest.approx(decay(START) @ decay(START))


def test_it_sees_through_rounding():
    assert refit(lambda x: model(T, *x).round(4) - Y).x == pytest.approx(BEST, rel=0.01)


def test_it_goes_on_from_a_checkpoint(tmp_path):
    refit(checkpoint=tmp_path / "run", callback=lambda result: result.nfev > 10)
    assert refit(checkpoint=tmp_path / "run").x.tolist() == refit().x.tolist()


def test_a_budget_that_cuts_it_short_can_be_raised(tmp_path):
    assert not refit(x0=[9, 9, 4], budget=40, checkpoint=tmp_path / "run").converged
    result = refit(x0=[9, 9, 4], budget=400, checkpoint=tmp_path / "run")
    assert result.x == pytest.approx(BEST, rel=1e-5)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"x0": None}, "'local' .* needs x0"),
        ({"constraints": lambda x: x[0] - 9}, "'local' cannot serve constraints"),
        ({"residuals": lambda x: Evaluation(decay(x), [-1])}, "'local' cannot serve constraints"),
    ],
)
def test_what_it_cannot_serve_is_refused_by_name(given, message):
    with pytest.raises(ConfigError, match=message):
        refit(**given)


def test_it_is_refused_outside_a_fit():
    with pytest.raises(ConfigError, match=r"'local' .* only a fit"):
        diffolve.minimize(np.sum, BOX, x0=START, config="local")


@pytest.mark.parametrize("seed", range(5))
def test_a_rounded_model_ends_within_the_errors_of_the_smooth_minimum(seed):
    y = np.random.default_rng(seed).normal(model(T, 3, 1.3, 0.5), 0.05)
    best, covariance = curve_fit(model, T, y, START)
    result = refit(lambda x: model(T, *x).round(2) - y)
    assert (abs(result.x - best) < np.sqrt(np.diag(covariance))).all()


@pytest.mark.parametrize("config", ["local", None])
@pytest.mark.parametrize(("centre", "width"), [(5e9, 100), (1.7e9, 30), (3e14, 2e6)])
def test_a_narrow_resonance_far_from_zero_fits_as_it_does_at_zero(centre, width, config):
    def dip(f, depth, middle, half_width):
        return 1 - depth / (1 + ((f - middle) / half_width) ** 2)

    offsets = np.linspace(-10, 10, 101) * width
    y = np.random.default_rng(1).normal(dip(offsets, 0.8, 0, width), 0.01)
    best, covariance = curve_fit(dip, offsets, y, [0.8, width / 10, width])
    errors = np.sqrt(np.diag(covariance))
    result = refit(
        lambda x: dip(centre + offsets, *x) - y,
        [(0, 2), (0.8 * centre, 1.2 * centre), (width / 100, 10 * width)],
        x0=[0.8, centre, width],
        config=config,
        budget=2000,
        seed=1,
    )
    assert (abs(result.x - [0, centre, 0] - best) < 0.02 * errors).all()
    assert result.stderr == pytest.approx(errors, rel=0.01)
