"""`Study`: a checked plan of runs."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from diffolve.config.config import ConfigLike
from diffolve.config.values import convert
from diffolve.errors import ConfigError
from diffolve.problems import Problem
from diffolve.study import arguments, store
from diffolve.study.baselines import read_baselines
from diffolve.study.cases import read_cases, with_errors_at
from diffolve.study.designs import Design, count_cells, cross, named_design, read_factors
from diffolve.study.namesakes import Namesakes
from diffolve.study.path import Route
from diffolve.study.plan import Plan
from diffolve.study.rerun import find_trial, rerun
from diffolve.study.results import Results, load_results
from diffolve.study.running.estimate import Estimate, estimate
from diffolve.study.running.runner import run_plan
from diffolve.study.variants import Validator
from diffolve.study.writing import folder_or_temporary

DesignName = Literal["grid", "one-at-a-time", "path"]


class Study:
    """Variants of an algorithm, and the problems to compare them on.

    The arguments are the keys of a study file. Every variant is checked on every problem here,
    and a fault raises `ConfigError`.

    Args:
        problems: `Problem`s, names of built-in problems, `[problem]` tables and suite tables.
        algorithm: The base, as `config` of `minimize`.
        factors: For each `[algorithm]` key, which may be dotted, the levels to try. The first is
            the reference.
        variants: In place of `factors`, algorithms by name. The first is the reference. Each is
            a preset's name, a `Config`, or a mapping of `[algorithm]` keys that change the base
            or, with the key `"from"`, an earlier variant.
        design: Every combination, each level with the other factors at their reference, or a
            path to `target`.
        target: Where a path ends. Like `algorithm`, it is a whole algorithm.
        baselines: Any of `"cma-es"`, `"pso"`, `"scipy"` and `"random"`; rivals of your own, as
            `{"name": ..., "run": function}`; and published runs, as
            `{"name": ..., "results": "file.csv"}`. A rival takes `(f, lower, upper, budget, seed)`.
        measure: A function of a run's result, to compare in place of `fun`. Lower is better.
        budget: Evaluations in each run, or `"official"` for those of each problem's competition.
            A table in `problems` may have a `budget` of its own.
        budget_per_variable: Evaluations in each run for each variable. The default is 10,000.
        errors_at: Shares of the budget at which to tabulate the errors too, such as `[0.1, 0.5]`.
        seeds: Runs of each variant on each problem.
        master_seed: Another value repeats the study on new random streams.
        precision: Results that differ by less are ties, and one this near the optimum is solved.
            The default is 1e-8, and less on a problem whose values span little.
        alpha: The accepted chance of any false finding in the whole study.
    """

    def __init__(
        self,
        *,
        problems: Sequence[Problem | str | Mapping[str, Any]],
        algorithm: ConfigLike = None,
        factors: Mapping[str, Any] | None = None,
        variants: Mapping[str, ConfigLike] | None = None,
        design: DesignName = "grid",
        target: ConfigLike = None,
        baselines: Sequence[str | Callable[..., Any] | Mapping[str, Any]] = (),
        measure: Callable[[Any], float] | str | None = None,
        budget: arguments.Budget = None,
        budget_per_variable: float | None = None,
        errors_at: Sequence[float] = (),
        seeds: int = 15,
        master_seed: int = 0,
        precision: float | None = None,
        alpha: float = 0.05,
    ) -> None:
        design = convert(design, DesignName, "design")
        if (design == "path") != (target is not None):
            raise ConfigError('a target and design = "path" go together; give both or neither')
        if design == "path" and factors:
            raise ConfigError("a path takes no factors: it varies the parts that the target has")
        if variants is not None and (factors or design != "grid"):
            raise ConfigError("variants take the place of factors and of a design; give only them")
        budgets = arguments.budgets(budget, budget_per_variable)
        seeds = arguments.within(seeds, int, "seeds", 1, arguments.MAX_SEEDS)
        statistics = arguments.statistics(master_seed, precision, alpha)
        cases = read_cases(problems, Path.cwd(), *budgets, measure=measure)
        cases = with_errors_at(cases, errors_at)
        others = read_baselines(baselines, cases)
        validator = Validator(cases)
        base = arguments.config(algorithm, "algorithm", validator.goal)
        varied = read_factors(factors or {})
        source: Design | Route | None = None
        if variants is not None:
            source = named_design(base, variants, validator)
            count = len(source.variants)
        elif design == "path":
            end = arguments.config(target, "target", validator.goal)
            source = Route(base, end, validator, Namesakes())
            count = source.most_variants
        else:
            count = count_cells(design, varied)  # making the variants would take time
        count += len(others)
        arguments.refuse_above(count, arguments.MAX_VARIANTS, "variants")
        arguments.refuse_above(count * len(cases) * seeds, arguments.MAX_RUNS, "runs")
        source = source or cross(design, base, varied, validator)
        taken = (
            [each.info.name for each in source.variants] if isinstance(source, Design) else ["base"]
        )
        if twice := [each.name for each in others if each.name in taken]:
            raise ConfigError(f"{twice[0]!r} names both a variant and a baseline")
        self._last_out: Path | None = None
        self._plan = Plan(
            design=design if variants is None else "variants",
            source=source,
            baselines=others,
            cases=cases,
            seeds=seeds,
            folder=Path.cwd(),
            **statistics,
        )

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> "Study":
        """The study in a TOML file. Relative paths, the objective's own too, start from there."""
        return arguments.from_file(cls, path, "a study", "[factors], or in a variant")

    def estimate(
        self,
        out: str | os.PathLike[str] | None = None,
        *,
        workers: int | None = None,
        retry_failed: bool = False,
        verify: bool = True,
    ) -> Estimate:
        """The runs that `run(out)` would do and, from a sample of them, their time."""
        folder = None if out is None else Path(out)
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
    ) -> Results:
        """Do the runs that the folder `out` lacks, and analyse them all.

        Args:
            out: Gets the store and the report. Without it, nothing is kept.
            workers: The number of local processes, or -1 for one on each core; one by default.
            scheduler: The address of a Dask scheduler, whose workers are used instead.
            retry_failed: Repeat the stored runs that raised, or found no value.
            progress: Show a progress bar on standard error.
            report: Write the report, figures and tables into `out`.
            verify: Check the stored runs and the workers, by evaluating some points and repeating
                some runs. With False, nothing is evaluated again.
        """
        where = arguments.place(workers, scheduler)
        options = {"retry_failed": retry_failed, "progress": progress, "verify": verify}
        self._last_out = None if out is None else Path(out).absolute()
        with folder_or_temporary(out) as folder:
            if store.holds_other_files(folder):
                from diffolve.study.report.files import refuse_to_overwrite

                refuse_to_overwrite(folder)
            with run_plan(self._plan, folder, where, **options):
                results = load_results(folder)
                if report and out is not None:
                    results.write_report(folder)
                return results

    def rerun(
        self,
        variant: str,
        problem: str,
        replicate: int,
        *,
        out: str | os.PathLike[str] | None = None,
        record: str | os.PathLike[str] | None = None,
        callback: Callable[[Any], object] | None = None,
    ) -> Any:
        """Do one run again in this process, and return its whole `Result`. Nothing is stored.

        A warning says if the run does not repeat its stored value. A baseline gives only `x`,
        `fun` and `nfev`, and takes no `record` or `callback`.

        Args:
            variant: The run's variant, as `results.runs` names it.
            problem: The name of the run's problem.
            replicate: The run's number, from 1.
            out: The folder with the stored run. The default is that of this study's latest `run`.
                Without either, the run is compared with nothing.
            record: A new CSV file, which gets every evaluation.
            callback: Gets the result so far after each generation, as for `minimize`.
        """
        folder = self._last_out if out is None else Path(out)
        trial = find_trial(self._plan, folder, variant, problem, replicate)
        return rerun(self._plan, folder, trial, record, callback)
