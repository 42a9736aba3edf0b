"""The 24 constrained problems of CEC 2006 (Liang et al. 2006), computed by `pymoo`."""

import functools
from importlib.metadata import version
from typing import Any

import attrs
import numpy as np

from diffolve import ConfigError, Floats, Problem

BEST_KNOWN = {
    1: -15.0,
    2: -0.8036191042,
    3: -1.0005001000,
    4: -30665.5386717834,
    5: 5126.4967140071,
    6: -6961.8138755802,
    7: 24.3062090681,
    8: -0.0958250415,
    9: 680.6300573745,
    10: 7049.2480205286,
    11: 0.7499,
    12: -1.0,
    13: 0.0539415140,
    14: -47.7648884595,
    15: 961.7150222899,
    16: -1.9051552586,
    # The least value of the report's formula, which pymoo follows. The report gives 8853.5396748,
    # from code that adds the residuals of two equalities to the objective.
    17: 8853.5338748065,
    18: -0.8660254038,
    19: 32.6555929502,
    20: None,  # no feasible point is known
    21: 193.7245100700,
    22: 236.4309755040,
    23: -400.0551,
    24: -5.5080132716,
}
"""Table 4 of the technical report. These hold with its tolerance for equalities."""
_EQUALITY_TOLERANCE = 1e-4
_BUDGET = 500_000


@attrs.frozen
class ConstrainedFunction:
    """One output of one problem as plain data, so that it can travel to a worker."""

    number: int
    output: str
    """pymoo's "F" for the objective, "G" for the inequalities, or "H" for the equalities."""
    pymoo_version: str

    @property
    def function_id(self) -> int:
        return 200600 + self.number

    def __call__(self, points: Floats) -> Floats:
        values: Floats = _outputs(self.number, np.asarray(points, float).tobytes())[self.output]
        return values.flatten() if self.output == "F" else values.copy()


@functools.cache
def _built(number: int) -> Any:
    from pymoo.problems import get_problem

    return get_problem(f"g{number}")


@functools.lru_cache(maxsize=1)
def _outputs(number: int, points: bytes) -> Any:
    """pymoo computes all outputs at once, so those of the latest batch are remembered."""
    problem = _built(number)
    rows = np.frombuffer(points).reshape(-1, problem.n_var).copy()
    with np.errstate(all="ignore"):  # g20 has no value in a corner of its box
        return problem.evaluate(rows, return_as_dictionary=True)


def constrained_problem(number: int) -> Problem:
    from scipy.optimize import NonlinearConstraint

    try:
        pymoo_version = version("pymoo")
    except ImportError:
        raise ConfigError(
            'CEC 2006 needs the package pymoo. In the diffolve folder, run: pip install ".[study]"'
        ) from None
    objective, g, h = (ConstrainedFunction(number, output, pymoo_version) for output in "FGH")
    built, constraints = _built(number), []
    if built.n_ieq_constr:
        # pymoo has g11's equality as an inequality.
        constraints.append(NonlinearConstraint(g, 0 if number == 11 else -np.inf, 0))
    if built.n_eq_constr:
        constraints.append(NonlinearConstraint(h, 0, 0))
    return Problem(
        name=f"CEC2006 g{number:02}",
        objective=objective,
        bounds=np.column_stack(built.bounds()),
        constraints=constraints,
        equality_tolerance=_EQUALITY_TOLERANCE,
        vectorized=True,
        optimum=BEST_KNOWN[number],
        official_budget=_BUDGET,
    )
