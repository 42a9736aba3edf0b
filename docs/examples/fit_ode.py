"""Fit the four rates of a predator-prey model to noisy counts, with a checkpoint.

Kill it at any moment and start it again: it goes on where it was, and ends the same.
An argument sets the budget.
"""

import sys

import numpy as np
from scipy.integrate import solve_ivp

import diffolve

TRUE_RATES = (1.1, 0.4, 0.4, 0.1)
TIMES = np.linspace(0, 15, 31)


def simulate(rates):
    growth, predation, death, conversion = rates

    # In logarithms, so that no population can turn negative.
    def slopes(_, logs):
        prey, predators = np.exp(logs)
        return growth - predation * predators, conversion * prey - death

    return solve_ivp(slopes, (0, TIMES[-1]), np.log([10, 5]), t_eval=TIMES, rtol=1e-5).y


def misfit(rates, observed):
    """The root mean square error of the logarithms."""
    return np.sqrt(np.mean((simulate(rates) - observed) ** 2))


observed = simulate(TRUE_RATES) + np.random.default_rng(0).normal(0, 0.05, (2, len(TIMES)))

result = diffolve.minimize(
    misfit,
    [(0.1, 2), (0.05, 1), (0.1, 2), (0.02, 0.5)],
    args=(observed,),
    budget=int(sys.argv[1]) if len(sys.argv) > 1 else 6000,
    seed=1,
    workers=2,
    on_error="skip",
    checkpoint="fit_ode.checkpoint",
    progress=True,
)
print(result)
print("true rates:", TRUE_RATES)
