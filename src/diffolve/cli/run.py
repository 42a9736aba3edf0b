"""`diffolve run`."""

import json
import math
import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs
import click

from diffolve.cli.interrupts import exit_status, interrupt_on_signals
from diffolve.cli.request import FILES, RunRequest, load_request, parse_change
from diffolve.cli.streams import check_writable, reserve_stdout, tell
from diffolve.config.values import plain
from diffolve.errors import ConfigError
from diffolve.problems import Problem
from diffolve.problems.problem import goal_of
from diffolve.results.result import Result
from diffolve.results.shortlist import Shortlist

_CALLING_MODULES = tuple(
    f"diffolve.{name}" for name in ("cli", "problems", "run", "workers", "space")
)


def _absolute(path: str) -> Path:
    """The path made absolute now, before the run moves to the folder of its TOML file."""
    return Path(os.path.abspath(os.path.expanduser(path)))


@click.command()
@click.argument("target", metavar="PROBLEM")
@click.option(
    "--set",
    "changes",
    multiple=True,
    metavar="KEY=VALUE",
    help="Change any key, such as repair=reflect or control.F=0.5. May be repeated.",
)
@click.option("--preset", metavar="NAME", help="A preset, DE/x/y/z or a TOML file.")
@click.option("--dim", type=int, metavar="N", help="The number of variables.")
@click.option("--budget", type=float, metavar="N", help="The most points to evaluate.")
@click.option("--seed", type=int, metavar="N", help="Makes the run repeatable.")
@click.option("--optima", is_flag=True, default=None, help="Find each distinct optimum.")
@click.option(
    "--within", type=float, metavar="GAP", help="Find each optimum this near the best in value."
)
@click.option("--size", type=int, metavar="N", help="The most optima, or points of a front.")
@click.option("--workers", type=int, metavar="N", help="Processes to use; -1 for all cores.")
@click.option(
    "--asynchronous/--no-asynchronous",
    default=None,
    help="Give each worker a new point as soon as it is free.",
)
@click.option("--checkpoint", metavar="FILE", help="Save the run here, and resume from here.")
@click.option("--record", metavar="FILE", help="Write each evaluation to this CSV file.")
@click.option("--known", metavar="FILE", help="Start from an earlier run's record.")
@click.option(
    "--on-error",
    metavar="raise|skip",
    help="Whether a failing evaluation ends the run, or counts as a failed point.",
)
@click.option("--timeout", type=float, metavar="SECONDS", help="The limit for one evaluation.")
@click.option("--cache/--no-cache", default=None, help="Evaluate a repeated point only once.")
@click.option(
    "--overwrite", is_flag=True, default=None, help="Start the record and the checkpoint anew."
)
@click.option(
    "--verify/--no-verify",
    default=None,
    help="Check workers and a checkpoint by evaluating a few points again. The default.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the whole result as JSON.")
@click.option(
    "--plot",
    type=_absolute,
    metavar="FILE.png",
    help="Draw the convergence and, for two variables, a map; or the fit, front or optima.",
)
@click.option("--csv", type=_absolute, metavar="FILE", help="Write the front, or the optima.")
@click.option(
    "--progress/--no-progress", default=None, help="Show a progress bar. The default on a terminal."
)
def run(
    target: str,
    changes: tuple[str, ...],
    as_json: bool,
    plot: Path | None,
    csv: Path | None,
    progress: bool | None,
    **flags: Any,
) -> None:
    """Optimize a problem.

    PROBLEM is a TOML file, a built-in problem such as rastrigin, or model.py:loss. Flags win over
    the file. Ctrl-C prints the best point so far.
    """
    given = [(key, value) for key, value in flags.items() if value is not None]
    output = reserve_stdout() if as_json else sys.stdout
    request = load_request(target, [*map(parse_change, changes), *given])
    _refuse_to_overwrite(request, plot=plot, table=csv)
    drawing, writers = None, dict[Path, Callable[[Any], None]]()
    if csv:
        goal = goal_of(request.problem)
        if not (goal.objectives or goal.optima):
            raise ConfigError(
                "--csv is for several objectives or optima; --record writes each evaluation"
            )
        check_writable(csv, "table")
        writers[csv] = lambda points: points.to_csv(csv)
    if plot:
        from diffolve.cli.plot import Plot

        drawing = Plot(plot, request.problem)
        writers[plot] = drawing.save
    result, status = _solve(
        request,
        callback=drawing and drawing.callback,
        progress=sys.stderr.isatty() if progress is None else progress,
    )
    if result and result.restored and not status:  # a stored answer must not pass for a new one
        tell(f"Resumed from {request.settings['checkpoint']}. Remove that file to start anew.")
    if result:
        try:  # first the files, since printing fails where the reader has gone, as `head` does
            for path, write in writers.items():
                try:
                    write(result)
                except OSError as error:
                    tell(f"error: cannot write {path}: {error.strerror}")
                    status = status or 1
        finally:
            text = json.dumps(result.to_dict()) if as_json else _text(result, request.problem)
            print(text, file=output, flush=True)
    sys.exit(status)


def _refuse_to_overwrite(request: RunRequest, **outputs: Path | None) -> None:
    taken = {os.path.realpath(file): key for key, file in request.settings.items() if key in FILES}
    for name, path in outputs.items():
        if path and (key := taken.setdefault(os.path.realpath(path), name)) != name:
            what = "known points in" if key == "known" else key
            raise ConfigError(f"the {name} would overwrite the {what} {path}")


def _has_value(result: Result | Shortlist, problem: Problem) -> bool:
    if isinstance(result, Shortlist):
        return result.violation < math.inf
    return result.fun != (-math.inf if problem.maximize else math.inf)


def _solve(request: RunRequest, **watchers: Any) -> tuple[Result | Shortlist | None, int]:
    """Do the run. Return its result, even if it was cut short, and the exit status."""
    interrupt_on_signals()
    try:
        final = request.problem.solve(config=request.config, **request.settings, **watchers)
    except BaseException as error:
        result: Result | Shortlist | None = getattr(error, "diffolve_result", None)
        if isinstance(error, KeyboardInterrupt):
            reason, status = "interrupted", exit_status(error)
        elif isinstance(error, ConfigError) and not (result and result.nfev):
            raise
        else:
            reason, status = "error", 1
            _print_traceback(error)
        ending = "was interrupted" if reason == "interrupted" else "failed"
        if result is None or not result.nfev:
            tell(f"The run {ending} before any evaluation had finished.")
            return None, status
        has_checkpoint = os.path.isfile(request.settings.get("checkpoint", ""))
        resume = " The same command resumes it." if has_checkpoint else ""
        tell(f"The run {ending}.{resume} The best so far:")
        return attrs.evolve(result, stop_reason=reason), status
    if _has_value(final, request.problem):
        return final, 0
    tell(f"The run failed: none of its {final.nfev:,} evaluations gave a finite value.")
    return final, 1


def _print_traceback(error: BaseException) -> None:
    """Print the error's traceback, without diffolve's frames that lead up to the user's code."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith(_CALLING_MODULES):
        frames = frames.tb_next
    tell("".join(traceback.format_exception(type(error), error, frames)).rstrip())


def _text(result: Result | Shortlist, problem: Problem) -> str:
    """The result as text. What its summary abridges follows in full, or the work would be lost."""
    if isinstance(result, Shortlist):
        return result._display(whole=True).text(sys.stdout.encoding)
    display, lines = result._display(), []
    if problem.optimum is not None:
        lines.append(f" best known: {problem.optimum:.10g}")
    if "x" in display.abridged:
        name = " all params" if result.params else "   all of x"
        lines.append(f"{name}: {plain(result.params or result.x)}")
    if "outputs" in display.abridged:
        lines.append(f"all outputs: {plain(result.outputs)}")
    if "constraints" in display.abridged:
        lines.append("--json shows all constraints.")
    return "\n".join([display.text(sys.stdout.encoding), *[""] * bool(lines), *lines])
