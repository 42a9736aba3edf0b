"""Evaluates what the optimizer asks for. The objective is spared the infeasible points."""

import numpy as np

from diffolve.compat.constraints import Constraints
from diffolve.compat.objective import Objective
from diffolve.run.optimizer import Optimizer


def run(optimizer: Optimizer, objective: Objective, constraints: Constraints) -> None:
    ask, tell, at_trial = optimizer.ask, optimizer.tell, objective.at_trial
    direct = objective.map is map and not objective.vectorized
    while not optimizer.done:
        points = ask()
        single = direct and len(points) == 1
        if not constraints.items:
            tell(np.array([at_trial(points[0])]) if single else objective.at_batch(points))
            continue
        excess = constraints.at_batch(points)
        feasible = ~excess.any(axis=1)
        values = np.full(len(points), np.inf)
        if feasible.any():
            values[feasible] = (
                at_trial(points[0]) if single else objective.at_batch(points[feasible])
            )
        tell(values, excess)
