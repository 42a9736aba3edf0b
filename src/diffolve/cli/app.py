"""Gathers the commands, and turns a bad setting into one message."""

import sys
from typing import Any

import click

import diffolve
from diffolve.cli.interrupts import exit_status
from diffolve.cli.plugins import check, new_plugin, plugins
from diffolve.cli.run import run
from diffolve.cli.streams import prepare_streams, tell
from diffolve.cli.study import report, rerun, study
from diffolve.cli.tune import tune


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """Run a command. Ctrl-C exits with its signal's status, and a `ConfigError` with 2."""
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt as interrupt:
            sys.exit(exit_status(interrupt))
        except diffolve.ConfigError as error:
            tell(f"error: {error}")
            sys.exit(2)


@click.group(
    cls=_Commands,
    commands=[run, plugins, study, report, rerun, tune, check, new_plugin],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(diffolve.__version__, message="diffolve %(version)s")
def commands() -> None:
    """Differential evolution, built from parts that you can swap."""


def main() -> None:
    prepare_streams()
    commands(prog_name="diffolve", windows_expand_args=False)
