"""The pieces of a quasi-Newton descent: slopes, curvature, the step and the line search."""

import numpy as np
import pytest
from scipy import optimize

from diffolve import Box
from diffolve_auto import linearize
from diffolve_auto.hessian import Hessian, InverseHessian
from diffolve_auto.line import Line
from diffolve_auto.probes import Probes
from diffolve_auto.quadratic import best_step, plain_step
from diffolve_auto.recent import RecentCurvature


def box_of(bounds, integers=()):
    lower, upper = np.array(bounds, float).T
    return Box(lower, upper, np.isin(np.arange(len(bounds)), integers))


def slopes_of(function, box, x, both_sides):
    x = np.array(x, float)
    probes = Probes(linearize.positions(box, x, both_sides))
    points = probes.next_batch(box, x)
    assert box.contains(points)
    whole = probes.collect(box, points, np.array([function(point) for point in points]))
    return linearize.slopes(box, x, np.array(function(x)), *whole)


@pytest.mark.parametrize("both_sides", [False, True])
@pytest.mark.parametrize("x", [(0.3, 2), (0, 1), (-1, 0.5), (1, 8.5)])
def test_slopes_are_derivatives_in_box_widths(x, both_sides):
    box, (a, b) = box_of([(-1, 1), (0.5, 8.5)]), x
    found = slopes_of(lambda x: [np.exp(x[0]) * x[1], x[0] - x[1] ** 3], box, x, both_sides)
    exact = np.array([[np.exp(a) * b, np.exp(a)], [1, -3 * b**2]])
    assert found == pytest.approx(exact * [2, 8], rel=1e-5)


@pytest.mark.parametrize("ends", [(1e9, 1e9 + 1e-6), (-1e300, 1e300), (0, 1e-300)])
def test_probes_move_in_awkward_boxes(ends):
    width = ends[1] - ends[0]
    for x in ends:
        found = slopes_of(lambda x: [(x[0] - ends[0]) / width], box_of([ends]), [x], False)
        assert found.item() == pytest.approx(1, rel=1e-4)


def test_fixed_and_integer_variables_are_not_probed():
    box, x = box_of([(2, 2), (0, 1), (-0.5, 3.5)], integers=[2]), np.array([2, 0.5, 1.2])
    points = Probes(linearize.positions(box, x, True)).next_batch(box, x)
    assert (points != x).tolist() == [[False, True, False]] * 2


def test_the_probes_of_many_variables_come_in_batches_of_bounded_size(rng):
    d = 1700
    box, x, gradient = box_of([(0, 1)] * d), rng.random(d), rng.normal(size=d)
    probes, whole = Probes(linearize.positions(box, x, True, 1e-4)), None
    while whole is None:
        points = probes.next_batch(box, x)
        assert 0 < points.size <= 2_000_000
        whole = probes.collect(box, points, points @ gradient)
    assert linearize.slopes(box, x, x @ gradient, *whole)[0] == pytest.approx(gradient, abs=1e-7)
    assert not probes.done


@pytest.mark.parametrize(("both_sides", "slope"), [(False, 0), (True, 6)])
def test_a_failed_probe_is_left_out(both_sides, slope):
    def cliff(x):
        return [np.inf if x[0] > 0 else 3 * x[0]]

    assert slopes_of(cliff, box_of([(-1, 1)]), [0], both_sides).item() == pytest.approx(slope)


def model(seed, d=5):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(d, d))
    return rng, root @ root.T + np.eye(d), 5 * rng.normal(size=d)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("fresh", [True, False])
def test_an_update_is_scaled_bfgs_and_meets_the_secant_condition(seed, fresh):
    rng, matrix, _ = model(seed)
    step = rng.normal(size=5)
    change = rng.uniform(0.3, 2) * matrix @ step + rng.normal(size=5) / 10
    hessian = Hessian(matrix.copy(), fresh)
    hessian.learn(step, change)
    assert hessian.matrix @ step == pytest.approx(change)
    ratio = step @ change / (step @ matrix @ step)
    oracle = optimize.BFGS(init_scale=matrix * (ratio / 2 if fresh else min(ratio, 1)))
    oracle.initialize(5, "hess")
    oracle.update(step, change)
    assert hessian.matrix == pytest.approx(oracle.get_matrix())


@pytest.mark.parametrize("seed", range(5))
def test_negative_curvature_is_damped(seed):
    _, matrix, step = model(seed)
    hessian = Hessian(matrix.copy())
    hessian.learn(step, -step)
    assert np.linalg.eigvalsh(hessian.matrix).min() > 0
    assert step @ hessian.matrix @ step == pytest.approx(0.2 * step @ matrix @ step)


@pytest.mark.parametrize("seed", range(20))
def test_the_constrained_step_is_scipys(seed):
    rng, hessian, gradient = model(seed)
    low, high, jacobian = -rng.random(5), rng.random(5), rng.normal(size=(3, 5))
    values = -jacobian @ rng.uniform(low, high) - rng.random(3) / 5
    step, multipliers = best_step(hessian, gradient, jacobian, values, low, high)
    expected = optimize.minimize(
        lambda s: s @ hessian @ s / 2 + gradient @ s,
        np.zeros(5),
        jac=lambda s: hessian @ s + gradient,
        method="SLSQP",
        bounds=optimize.Bounds(low, high),
        constraints=optimize.LinearConstraint(jacobian, ub=-values),
        tol=1e-13,
    )
    assert step == pytest.approx(expected.x, abs=1e-5)
    inside = (low + 1e-9 < step) & (step < high - 1e-9)
    assert (hessian @ step + gradient + multipliers @ jacobian)[inside] == pytest.approx(
        0, abs=1e-8
    )
    assert multipliers * (values + jacobian @ step) == pytest.approx(0, abs=1e-8)
    assert multipliers.min() >= 0


@pytest.mark.parametrize("seed", range(20))
def test_without_constraints_the_step_is_newtons_in_the_free_variables(seed):
    _, hessian, gradient = model(seed)
    inverse = InverseHessian(np.zeros((5, 5)), np.linalg.inv(hessian), 1.0)
    step = inverse.newton_step(gradient, np.arange(5) < 2, np.arange(5) == 2)
    assert min(step[0], step[1], -step[2]) >= 0 > gradient @ step
    assert step[3:].all()
    assert (hessian @ step + gradient)[step != 0] == pytest.approx(0, abs=1e-10)


@pytest.mark.parametrize("seed", range(5))
def test_the_inverse_is_bfgs_from_a_guess_that_suits_the_latest_step(seed):
    rng, matrix, gradient = model(seed)
    steps = rng.normal(size=(3, 5))
    # The curvature grows, so that the learnt part is never stretched.
    changes = [10**i * matrix @ step for i, step in enumerate(steps)]
    ours = InverseHessian.guess(gradient)
    scale = 5 * (steps[-1] @ steps[-1]) / (steps[-1] @ changes[-1])
    oracle = optimize.BFGS(init_scale=scale)
    oracle.initialize(5, "inv_hess")
    for step, change in zip(steps, changes, strict=True):
        ours.learn(step, change)
        oracle.update(step, change)
    ours.learn(steps[0], -steps[0])  # negative curvature teaches nothing
    free = np.zeros(5, bool)
    assert ours.newton_step(gradient, free, free) == pytest.approx(-oracle.dot(gradient))


def recent_and_its_matrix(rng, matrix):
    """A limited-memory model after three steps, and the Hessian that plain BFGS makes of them."""
    recent, steps = RecentCurvature(1.0), rng.normal(size=(3, len(matrix)))
    last = matrix @ steps[-1]
    oracle = optimize.BFGS(init_scale=last @ last / (steps[-1] @ last))
    oracle.initialize(len(matrix), "hess")
    for step in steps:
        recent.learn(step, matrix @ step)
        oracle.update(step, matrix @ step)
    return recent, oracle.get_matrix()


@pytest.mark.parametrize("seed", range(5))
def test_limited_memory_takes_the_steps_of_its_matrix_where_no_bound_holds(seed):
    rng, matrix, gradient = model(seed, d=12)
    recent, hessian = recent_and_its_matrix(rng, matrix)
    free, wide = np.zeros(12, bool), np.full(12, 100.0)
    assert hessian @ recent.newton_step(gradient, free, free) == pytest.approx(-gradient)
    problem = gradient, rng.normal(size=(4, 12)), rng.normal(size=4), -wide, wide
    for ours, exact in zip(recent.best_step(*problem), best_step(hessian, *problem), strict=True):
        assert ours == pytest.approx(exact, abs=1e-8)


@pytest.mark.parametrize("seed", range(10))
def test_limited_memory_keeps_to_the_bounds_and_the_constraints(seed):
    rng, matrix, gradient = model(seed, d=12)
    low, high, jacobian = -rng.random(12) / 2, rng.random(12) / 2, rng.normal(size=(3, 12))
    problem = gradient, jacobian, -jacobian @ rng.uniform(low, high), low, high
    plain, exact = plain_step(0.1, *problem), best_step(10 * np.eye(12), *problem)
    assert np.concatenate(plain) == pytest.approx(np.concatenate(exact), abs=1e-5)
    step, _ = recent_and_its_matrix(rng, matrix)[0].best_step(*problem)
    assert (step == step.clip(low, high)).all()
    assert (problem[2] + jacobian @ step).max() < 1e-6


@pytest.mark.parametrize(("violation", "expected"), [(0.8, -0.8), (1.6, -0.8), (500, None)])
def test_a_violation_out_of_reach_need_only_shrink(violation, expected):
    one = np.ones(1)
    found = best_step(np.eye(1), 0 * one, np.eye(1), violation * one, -one, one)
    assert (found and found[0].item()) == pytest.approx(expected)


def searched(function, slope, may_grow=True):
    line = Line(np.ones(1), slope, 1.0, may_grow)
    while line.goes_on_after(np.array([line.length]), np.empty(0), function(line.length)):
        pass
    return line.found and line.found[0].item()


@pytest.mark.parametrize("vertex", [0.001, 0.2, 0.6, 1, 3, 50])
def test_the_line_search_finds_the_vertex_of_a_parabola(vertex):
    assert searched(lambda t: t * (t - 2 * vertex), -2 * vertex) == pytest.approx(vertex)


def test_the_line_search_keeps_its_limits():
    assert searched(lambda t: -t, -1, may_grow=False) == 1
    assert 0 < searched(lambda t: -t if t < 0.01 else np.inf, -1) < 0.01
    assert searched(lambda t: t, -1) is None
