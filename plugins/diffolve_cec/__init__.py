"""The suites of the CEC competitions. Those of this module are computed by `minionpy`.

minionpy keeps one function's shifts and rotations for each thread, and knows them by number and
size, but not by year. After F5 of 2014, F5 of 2017 would use the wrong ones without a word. So each
thread holds one function here, and makes minionpy drop its data before it takes up another.
"""

import threading
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from diffolve import ConfigError, Floats, Problem
from diffolve_cec.constrained import constrained_problem

COUNTS = {2006: 24, 2011: 22, 2014: 30, 2017: 30, 2019: 10, 2020: 10, 2022: 12}
# One of this hybrid's five parts gets no variable, and the code then reads outside its array.
_ILL_DEFINED = (2020, 7, 5)
_BUDGETS_BY_DIM = {
    2020: {5: 50_000, 10: 1_000_000, 15: 3_000_000, 20: 10_000_000},
    2022: {10: 200_000, 20: 1_000_000},
}
_TEN_ATOMS = [(0, 4), (0, 4), (0, np.pi), *((-4 - i // 3 / 4, 4 + i // 3 / 4) for i in range(27))]
_BOXES_OF_2011 = {2: _TEN_ATOMS, 3: [(0.6, 0.9)], 21: [(1900, 2300), (2.5, 4.05)]}
"""The technical report's bounds for the first variables, where minionpy has others. F5 and F6 keep
minionpy's smaller boxes, since they are NaN in most of the report's."""
_thread = threading.local()


@attrs.frozen
class CecFunction:
    """One function in one size. It is plain data, so it can travel to a worker."""

    year: int
    number: int
    dim: int
    minionpy_version: str

    @property
    def function_id(self) -> int:
        """A number such as 201705, by which an export keeps the years and other suites apart."""
        return 100 * self.year + self.number

    def __call__(self, points: Floats) -> Floats:
        if points.shape[1:] != (self.dim,):  # minionpy would read past the end of a row
            raise ValueError(f"expected points of shape (n, {self.dim}), got {points.shape}")
        return np.array(_compiled(self)(points.tolist()))


def _compiled(function: CecFunction) -> Any:
    if getattr(_thread, "function", None) != function:
        import minionpy

        _thread.function = None
        minionpy.CEC2014Functions(2 if function.number == 1 else 1, 2)([[0.0, 0.0]])
        kind = getattr(minionpy, f"CEC{function.year}Functions")
        _thread.compiled, _thread.function = kind(function.number, function.dim), function
    return _thread.compiled


def suite(
    year: int = 2017, functions: Sequence[int] | None = None, dim: int | None = None
) -> list[Problem]:
    """These functions of CEC 2006, 2011, 2014, 2017, 2019, 2020 or 2022, or all of that year.

    The numbers are those of the organizers' code. For 2017 they run from 1 to 30, with F2. The
    functions of 2006, 2011 and 2019 have sizes of their own, and the others have `dim` variables,
    or 10.
    """
    if year not in COUNTS:
        raise ConfigError(f"year must be one of {', '.join(map(str, COUNTS))}, got {year}")
    every = range(1, COUNTS[year] + 1)
    numbers = list(every if functions is None else functions)
    if not numbers or not set(numbers) <= set(every):
        raise ConfigError(f"functions must be numbers from 1 to {len(every)}, got {numbers}")
    if year not in (2006, 2011, 2019):
        return _scalable_problems(year, numbers, 10 if dim is None else dim)
    if dim is not None:
        raise ConfigError(f"each function of CEC {year} has a size of its own; leave out dim")
    if year == 2006:
        return [constrained_problem(number) for number in numbers]
    return [_problem_of_fixed_size(year, number) for number in numbers]


def _minionpy() -> Any:
    try:
        import minionpy
    except ImportError as error:
        raise ConfigError(
            f'CEC needs minionpy ({error}). In the diffolve folder, run: pip install ".[cec]"'
        ) from None
    return minionpy


def _problem_of_fixed_size(year: int, number: int) -> Problem:
    about = getattr(_minionpy(), f"CEC{year}Functions")(number)
    bounds, optimum, budget = about.bounds, about.f_opt, None
    if year == 2011:
        # Its report states only the first problem's optimum, and compares the others by value.
        corrected = _BOXES_OF_2011.get(number, [])
        bounds = corrected + bounds[len(corrected) :]
        optimum, budget = 0.0 if number == 1 else None, 150_000
    return Problem(
        name=f"CEC{year} F{number}",
        objective=CecFunction(year, number, about.dimension, _minionpy().__version__),
        bounds=bounds,
        vectorized=True,
        optimum=optimum,
        official_budget=budget,
    )


def _scalable_problems(year: int, numbers: list[int], dim: int) -> list[Problem]:
    every = range(1, COUNTS[year] + 1)
    found = {n: CecFunction(year, n, dim, _minionpy().__version__) for n in every}
    if lacking := [f"F{number}" for number in numbers if not _exists(found[number])]:
        existing = [number for number in every if _exists(found[number])]
        other = f"It has functions = {existing}" if existing else "It has no function"
        raise ConfigError(
            f"CEC {year} has no {', '.join(lacking)} in {dim} variables. {other} in that size"
        )
    return [
        Problem(
            name=f"CEC{year} F{number} {dim}D",
            objective=found[number],
            bounds=[(-100.0, 100.0)] * dim,
            vectorized=True,
            optimum=_compiled(found[number]).get_f_opt(),
            official_budget=_BUDGETS_BY_DIM[year].get(dim) if year >= 2020 else 10_000 * dim,
        )
        for number in numbers
    ]


def _exists(function: CecFunction) -> bool:
    """Whether minionpy has this function in this size."""
    # It refuses some sizes only at the first evaluation, and others with a bare `Exception`.
    try:
        _compiled(function)([[0.0] * function.dim])
    except Exception:
        return False
    return (function.year, function.number, function.dim) != _ILL_DEFINED
