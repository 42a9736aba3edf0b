"""The built-in problems, by name."""

from collections.abc import Callable
from typing import Any

import attrs

from diffolve.config.names import match
from diffolve.errors import ConfigError
from diffolve.problems import designs, functions
from diffolve.problems.problem import Problem

DEFAULT_DIM = 10


@attrs.frozen
class Builtin:
    objective: Callable[..., Any]
    bounds: list[tuple[float, float]]
    """A pair for each variable. A single pair stands for any number of them, from `least_dim`."""
    optimum: float = 0.0
    constraints: tuple[Callable[..., Any], ...] = ()
    integrality: tuple[bool, ...] | None = None
    least_dim: int = 1

    @property
    def scalable(self) -> bool:
        return len(self.bounds) == 1


BUILTINS = {
    "sphere": Builtin(functions.sphere, [(-5.12, 5.12)]),
    "ellipsoid": Builtin(functions.ellipsoid, [(-5, 5)]),
    "ridge": Builtin(functions.ridge, [(-100, 100)]),
    "step": Builtin(functions.step, [(-100, 100)]),
    "zakharov": Builtin(functions.zakharov, [(-5, 10)]),
    "rosenbrock": Builtin(functions.rosenbrock, [(-30, 30)], least_dim=2),
    "rastrigin": Builtin(functions.rastrigin, [(-5.12, 5.12)]),
    "ackley": Builtin(functions.ackley, [(-32, 32)]),
    "griewank": Builtin(functions.griewank, [(-600, 600)]),
    "schwefel": Builtin(functions.schwefel, [(-500, 500)]),
    "levy": Builtin(functions.levy, [(-10, 10)]),
    "bowl": Builtin(functions.bowl, [(-5, 5), (-5, 5)]),
    "camel": Builtin(functions.camel, [(-1.9, 1.9), (-1.1, 1.1)], -1.0316284534898774),
    "himmelblau": Builtin(functions.himmelblau, [(-5, 5), (-5, 5)]),
    "pressure-vessel": Builtin(
        designs.vessel_cost,
        [(0.0625, 6.1875), (0.0625, 6.1875), (10, 200), (10, 200)],
        5885.332773616,
        (designs.vessel_limits,),
    ),
    "pressure-vessel-discrete": Builtin(
        designs.plate_vessel_cost,
        [(1, 99), (1, 99), (10, 200), (10, 200)],
        6059.714335048436,
        (designs.plate_vessel_limits,),
        (True, True, False, False),
    ),
    "spring": Builtin(
        designs.spring_weight,
        [(0.05, 2), (0.25, 1.3), (2, 15)],
        0.012665232788,
        (designs.spring_limits,),
    ),
}


def builtin_problem(name: str, dim: int | None = None) -> Problem:
    name = match(name, BUILTINS, "built-in problem")
    builtin = BUILTINS[name]
    bounds = list(builtin.bounds)
    if builtin.scalable:
        bounds *= DEFAULT_DIM if dim is None else dim
        if len(bounds) < builtin.least_dim:
            raise ConfigError(f"{name} needs at least {builtin.least_dim} variables, got {dim}")
    elif dim not in (None, len(bounds)):
        raise ConfigError(f"{name} has exactly {len(bounds)} variables, got {dim}")
    return Problem(
        name=name,
        objective=builtin.objective,
        bounds=bounds,
        constraints=builtin.constraints,
        vectorized=True,
        integrality=builtin.integrality,
        optimum=builtin.optimum,
    )
