"""What a study costs beyond its runs, and how often it reports a difference that is not there.

    python tests/benchmarks/study.py [PART ...]

Times are CPU seconds of all processes. Studies have one worker.

command: the whole of `diffolve study` on 80 runs of 1,000 evaluations, then the same command again,
which finds all runs stored, and `--dry-run`.

runs: `Study(...).run(folder, report=False)` on whole suites in 10 variables, beside a plain loop of
`Problem.solve` over the same problems and seeds. Each is a process of its own.

report: `diffolve report` on stores in three shapes. The runs are drawn from 20 real ones of 20,000
evaluations, so the traces have their real size.

estimate: the dry runs of seven studies, each beside the time of `Study.run` without a report.

ranks: the tests in the table of ranks, on tables of errors that all variants draw from one law. The
laws are a skewed one, one of mostly solved runs, and one with some infeasible runs.

calibration: whole studies of real runs, whose levels are one algorithm on different random
streams: 3 x 2 levels, 8 seeds, and 3 problems of which one has many ties and one is constrained.
An alarm is any verdict, interaction or Friedman test at 0.05. For a closer estimate, more such
studies draw their runs from 1,000 real ones on each problem, and have three more problems, which
Friedman's test needs. Then a real effect is planted: a population of 10 against one of 20.

picture, only when named: draws docs/images/study.png, from the report on the example repairs.toml.
It needs `chromium`.
"""

import contextlib
import subprocess
import sys
import tempfile
import time
import types
from pathlib import Path

import numpy as np
import psutil
from _cost import cost
from PIL import Image, ImageOps
from scipy import stats

sys.path.insert(0, str(Path(__file__).parents[1]))

from diffolve import Config
from diffolve.problems import read_problem
from diffolve.study import Study
from diffolve.study.running import estimate as estimating
from diffolve.study.running.job import solve
from diffolve.study.statistics.ranking import _friedman
from diffolve.study.statistics.sample import ErrorOrigin, StudySample
from diffolve.study.statistics.signed_ranks import against_the_first
from support.studies import SAME, claims_a_difference, comparison, fill, really

DOCS = Path(__file__).resolve().parents[2] / "docs"
PARTS = ["command", "runs", "report", "estimate", "ranks", "calibration"]
NULL_STUDIES = 200
NULL_TABLES = 1000
RESAMPLED_STUDIES = 600
SMALL = """
budget = 1000
seeds = 10
baselines = ["random"]
problems = [{ objective = "rastrigin", dim = 3 }, { suite = "bbob", functions = [5], dim = 3 }]
[factors]
repair = ["clip", "reflect", "reinitialize"]
"""
STUDY = """
from diffolve.study import Study
study = Study(problems=[{{"suite": "{suite}"}}], budget={budget}, seeds={seeds})
study.run("{suite}-{budget}", report=False)
"""
LOOP = """
from diffolve_{suite} import suite
problems = suite()
for seed in range({seeds}):
    for problem in problems:
        problem.solve(budget={budget}, seed=seed)
"""
EXCERPT = """<style>
body { margin: 1rem auto }
body > :not(h1, h1 + p, ul), li:nth-child(n + 4), figcaption { display: none }
body > figure:has([alt="Effects on each problem"], [alt="Convergence"]) { display: block }
figure { margin: .5rem 0 }
</style>"""


def command():
    Path("small.toml").write_text(SMALL)
    for name, more in (("dry run", ["--dry-run"]), ("study", []), ("again", [])):
        seconds, _ = cost("-m", "diffolve", "study", "small.toml", "--no-progress", *more)
        print(f"{name}: {seconds:.1f} s")


def runs():
    for suite, problems in (("bbob", 24), ("cec", 30)):
        for budget, seeds in ((1000, 20), (100_000, 1)):
            settings, count = {"suite": suite, "budget": budget, "seeds": seeds}, problems * seeds
            loop, study, again = (cost("-c", c.format(**settings))[0] for c in (LOOP, STUDY, STUDY))
            print(
                f"{suite}, {count} runs of {budget:,}: {count / study:.1f} a second, and "
                f"{count / loop:.1f} in a loop; finding them stored takes {again:.1f} s"
            )


def report():
    rastrigin = read_problem({"objective": "rastrigin", "dim": 10})
    real = [solve(rastrigin, Config("jade"), 20_000, seed) for seed in range(20)]
    for levels, problems, seeds in ((10, 10, 5), (10, 20, 25), (20, 125, 2)):
        study = Study(
            problems=[{"objective": "rastrigin", "name": f"problem {i}"} for i in range(problems)],
            factors={"population": range(20, 20 + levels), "repair": ["clip", "reflect"]},
            budget=20_000,
            seeds=seeds,
        )
        folder = Path(f"report-{problems}")
        fill(study, folder, lambda run: real[run.seed % len(real)])
        seconds, megabytes = cost("-m", "diffolve", "report", folder)
        sizes = [(folder / name).stat().st_size / 1e6 for name in ("study.sqlite", "report.html")]
        print(
            f"{2 * levels * problems * seeds:,} runs ({2 * levels} variants, {problems} problems): "
            f"{seconds:.1f} s, {megabytes:.0f} MB; "
            f"the store has {sizes[0]:.0f} MB, and the page {sizes[1]:.1f} MB"
        )


def cpu_seconds():
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def estimate():
    def built_in(objective, dim, **more):
        return {"objective": objective, "dim": dim, **more}

    cec = {"suite": "cec", "year": 2022, "functions": [1], "dim": 20}
    names = ["sphere", "rosenbrock", "rastrigin", "ackley", "griewank"]
    short = [built_in("sphere", 2, name=f"short {i}", budget=300) for i in range(30)]
    target = {"preset": "auto", "stopping": {"target": {"value": 1e-8}}}
    immediate = {"preset": "DE/rand/1/bin", "update": "immediate"}
    # The pilots are timed in CPU seconds too, so that other work on the machine does not count.
    estimating.time = types.SimpleNamespace(perf_counter=time.process_time)
    for title, problems, settings in (
        ("a target", [built_in(name, 5) for name in names], {"algorithm": target, "seeds": 5}),
        ("immediate", ["camel"], {"algorithm": immediate, "budget": 2e5}),
        ("shrinking", [built_in("sphere", 10)], {"algorithm": "jso", "budget": 4e6}),
        ("auto", [cec], {"algorithm": "auto", "budget": "official"}),
        ("unequal budgets", [*short, "rastrigin"], {"algorithm": "jade", "baselines": ["scipy"]}),
        ("baselines", ["rastrigin"], {"algorithm": "lshade", "baselines": ["cma-es", "pso"]}),
        ("short runs", short, {"algorithm": "jade", "seeds": 30}),
    ):
        study = Study(problems=problems, **{"seeds": 1} | settings)
        estimated = study.estimate().seconds
        before = cpu_seconds()
        study.run()
        print(f"{title}: estimated {estimated:.1f} s, took {cpu_seconds() - before:.1f} s")


def ranks():
    kinds = {
        "skewed": lambda rng, shape: np.exp(2 * rng.normal(size=shape)),
        "mostly solved": lambda rng, shape: 1.0 * (rng.random(shape) < 0.1),
        "some infeasible": lambda rng, shape: np.where(
            rng.random(shape) < 0.05, np.inf, rng.random(shape)
        ),
    }
    shapes = [
        (6, 3, 5, 5),
        (12, 2, 5, 5),
        (12, 5, 5, 5),
        (30, 8, 5, 5),
        (30, 3, 5, 51),
    ]
    rng = np.random.default_rng(0)
    for problems, variants, runs, others in shapes:
        alarms = np.zeros((len(kinds), 3))
        for row, draw in zip(alarms, kinds.values(), strict=True):
            for _ in range(NULL_TABLES):
                errors = draw(rng, (problems, variants, others))
                errors[:, 0, runs:] = np.nan
                row += null_p_values(errors) <= 0.05
        rates = alarms / NULL_TABLES
        print(f"{problems} problems, {variants} variants, {runs} and {others} runs:", end=" ")
        print("p, p_adjusted, Friedman:", rates.T.round(4).tolist(), flush=True)


def null_p_values(errors):
    """One signed-rank p, the least corrected one, and Friedman's, even where a report omits it."""
    sample = StudySample(
        **dict.fromkeys(["rows", "hits", "valueless", "references", "shares", "curves"]),
        **dict.fromkeys(["order", "value", "error"], errors),
        origins=[ErrorOrigin(0, True, 1e-8, 1e-8)] * len(errors),
    )
    rows = against_the_first(sample)[1:]
    ranks = stats.rankdata(-np.nanmean(sample.standing, axis=2).round(12), axis=1)
    friedman = _friedman(ranks)["p"] if ranks.shape[1] > 2 else 1
    return np.array([rows[0]["p"], min(row["p_adjusted"] or 1 for row in rows), friedman])


def calibration():
    problems = [{"objective": "sphere", "dim": 2}, {"objective": "step", "dim": 1}, "spring"]

    def studies(count, factors, outcome_of=really, more=(), **settings):
        for seed in range(count):
            study = Study(
                problems=[*problems, *more], factors=factors, seeds=8, master_seed=seed, **settings
            )
            with tempfile.TemporaryDirectory() as folder:
                yield fill(study, Path(folder), outcome_of)

    same = {"repair": SAME, "crossover": ["binomial", "Binomial"]}
    pool = {}

    def resampled(run):
        place = run.problem, run.seed % 1000
        if place not in pool:
            pool[place] = really(run)
        return pool[place]

    for count, outcome_of, more in (
        (NULL_STUDIES, really, []),
        (RESAMPLED_STUDIES, resampled, ["camel", "bowl", "himmelblau"]),
    ):
        null = studies(count, same, outcome_of, more, algorithm={"population": 10}, budget=30)
        alarms = sum(map(claims_a_difference, null))
        low, high = stats.binomtest(alarms, count).proportion_ci()
        print(
            f"alarms without a difference: {alarms} of {count} studies, "
            f"{alarms / count:.1%} (95% interval {low:.1%} to {high:.1%})"
        )
    planted = studies(20, {"population": [20, 10]}, budget=400)
    found = sum(comparison(results, 10, "sphere")["verdict"] == "better" for results in planted)
    print(f"the planted effect on sphere: found in {found} of 20 studies")


def picture():
    Study.from_file(DOCS / "examples" / "repairs.toml").run("repairs")
    page = Path("repairs/report.html").resolve()
    page.write_text(page.read_text("utf-8") + EXCERPT, "utf-8")
    flags = [
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
        "--user-data-dir=browser",
    ]
    view = ["--window-size=900,1300", "--force-device-scale-factor=1.5", "--screenshot=page.png"]
    subprocess.run(["chromium", *flags, *view, page.as_uri()], check=True)
    image = Image.open("page.png").convert("RGB")
    image = ImageOps.expand(image.crop(ImageOps.invert(image).getbbox()), 24, "white")
    image.quantize(256, dither=Image.Dither.NONE).save(DOCS / "images" / "study.png", optimize=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for name in sys.argv[1:] or PARTS:
            globals()[name]()
