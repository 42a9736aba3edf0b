"""Constrained descents within runs of `auto`: rounded values, integers and curved edges."""

import numpy as np
import pytest
from scipy.optimize import NonlinearConstraint

import diffolve

SEEDS = range(3)
REDUCER = [(2.6, 3.6), (0.7, 0.8), (17, 28), (7.3, 8.3), (7.3, 8.3), (2.9, 3.9), (5, 5.5)]
WHOLE_TEETH = np.arange(7) == 2


def six_digits(value):
    return float(f"{value:.6g}")


def reducer_weight(x):
    width, module, teeth, l1, l2, d1, d2 = x
    gears = 0.7854 * width * module**2 * (3.3333 * teeth**2 + 14.9334 * teeth - 43.0934)
    shafts = 7.4777 * (d1**3 + d2**3) + 0.7854 * (l1 * d1**2 + l2 * d2**2)
    return gears - 1.508 * width * (d1**2 + d2**2) + shafts


def reducer_loads(x):
    """Each must be at most 1."""
    width, module, teeth, l1, l2, d1, d2 = x
    pitch = module * teeth
    return np.array(
        [
            27 / (width * module * pitch),
            397.5 / (width * pitch**2),
            1.93 * l1**3 / (pitch * d1**4),
            1.93 * l2**3 / (pitch * d2**4),
            np.sqrt((745 * l1 / pitch) ** 2 + 16.9e6) / (110 * d1**3),
            np.sqrt((745 * l2 / pitch) ** 2 + 157.5e6) / (85 * d2**3),
            pitch / 40,
            5 * module / width,
            width / (12 * module),
            (1.5 * d1 + 1.9) / l1,
            (1.1 * d2 + 1.9) / l2,
        ]
    )


def least(function, bounds, constraint, seed, budget=400, **arguments):
    result = diffolve.minimize(
        function,
        bounds,
        constraints=[constraint],
        config="auto",
        budget=budget,
        seed=seed,
        **arguments,
    )
    assert result.feasible
    return result.fun


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("most", [330, np.inf])
@pytest.mark.parametrize("area_as", [float, six_digits])
def test_a_can_whose_volume_is_rounded(seed, most, area_as):
    def area(x):
        return area_as(2 * np.pi * x[0] * (x[0] + x[1]))

    volume = NonlinearConstraint(lambda x: six_digits(np.pi * x[0] ** 2 * x[1]), 330, most)
    assert least(area, [(1, 20), (1, 40)], volume, seed) == pytest.approx(264.357, abs=2e-3)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("loads", "whole", "error"),
    [
        (reducer_loads, WHOLE_TEETH, 1e-3),
        (lambda x: np.float32(reducer_loads(x)), None, 0.01),
        (lambda x: reducer_loads(np.float32(x)), WHOLE_TEETH, 0.01),
        (lambda x: np.append(reducer_loads(x)[:5], reducer_loads(x)[5:].round(6)), None, 0.05),
        (lambda x: reducer_loads(x).round(4), None, 1),
    ],
)
@pytest.mark.slow
def test_the_speed_reducer_with_whole_teeth_or_rounded_loads(seed, loads, whole, error):
    found = least(reducer_weight, REDUCER, lambda x: loads(x) - 1, seed, integrality=whole)
    assert found == pytest.approx(2994.471, abs=error)


@pytest.mark.parametrize("seed", SEEDS)
def test_integers_move_through_constraints_that_the_other_variables_can_mend(seed):
    """A pressure vessel, whose plates come in sixteenths of an inch."""

    def cost(x):
        shell, head, radius, length = x / [16, 16, 1, 1]
        plates = 0.6224 * shell * radius * length + 1.7781 * head * radius**2
        return plates + shell**2 * (3.1661 * length + 19.84 * radius)

    def limits(x):
        shell, head, radius, length = x / [16, 16, 1, 1]
        volume = np.pi * radius**2 * (length + 4 / 3 * radius)
        return [0.0193 * radius - shell, 0.00954 * radius - head, 1 - volume / 1_296_000]

    bounds, whole = [(1, 99), (1, 99), (10, 200), (10, 200)], [True, True, False, False]
    assert least(cost, bounds, limits, seed, integrality=whole) == pytest.approx(6059.714, abs=0.01)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_descent_follows_a_winding_edge_on_which_f_falls_slowly(seed):
    def edge(x):
        return np.sin(3 * x[1:]).sum() - x[0]

    def f(x):
        return -edge(x) + 1e-4 * ((x[1:] - 1) ** 2).sum()

    assert least(f, [(-5, 5)] * 4, edge, seed, budget=600) < 1e-8
