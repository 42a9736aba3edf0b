"""`diffolve plugins`."""

import click

from diffolve.cli.streams import reserve_stdout
from diffolve.errors import ConfigError


@click.command()
@click.argument("section", required=False)
@click.option("--preset", metavar="NAME", help="Print this preset as a TOML file, ready to edit.")
def plugins(section: str | None, preset: str | None) -> None:
    """List the components, presets, suites and problems.

    SECTION narrows that to one slot, to presets, suites or problems, or to one entry.
    """
    if preset is None:
        from diffolve.cli.listing import print_listing

        print_listing(section)
    elif section is not None:
        raise ConfigError(f"give either {section} or --preset")
    else:
        from diffolve.cli.preset import preset_toml

        output = reserve_stdout()  # a plugin may print when it is imported
        print(preset_toml(preset), file=output, flush=True)
