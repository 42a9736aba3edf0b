"""`diffolve plugins`."""

from typing import Annotated

import typer

from diffolve.cli.streams import reserve_stdout
from diffolve.errors import ConfigError


def plugins(
    section: Annotated[
        str | None,
        typer.Argument(
            metavar="[SECTION]",
            help="List only this slot, or presets, suites or problems, or one entry.",
        ),
    ] = None,
    preset: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Print this preset as a TOML file, ready to edit."),
    ] = None,
) -> None:
    """List the installed components with their options, and the presets, suites and problems."""
    if preset is None:
        from diffolve.cli.listing import print_listing

        print_listing(section)
    elif section is not None:
        raise ConfigError(f"give either {section} or --preset")
    else:
        from diffolve.cli.preset import preset_toml

        output = reserve_stdout()  # a plugin may print when it is imported
        print(preset_toml(preset), file=output, flush=True)
