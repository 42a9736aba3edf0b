"""SciPy's ways to give bounds, starting points and random state, in the engine's terms."""

from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator, RandomState
from scipy.optimize import Bounds

from diffolve.errors import ConfigError
from diffolve.space.space import Space

MIN_MEMBERS = 5

Random: TypeAlias = Generator | RandomState


def read_space(bounds: Any, integrality: Any, either_order: bool) -> Space:
    if isinstance(bounds, Bounds):
        bounds = np.column_stack([bounds.lb, bounds.ub])
    pairs = np.array(bounds, float)
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        raise ConfigError(f"bounds needs a (min, max) pair for each variable, got {pairs.shape}")
    if either_order:
        pairs.sort()
    if not np.any(integrality):
        return Space(pairs)
    return Space(pairs, np.broadcast_to(np.asarray(integrality, bool), len(pairs)))


def population_size(space: Space, popsize: int, init: Any) -> int:
    if not isinstance(init, str):
        return len(init)
    varying = int(np.count_nonzero((space.lower < space.upper) | space.box.integers))
    size = max(MIN_MEMBERS, int(popsize * max(1, varying)))
    return 1 << (size - 1).bit_length() if init == "sobol" else size


def with_start(space: Space, init: Any, x0: Any) -> Space:
    """The space with its starting points: the rows of an `init` array, with `x0` as the first."""
    if isinstance(init, str):
        if x0 is None:
            return space
        points = np.empty((1, space.dim))
    else:
        points = np.array(init, float)
        if points.ndim != 2 or points.shape[1] != space.dim or len(points) < MIN_MEMBERS:
            raise ConfigError(
                f"The population supplied needs to have shape (S, {space.dim}), where "
                f"S >= {MIN_MEMBERS}, but init has shape {points.shape}"
            )
    if x0 is not None:
        points[0] = np.asarray(x0, float)
        if not ((points[0] >= space.lower) & (points[0] <= space.upper)).all():
            raise ConfigError("Some entries in x0 lay outside the specified bounds")
    pairs = np.column_stack([space.lower, space.upper])
    return Space(pairs, space.box.integers, space.box.snap(space.box.clip(points)))


def random_state(rng: Any, seed: Any) -> Random:
    """The generator that a callable strategy gets as `rng`, and that draws the engine's seed."""
    if rng is not None and seed is not None:
        raise TypeError("got multiple values for argument now known as `rng`: give rng or seed")
    given = seed if rng is None else rng
    if isinstance(given, Generator | RandomState):
        return given
    if given is None or given is np.random:
        # Scripts written for SciPy count on np.random.seed making such a call repeatable.
        return RandomState(np.random.get_bit_generator())  # type: ignore[attr-defined]
    if rng is not None:
        return np.random.default_rng(rng)
    if not isinstance(seed, int | np.integer):
        raise ConfigError(f"seed must be a whole number or a NumPy generator, got {seed!r}")
    return RandomState(seed)
