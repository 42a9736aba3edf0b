"""`diffolve.optuna.Sampler` beside Optuna's default sampler, TPE.

A score is the chance that a study of ours ends better than one of TPE, over all pairs of seeds,
with ties counting half. Neither sampler is told the number of trials, so a short study is the
start of a long one. Times are CPU time for each trial of a study in memory, with a cheap objective.

    python sampler.py [models] [kinds] [time] [--seeds 32]
"""

import argparse
import functools
import itertools
import time
import warnings

import moocore
import numpy as np
import optuna
from sklearn import datasets, linear_model, svm, tree
from sklearn.metrics import log_loss
from sklearn.preprocessing import PolynomialFeatures, scale

from diffolve.optuna import Sampler

SAMPLERS = (Sampler, optuna.samplers.TPESampler)
LENGTHS = (30, 60, 200)


@functools.cache
def halves(name):
    """The features and targets to train on, and those to validate on."""
    x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    x = scale(x)
    return x[::2], y[::2], x[1::2], y[1::2]


def error_on_diabetes(model, degree=1):
    x, y, new_x, new_y = halves("diabetes")
    expand = PolynomialFeatures(degree).fit_transform
    return np.mean((model.fit(expand(x), y).predict(expand(new_x)) - new_y) ** 2)


def support_vectors(trial):
    p = {"kernel": trial.suggest_categorical("kernel", ["rbf", "sigmoid", "linear"])}
    p["C"] = trial.suggest_float("C", 0.01, 1000, log=True)
    p["epsilon"] = trial.suggest_float("epsilon", 0, 100)
    if p["kernel"] != "linear":
        p["gamma"] = trial.suggest_float("gamma", 1e-4, 10, log=True)
    return error_on_diabetes(svm.SVR(max_iter=2000, **p))


def elastic_net(trial):
    alpha, share = trial.suggest_float("a", 1e-3, 100, log=True), trial.suggest_float("l1", 0, 1)
    positive = trial.suggest_categorical("positive", [False, True])
    model = linear_model.ElasticNet(alpha, l1_ratio=share, positive=positive, max_iter=50)
    return error_on_diabetes(model, trial.suggest_int("degree", 1, 2))


def decision_tree(trial):
    model = tree.DecisionTreeClassifier(
        criterion=trial.suggest_categorical("criterion", ["gini", "entropy"]),
        max_leaf_nodes=trial.suggest_int("leaves", 2, 64, log=True),
        min_samples_leaf=trial.suggest_int("least", 1, 50),
        max_features=trial.suggest_float("features", 0.1, 1, step=0.05),
        min_impurity_decrease=trial.suggest_float("gain", 1e-5, 0.1, log=True),
        random_state=0,
    )
    x, y, new_x, new_y = halves("breast_cancer")
    return log_loss(new_y, model.fit(x, y).predict_proba(new_x).clip(0.01, 0.99))


def reals(trial, dim):
    return np.array([trial.suggest_float(f"x{i}", -5, 5) for i in range(dim)])


def bumpy(trial, dim=5):
    z = reals(trial, dim) - np.linspace(-2, 3, dim)
    return (np.cumsum(z) ** 2 + 2 - 2 * np.cos(3 * z)).sum()


def pruned(trial):
    """A learning curve, which the study's pruner may cut short."""
    final = bumpy(trial)
    for step in range(5):
        trial.report(final + 50 / (step + 1), step)
        if trial.should_prune():
            raise optuna.TrialPruned
    return final


def constrained(trial):
    value = bumpy(trial)
    trial.set_constraint("sum", sum(trial.params.values()) + 3)
    return value


def two_objectives(trial):
    x = reals(trial, 5)
    return np.sum((x - 1) ** 2), np.sum((x + np.linspace(0, 2, 5)) ** 2)


def loss_after(trials):
    done = [t for t in trials if t.state.name == "COMPLETE"]
    values = np.array([t.values for t in done if max(t.constraints.values(), default=0) <= 0])
    if values.shape[1:] == (2,):
        return -moocore.hypervolume(values, ref=[40, 40])
    return values.min(initial=np.inf)


def losses(kind, objective, seed, sharers, pruner):
    """The loss at each length. The samplers that share a study take turns, as processes would."""
    directions = ["minimize"] * (1 + (objective is two_objectives))
    study = optuna.create_study(directions=directions, pruner=pruner())
    samplers = [kind(seed=100 * seed + i) for i in range(sharers)]
    for study.sampler in itertools.islice(itertools.cycle(samplers), max(LENGTHS)):
        study.optimize(objective, n_trials=1)
    trials = study.get_trials(deepcopy=False)
    return [loss_after(trials[:length]) for length in LENGTHS]


def compare(objective, seeds, sharers=1, pruner=optuna.pruners.MedianPruner):
    ours, theirs = (
        np.array([losses(kind, objective, seed, sharers, pruner) for seed in range(seeds)])
        for kind in SAMPLERS
    )
    chances = ((ours[:, None] < theirs) + 0.5 * (ours[:, None] == theirs)).mean(axis=(0, 1))
    name = objective.__name__ + f", shared by {sharers}" * (sharers > 1)
    name += f", {pruner.__name__}" * (objective is pruned)
    print(f"{name:32}", *(f"{n}: {c:.2f}" for n, c in zip(LENGTHS, chances, strict=True)))


def milliseconds(kind, dim, trials):
    study, start = optuna.create_study(sampler=kind(seed=1)), time.process_time()
    study.optimize(functools.partial(bumpy, dim=dim), n_trials=trials)
    return 1000 * (time.process_time() - start) / trials


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["models", "kinds", "time"])
    parser.add_argument("--seeds", type=int, default=32)
    args = parser.parse_args()
    warnings.simplefilter("ignore")  # of models that have not converged
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    if "models" in args.parts:
        for objective in (support_vectors, elastic_net, decision_tree):
            compare(objective, args.seeds)
    if "kinds" in args.parts:
        for objective in (bumpy, pruned, constrained, two_objectives):
            compare(objective, args.seeds)
        compare(pruned, args.seeds, pruner=optuna.pruners.SuccessiveHalvingPruner)
        compare(bumpy, args.seeds, sharers=4)
    if "time" in args.parts:
        for dim, trials in ((2, 60), (10, 200), (50, 200), (10, 2000)):
            ours, theirs = (milliseconds(kind, dim, trials) for kind in SAMPLERS)
            print(f"{dim} parameters, {trials} trials: {ours:.1f} ms, and TPE {theirs:.1f} ms")
