import json
import pickle
import tracemalloc
import zlib

import numpy as np
import pytest
from scipy.optimize import curve_fit

import diffolve
from diffolve import Choice, ConfigError, Evaluation, Integer, Optimizer, Real, Simplex
from support.runs import as_if_unbroken

T = np.linspace(0, 4, 30)
NOISE = np.random.default_rng(0).normal(0, 0.05, len(T))
BOX = [(0, 10), (0.01, 10), (-5, 5)]


def model(t, a, k, c):
    return a * np.exp(-k * t) + c


Y = model(T, 3, 1.3, 0.5) + NOISE
BEST, COVARIANCE = curve_fit(model, T, Y, (3, 1, 0.5), xtol=1e-14, ftol=1e-14)
ERRORS = np.sqrt(COVARIANCE.diagonal())


def decay(x):
    return model(T, *x) - Y


def fit(residuals=decay, bounds=BOX, **given):
    return diffolve.fit(residuals, bounds, **{"budget": 400, "seed": 1} | given)


def test_a_line_has_the_textbook_covariance():
    y = 2 * T - 1 + NOISE
    design = np.column_stack([T, np.ones(len(T))])
    best, (least,), *_ = np.linalg.lstsq(design, y)
    result = fit(lambda x: design @ x - y, [(-10, 10)] * 2)
    covariance = least / (len(T) - 2) * np.linalg.inv(design.T @ design)
    assert (result.fun, result.dof, result.converged) == (pytest.approx(least), 28, True)
    assert result.x == pytest.approx(best)
    assert result.covariance == pytest.approx(covariance)
    assert result.correlation[0, 1] == pytest.approx(-T.mean() / np.sqrt((T**2).mean()))
    assert "x[0] and x[1] -0.8" in str(result) and f"{result.stderr[0]:.4g}" in str(result)
    assert json.loads(json.dumps(result.to_dict()))["stderr"] == result.stderr.tolist()


@pytest.mark.parametrize(
    "given",
    [
        {"config": "lshade"},
        {"config": {"preset": "DE/rand/1/bin", "update": "immediate"}},
        {"config": {"stopping": {"name": "target", "value": 0.0457}}},
        {"asynchronous": 5},
        {"workers": 2},
        {"cache": True},
        {"x0": [3, 1, 0.5], "budget": 120},
        {"constraints": lambda x: x[0] - 9},
        {"residuals": lambda x: decay(x.T[:, :, None]), "vectorized": True},
        {"residuals": lambda x: Evaluation(decay(x), [x[0] - 9], outputs={"a": x[0]})},
        {"residuals": lambda x: decay(x).view(complex)},
        {"residuals": lambda x: decay(x).reshape(5, 6).tolist()},
        {"residuals": lambda x: decay(x) if x[1] < 2 else np.nan},
        {"residuals": lambda x: decay(x) if x[1] < 2 else 1 / 0, "on_error": "skip"},
        {"residuals": lambda x: decay(x) * 1e-30},
        {"bounds": [(-1e6, 1e6), (0, 100), (-1e9, 1e9)], "budget": 1500},
        {"bounds": [Real(1e-3, 1e3, log=True), Real(1e-3, 1e3, log=True), Real(-5, 5)]},
        {"residuals": lambda x: model(T, *x).astype(np.float32) - Y, "budget": 800},
        {"residuals": lambda x: model(T, *x).round(4) - Y, "budget": 800},
    ],
)
def test_every_way_to_fit_agrees_with_curve_fit(given):
    result = fit(**given)
    assert result.nfev <= given.get("budget", 400)
    assert (abs(result.x - BEST) < 0.3 * ERRORS).all()
    assert result.stderr == pytest.approx(ERRORS, rel=0.02)


@pytest.mark.parametrize(
    ("origin", "unit", "bounds"),
    [
        ([0, 2.4e6, 0], 1, [(0, 10), (2.4e6, 2.4e6 + 100), (-5, 5)]),
        ([0, 0, 1e7], 1, [(0, 10), (0, 1000), (0, 1e8)]),
        (0, [1, 1e-15, 1], [(0, 10), (0, 1), (-5, 5)]),
        (0, [1, 1e-15, 1], [(0, 10), (-1, 1), (-5, 5)]),
    ],
)
def test_the_errors_do_not_depend_on_origins_and_units(origin, unit, bounds):
    with np.errstate(over="ignore", invalid="ignore"):
        result = fit(
            lambda x: decay((x - origin) / unit), bounds, x0=BEST * unit + origin, budget=60
        )
    assert result.stderr / unit == pytest.approx(ERRORS, rel=0.01) and result.converged


@pytest.mark.parametrize("decimals", [2, 3])
def test_a_rounded_model_gets_about_the_right_errors_or_none(decimals):
    def growth(t, rate, top, start):
        return top / (1 + (top / start - 1) * np.exp(-rate * t))

    for seed in range(4):
        y = growth(T, 2, 5, 0.2) + np.random.default_rng(seed).normal(0, 0.05, len(T))
        best, covariance = curve_fit(growth, T, y, (2, 5, 0.2))
        bounds = [(0.1, 5), (1, 10), (0.01, 1)]
        result = fit(lambda x, y=y: growth(T, *x).round(decimals) - y, bounds, x0=best, budget=40)
        ratios = result.stderr / np.sqrt(covariance.diagonal())
        assert ratios.min() > 0.75 if decimals == 2 else abs(ratios - 1).max() < 0.05


def test_many_weak_residuals_determine_a_narrow_peak():
    t = np.linspace(-2, 2, 20_000)
    y = np.exp(-np.square(t / 0.3)) + np.resize([25, -25], len(t))
    result = fit(lambda x: np.exp(-np.square((t - x) / 0.3)) - y, [(-50, 50)], x0=[0], budget=40)
    z = (t - result.x) / 0.3
    slope = np.linalg.norm(2 * z / 0.3 * np.exp(-z * z))
    assert result.stderr == pytest.approx(np.sqrt(result.fun / result.dof) / slope, rel=0.01)


def test_fixed_discrete_and_absent_variables_are_left_out():
    space = {
        "a": (0, 10),
        "k": (1.3, 1.3),
        "power": Integer(1, 3),
        "kind": Choice(["plain", "sloped"]),
        "slope": Real(5, 9, when={"kind": "sloped"}),
    }
    shape = np.exp(-1.3 * T)

    def residuals(p):
        return (
            p["a"] * np.exp(-p["k"] * T) ** p["power"] + p.get("slope", 0) * T - 3 * shape - NOISE
        )

    result = fit(residuals, space)
    assert result.remarks == ("", "fixed", "discrete", "discrete", "absent")
    assert result.stderr[:2] == pytest.approx([np.sqrt(result.fun / 29 / (shape @ shape)), 0])


def test_the_shares_of_a_simplex_have_the_errors_of_one_share():
    a, b = np.sin(T), np.cos(T)
    result = fit(lambda p: p["w"] @ [a, b] - 0.3 * a - 0.7 * b - NOISE, {"w": Simplex(2)})
    error = np.sqrt(result.fun / 29 / ((a - b) @ (a - b)))
    assert result.stderr == pytest.approx([error, error], rel=1e-3)
    assert result.correlation[0, 1] == pytest.approx(-1)


def test_a_variable_on_a_bound_gets_no_error():
    result = fit(bounds=[(0, 2.5), *BOX[1:]])
    assert result.remarks == ("at upper bound", "", "") and result.converged
    assert np.isnan(result.stderr).tolist() == [True, False, False]
    assert "at upper bound" in str(result)


def test_a_variable_that_has_all_but_reached_a_bound_is_on_it():
    bounds, config = [(0, 2.5), *BOX[1:]], {"extras": {"name": "levenberg-marquardt", "share": 0}}
    start = fit(bounds=bounds).x - [1e-6, 0, 0]
    result = fit(bounds=bounds, x0=start, budget=40, config=config)
    assert result.x[0] < 2.5 and result.remarks == ("at upper bound", "", "") and result.converged


def test_only_a_constraint_at_the_answer_excuses_a_slope_there():
    config = {"extras": {"name": "levenberg-marquardt", "share": 0}}
    assert not fit(budget=40, config=config, constraints=lambda x: x[0] - 99).converged
    held = fit(bounds=[(0, 2.5), *BOX[1:]]).x
    for start, converged in [(held, True), (held * [1, 1.5, 1], False)]:
        result = fit(budget=40, config=config, x0=start, constraints=lambda x: x[0] - 2.5)
        assert result.converged == converged


@pytest.mark.parametrize("noise", [NOISE, 0])
@pytest.mark.parametrize(
    ("amplitude", "lost"),
    [
        (lambda x: x[0] * x[3], [0, 3]),
        (lambda x: x[0] + x[3] ** 2, [0, 3]),
        (lambda x: x[0], [3]),
    ],
)
def test_what_the_data_do_not_determine_is_said(amplitude, lost, noise):
    y = model(T, 3, 1.3, 0.5) + noise
    result = fit(lambda x: model(T, amplitude(x), *x[1:3]) - y, [*BOX, (0.5, 3)], x0=[2, 1, 1, 1.2])
    assert [i for i, each in enumerate(result.remarks) if each] == lost
    assert not np.isfinite(result.stderr[lost]).any()
    assert result.stderr[1:3] == pytest.approx(ERRORS[1:] * np.any(noise), rel=0.01, abs=1e-8)


def test_too_few_residuals_determine_nothing():
    assert set(fit(lambda x: decay(x)[:3]).remarks) <= {"not determined", "at lower bound"}


def test_a_search_that_was_cut_short_says_so():
    short = fit(budget=40, config={"extras": {"name": "levenberg-marquardt", "share": 0}})
    assert not short.converged and "converged: False" in str(short)
    stopped = fit(callback=lambda result: result.nfev > 100)
    assert stopped.remarks == ("not measured",) * 3 and np.isnan(stopped.stderr).all()


def test_the_intervals_cover_the_truth():
    covered = []
    for seed in range(60):
        y = model(T, 3, 1.3, 0.5) + np.random.default_rng(seed).normal(0, 0.05, len(T))
        result = fit(lambda x, y=y: model(T, *x) - y, x0=[2, 1, 1], budget=110)
        covered += [*(abs(result.x - [3, 1.3, 0.5]) < 2.05 * result.stderr)]
    assert 0.89 < np.mean(covered) < 0.995


@pytest.mark.parametrize("mode", [{}, {"asynchronous": 3}])
def test_ask_and_tell_resume_at_any_moment(mode):
    def finish(optimizer, reload):
        while not optimizer.done:
            optimizer.tell([decay(x) for x in optimizer.ask()[:4]])
            if reload and optimizer.nfev % 7 == 0:
                optimizer = pickle.loads(pickle.dumps(optimizer))
        return optimizer.result().to_dict()

    runs = (Optimizer(BOX, residuals=True, budget=200, seed=1, **mode) for _ in range(2))
    unbroken, resumed = map(finish, runs, (False, True))
    assert unbroken == resumed and None not in unbroken["stderr"]
    assert mode or unbroken == fit(budget=200).to_dict()


@pytest.mark.parametrize("mode", [{}, {"asynchronous": 3}])
def test_a_checkpoint_keeps_the_errors_and_takes_a_larger_budget(tmp_path, mode):
    first = fit(budget=50, checkpoint=tmp_path / "run", **mode)
    assert as_if_unbroken(Optimizer.load(tmp_path / "run").result()) == as_if_unbroken(first)
    assert fit(budget=51, checkpoint=tmp_path / "run", **mode).dof == first.dof
    assert fit(budget=500, checkpoint=tmp_path / "run", **mode).stderr == pytest.approx(
        ERRORS, 0.01
    )
    with pytest.raises(ConfigError, match="with residuals True"):
        diffolve.minimize(lambda x: decay(x) @ decay(x), BOX, checkpoint=tmp_path / "run", **mode)


def test_without_a_budget_it_stops_once_its_descents_agree():
    result = fit(budget=None)
    assert result.stop_reason == "consensus" and result.nfev < 2000
    assert result.x == pytest.approx(BEST, rel=1e-5)
    assert result.stderr == pytest.approx(ERRORS, rel=0.01)
    assert fit(config=result.config, budget=None).to_dict() == result.to_dict()
    assert fit(budget=result.nfev + 300).stop_reason == "budget"
    own = {"stopping": {"generations": {"limit": 1}}}
    assert "consensus" not in str(fit(budget=None, config=own).config)


@pytest.mark.parametrize(
    "residuals",
    [lambda x: model(T, *x) - model(T, 3, 1.3, 0.5), lambda x: model(T, *x).round(5) - Y],
)
def test_descents_agree_on_exact_data_and_on_a_rounded_model(residuals):
    result = fit(residuals, budget=4000, config={"stopping": "consensus"})
    assert result.stop_reason == "consensus"


@pytest.mark.parametrize(
    ("residuals", "bounds"),
    [
        (lambda x: np.sin(x * T) - np.sin(9 * T) - Y, [(0, 20)]),  # many like minima
        (lambda x: (abs(T - x) < 1e-9) - Y, [(0.01, 3.9)]),  # a plateau
    ],
)
def test_there_is_no_consensus_where_a_better_minimum_may_be_unseen(residuals, bounds):
    result = fit(
        residuals, bounds, budget=1500, config={"stopping": {"consensus": {"descents": 4}}}
    )
    assert result.stop_reason == "budget"


def test_among_many_minima_it_stops_at_one_that_stands_out():
    def wave(x):
        return np.sin(x * T) - np.sin(19 * T) - NOISE

    result = fit(wave, [(0, 20)], budget=None)
    assert result.stop_reason == "consensus" and result.nfev < 3000
    assert result.x == pytest.approx(19, abs=0.02)


def test_a_resumed_fit_ends_as_it_was_first_told_to(tmp_path):
    whole, path = fit(budget=None), tmp_path / "open"
    fit(budget=None, checkpoint=path, callback=lambda result: result.nfev > whole.nfev / 2)
    assert as_if_unbroken(fit(budget=None, checkpoint=path)) == as_if_unbroken(whole)
    given = fit(budget=100, checkpoint=tmp_path / "given")
    assert fit(budget=None, checkpoint=tmp_path / "given").config == given.config


def test_memory_does_not_follow_the_budget():
    t = np.linspace(0, 4, 50_000)
    tracemalloc.start()
    fit(lambda x: x[0] * t + x[1] - t, [(-5, 5)] * 2, budget=600, config={"population": 300})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * t.nbytes


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ({"residuals": lambda x: decay(x) @ decay(x)}, ValueError, "not their sum"),
        ({"residuals": lambda x: decay(x)[: 5 + (x[0] > 5)]}, ValueError, "another has"),
        ({"residuals": lambda x: None}, TypeError, "an array of residuals"),
        (
            {"residuals": lambda x: np.ones((3, len(x))), "vectorized": True},
            ValueError,
            "a row for each",
        ),
        ({"budget": 30}, ConfigError, "at least 38"),
    ],
)
def test_mistakes_are_named(given, error, message):
    with pytest.raises(error, match=message):
        fit(**given)


@pytest.mark.parametrize("given", [{"budget": 900}, {"budget": None}])
def test_scattered_failures_cost_neither_the_errors_nor_the_stop(given):
    def failing(x):
        return np.nan if zlib.crc32(x.tobytes()) % 100 < 15 else decay(x)

    for seed in range(4):
        result = fit(failing, seed=seed, **given)
        assert result.stderr == pytest.approx(ERRORS, rel=0.02) and result.converged
        assert result.nfev < 2500


def test_a_model_that_fails_all_round_the_answer_is_named_as_the_cause():
    result = fit(lambda x: decay(x) if (x == BEST).all() else np.nan, x0=BEST, budget=100)
    assert result.remarks == ("not measured",) * 3 and "fails beside x" in str(result)


def test_a_fit_that_always_fails_has_no_errors():
    result = fit(lambda x: np.nan, budget=100)
    assert not result.feasible and np.isnan(result.stderr).all()
