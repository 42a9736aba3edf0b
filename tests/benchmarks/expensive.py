"""Expensive mixed problems: `auto` on a few hundred evaluations, with and without its parts.

COCO's suite `bbob-mixint` has 24 functions, in which four fifths of the variables are whole. A
run's score is the share of 51 error targets, from 1e2 down to 1e-8, that its best point reaches.
Each function and instance gets one run. The time is CPU time, and includes the cheap objective.

    python expensive.py [--dim 5] [--budget 50] [--instances 1-3] [--without PART ...]
                        [--batch N ...] [--optuna tpe gp]

Optuna's `gp` needs PyTorch.
"""

import argparse
import contextlib
import functools
import tempfile
import time

import cocoex
import numpy as np

import diffolve
from diffolve_auto.preset import AUTO

TARGETS = np.logspace(2, -8, 51)


def variables_of(problem):
    """Each variable's bounds, and whether it is whole."""
    whole = np.arange(problem.dimension) < problem.number_of_integer_variables
    return [*zip(problem.lower_bounds, problem.upper_bounds, strict=True)], whole


def with_auto(problem, budget, seed, without=None, batch=None):
    def name_of(extra):
        return extra if isinstance(extra, str) else extra["name"]

    bounds, whole = variables_of(problem)
    config = {**AUTO, "extras": [each for each in AUTO["extras"] if name_of(each) != without]}
    if batch:
        config["extras.surrogate.batch"] = batch
    return diffolve.minimize(
        lambda x: problem(x), bounds, integrality=whole, config=config, budget=budget, seed=seed
    ).fun


def with_optuna(problem, budget, seed, sampler):
    import optuna

    def objective(trial):
        x = [
            trial.suggest_int(str(k), int(low), int(high))
            if whole
            else trial.suggest_float(str(k), low, high)
            for k, ((low, high), whole) in enumerate(zip(*variables_of(problem), strict=True))
        ]
        return problem(np.array(x, float))

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    kind = optuna.samplers.GPSampler if sampler == "gp" else optuna.samplers.TPESampler
    study = optuna.create_study(sampler=kind(seed=seed))
    study.optimize(objective, n_trials=budget)
    return study.best_value


def optimum_of(problem):
    """The least value. COCO reveals its place only by writing a file."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        problem._best_parameter("print")
        return problem(np.loadtxt("._bbob_problem_best_parameter.txt"))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--dim", type=int, default=5)
    parser.add_argument("--budget", type=int, default=50)
    parser.add_argument("--instances", default="1-3")
    parser.add_argument("--without", nargs="*", default=["surrogate"], metavar="PART")
    parser.add_argument("--batch", nargs="*", default=[], type=int, metavar="N")
    parser.add_argument("--optuna", nargs="*", default=[], choices=["tpe", "gp"])
    arguments = parser.parse_args()
    solvers = {"auto": with_auto}
    for part in arguments.without:
        solvers[f"without {part}"] = functools.partial(with_auto, without=part)
    for batch in arguments.batch:
        solvers[f"batches of {batch}"] = functools.partial(with_auto, batch=batch)
    for sampler in arguments.optuna:
        solvers[f"Optuna's {sampler}"] = functools.partial(with_optuna, sampler=sampler)
    cocoex.log_level("error")
    selection = f"instances: {arguments.instances}", f"dimensions: {arguments.dim}"
    for name, solve in solvers.items():
        start, scores = time.process_time(), []
        for problem in cocoex.Suite("bbob-mixint", *selection):
            best = solve(problem, arguments.budget, 100 * problem.id_instance + problem.id_function)
            scores.append(np.mean(best - optimum_of(problem) <= TARGETS))
        each = 1e3 * (time.process_time() - start) / len(scores) / arguments.budget
        print(f"{name:20} {np.mean(scores):.3f}  {each:.2f} ms for each evaluation", flush=True)


if __name__ == "__main__":
    main()
