"""`diffolve plugins`, and for their authors `diffolve check` and `diffolve new-plugin`."""

import sys
import tempfile
from pathlib import Path

import click

from diffolve.cli.request import parse_change
from diffolve.cli.streams import reserve_stdout, tell
from diffolve.errors import ConfigError
from diffolve.hookspecs import SLOTS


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


@click.command()
@click.argument("name")
@click.option("--slot", metavar="SLOT", help="Default: every slot that has the name.")
@click.option(
    "--set", "options", multiple=True, metavar="OPTION=VALUE", help="An option of the component."
)
@click.option("--examples", type=int, metavar="N", help="Runs to try for each rule. Default: 12.")
def check(name: str, slot: str | None, options: tuple[str, ...], examples: int | None) -> None:
    """Test a component against the contract of its slot.

    NAME is a registered name, file.py:Name or module:Name. Exits with 1 if it breaks a rule.
    """
    from hypothesis.configuration import set_hypothesis_home_dir

    from diffolve.testing.check import EXAMPLES, rulings

    component = {**dict(map(parse_change, options)), "name": name}
    shown = None
    with tempfile.TemporaryDirectory() as caches:
        set_hypothesis_home_dir(caches)  # or they would land in the user's folder
        try:
            count = EXAMPLES if examples is None else examples
            for part, rule, verdict, why in rulings(component, slot, count):
                if part is not shown:
                    print((shown := part).label)
                print(f"  {verdict:8}{rule.name}: {why}", flush=True)
        except AssertionError as breach:
            tell(str(breach))
            sys.exit(1)


@click.command("new-plugin")
@click.argument("name")
@click.option(
    "--slot",
    default="mutation",
    show_default=True,
    metavar="SLOT",
    help=f"One of: {', '.join(SLOTS)}.",
)
def new_plugin(name: str, slot: str) -> None:
    """Write a plugin package in a new folder.

    It has a working component, its test and a study. NAME is that of the distribution, such as
    diffolve-mine.
    """
    from diffolve.scaffold import write_plugin

    plugin = write_plugin(name, slot, Path.cwd())
    print(f"Wrote {name}/ with the {plugin.slot} component {plugin.entry!r}. Next:\n")
    print(f'  pip install -e "./{name}[test]"')
    print(f"  diffolve check {plugin.entry}")
    print(f"  pytest {name}")
    print(f"  diffolve study {name}/study.toml")
