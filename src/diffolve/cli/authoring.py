"""`diffolve check` and `diffolve new-plugin`: the commands for authors of plugins."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from diffolve.cli.request import parse_change
from diffolve.cli.streams import tell
from diffolve.hookspecs import SLOTS

_SLOT_NAMES = ", ".join(SLOTS)


def check(
    name: Annotated[
        str,
        typer.Argument(metavar="NAME", help="A registered name, file.py:Name or module:Name."),
    ],
    slot: Annotated[
        str | None,
        typer.Option("--slot", metavar="SLOT", help="Default: every slot that has the name."),
    ] = None,
    options: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="OPTION=VALUE", help="An option of the component."),
    ] = None,
    examples: Annotated[
        int | None, typer.Option(metavar="N", help="Runs to try for each rule. Default: 12.")
    ] = None,
) -> None:
    """Test a component against the contract of its slot. Exits with 1 if it breaks a rule."""
    from hypothesis.configuration import set_hypothesis_home_dir

    from diffolve.testing.check import EXAMPLES, verdicts

    component = {**dict(map(parse_change, options or ())), "name": name}
    shown = None
    with tempfile.TemporaryDirectory() as caches:
        set_hypothesis_home_dir(caches)  # or they would land in the user's folder
        try:
            count = EXAMPLES if examples is None else examples
            for part, rule, refusal in verdicts(component, slot, count):
                if part is not shown:
                    print((shown := part).label)
                verdict, why = ("refused", refusal) if refusal else ("ok", rule.promise)
                print(f"  {verdict:8}{rule.name}: {why}", flush=True)
        except AssertionError as breach:
            tell(str(breach))
            raise typer.Exit(1) from None


def new_plugin(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="The distribution, such as diffolve-mine.")
    ],
    slot: Annotated[
        str, typer.Option("--slot", metavar="SLOT", help=f"One of: {_SLOT_NAMES}.")
    ] = "mutation",
) -> None:
    """Write a plugin package in a new folder: a working component, its test and a study."""
    from diffolve.scaffold import write_plugin

    plugin = write_plugin(name, slot, Path.cwd())
    print(f"Wrote {name}/ with the {plugin.slot} component {plugin.entry!r}. Next:\n")
    print(f'  pip install -e "./{name}[test]"')
    print(f"  diffolve check {plugin.entry}")
    print(f"  pytest {name}")
    print(f"  diffolve study {name}/study.toml")
