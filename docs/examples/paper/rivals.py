"""An outside program as a rival: it gets a counted function, a box, a budget and a seed."""

from scipy.optimize import Bounds, dual_annealing


def annealing(f, lower, upper, budget, seed):
    dual_annealing(f, Bounds(lower, upper), maxiter=budget, maxfun=budget, rng=seed)
