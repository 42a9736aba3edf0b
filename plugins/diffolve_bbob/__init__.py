"""The 24 noiseless BBOB functions (Hansen, Finck, Ros and Auger 2009), computed by `ioh`."""

import functools
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import attrs

from diffolve import ConfigError, Floats, Problem

FUNCTIONS = tuple(range(1, 25))
MAX_DIM = 640  # that of COCO's large-scale suite; building a rotation takes cubic time
MAX_PROBLEMS = 1000


@attrs.frozen
class BbobFunction:
    """One instance of one function. It is plain data, so it can travel to a worker."""

    function_id: int
    instance: int
    dim: int
    ioh_version: str

    def __call__(self, points: Floats) -> Any:
        return _compiled(self.function_id, self.instance, self.dim)(points.tolist())


@functools.lru_cache(maxsize=16)
def _compiled(function: int, instance: int, dim: int) -> Any:
    import ioh

    return ioh.get_problem(function, instance, dim)


def suite(
    functions: Sequence[int] = FUNCTIONS, instances: Sequence[int] = (1,), dim: int = 10
) -> list[Problem]:
    """These instances of these BBOB functions, on [-5, 5] in each of `dim` variables."""
    if not functions or not set(functions) <= set(FUNCTIONS):
        raise ConfigError(f"functions must be numbers from 1 to 24, got {list(functions)}")
    if not instances or not all(1 <= instance < 100_000 for instance in instances):
        raise ConfigError(f"instances must be numbers from 1 to 99,999, got {list(instances)}")
    if not 2 <= dim <= MAX_DIM:
        raise ConfigError(f"dim must be from 2 to {MAX_DIM}, got {dim}")
    if len(functions) * len(instances) > MAX_PROBLEMS:
        raise ConfigError(f"functions times instances may be at most {MAX_PROBLEMS:,}")
    try:
        ioh_version = version("ioh")
    except ImportError:
        raise ConfigError(
            'BBOB needs the package ioh. In the diffolve folder, run: pip install ".[study]"'
        ) from None
    return [
        _problem(BbobFunction(function, instance, dim, ioh_version))
        for function in functions
        for instance in instances
    ]


def _problem(function: BbobFunction) -> Problem:
    compiled = _compiled(function.function_id, function.instance, function.dim)
    title = f"f{function.function_id} {compiled.meta_data.name}"
    return Problem(
        name=f"{title} i{function.instance} {function.dim}D",
        objective=function,
        bounds=[(-5.0, 5.0)] * function.dim,
        vectorized=True,
        optimum=compiled.optimum.y,
    )
