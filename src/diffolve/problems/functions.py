"""Test functions. Each takes one point (d,) or a batch (n, d), with one point in each row."""

from typing import Any

import numpy as np

from diffolve.authoring.arrays import Floats

_SCHWEFEL_DEPTH = 418.9828872724337  # the greatest x·sin(√|x|) on [-500, 500]


def _positions(x: Floats) -> Floats:
    return np.arange(1.0, x.shape[-1] + 1)


def sphere(x: Floats) -> Any:
    """The sum of squares."""
    return (x * x).sum(axis=-1)


def ellipsoid(x: Floats) -> Any:
    """Squares with weights from 1 to a million."""
    return (np.logspace(0, 6, x.shape[-1]) * x * x).sum(axis=-1)


def ridge(x: Floats) -> Any:
    """Schwefel's problem 1.2: a bowl whose variables are all coupled."""
    return sphere(x.cumsum(axis=-1))


def step(x: Floats) -> Any:
    """A bowl made of plateaus."""
    return sphere(np.floor(x + 0.5))


def zakharov(x: Floats) -> Any:
    """A flat bowl with steep walls."""
    square = (0.5 * _positions(x) * x).sum(axis=-1) ** 2
    return sphere(x) + square + square**2


def rosenbrock(x: Floats) -> Any:
    """A narrow, curved valley."""
    head, tail = x[..., :-1], x[..., 1:]
    return 100 * sphere(tail - head * head) + sphere(1 - head)


def rastrigin(x: Floats) -> Any:
    """A bowl with a regular grid of local minima."""
    return (x * x + 10 * (1 - np.cos(2 * np.pi * x))).sum(axis=-1)


def ackley(x: Floats) -> Any:
    """A rippled plain with one deep funnel."""
    radius = np.sqrt(sphere(x) / x.shape[-1])
    ripple = np.cos(2 * np.pi * x).mean(axis=-1)
    return -20 * np.expm1(-0.2 * radius) - np.e * np.expm1(ripple - 1)


def griewank(x: Floats) -> Any:
    """A wide bowl with fine, coupled ripples."""
    return sphere(x) / 4000 + (1 - np.cos(x / np.sqrt(_positions(x))).prod(axis=-1))


def schwefel(x: Floats) -> Any:
    """Schwefel's problem 2.26: the best minimum is far from the second best."""
    return (_SCHWEFEL_DEPTH - x * np.sin(np.sqrt(abs(x)))).sum(axis=-1)


def levy(x: Floats) -> Any:
    """Many local minima of uneven depth."""
    w = (x - 1) / 4
    head, last = w[..., :-1], w[..., -1]
    middle = (head**2 * (1 + 10 * np.sin(np.pi * (head + 1) + 1) ** 2)).sum(axis=-1)
    return np.sin(np.pi * w[..., 0]) ** 2 + middle + last**2 * (1 + np.sin(2 * np.pi * last) ** 2)


def bowl(point: Floats) -> Any:
    """(x - 1)² + (y + 2)²."""
    x, y = point.T
    return (x - 1) ** 2 + (y + 2) ** 2


def camel(point: Floats) -> Any:
    """The six-hump camel, with two global minima."""
    x, y = point.T
    return 4 * x**2 - 2.1 * x**4 + x**6 / 3 + x * y - 4 * y**2 + 4 * y**4


def himmelblau(point: Floats) -> Any:
    """Four global minima."""
    x, y = point.T
    return (x**2 + y - 11) ** 2 + (x + y**2 - 7) ** 2
