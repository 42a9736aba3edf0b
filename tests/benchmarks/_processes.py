"""For interfaces.py: jobs that are timed as whole processes, from their start to their exit.

Each function takes the number of variables and an amount. The peers' scripts are what a user would
write in place of the command: they store nothing, test nothing and write no report.
"""

import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

RUN_BUDGET = 3000
FUNCTIONS = [1, 3, 6, 9, 15]
MODEL = "def loss(x):\n    return float(((x * x - 2) ** 2).sum())\n"
SCIPY = f"tol=0, atol=-1, polish=False, maxiter={RUN_BUDGET} // (15 * DIM) - 1"
RIVAL = f"""
import scipy.optimize

def search(f, lower, upper, budget, seed):
    DIM = len(lower)
    scipy.optimize.differential_evolution(f, [*zip(lower, upper)], rng=seed, {SCIPY})
"""


def _run(arguments, **files):
    with tempfile.TemporaryDirectory() as folder:
        for name, text in {"model_py": MODEL, "rival_py": RIVAL, **files}.items():
            Path(folder, name.replace("_", ".")).write_text(textwrap.dedent(text))
        done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True)
        if done.returncode:
            raise RuntimeError(done.stderr.decode())


def _script(dim, code):
    body = textwrap.indent(textwrap.dedent(code), "    ")
    _run(["main.py"], main_py=f"DIM = {dim}\nif __name__ == '__main__':\n{body}")


def _command(name, toml, *flags):
    _run(["-m", "diffolve", name, "job.toml", *flags], job_toml=toml)


def script(dim, budget, workers=None):
    _script(
        dim,
        f"""
        import diffolve, model
        diffolve.minimize(model.loss, [(-5, 5)] * DIM, budget={budget}, workers={workers})
        """,
    )


def scipy_script(dim, budget, workers=1):
    _script(
        dim,
        f"""
        import scipy.optimize, model
        scipy.optimize.differential_evolution(
            model.loss, [(-5, 5)] * DIM, maxiter={budget} // (15 * DIM) - 1, tol=0, atol=-1,
            polish=False, workers={workers}, updating="immediate" if {workers} == 1 else "deferred",
        )
        """,
    )


def run(dim, budget, flags=()):
    problem = f'objective = "model.py:loss"\nbounds = {[[-5, 5]] * dim}'
    _command("run", f"budget = {budget}\n[problem]\n{problem}", *flags)


def scipy_restarts(dim, budget):
    _script(
        dim,
        f"""
        import numpy, scipy.optimize, model
        left = {budget}
        while left > 0:
            start = numpy.random.uniform(-5, 5, DIM)
            settings = dict(bounds=[(-5, 5)] * DIM, options=dict(maxfun=left))
            left -= scipy.optimize.minimize(model.loss, start, **settings).nfev
        """,
    )


def study(suite, dim, runs):
    """Two variants on five functions."""
    _command(
        "study",
        f"""
        budget = {RUN_BUDGET}
        seeds = {runs // 10}
        problems = [{{ suite = "{suite}", functions = {FUNCTIONS}, dim = {dim} }}]
        [factors]
        "control.CR" = [0.9, 0.5]
        """,
    )


def rival_study(dim, runs):
    """The default algorithm, and SciPy's DE as a rival of the user's, on five functions."""
    _command(
        "study",
        f"""
        budget = {RUN_BUDGET}
        seeds = {runs // 10}
        errors_at = [0.1, 0.5]
        problems = [{{ suite = "bbob", functions = {FUNCTIONS}, dim = {dim} }}]
        baselines = [{{ name = "theirs", run = "rival.py:search" }}]
        [variants]
        ours = {{}}
        """,
    )


def scipy_rival_study(dim, runs):
    """The rival's runs in a plain loop, for both variants."""
    _script(
        dim,
        f"""
        import ioh, itertools, rival
        for number, seed in itertools.product({FUNCTIONS}, range({runs // 5})):
            f = ioh.get_problem(number, 1, DIM)
            rival.search(f, [-5] * DIM, [5] * DIM, {RUN_BUDGET}, seed)
        """,
    )


def scipy_study(suite, dim, runs):
    function, width = {
        "bbob": ("ioh.get_problem(number, 1, DIM)", 5),
        "cec": ("minionpy.CEC2017Functions(number, DIM)", 100),
    }[suite]
    _script(
        dim,
        f"""
        import {function.partition(".")[0]}, itertools, scipy.optimize
        for number, CR, seed in itertools.product({FUNCTIONS}, [0.9, 0.5], range({runs // 10})):
            f = {function}
            scipy.optimize.differential_evolution(
                lambda x: f(x.T.tolist()), [(-{width}, {width})] * DIM, recombination=CR,
                rng=seed, vectorized=True, updating="deferred", {SCIPY},
            )
        """,
    )


def tune(dim, runs):
    _command(
        "tune",
        f"""
        runs = {runs}
        budget = {RUN_BUDGET}
        problems = [{{ suite = "bbob", functions = {FUNCTIONS}, dim = {dim}, instances = [1] }}]
        [space]
        "control.F" = {{ low = 0.2, high = 1.2 }}
        "control.CR" = {{ low = 0, high = 1 }}
        """,
    )


def optuna_tune(dim, runs):
    """Each trial runs SciPy's DE once on each function."""
    _script(
        dim,
        f"""
        import ioh, numpy, optuna, scipy.optimize

        def score(trial):
            F, CR = trial.suggest_float("F", 0.2, 1.2), trial.suggest_float("CR", 0, 1)
            errors = [
                scipy.optimize.differential_evolution(
                    lambda x: f(x.T.tolist()), [(-5, 5)] * DIM, mutation=F, recombination=CR,
                    vectorized=True, updating="deferred", {SCIPY},
                ).fun - f.optimum.y
                for f in (ioh.get_problem(number, 1, DIM) for number in {FUNCTIONS})
            ]
            return numpy.log(numpy.add(errors, 1e-8)).mean()

        optuna.create_study().optimize(score, n_trials={runs // len(FUNCTIONS)})
        """,
    )
