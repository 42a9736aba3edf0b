"""For interfaces.py: the same job through diffolve's Python interfaces and through its peers'.

Each function takes the number of variables and an amount, which is evaluations unless it says
otherwise. Those for whole default calls return the value that they reached.
"""

import tempfile
from pathlib import Path

import lmfit
import numpy as np
import optuna
import pymoo.optimize
import scipy.optimize
from _contest import run_minion
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.algorithms.soo.nonconvex.de import DE
from pymoo.core.problem import Problem
from pymoo.problems import get_problem

import diffolve
import diffolve.compat

optuna.logging.set_verbosity(optuna.logging.ERROR)
SEED = 1
SHORT_BUDGET = 180
NOISE = 0.05
REALS_AND_INTEGERS = diffolve.Real(-20, 25), diffolve.Integer(-20, 25)


class Qing:
    """The sum of (x_i² - i)², which has 2^d minima and costs about a microsecond."""

    def __init__(self, dim):
        self.levels, self.bounds = np.arange(1.0, dim + 1), [(-20.0, 25.0)] * dim

    def __call__(self, x):
        gaps = x * x - self.levels
        return gaps @ gaps

    def of_rows(self, x):
        gaps = x * x - self.levels
        return np.einsum("ij,ij->i", gaps, gaps)


def minimize(dim, budget, **options):
    qing = Qing(dim)
    objective = qing.of_rows if options.get("vectorized") else qing
    diffolve.minimize(objective, qing.bounds, budget=budget, seed=SEED, **options)


def scipy_for_a_budget(dim, budget, **options):
    """SciPy's default algorithm, for as many evaluations."""
    qing = Qing(dim)
    objective = qing
    if options.get("vectorized"):
        objective, options["updating"] = lambda x: qing.of_rows(x.T), "deferred"
    stop = {"maxiter": budget // (15 * dim) - 1, "tol": 0, "atol": -1, "polish": False}
    scipy.optimize.differential_evolution(objective, qing.bounds, rng=SEED, **stop, **options)


def minion(dim, budget, algorithm):
    run_minion(algorithm, {}, SEED, budget, Qing(dim))


def constrained(solve, dim, budget):
    limit = scipy.optimize.NonlinearConstraint(lambda x: x[:2] - x[-2:], -np.inf, 1.0)
    solve(dim, budget, constraints=limit)


def named(dim, budget, kinds=REALS_AND_INTEGERS, **options):
    qing, space = Qing(dim), {f"v{i}": kinds[i % len(kinds)] for i in range(dim)}
    options |= {"budget": budget, "seed": SEED}
    diffolve.minimize(lambda p: qing(np.array([*p.values()])), space, **options)


def optuna_mixed(dim, budget):
    """With its default sampler, TPE."""
    qing = Qing(dim)

    def objective(trial):
        kinds = trial.suggest_float, trial.suggest_int
        return qing(np.array([kinds[i % 2](f"v{i}", -20, 25) for i in range(dim)]))

    optuna.create_study(sampler=optuna.samplers.TPESampler(seed=SEED)).optimize(objective, budget)


def scipy_mixed(dim, budget):
    scipy_for_a_budget(dim, budget, integrality=np.arange(dim) % 2)


def stored(dim, budget):
    with tempfile.TemporaryDirectory() as folder:
        minimize(dim, budget, checkpoint=Path(folder, "run"), record=Path(folder, "run.csv"))


def optuna_stored(dim, budget):
    """With its quickest storage that survives a kill."""
    with tempfile.TemporaryDirectory() as folder:
        backend = optuna.storages.journal.JournalFileBackend(f"{folder}/log")
        optuna_one_by_one(dim, budget, optuna.storages.JournalStorage(backend))


def ask_and_tell(dim, budget):
    qing = Qing(dim)
    optimizer = diffolve.Optimizer(qing.bounds, budget=budget, seed=SEED)
    while not optimizer.done:
        optimizer.tell(qing.of_rows(optimizer.ask()))


def pymoo_ask_and_tell(dim, budget):
    qing, algorithm = Qing(dim), DE(pop_size=40)
    problem = Problem(n_var=dim, n_obj=1, xl=-20.0, xu=25.0)
    algorithm.setup(problem, termination=("n_gen", budget // 40), seed=SEED)
    while algorithm.has_next():
        points = algorithm.ask()
        algorithm.tell(points.set("F", qing.of_rows(points.get("X"))[:, None]))


def one_by_one(dim, budget):
    qing = Qing(dim)
    optimizer = diffolve.Optimizer(qing.bounds, budget=budget, seed=SEED, asynchronous=8)
    while not optimizer.done:
        trials = optimizer.suggest(1)
        optimizer.tell(qing.of_rows(trials.x), ids=trials.ids)


def optuna_one_by_one(dim, budget, storage=None, sampler=optuna.samplers.RandomSampler):
    """By default with its quickest sampler, which does not search."""
    qing = Qing(dim)
    study = optuna.create_study(sampler=sampler(seed=SEED), storage=storage)
    for _ in range(budget):
        trial = study.ask()
        x = [trial.suggest_float(f"v{i}", *pair) for i, pair in enumerate(qing.bounds)]
        study.tell(trial, qing(np.array(x)))


def optima(dim, budget):
    qing = Qing(dim)
    diffolve.optima(qing, qing.bounds, budget=budget, seed=SEED)


def scipy_restarts(dim, budget):
    """L-BFGS-B from random points, without sorting out which ends are the same."""
    qing, rng = Qing(dim), np.random.default_rng(SEED)
    while budget > 0:
        start, options = rng.uniform(*np.transpose(qing.bounds)), {"maxfun": budget}
        budget -= scipy.optimize.minimize(qing, start, bounds=qing.bounds, options=options).nfev


def method(dim, budget):
    qing, options = Qing(dim), {"budget": budget, "seed": SEED}
    start = np.full(dim, 10.0)
    scipy.optimize.minimize(
        qing, start, method=diffolve.compat.method, bounds=qing.bounds, options=options
    )


class Oscillations:
    """The residuals of a sum of damped oscillations, with three parameters for each."""

    def __init__(self, dim, rows):
        self.t, self.bounds = np.linspace(0, 6, rows), [(0, 5), (0, 2), (0, 12)] * (dim // 3)
        truth = np.ravel([(2 / k, 0.3 * k, 2.9 * k) for k in range(1, dim // 3 + 1)])
        self.y = np.random.default_rng(SEED).normal(self.model(truth), NOISE)
        self.guess = 1.02 * truth

    def model(self, x):
        height, decay, frequency = np.reshape(x, (-1, 3)).T[..., None]
        return (height * np.exp(-decay * self.t) * np.cos(frequency * self.t)).sum(axis=0)

    def __call__(self, x):
        return self.model(x) - self.y

    def curve(self, _, *x):
        return self.model(x)

    def minus_log_likelihood(self, x):
        return np.square(self(x) / NOISE).sum() / 2

    def fitter(self, start):
        params = lmfit.Parameters()
        for i, (value, (low, high)) in enumerate(zip(start, self.bounds, strict=True)):
            params.add(f"v{i}", value, min=low, max=high)
        return lmfit.Minimizer(lambda p: self([*p.valuesdict().values()]), params)


def fit(dim, rows):
    residuals = Oscillations(dim, rows)
    return diffolve.fit(residuals, residuals.bounds, seed=SEED).fun


def lmfit_fit(dim, rows):
    """Its global search, and then the descent that gives it standard errors."""
    residuals = Oscillations(dim, rows)
    fitter = residuals.fitter(np.mean(residuals.bounds, axis=1))
    found = fitter.minimize("differential_evolution", seed=SEED)
    return fitter.minimize("leastsq", found.params).chisqr


def refit(dim, rows):
    data = Oscillations(dim, rows)
    options = {"x0": data.guess, "config": "local", "seed": SEED}
    return diffolve.fit_curve(data.curve, data.t, data.y, data.bounds, **options).fun


def scipy_refit(dim, rows):
    data = Oscillations(dim, rows)
    bounds = np.transpose(data.bounds)
    x, _ = scipy.optimize.curve_fit(data.curve, data.t, data.y, data.guess, bounds=bounds)
    return np.square(data(x)).sum()


def intervals(dim, rows):
    """A refit and its profile intervals. The value is the width of the first."""
    data = Oscillations(dim, rows)
    result = diffolve.fit(data, data.bounds, x0=data.guess, config="local", seed=SEED)
    return np.ptp(result.intervals(level=0.95)[0])


def lmfit_intervals(dim, rows):
    data = Oscillations(dim, rows)
    fitter = data.fitter(data.guess)
    (_, low), _, (_, high) = lmfit.conf_interval(fitter, fitter.leastsq(), sigmas=[0.95])["v0"]
    return high - low


def likelihood(dim, rows):
    data = Oscillations(dim, rows)
    return diffolve.fit(data.minus_log_likelihood, data.bounds, likelihood=True, seed=SEED).fun


def scipy_likelihood(dim, rows):
    """With its defaults. It gives no standard errors."""
    data = Oscillations(dim, rows)
    search = scipy.optimize.differential_evolution
    return search(data.minus_log_likelihood, data.bounds, rng=SEED).fun


def _dtlz5(dim):
    return get_problem("dtlz5", n_var=dim, n_obj=2 if dim < 10 else 3)


def pareto(dim, budget):
    problem = _dtlz5(dim)
    settings = {"objectives": problem.n_obj, "budget": budget, "seed": SEED, "vectorized": True}
    diffolve.pareto(problem.evaluate, [(0, 1)] * dim, **settings)


def pymoo_pareto(dim, budget):
    pymoo.optimize.minimize(_dtlz5(dim), NSGA2(100), ("n_eval", budget), seed=SEED)


def whole_calls(module, dim, calls):
    """`differential_evolution` with no options, on a function whose least value is 1."""
    qing = Qing(dim)
    found = [
        module.differential_evolution(lambda x: qing(x) + 1, qing.bounds, rng=seed).fun
        for seed in range(calls)
    ]
    return np.median(found)


def short_calls(module, dim, calls):
    qing, generations = Qing(dim), SHORT_BUDGET // (15 * dim) - 1
    for seed in range(calls):
        module.differential_evolution(
            qing, qing.bounds, rng=seed, maxiter=generations, polish=False
        )


def short_runs(dim, runs):
    qing = Qing(dim)
    for seed in range(runs):
        diffolve.minimize(qing, qing.bounds, budget=SHORT_BUDGET, seed=seed)
