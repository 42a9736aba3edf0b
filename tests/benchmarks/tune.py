"""What a tuning costs, how good its winner is, and how often it is wrongly called better.

    python tests/benchmarks/tune.py [speed] [rivals] [planted] [null] [--tries N]

speed: CPU seconds of a whole process that tunes F and CR in 500 runs of 1,000 evaluations on 5 BBOB
functions in 5 variables. The tuning stores its runs, tests its winner and writes no report.
Optuna's TPE, with its storage in memory, spends as many runs of the same DE, five on each trial.

rivals: four tuners get 500 runs of 500 evaluations on 12 BBOB functions in 5 variables, in two
spaces. All start from the base. irace has its defaults, and needs `Rscript` with that package on
the PATH. Random search runs each of its candidates once on each problem, and takes the best mean
rank. "optuna" is diffolve's race with TPE proposing the new entrants after the first round, and
told each candidate's standing among all runs so far. Each winner then gets 4 runs on another
instance of each function. Its standing is the share of the space's tested runs that those beat.

planted: one of 4 mutations and a narrow band of a number are made better, by 0.5 deviations of a
run's result each, among five keys. null: no key changes anything. Both are whole tunings, with
store and test, whose results are drawn from a normal law by the runs' seeds.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from _cost import cost
from scipy import stats

sys.path.insert(0, str(Path(__file__).parents[1]))

from diffolve import Config
from diffolve.tune import Tuning
from diffolve.tune.search import Racing, mean_ranks
from diffolve_bbob import suite
from support.studies import noise, stored, tuned

RUNS, BUDGET, TEST_SEEDS = 500, 500, 4
FUNCTIONS = [1, 2, 3, 6, 8, 10, 12, 14, 15, 17, 20, 21]
PROBLEMS, UNSEEN = (suite(functions=FUNCTIONS, instances=[i], dim=5) for i in (1, 71))
BASE = {"preset": "DE/rand/1/bin", "population": 20}
MUTATIONS = ["rand", "best", "current-to-best", "rand-to-best", "current-to-pbest"]
SPACES = {
    "numbers": {
        "population": {"low": 8, "high": 100, "log": True},
        "mutation": MUTATIONS,
        "mutation.p": {"low": 0.05, "high": 0.5, "log": True},
        "control.F": {"low": 0.1, "high": 1.2},
        "control.CR": {"low": 0, "high": 1},
    },
    "parts": {
        "population": {"low": 10, "high": 60, "log": True},
        "initializer": ["uniform", "gaussian", "opposition"],
        "mutation": [*MUTATIONS, "current-to-rand", "trigonometric"],
        "control": ["fixed", "dither", "jde", "jade", "shade"],
        "control.F": {"low": 0.1, "high": 1.2},
        "crossover": ["binomial", "exponential", "arithmetic", "none"],
        "repair": ["clip", "reflect", "midpoint", "wrap", "reinitialize"],
        "selection": ["greedy", "crowding"],
    },
}
CONDITIONS = {"mutation.p": ("mutation", "current-to-pbest"), "control.F": ("control", "fixed")}
IRACE = """
suppressMessages(library(irace))
answers <- file("stdin", "r")
say <- function(kind, values) {
  values <- Filter(Negate(is.na), as.list(values))
  cat(kind, paste0(names(values), "=", values), "\\n"); flush(stdout())
}
parameters <- readParameters("parameters.txt")
runner <- function(experiment, scenario) {
  say(paste("RUN", experiment$instance), experiment$configuration[parameters$names])
  list(cost = as.numeric(readLines(answers, 1)))
}
given <- as.integer(commandArgs(TRUE))
elites <- irace(list(
  parameters = parameters, targetRunner = runner, instances = seq_len(given[1]) - 1,
  maxExperiments = given[2], seed = given[3], configurationsFile = "base.txt", logFile = "",
  quiet = TRUE))
say("BEST 0", elites[1, parameters$names])
"""
TUNING = """
import sys
from diffolve.tune import Tuning
problems = [{"suite": "bbob", "functions": [1, 3, 8, 10, 15], "dim": 5}]
space = {"control.F": {"low": 0.2, "high": 1.2}, "control.CR": {}}
Tuning(problems=problems, space=space, budget=1000, runs=500).run(sys.argv[1], report=False)
"""
OPTUNA = """
import sys, numpy, optuna
from diffolve_bbob import suite
problems = suite(functions=[1, 3, 8, 10, 15], dim=5)

def score(trial):
    control = {"F": trial.suggest_float("F", 0.2, 1.2), "CR": trial.suggest_float("CR", 0, 1)}
    settings = {"config": {"control": control}, "budget": 1000, "seed": trial.number}
    return numpy.log([p.solve(**settings).fun - p.optimum + 1e-8 for p in problems]).mean()

optuna.logging.set_verbosity(optuna.logging.ERROR)
study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
study.optimize(score, n_trials=int(sys.argv[1]) // len(problems))
"""


def speed(tries):
    for _ in range(tries):
        with tempfile.TemporaryDirectory() as folder:
            ours, _ = cost("-c", TUNING, folder)
            runs = len(stored(Path(folder, "study")))
        print(f"{runs} runs: {ours:.1f} s, and by Optuna {cost('-c', OPTUNA, str(runs))[0]:.1f} s")


def error(config, problem, rng):
    result = problem.solve(config=config, budget=BUDGET, seed=int(rng.integers(2**40)))
    return max(result.fun - problem.optimum, 1e-8)


def comparer(rng):
    order = np.concatenate([rng.permutation(len(PROBLEMS)) for _ in range(RUNS)])

    def compare(field, blocks):
        results = [[error(each.config, PROBLEMS[order[b]], rng) for each in field] for b in blocks]
        for block, row in zip(blocks, results, strict=True):
            compare.log += [(order[block], *run) for run in zip(field, row, strict=True)]
        return np.array(results)

    compare.log = []
    return compare


def checked(table):
    return Tuning(problems=PROBLEMS, space=table, algorithm=BASE, budget=BUDGET)._plan.space


def by_diffolve(table, seed, rng):
    return Racing(checked(table), comparer(rng), RUNS, seed).run()[0].candidate.config


def by_random(table, seed, rng):
    space = checked(table)
    field = {space.base: None}
    while len(field) < RUNS // len(PROBLEMS):
        if not isinstance(found := space.candidate(lambda *_: rng.random()), str):
            field[found] = None
    results = comparer(rng)([*field], range(len(PROBLEMS)))
    return [*field][mean_ranks(results).argmin()].config


def by_optuna(table, seed, rng):
    import optuna
    from optuna.distributions import CategoricalDistribution, FloatDistribution

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    compare = comparer(rng)
    laws = {
        key: CategoricalDistribution([(i + 0.5) / len(given) for i in range(len(given))])
        if isinstance(given, list)
        else FloatDistribution(0, 1)
        for key, given in table.items()
    }

    class ProposedByTpe(Racing):
        def _entrants(self, parents, size, progress):
            self.study = optuna.create_study(
                sampler=optuna.samplers.TPESampler(seed=self.spent + seed)
            )
            standings = defaultdict(list)
            for problem in {run[0] for run in compare.log}:
                _, field, errors = zip(*(r for r in compare.log if r[0] == problem), strict=True)
                for each, rank in zip(field, stats.rankdata(errors), strict=True):
                    standings[each].append((rank - 0.5) / len(field))
            for each, ranks in standings.items():
                used = {key: laws[key] for key in each.positions}
                self.study.add_trial(
                    optuna.trial.create_trial(
                        params=each.positions, distributions=used, value=np.mean(ranks)
                    )
                )
            return super()._entrants(parents, size, progress)

        def _child(self, parents, progress):
            trial = self.study.ask()

            def draw(key, levels):
                if levels:
                    return trial.suggest_categorical(key, laws[key].choices)
                return trial.suggest_float(key, 0, 1)

            return draw if parents else super()._child(parents, progress)

    return ProposedByTpe(checked(table), compare, RUNS, seed).run()[0].candidate.config


def for_irace(key, table):
    given = table[key]
    if isinstance(given, list):
        kind, values = "c", given
    else:
        kind = ("i" if key == "population" else "r") + ",log" * given.get("log", False)
        values = given["low"], given["high"]
    slot, part = CONDITIONS.get(key, (None, None))
    condition = f' | {slot} == "{part}"' if slot in table else ""
    return f'{key} "" {kind} ({", ".join(map(json.dumps, values))}){condition}\n'


def value_in(config, key):
    slot, _, option = key.partition(".")
    return config.algorithm[slot].get(option or ("size" if slot == "population" else "name"), "NA")


def by_irace(table, seed, rng):
    base = Config(BASE)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "parameters.txt").write_text("".join(for_irace(key, table) for key in table))
        values = [str(value_in(base, key)) for key in table]
        Path(folder, "base.txt").write_text(f"{' '.join(table)}\n{' '.join(values)}\n")
        Path(folder, "tune.R").write_text(IRACE)
        command = ["Rscript", "tune.R", *map(str, (len(PROBLEMS), RUNS, seed + 1))]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, cwd=folder, text=True, **pipes) as process:
            for line in process.stdout:
                kind, problem, *pairs = line.split()
                changes = dict(pair.split("=") for pair in pairs)
                config = base.replace(
                    {k: v if isinstance(table[k], list) else float(v) for k, v in changes.items()}
                )
                if kind == "BEST":
                    return config
                print(error(config, PROBLEMS[int(problem)], rng), file=process.stdin, flush=True)
    raise RuntimeError("irace gave no winner")


TUNERS = {"diffolve": by_diffolve, "irace": by_irace, "optuna": by_optuna, "random": by_random}


def rivals(tries):
    """Prints the figures so far after each try."""
    errors = {name: [] for name in SPACES}
    for seed, (name, table) in itertools.product(range(tries), SPACES.items()):
        rng = np.random.default_rng([seed, len(table)])
        winners = [*(tuner(table, seed, rng) for tuner in TUNERS.values()), Config(BASE)]
        errors[name].append(
            [[[error(w, p, rng) for _ in range(TEST_SEEDS)] for w in winners] for p in UNSEEN]
        )
        by_problem = np.swapaxes(errors[name], 0, 1)  # problem, try, tuner, seed
        ranks = stats.rankdata(by_problem.reshape(len(UNSEEN), -1), axis=1)
        standing = 1 - (ranks.reshape(by_problem.shape).mean(axis=(0, 3)) - 0.5) / ranks.shape[1]
        logs = np.log10(by_problem).mean(axis=(0, 1, 3))
        print(f"{name}, {seed + 1} tries: standing ± standard error (mean log10 error)")
        for tuner, found, log in zip([*TUNERS, "base"], standing.T, logs, strict=True):
            spread = stats.sem(found) if seed else np.nan
            print(f"  {tuner:9} {found.mean():.3f} ± {spread:.3f} ({log:.2f})", flush=True)


def is_planted(algorithm):
    return algorithm["mutation"]["name"] == "best", abs(algorithm["control"]["CR"] - 0.3) < 0.15


def drawn(tries, runs, gain):
    space = {key: SPACES["numbers"][key] for key in ("population", "control.F", "control.CR")}
    space |= {"mutation": MUTATIONS[:4], "repair": ["clip", "reflect", "midpoint"]}
    problems = {"problems": PROBLEMS[:4], "test_problems": UNSEEN[:4]}

    def outcome(run):
        return 1e4 + noise(run) - gain * sum(is_planted(run.trial.variant.info.algorithm))

    for seed in range(tries):
        tuning = Tuning(**problems, space=space, algorithm=BASE, runs=runs, master_seed=seed)
        with tempfile.TemporaryDirectory() as folder:
            yield tuned(tuning, Path(folder), outcome)


def planted(tries):
    outcomes = list(drawn(tries, 500, 0.5))
    found = Counter(sum(is_planted(each.winner.config.algorithm)) for each in outcomes)
    verdicts = Counter(each.test and each.test["verdict"] for each in outcomes)
    print(f"Planted changes in the winner: {dict(found)}. Verdicts: {dict(verdicts)}")


def null(tries):
    verdicts = Counter(each.test and each.test["verdict"] for each in drawn(tries, 120, 0))
    low, high = stats.binomtest(verdicts["better"], tries).proportion_ci()
    print(f"Verdicts, None where the base won: {dict(verdicts)}. Better: {low:.1%} to {high:.1%}")


if __name__ == "__main__":
    TRIES = {"speed": 2, "rivals": 12, "planted": 20, "null": 200}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=[*TRIES])
    parser.add_argument("--tries", type=int)
    arguments = parser.parse_args()
    for part in arguments.parts:
        globals()[part](arguments.tries or TRIES[part])
