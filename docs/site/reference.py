"""Zensical macros that write the home page, the component catalogue and the hook reference.

`generated` replaces what stands between `<!-- filter generated("NAME") -->` and
`<!-- endfilter -->`, which is a stand-in for those who read the page as a plain file.
"""

import inspect
import re
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import attrs

from diffolve import Config
from diffolve.cli.describe import inline, options
from diffolve.config import registry
from diffolve.config.parts import Part, choose
from diffolve.hookspecs import HOOK_NAMES, LIST_SLOTS, SLOTS, Hooks


def define_env(env: Any) -> None:
    env.filter(generated)


def generated(stand_in: str, name: str) -> str:
    return "\n\n".join(_WRITERS[name]())


def _readme() -> Iterator[str]:
    text = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")
    yield text.replace("](docs/", "](")


def _components() -> Iterator[str]:
    defaults = [part.entry for part in Config().parts]
    for slot in SLOTS:
        yield f"## `{slot}`" + (", a list" if slot in LIST_SLOTS else "") + f" {{#{slot}}}"
        for entry in sorted(_shipped(slot), key=lambda entry: entry not in defaults):
            part = choose(slot, entry.target)
            default = " (default)" if entry in defaults else ""
            yield f"### `{entry.name}`{default} {{#{slot}-{entry.name}}}"
            yield _prose(inspect.getdoc(part.cls) or "")
            yield _table(["Option", "Default", "Meaning and range"], _option_rows(part))


def _option_rows(part: Part) -> Iterator[list[str]]:
    for name, value, meaning in options(part):
        unset = "unset" if value is None else "required" if value is attrs.NOTHING else None
        yield [f"`{name}`", unset or f"`{inline(value)}`", _prose(meaning)]


def _presets() -> Iterator[str]:
    default = [(part.slot, part.to_dict()) for part in Config().parts]
    for entry in _shipped("presets"):
        yield f"### `{entry.name}` {{#presets-{entry.name}}}"
        parts = Config(entry.name).parts
        changed = [part for part in parts if (part.slot, part.to_dict()) not in default]
        yield _table(["Slot", "Component", "Options"], map(_preset_row, changed))


def _preset_row(part: Part) -> list[str]:
    defaults = {name: value for name, value, _ in options(attrs.evolve(part, options={}))}
    changed = [f"`{n} = {inline(value)}`" for n, value, _ in options(part) if value != defaults[n]]
    link = f"[`{part.name}`](#{part.slot}-{part.name})"
    return [f"`{part.slot}`", link, ", ".join(changed)]


def _hooks() -> Iterator[str]:
    slots = {hook: slot for slot, hook in SLOTS.items()}
    for name in HOOK_NAMES:
        hook = getattr(Hooks, name)
        yield f"### `{name}`"
        yield f"```python\n{_signature(hook)}\n```"
        yield _prose(inspect.getdoc(hook) or "")
        if slot := slots.get(name):
            yield f"Required of each component in the slot [`{slot}`](components.md#{slot})."


def _signature(hook: Any) -> str:
    """Taken from the source, where the types still have their short names."""
    source = textwrap.dedent(inspect.getsource(hook))
    return source[source.index("def ") : source.index('"""')].rstrip().removesuffix(":")


def _shipped(kind: str) -> list[registry.EntryPoint]:
    entries = [entry for entry in registry.entries(kind) if entry.package == "diffolve"]
    return sorted(entries, key=lambda entry: entry.name)


def _prose(text: str) -> str:
    """A docstring as Markdown, in which the signs of a formula are not taken for markup."""
    return re.sub(r"(`[^`]*`)|([][*_|])", lambda found: found[1] or "\\" + found[2], text)


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    body = list(rows)
    lines = [header, ["---"] * len(header), *body] if body else []
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


_WRITERS = {"readme": _readme, "components": _components, "presets": _presets, "hooks": _hooks}
