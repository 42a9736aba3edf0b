"""`diffolve tune`."""

from pathlib import Path
from typing import Any

import click

from diffolve.cli.study import carry_out, running_options


@click.command()
@click.argument("file", type=Path, metavar="TUNE.toml")
@click.option(
    "--out", type=Path, metavar="DIR", help="Gets best.toml and the report. Default: TUNE-results."
)
@running_options
def tune(file: Path, **options: Any) -> None:
    """Search for the best parts and options, and test the winner."""
    from diffolve.tune import Tuning

    carry_out(Tuning.from_file(file), file, **options)
