"""The names of a new plugin, all derived from that of its distribution."""

import importlib.util
import keyword
import re
import reprlib

import attrs

from diffolve.config import registry
from diffolve.config.names import canonical, match
from diffolve.errors import ConfigError
from diffolve.hookspecs import SLOTS

_PREFIX = "diffolve-"
_MAX_LENGTH = 60


@attrs.frozen
class Plugin:
    """A new plugin's distribution and slot, and the names that follow from them."""

    distribution: str
    slot: str

    @property
    def entry(self) -> str:
        """The component's name in a config."""
        return canonical(self.distribution).removeprefix(_PREFIX)

    @property
    def module(self) -> str:
        return canonical(self.distribution).replace("-", "_")

    @property
    def class_name(self) -> str:
        return "".join(map(str.capitalize, re.split("[-_]", f"{self.entry}-{self.slot}")))


def checked_plugin(name: str, slot: str) -> Plugin:
    """Refuse a name that could not be installed, imported or told from an existing one."""
    plugin = Plugin(name, match(slot, SLOTS, "slot"))
    well_formed = re.fullmatch(r"[A-Za-z0-9]+([-_][A-Za-z0-9]+)*", name)
    if not (well_formed and plugin.entry[0].isalpha() and len(name) <= _MAX_LENGTH):
        raise ConfigError(
            f"{reprlib.repr(name)} is no name for a plugin. Use one like diffolve-mine: at most "
            f"{_MAX_LENGTH} ASCII letters, digits and single hyphens, where the part after "
            f"{_PREFIX!r} starts with a letter."
        )
    namesakes = registry.namesakes(plugin.slot, plugin.entry)
    for entry in namesakes:
        if canonical(entry.package) != canonical(name):
            raise ConfigError(
                f"package {entry.package} already has the {plugin.slot} {entry.name!r}; "
                "choose another name"
            )
    # A namesake that is left belongs to an installed copy of this same plugin.
    taken = not namesakes and importlib.util.find_spec(plugin.module)
    if taken or keyword.iskeyword(plugin.module):
        raise ConfigError(f"{plugin.module} is taken as a Python name; choose another name")
    return plugin
