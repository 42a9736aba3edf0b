import pickle

import numpy as np
import pytest
from scipy import optimize, special

import diffolve
from diffolve import ConfigError, Evaluation, Optimizer, Real, Simplex

SAMPLE = np.random.default_rng(0).normal(3, 2, 200)
BEST = np.array([SAMPLE.mean(), SAMPLE.std()])
ERRORS = SAMPLE.std() / np.sqrt([200, 400])
BOX = [(-10, 10), (0.1, 10)]
COUNTS = np.array([50, 30, 20])
SHARES = COUNTS / 100
SHARE_COVARIANCE = (np.diag(SHARES) - np.outer(SHARES, SHARES)) / 100


def normal(p):
    return np.sum(np.square((SAMPLE - p[0]) / p[1]) / 2 + np.log(p[1]))


def fit(function=normal, bounds=BOX, **given):
    return diffolve.fit(function, bounds, likelihood=True, **{"budget": 150, "seed": 1} | given)


def test_it_ends_by_itself_with_the_textbook_errors():
    result = fit(budget=None)
    assert result.stop_reason == "confirmed" and result.nfev < 5000 and result.converged
    assert result.x == pytest.approx(BEST, rel=1e-5)
    assert result.stderr == pytest.approx(ERRORS, rel=1e-4)
    assert (result.dof, result.ndata, result.aic) == (None, None, 2 * result.fun + 4)
    assert "dof" not in str(result) and "not measured" not in str(result)
    assert f"{result.stderr[0]:.4g}" in str(result)


@pytest.mark.parametrize(
    "given",
    [
        {"function": lambda p: normal(p) + 1e12},
        {"function": lambda p: np.float32(normal(p))},
        {"function": lambda p: normal(p) if p[1] < 2 else np.nan},
        {"function": lambda x: [*map(normal, x)], "vectorized": True},
        {"bounds": [(-1e9, 1e9), Real(1e-6, 1e6, log=True)]},
        {"bounds": [(BEST[0] - 0.01, 10), (0.1, BEST[1] + 0.01)], "budget": 300},
        {"bounds": [Real(-10, 10, step=0.001), (0.1, 10)], "x0": [BEST[0].round(3), BEST[1]]},
        {"constraints": lambda p: p[0] - 9},
        {"asynchronous": 3},
    ],
)
def test_every_way_to_fit_gives_the_same_errors(given):
    result = fit(**{"x0": BEST} | given)
    assert result.stderr == pytest.approx(ERRORS, rel=0.01) and result.converged


@pytest.mark.parametrize(("origin", "unit"), [(0, 1e-15), (0, 1e12), (5e9, 1), (-BEST[0], 1)])
def test_the_errors_do_not_depend_on_origins_and_units(origin, unit):
    bounds = [(-1e10 * unit, 1e10 * unit), (0.1 * unit, 10 * unit)]
    shift = np.array([origin, 0])
    result = fit(lambda p: normal((p - shift) / unit), bounds, x0=BEST * unit + shift)
    assert result.stderr / unit == pytest.approx(ERRORS, rel=0.01)


def test_strongly_correlated_variables_have_the_errors_of_the_information_matrix():
    year = np.linspace(2000, 2020, 200)
    design = np.column_stack([year, np.ones(200)])
    hit = np.random.default_rng(0).random(200) < special.expit((year - 2010) / 4)

    def logistic(p):
        return np.sum(np.logaddexp(0, design @ p) - hit * (design @ p))

    slope, middle = optimize.minimize(lambda q: logistic([q[0], -q[0] * q[1]]), [0.2, 2010]).x
    result = fit(logistic, [(-5, 5), (-1e4, 1e4)], x0=[slope, -slope * middle])
    chance = special.expit(design @ result.x)
    information = design.T * chance * (1 - chance) @ design
    assert result.covariance == pytest.approx(np.linalg.inv(information), rel=0.01)


def test_shares_have_the_multinomial_covariance_by_a_simplex_or_an_equality():
    simplex = fit(
        lambda p: -special.xlogy(COUNTS, p["w"]).sum(), {"w": Simplex(3)}, x0={"w": SHARES}
    )
    total = optimize.LinearConstraint([1, 1, 1], 1, 1)
    equality = fit(lambda w: -COUNTS @ np.log(w), [(0.01, 1)] * 3, constraints=total, x0=SHARES)
    for result in (simplex, equality):
        assert result.covariance == pytest.approx(SHARE_COVARIANCE, rel=0.01)
        assert result.nvarys == 2 and result.converged


def test_the_bend_of_an_equality_counts():
    def on_a_circle(p):
        return Evaluation(-100 * (0.6 * p[0] + 0.8 * p[1]), equalities=[p @ p - 1])

    result = fit(on_a_circle, [(-2, 2)] * 2, x0=[0.6, 0.8])
    assert result.stderr == pytest.approx([0.08, 0.06], rel=0.01) and result.converged


@pytest.mark.parametrize(
    ("function", "start", "remarks"),
    [
        (lambda p: normal(p), 1, ("", "", "not determined")),
        (lambda p: normal([p[0] * p[2], p[1]]), 1, ("not determined", "", "not determined")),
        (lambda p: normal(p) + 5 * p[2], 0, ("", "", "at lower bound")),
        (lambda p: normal(p) + 9 * np.log1p(p[2]), 0, ("", "", "at lower bound")),
        (lambda p: normal(p) + 50 * abs(p[2] - 1), 1, ("", "", "not smooth; see intervals")),
    ],
)
def test_a_variable_without_an_ordinary_error_gets_a_remark(function, start, remarks):
    result = fit(function, [*BOX, (0, 3)], x0=[*BEST, start], budget=300)
    assert result.remarks == remarks and result.converged
    assert result.stderr[1] == pytest.approx(ERRORS[1], rel=0.01)


def test_a_search_that_was_cut_short_says_so():
    short = fit(budget=70, config="DE/rand/1/bin", bounds=[(-100, 100), (0.1, 100)])
    assert not short.converged and "converged: False" in str(short)
    stopped = fit(callback=lambda result: True)
    assert stopped.remarks == ("not measured",) * 2 and "unfinished" in str(stopped)
    with pytest.raises(ConfigError, match="at least 59"):
        fit(budget=58)


def test_ask_and_tell_resume_at_any_moment():
    optimizer = Optimizer(BOX, likelihood=True, budget=150, seed=1, x0=BEST)
    while not optimizer.done:
        optimizer.tell([normal(x) for x in optimizer.ask()[:5]])
        optimizer = pickle.loads(pickle.dumps(optimizer))
    assert optimizer.result().to_dict() == fit(x0=BEST).to_dict()
