"""`Tuning`: a checked search for the best algorithm, and its test."""

import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from diffolve.config.config import ConfigLike
from diffolve.config.values import convert
from diffolve.errors import ConfigError
from diffolve.problems import Problem
from diffolve.study import arguments, store
from diffolve.study.cases import read_cases
from diffolve.study.designs import Design
from diffolve.study.running.estimate import Estimate, estimate
from diffolve.study.running.runner import run_plan
from diffolve.study.variants import Validator
from diffolve.study.writing import folder_or_temporary, refuse_existing
from diffolve.tune.best import run_settings
from diffolve.tune.plan import TuningPlan
from diffolve.tune.results import FILES, TuningResults
from diffolve.tune.space import AlgorithmSpace

Score = Literal["final", "anytime"]
_STUDY_FOLDER = "study"
_FEWEST_RUNS = 10
_TEST_RUNS, _FEWEST_TEST_SEEDS, _MOST_TEST_SEEDS = 120, 3, 30


class Tuning:
    """A space of algorithms, the problems to search it on, and those to test the winner on.

    The arguments are the keys of a tuning file. A fault raises `ConfigError`.

    Args:
        problems: The problems to search on, in the forms that `Study` takes.
        space: For each `[algorithm]` key, which may be dotted, a list of levels or a mapping with
            `low`, `high` and `log`. What that leaves out comes from the option's declaration.
        algorithm: The base, as `config` of `minimize`.
        runs: The most runs to spend on the search. The test's runs come on top.
        score: What makes a run good: its final value, or its anytime score.
        test_problems: Other problems to test the winner on. By default, the test uses new seeds
            of `problems`.
        test_seeds: The runs of the base and of the winner on each test problem. By default there
            are 120 over all problems, but from 3 to 30 on each.
        budget: Evaluations in each run, or `"official"` for those of each problem's competition.
            A table in `problems` may have a `budget` of its own.
        budget_per_variable: Evaluations in each run for each variable. The default is 10,000.
        master_seed: Another value repeats the tuning on new random streams.
        precision: The difference below which two runs tie, as in a `Study`.
        alpha: The accepted chance of calling the winner better or worse when it is neither.
    """

    def __init__(
        self,
        *,
        problems: Sequence[Problem | str | Mapping[str, Any]],
        space: Mapping[str, Any],
        algorithm: ConfigLike = None,
        runs: int = 1000,
        score: Score = "final",
        test_problems: Sequence[Problem | str | Mapping[str, Any]] | None = None,
        test_seeds: int | None = None,
        budget: arguments.Budget = None,
        budget_per_variable: float | None = None,
        master_seed: int = 0,
        precision: float | None = None,
        alpha: float = 0.05,
    ) -> None:
        runs = arguments.within(runs, int, "runs", _FEWEST_RUNS, arguments.MAX_RUNS)
        score = convert(score, Score, "score")
        statistics = arguments.statistics(master_seed, precision, alpha)
        budgets, folder = arguments.budgets(budget, budget_per_variable), Path.cwd()
        cases, unseen = read_cases(problems, folder, *budgets), []
        if test_problems is not None:
            try:
                unseen = read_cases(test_problems, folder, *budgets, [c.problem for c in cases])
            except ConfigError as error:
                raise ConfigError(f"test_problems, beside problems: {error}") from None
        if score == "anytime" and any(case.info.measure for case in (*cases, *unseen)):
            raise ConfigError(
                'score = "anytime" needs curves, which a problem with a measure lacks'
            )
        tested = len(unseen or cases)
        if test_seeds is None:
            enough = math.ceil(_TEST_RUNS / tested)
            test_seeds = min(max(enough, _FEWEST_TEST_SEEDS), _MOST_TEST_SEEDS)
        seeds = arguments.within(test_seeds, int, "test_seeds", 1, arguments.MAX_SEEDS)
        arguments.refuse_above(2 * tested * seeds, arguments.MAX_RUNS, "runs in its test")
        validator = Validator([*cases, *unseen])
        checked = AlgorithmSpace(
            arguments.config(algorithm, "algorithm", validator.goal), space, validator
        )
        self._plan = TuningPlan(
            design="path",
            source=Design({}, [checked.base.variant], []),
            baselines=[],
            cases=[*cases, *unseen],
            seeds=seeds,
            folder=folder,
            **statistics,
            space=checked,
            validator=validator,
            runs=runs,
            score=score,
            searched=len(cases),
        )
        self._run_settings = run_settings(problems, cases[0], budgets[0])

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> "Tuning":
        """The tuning in a TOML file. Relative paths, the objective's own too, start from there."""
        return arguments.from_file(cls, path, "a tuning", "[space]")

    def estimate(
        self,
        out: str | os.PathLike[str] | None = None,
        *,
        workers: int | None = None,
        retry_failed: bool = False,
        verify: bool = True,
    ) -> Estimate:
        """Count the runs that `run(out)` would do, and estimate their time from a sample."""
        folder = None if out is None else Path(out, _STUDY_FOLDER)
        count = arguments.processes(workers)
        return estimate(self._plan, folder, count, retry_failed=retry_failed, verify=verify)

    def run(
        self,
        out: str | os.PathLike[str] | None = None,
        *,
        workers: int | None = None,
        scheduler: str | None = None,
        retry_failed: bool = False,
        progress: bool = False,
        report: bool = True,
        verify: bool = True,
    ) -> TuningResults:
        """Search, and test the winner. Only the runs that the folder `out` lacks are done.

        The arguments are those of `Study.run`. With `report`, `out` gets best.toml, report.html
        and summary.json.
        """
        where = arguments.place(workers, scheduler)
        options = {"retry_failed": retry_failed, "progress": progress, "verify": verify}
        with folder_or_temporary(out) as top:
            folder = top / _STUDY_FOLDER
            if not (folder / store.FILE_NAME).is_file():
                refuse_existing([top / name for name in FILES])
            with (
                run_plan(self._plan, folder, where, **options) as plan,
                store.reading(folder) as kept,
            ):
                results = TuningResults(plan, kept, self._run_settings)
                if report and out is not None:
                    results.write_report(top)
                return results
