"""Constrained problems: the CEC 2006 suite as pygmo defines it, without g20 and g22.

The competition's entrants solved neither of those two. A run has 500,000 evaluations, where the
objective and all constraints of a point count as one. It is solved by a point that meets every
inequality, meets every equality within 1e-4, and is at most 1e-4 above the best known value.
SciPy gets those equalities as bands, a tolerance of 1e-10, and restarts.

    python constrained.py [OPTIMIZER ...] [--seeds 1] [--budget 500000]
"""

import numpy as np
import pygmo
from _contest import Referee, config_of, parser_for, print_solved
from scipy.optimize import NonlinearConstraint, differential_evolution

import diffolve

PROBLEMS = [f"g{number:02}" for number in range(1, 25) if number not in (20, 22)]
MARGIN = 1e-4


class Task(Referee):
    """Gives a row for each point: the objective, then the equalities, then the inequalities."""

    def __init__(self, name, budget):
        source = pygmo.cec2006(prob_id=int(name[1:]))
        problem = pygmo.problem(source)
        super().__init__(zip(*problem.get_bounds(), strict=True), budget)
        self.fitness = problem.fitness
        self.goal = self.fitness(source.best_known())[0] + MARGIN
        self.is_equality = np.arange(problem.get_nc()) < problem.get_nec()
        self.points = self.rows = None

    def limits(self, band):
        return np.where(self.is_equality, -band, -np.inf), np.where(self.is_equality, band, 0.0)

    def judge(self, points):
        rows, (low, high) = np.array(list(map(self.fitness, points))), self.limits(MARGIN)
        feasible = ((low <= rows[:, 1:]) & (rows[:, 1:] <= high)).all(axis=1)
        self.solved = bool((rows[feasible, 0] <= self.goal).any())
        return rows

    def once(self, points):
        """The rows of a batch, which is not counted again if it was also the last one."""
        if not np.array_equal(points, self.points):
            self.points, self.rows = points.copy(), self(points)
        return self.rows


def with_diffolve(task, variant, seed):
    diffolve.minimize(
        lambda points: task.once(points)[:, 0],
        task.bounds,
        constraints=[NonlinearConstraint(lambda points: task.once(points)[:, 1:], *task.limits(0))],
        equality_tolerance=MARGIN,
        config=config_of(variant),
        budget=task.budget,
        seed=seed,
        vectorized=True,
    )


def with_scipy(task, _, seed):
    def constraints(x):  # columns, or a lone point
        return task.once(x.T)[:, 1:].T if x.ndim == 2 else task.once(x[None])[0, 1:]

    rng = np.random.default_rng(seed)
    while True:
        differential_evolution(
            # Free of charge: SciPy asks only about points whose constraints it has seen.
            lambda x: np.array([task.fitness(point)[0] for point in np.atleast_2d(x.T)]),
            task.bounds,
            constraints=NonlinearConstraint(constraints, *task.limits(MARGIN)),
            maxiter=10**6,
            tol=1e-10,
            polish=False,
            rng=rng,
            updating="deferred",
            vectorized=True,
        )


if __name__ == "__main__":
    parser = parser_for(
        __doc__,
        {"diffolve": with_diffolve, "scipy": with_scipy},
        ["diffolve", "diffolve:auto", "diffolve:lshade", "scipy"],
        "diffolve, diffolve:PRESET, diffolve:MEMBERS or scipy",
    )
    parser.add_argument("--seeds", type=int, default=1, help="seeds count from 1 to this")
    parser.add_argument("--budget", type=int, default=500_000)
    arguments = parser.parse_args()
    print_solved(
        arguments.optimizers,
        arguments.seeds,
        PROBLEMS,
        lambda problem, _: Task(problem, arguments.budget),
    )
