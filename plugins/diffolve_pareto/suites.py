"""The ZDT (Zitzler, Deb and Thiele 2000) and DTLZ (Deb et al. 2005) problems, from `pymoo`."""

import functools
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import attrs
import numpy as np

from diffolve import ConfigError, Floats, Problem

_ZDT = {1: 30, 2: 30, 3: 30, 4: 10, 6: 10}
"""The usual number of variables of each problem. ZDT5 is left out, as it takes bits."""
_DTLZ = {1: 5, 2: 10, 3: 10, 4: 10, 5: 10, 6: 10, 7: 20}
"""For each problem, the usual number of variables that set the distance from the front."""


@attrs.frozen
class PymooFunction:
    """One of pymoo's problems as plain data, so that it can travel to a worker."""

    name: str
    dim: int
    objectives: int
    pymoo_version: str

    def __call__(self, points: Floats) -> Any:
        return _built(self).evaluate(points)


@functools.lru_cache(maxsize=16)
def _built(function: PymooFunction) -> Any:
    from pymoo.problems import get_problem

    options = {"n_obj": function.objectives} if function.name.startswith("DTLZ") else {}
    return get_problem(function.name, n_var=function.dim, **options)


def zdt(functions: Sequence[int] = tuple(_ZDT), dim: int | None = None) -> list[Problem]:
    """ZDT1 to 4 and 6, which have two objectives. By default each has its usual variables."""
    _check(functions, _ZDT, dim, 2)
    return [_problem(f"ZDT{k}", dim or _ZDT[k], [1.1, 1.1]) for k in functions]


def dtlz(
    functions: Sequence[int] = tuple(_DTLZ), objectives: int = 3, dim: int | None = None
) -> list[Problem]:
    """DTLZ1 to 7. By default each has its usual variables."""
    if not 2 <= objectives <= 20:
        raise ConfigError(f"objectives must be from 2 to 20, got {objectives}")
    _check(functions, _DTLZ, dim, objectives)
    worst = {1: [0.5] * objectives, 7: [1.0] * (objectives - 1) + [2.0 * objectives]}
    return [
        _problem(
            f"DTLZ{k}",
            dim or objectives - 1 + _DTLZ[k],
            [round(1.1 * each, 2) for each in worst.get(k, [1.0] * objectives)],
        )
        for k in functions
    ]


def _check(functions: Sequence[int], known: dict[int, int], dim: int | None, fewest: int) -> None:
    if not functions or not set(functions) <= known.keys():
        raise ConfigError(f"functions must be among {[*known]}, got {list(functions)}")
    if dim is not None and not fewest <= dim <= 10_000:
        raise ConfigError(f"dim must be from {fewest} to 10,000, got {dim}")


def _problem(name: str, dim: int, reference: list[float]) -> Problem:
    try:
        function = PymooFunction(name, dim, len(reference), version("pymoo"))
    except ImportError:
        raise ConfigError(
            f'{name} needs the package pymoo. In the diffolve folder, run: pip install ".[study]"'
        ) from None
    return Problem(
        name=f"{name} {len(reference)} objectives {dim}D",
        objective=function,
        bounds=np.column_stack(_built(function).bounds()),
        vectorized=True,
        objectives=len(reference),
        reference=reference,
    )
