"""Matching keys and names, which ignore letter case and treat `-` and `_` alike."""

import functools
import re
from collections.abc import Iterable, Mapping
from typing import Any

from diffolve.errors import ConfigError


@functools.lru_cache(maxsize=1024)
def canonical(name: str) -> str:
    return name.strip().lower().replace("_", "-")


def steps_of(key: str) -> list[str]:
    """The steps of a dotted key, in which `parts[1]` is the same as `parts.1`."""
    return re.sub(r"\[(\d+)\]", r".\1", key).split(".")


def match(name: object, valid: Iterable[str], what: str) -> str:
    """The valid spelling of `name`, or a `ConfigError` that suggests the nearest."""
    spellings = {canonical(each): each for each in valid}
    if isinstance(name, str) and canonical(name) in spellings:
        return spellings[canonical(name)]
    import difflib

    nearest = difflib.get_close_matches(canonical(str(name)), spellings, n=1, cutoff=0.5)
    hint = f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""
    choices = f"Valid: {', '.join(sorted(spellings.values()))}." if spellings else "There are none."
    raise ConfigError(f"unknown {what}: {name!r}.{hint} {choices}")


def match_keys(table: Mapping[Any, Any], valid: Iterable[str], what: str) -> dict[str, Any]:
    """The table with each key in its valid spelling."""
    valid = list(valid)
    matched: dict[str, Any] = {}
    for key, value in table.items():
        name = key if key in valid else match(key, valid, what)
        if name in matched:
            raise ConfigError(f"{what}: {name!r} is given twice, in different spellings")
        matched[name] = value
    return matched
