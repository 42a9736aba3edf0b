"""Gathers the commands, and turns a bad setting into one message."""

import io
import sys
from typing import Annotated

import typer

import diffolve
from diffolve.cli.authoring import check, new_plugin
from diffolve.cli.plugins import plugins
from diffolve.cli.run import run
from diffolve.cli.streams import tell
from diffolve.cli.study import report, study

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",  # rich's own markup would swallow "[problem]" in help texts
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (run, plugins, study, report, check, new_plugin):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"diffolve {diffolve.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Differential evolution, built from parts that you can swap."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a result must print in any locale
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="diffolve")
    except diffolve.ConfigError as error:
        tell(f"error: {error}")
        sys.exit(2)
