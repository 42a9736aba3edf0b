import pickle

import numpy as np
import pytest
from scipy import stats

import diffolve
from diffolve import Choice, Optimizer, Real

T = np.linspace(0, 10, 50)
NOISE = np.random.default_rng(0).normal(0, 0.01, len(T))


def alternatives_of(residuals, bounds, seed=1, **given):
    result = diffolve.fit(residuals, bounds, seed=seed, **given)
    return result, result.alternatives


def absorption(ka, ke, volume):
    return 10 * ka / (volume * (ka - ke)) * (np.exp(-ke * T) - np.exp(-ka * T))


def two_decays(a, k, b, rate):
    return a * np.exp(-k * T) + b * np.exp(-rate * T)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("noise", [NOISE, 0], ids=["noisy", "exact"])
@pytest.mark.parametrize(
    ("model", "minima", "bounds"),
    [
        (absorption, [[0.3, 1.5, 1], [1.5, 0.3, 5]], [(0.01, 5), (0.01, 5), (0.1, 20)]),
        (two_decays, [[1, 0.3, 3, 2], [3, 2, 1, 0.3]], [(0, 10), (0.01, 5)] * 2),
    ],
)
def test_both_ways_to_write_one_curve_are_reported(model, minima, bounds, noise, seed):
    y = model(*minima[0]) + noise
    result, (other,) = alternatives_of(lambda x: model(*x) - y, bounds, seed)
    found = sorted([result.x.tolist(), [*other.x]])
    assert np.array(found) == pytest.approx(np.array(minima), rel=0.05)
    assert other.same_model and other.fun == pytest.approx(result.fun, abs=1e-9)


@pytest.mark.parametrize(("share", "count"), [(0.9, 1), (1.1, 0)])
@pytest.mark.parametrize("known", [False, True])
def test_the_region_is_that_of_the_f_test_or_for_a_known_scatter_chi_squared(known, share, count):
    # The minima are at 1 and -1, and only the last residual tells them apart. Data that are left
    # out are no degrees of freedom.
    noise = 50 * (NOISE - NOISE.mean())
    by_f_test = (noise @ noise) * stats.f.ppf(0.95, 1, len(noise)) / len(noise)
    rise = share * (stats.chi2.ppf(0.95, 1) if known else by_f_test)

    def residuals(x):
        return [*(50 * (x[0] ** 2 - 1) + noise), *np.zeros(100), np.sqrt(rise) * (x[0] - 1) / 2]

    result, others = alternatives_of(residuals, [(-3, 3)], sigma=1.0, absolute_sigma=known)
    assert result.x == pytest.approx(1) and len(others) == count
    for other in others:
        assert other.x == pytest.approx([-1], abs=1e-3) and not other.same_model
        assert other.fun == pytest.approx(result.fun + rise, rel=1e-3)


@pytest.mark.parametrize("noise", [NOISE, 0], ids=["noisy", "exact"])
@pytest.mark.parametrize(
    ("height", "count"),
    [
        (lambda a, b: a * b, 0),
        (lambda a, b: a + b, 0),
        (lambda a, b: a, 0),
        (lambda a, b: (a - 5) ** 2, 1),
    ],
)
def test_a_flat_valley_or_an_idle_variable_is_one_minimum(height, count, noise):
    def residuals(x):
        return height(*x[:2]) * np.exp(-x[2] * T) - 2 * np.exp(-0.7 * T) - noise

    assert len(alternatives_of(residuals, [(0, 10), (0, 3), (0, 5)])[1]) == count


def decay(x):
    return x[0] * np.exp(-x[1] * T) - 2 * np.exp(-0.7 * T) - NOISE


def test_descents_that_a_constraint_or_rounding_stops_are_no_alternatives():
    bounds = [(0, 10), (0, 5)]
    assert not alternatives_of(decay, bounds, budget=3000, constraints=lambda x: sum(x) - 2.5)[1]
    assert not alternatives_of(lambda x: decay(x).round(2), bounds, budget=3000)[1]


def test_a_choice_is_an_alternative_only_if_it_changes_the_residuals():
    space = {"a": (0, 10), "tilt": Choice([0, 1e-4]), "idle": Choice([*"abc"])}
    _, (other,) = alternatives_of(lambda p: decay([p["a"], 0.7]) + p["tilt"] * T, space)
    assert not other.same_model


def test_the_minima_are_stored_without_their_residuals():
    t = np.linspace(0, 1, 20_000)
    optimizer = Optimizer([(-3, 3)], residuals=True, budget=600, seed=1)
    while not optimizer.done:
        optimizer.tell([(x[0] ** 2 - 1) * t + np.cos(1e4 * t) for x in optimizer.ask()])
    stored = pickle.dumps(optimizer)
    assert len(pickle.loads(stored).result().alternatives) == 1
    assert len(stored) < 8 * t.nbytes


def test_the_two_ends_of_a_periodic_variable_are_one_point():
    phase = Real(0, 2 * np.pi, periodic=True)
    assert not alternatives_of(lambda x: np.sin(T + x[0]) - np.sin(T), [phase])[1]


def test_a_start_on_the_hill_between_two_minima_is_no_alternative():
    # The slope is 0 at x = 0, and the minima at 1 and -1 are more than a standard error away.
    noise = np.resize([1.0, -1.0], 400)
    result, others = alternatives_of(
        lambda x: [3 * x[0], x[0] ** 2 - 5.5, *noise], [(-3, 3)], x0=[0]
    )
    assert [each.x[0] for each in others] == pytest.approx([-result.x[0]], abs=0.05)
