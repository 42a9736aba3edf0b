import math

import numpy as np
import pytest
from scipy import integrate, stats

from diffolve_surrogate.model import Evidence, Posterior
from diffolve_surrogate.promise import log_expected_improvement

UNORDERED = np.array([False, True, False])
SETTINGS = np.array([-0.5, 0.3, 0.1, -1.0, -2.0, -5.0, -0.7])


def points(n, seed):
    x = np.random.default_rng(seed).random((n, 3))
    x[:, 1] = np.floor(3 * x[:, 1]) / 3
    return x


def kernel(rows, columns):
    def entry(a, b):
        steps = np.array([a[0] - b[0], a[1] != b[1], a[2] - b[2]])
        r = math.sqrt(5) * math.hypot(*steps / np.exp(SETTINGS[:3]))
        one, other = a[0] * b[0], a[2] * b[2]
        separable = math.exp(SETTINGS[3]) * (one + other + one**2 + other**2)
        full = math.exp(SETTINGS[4]) * (one + other) ** 2
        return (1 + r + r**2 / 3) * math.exp(-r) + 1 + separable + full

    return np.array([[entry(a, b) for b in columns] for a in rows])


def test_predictions_follow_the_textbook_formulas():
    x, new, y = points(12, 1), points(5, 2), np.random.default_rng(3).random(12)
    inverse = np.linalg.inv(kernel(x, x) + math.exp(SETTINGS[5]) * np.eye(12))
    shared, centred = kernel(new, x), y - y.mean()
    variance = np.diag(kernel(new, new) - shared @ inverse @ shared.T)
    mean, deviation = Posterior.given(x, y[:, None], x[:0], UNORDERED, SETTINGS).predict(new)
    assert mean[:, 0] == pytest.approx(y.mean() + shared @ inverse @ centred)
    assert deviation[:, 0] ** 2 == pytest.approx(variance * (centred @ inverse @ centred) / 12)


def test_pending_points_lower_the_doubt_and_leave_the_mean():
    x, new, y = points(12, 1), points(5, 2), np.random.default_rng(3).random((12, 2))
    before = Posterior.given(x, y, new[:0], UNORDERED, SETTINGS).predict(new)
    after = Posterior.given(x, y, new, UNORDERED, SETTINGS).predict(new)
    assert after[0] == pytest.approx(before[0])
    assert (after[1] < before[1]).all()


def test_the_errors_are_those_of_leaving_each_point_out():
    x, pending, y = points(12, 1), points(3, 2), np.random.default_rng(3).random(12)
    centred, expected = y - y.mean(), []
    for left_out, rest in enumerate(~np.eye(12, dtype=bool)):
        noisy = kernel(x[rest], x[rest]) + math.exp(SETTINGS[5]) * np.eye(11)
        predicted = kernel(x[[left_out]], x[rest]) @ np.linalg.solve(noisy, centred[rest])
        expected.append(centred[left_out] - predicted.item())
    errors = Posterior.given(x, y[:, None], pending, UNORDERED, SETTINGS).errors(12)
    assert errors[:, 0] == pytest.approx(expected)


@pytest.mark.parametrize(("outputs", "warp"), [(1, True), (3, False)])
def test_the_gradient_is_that_of_the_cost(outputs, warp):
    values = np.random.default_rng(3).random((15, outputs))
    cost = Evidence(points(15, 1), values, UNORDERED, warp).cost
    slopes = [(cost(SETTINGS + h)[0] - cost(SETTINGS - h)[0]) / 2e-5 for h in 1e-5 * np.eye(7)]
    assert cost(SETTINGS)[1] == pytest.approx(slopes, abs=1e-5)


@pytest.mark.parametrize("mean", [-12.0, -1.0, 0.0, 3.0, 70.0])
def test_expected_improvement_is_the_mean_of_the_positive_gains(mean):
    ends = max(mean - 20, 0), max(mean, 0) + 20
    area = integrate.quad(lambda gain: gain * stats.norm.pdf(gain, mean, 2), *ends, epsabs=0)[0]
    found = log_expected_improvement(np.array([mean]), np.array([2.0]))
    assert found == pytest.approx(math.log(area), abs=1e-6)
