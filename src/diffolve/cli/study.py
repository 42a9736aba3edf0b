"""`diffolve study`, `diffolve report` and `diffolve rerun`."""

import contextlib
import datetime
import math
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from diffolve.cli.interrupts import exit_status, interrupt_on_signals
from diffolve.cli.streams import tell

if TYPE_CHECKING:
    from diffolve.study import Estimate, Results, Study
    from diffolve.tune import Tuning, TuningResults

_RUNNING = [
    click.option(
        "--workers", type=int, metavar="N", help="Local processes; -1 for all cores. Default: 1."
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster instead."),
    click.option(
        "--dry-run", is_flag=True, help="Check the file, count its runs, estimate the time."
    ),
    click.option("--retry-failed", is_flag=True, help="Repeat the runs that are stored as failed."),
    click.option("--progress/--no-progress", default=True, help="Show a progress bar."),
    click.option(
        "--verify/--no-verify",
        default=True,
        help="Check stored runs and the workers by evaluating again.",
    ),
]


def running_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add to a command the flags that a study and a tuning share."""
    for option in reversed(_RUNNING):
        command = option(command)
    return command


@click.command()
@click.argument("file", type=Path, metavar="STUDY.toml")
@click.option(
    "--out", type=Path, metavar="DIR", help="Gets the runs and the report. Default: STUDY-results."
)
@running_options
def study(file: Path, **options: Any) -> None:
    """Compare variants of an algorithm. Only the runs that DIR lacks are done."""
    from diffolve.study import Study

    results = carry_out(Study.from_file(file), file, **options)
    if results and (runs := results.to_dict()["runs"])["failed"] == runs["stored"]:
        sys.exit(1)


def carry_out(
    plan: "Study | Tuning",
    file: Path,
    out: Path | None,
    dry_run: bool,
    scheduler: str | None,
    progress: bool,
    **options: Any,
) -> Any:
    """Run a study or a tuning, and print and return its results. A dry run prints its estimate."""
    folder = _folder(file, out)
    interrupt_on_signals()
    try:
        if dry_run:
            print(_described(plan.estimate(folder, **options)))
            return None
        with _warnings_as_notes():
            results = plan.run(folder, scheduler=scheduler, progress=progress, **options)
    except KeyboardInterrupt as interrupt:
        tell(f"Interrupted. Finished runs are kept in {folder}; the same command goes on.")
        sys.exit(exit_status(interrupt))
    _show(results, folder)
    return results


@click.command()
@click.argument("folder", type=Path, metavar="DIR")
@click.option(
    "--iohanalyzer",
    type=Path,
    metavar="NEW_DIR",
    help="Also export the runs in IOHanalyzer's format.",
)
@click.option(
    "--traces", type=Path, metavar="NEW.csv", help="Also export each run's traces, such as mean F."
)
def report(folder: Path, iohanalyzer: Path | None, traces: Path | None) -> None:
    """Rebuild a study's report from its stored runs."""
    from diffolve.study import export_iohanalyzer, load_results

    results = load_results(folder)
    if iohanalyzer:
        tell(f"Exported {export_iohanalyzer(folder, iohanalyzer):,} runs to {iohanalyzer}.")
    if traces:
        results.write_traces(traces)
    results.write_report(folder)
    _show(results, folder)


@click.command()
@click.argument("file", type=Path, metavar="STUDY.toml")
@click.argument("variant")
@click.argument("problem")
@click.argument("replicate", type=int)
@click.option("--out", type=Path, metavar="DIR", help="The study's folder. Default: STUDY-results.")
@click.option("--record", metavar="NEW.csv", help="Write each evaluation to this CSV file.")
def rerun(
    file: Path, variant: str, problem: str, replicate: int, out: Path | None, record: str | None
) -> None:
    """Do one run of a study again, and print its result. The names are those in runs.csv."""
    from diffolve.study import Study

    study = Study.from_file(file)
    with _warnings_as_notes():
        print(study.rerun(variant, problem, replicate, out=_folder(file, out), record=record))


def _folder(file: Path, out: Path | None) -> Path:
    return out.expanduser() if out else Path(f"{file.stem}-results")


@contextlib.contextmanager
def _warnings_as_notes() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: tell(f"note: {message}")
        yield


def _described(estimate: "Estimate") -> str:
    stored = estimate.runs - estimate.missing
    counts = f"{estimate.runs} runs: {stored} stored, {estimate.missing} to do."
    if estimate.repeats:
        counts += f" First, {estimate.repeats} of the stored runs will be repeated as a check."
    if not (estimate.missing or estimate.repeats):
        return counts
    time = datetime.timedelta(seconds=min(math.ceil(estimate.seconds), 10**13))
    where = f"{estimate.workers} worker{'s' * (estimate.workers != 1)}"
    doubt = ", or less if long runs stop before their budget" * estimate.extrapolated
    return f"{counts} Estimated time: about {time} on {where}{doubt}."


def _show(results: "Results | TuningResults", folder: Path) -> None:
    print(f"{results}\n\nReport: {folder / 'report.html'}")
