"""The tables that `diffolve plugins` prints."""

import inspect
import shutil
import textwrap
from collections.abc import Iterable, Iterator

import attrs
import click

from diffolve.cli.describe import inline, options, summary
from diffolve.config import registry
from diffolve.config.config import Config
from diffolve.config.contract import check_hooks
from diffolve.config.names import canonical, match
from diffolve.config.parts import Part, choose
from diffolve.config.values import plain
from diffolve.hookspecs import LIST_SLOTS, SLOTS
from diffolve.problems.builtin import BUILTINS

_SECTIONS = (*SLOTS, "presets", "suites", "problems")
_DEFAULT = " (default)"
_INDENT = " " * 6
_Item = tuple[str, str, Iterable[str]]
"""One item of the listing: its name, its package, and the lines about it."""


def print_listing(wanted: str | None) -> None:
    """Print every section, or only the section or the items that have the `wanted` name."""
    for kind, rows in _selected(wanted).items():
        lines = [click.style(kind, bold=True) + " (a list)" * (kind in LIST_SLOTS)]
        for name, package, about in rows:
            lines.append(
                f"  {click.style(name, 'cyan')}  {click.style(f'from {package}', dim=True)}"
            )
            lines += about
        click.echo("\n".join(lines) + "\n")


def _wrapped(text: str, colour: str | None = None, rest: str = "") -> str:
    """Indent `text` and `rest`, and wrap them to the terminal. Only `text` gets the colour."""
    width = max(shutil.get_terminal_size().columns - len(_INDENT), 20)
    lines = "\n".join(textwrap.wrap(f"{text}  {rest}", width, break_on_hyphens=False))
    coloured = click.style(lines[: len(text)], colour) + lines[len(text) :]
    return textwrap.indent(coloured, _INDENT)


def _selected(wanted: str | None) -> dict[str, list[_Item]]:
    sections = {
        kind: list(_problem_rows() if kind == "problems" else _entry_rows(kind))
        for kind in _SECTIONS
    }
    if wanted is None:
        return sections
    name = canonical(wanted)
    named = {
        kind: [row for row in rows if canonical(row[0].removesuffix(_DEFAULT)) == name]
        for kind, rows in sections.items()
    }
    if any(named.values()) and name not in map(canonical, _SECTIONS):
        return {kind: rows for kind, rows in named.items() if rows}
    section = match(wanted, _SECTIONS, "section")
    return {section: sections[section]}


def _entry_rows(kind: str) -> Iterator[_Item]:
    defaults = [part.entry for part in Config().parts]
    for entry in sorted(registry.entries(kind), key=lambda e: (e not in defaults, e.name)):
        yield entry.name + (_DEFAULT if entry in defaults else ""), entry.package, _about(entry)


def _about(entry: registry.EntryPoint) -> Iterator[str]:
    describe = {"presets": _preset, "suites": _suite}.get(entry.kind, _component)
    try:
        yield from describe(entry)
    except Exception as error:  # a stranger's code can raise anything
        yield _wrapped(f"BROKEN: {error}", "red")
    rivals = [e.package for e in registry.namesakes(entry.kind, entry.name) if e is not entry]
    if rivals:
        advice = f"Name this one {entry.target}, or uninstall one."
        yield _wrapped(f"DUPLICATE: also provided by {', '.join(rivals)}. {advice}", "yellow")


def _component(entry: registry.EntryPoint) -> Iterator[str]:
    part = attrs.evolve(choose(entry.kind, entry.load()), name=entry.name, entry=entry)
    check_hooks(part.cls, part.slot, part.label)
    yield _wrapped(summary(part.cls))
    for name, value, meaning in options(part):
        yield _option(name, value, meaning)


def _option(name: str, value: object, meaning: str = "") -> str:
    if value is None or value is attrs.NOTHING:
        setting = f"{name} ({'unset' if value is None else 'required'})"
    else:
        setting = f"{name} = {inline(value)}"
    return _wrapped(setting, "green", meaning)


def _preset(entry: registry.EntryPoint) -> Iterator[str]:
    entry.load()
    unique = len(registry.namesakes(entry.kind, entry.name)) == 1
    parts = Config({"preset": entry.name if unique else entry.target}).parts
    default = [part.to_dict() for part in Config().parts]
    changed = [f"{part.slot}={_names(part)}" for part in parts if part.to_dict() not in default]
    yield _wrapped(", ".join(changed) or "The default parts.")


def _names(part: Part) -> str:
    _, *inside = (each.name for each in part.family())
    return part.name + (f"({', '.join(inside)})" if inside else "")


def _suite(entry: registry.EntryPoint) -> Iterator[str]:
    suite = entry.load()
    yield _wrapped(summary(suite))
    for name, parameter in inspect.signature(suite).parameters.items():
        default = parameter.default
        yield _option(name, attrs.NOTHING if default is parameter.empty else plain(default))


def _problem_rows() -> Iterator[_Item]:
    for name, builtin in BUILTINS.items():
        dim = "Any number of" if builtin.scalable else len(builtin.bounds)
        about = f"{summary(builtin.objective)} {dim} variables; best {builtin.optimum:.8g}."
        yield name, "diffolve", [_wrapped(about)]
