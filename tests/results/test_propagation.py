import pickle

import numpy as np
import pytest

from diffolve import Choice, Integer, Real
from support.curves import SPACE, START, T, Y, decay, fitted


def by_formula(gradient, result):
    return np.sqrt(np.einsum("i...,ij,j...->...", gradient, result.covariance, gradient))


def test_a_number_and_a_band_follow_the_delta_method():
    result = pickle.loads(pickle.dumps(fitted()))
    a, k = result.x
    ratio = result.propagate(lambda p: p["a"] / p["k"])
    assert ratio == pytest.approx((a / k, by_formula([1 / k, -a / k**2], result)), rel=1e-4)
    assert type(ratio[0]) is type(ratio[1]) is float
    curve, band = result.propagate(lambda p: decay(T, **p))
    np.testing.assert_allclose(band, by_formula([curve / a, -T * curve], result), rtol=1e-4)


def test_a_complex_value_has_an_error_for_each_part():
    result = fitted(space=[(0, 10), (0, 10)], x0=[2, 0.7])
    _, error = result.propagate(lambda x: x[0] + 1j * x[1])
    assert [error.real, error.imag] == pytest.approx(result.stderr)


def test_a_variable_far_from_zero_keeps_its_small_error():
    space, start = SPACE | {"a": (5e9, 5e9 + 10)}, START | {"a": 5e9 + 2}
    result = fitted(lambda t, a, k: decay(t, a - 5e9, k), space=space, x0=start)
    value, error = result.propagate(lambda p: np.exp(p["a"] - 5e9))
    assert error == pytest.approx(value * result.stderr[0], rel=1e-2)


def test_a_line_over_timestamps_has_its_band_although_the_correlation_rounds_to_one():
    times = 1.7e9 + np.arange(30.0)
    result = fitted(lambda t, a, b: a * t + b, times, Y, [(-1, 1), (-1e9, 1e9)], None, budget=1500)
    _, error = result.propagate(lambda x: x[0] * times.mean() + x[1])
    assert error == pytest.approx(np.sqrt(result.fun / 28 / 30), rel=1e-2)


def test_a_finely_stepped_variable_carries_its_error():
    space, start = SPACE | {"a": Integer(0, 9999)}, {"a": 2088, "k": 0.7}
    result = fitted(lambda t, a, k: decay(t, a / 1000, k), space=space, x0=start)
    assert result.propagate(lambda p: p["a"] / 1000 / p["k"]) == pytest.approx(
        fitted().propagate(lambda p: p["a"] / p["k"]), rel=1e-2
    )


def test_the_function_is_never_called_beyond_a_near_bound():
    free = fitted()
    top = free.x[0] + 0.015 * free.stderr[0]
    result = fitted(space=SPACE | {"a": (0, top)})
    value, error = result.propagate(lambda p: np.sqrt(top - p["a"]))
    assert error == pytest.approx(result.stderr[0] / (2 * value), rel=1e-2)


@pytest.mark.parametrize(
    ("kind", "effect", "expected"),
    [
        (Real(0, 1), 0, np.inf),
        (Real(0, 1), 5, np.nan),
        (Integer(0, 3), 5, np.nan),
        (Choice([0, 1]), 5, np.nan),
    ],
)
def test_only_values_that_depend_on_a_remarked_variable_lose_their_error(kind, effect, expected):
    def model(t, a, k, u):
        return decay(t, a, k) + effect * u

    start = START | {"u": 0 if effect else 0.5}
    result = fitted(model, y=Y - 0.2, space=SPACE | {"u": kind}, x0=start)
    _, errors = result.propagate(lambda p: [p["a"], p["a"] + (p["u"] > 0.5)])
    np.testing.assert_allclose(errors, [result.stderr[0], expected], rtol=1e-6)


def test_fixed_variables_and_constants_add_no_error():
    result = fitted(space={"a": (2, 2), "k": 0.7, "c": (-1, 1)}, x0=None, budget=100, model=_offset)
    assert result.propagate(lambda p: p["a"] * p["k"]) == (1.4, 0)


def _offset(t, a, k, c):
    return decay(t, a, k) + c
