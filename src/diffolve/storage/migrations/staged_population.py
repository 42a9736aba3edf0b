"""Formats 1 and 2 may hold the population `staged`, which is now `stages` and the extra `opening`.

The extra is added after all other stored parts, so every stored number of a component stays right.
"""

import copy
from typing import Any

_STAGED = ("staged", "diffolve_auto.restart:Staged")


def document(old: dict[str, Any]) -> dict[str, Any]:
    parts = old["settings"]["algorithm"]
    numbers = [number for number, part in enumerate(parts) if part["registered"] in _STAGED]
    new = copy.deepcopy(old) if numbers else old
    for number in numbers:
        _split(new, number)
    return new


def _split(document: dict[str, Any], number: int) -> None:
    settings, components = document["settings"], document["components"]
    staged = settings["algorithm"][number]
    options = {"share": staged["options"]["opening"]}
    staged |= {"name": "stages", "registered": "stages", "options": {}}
    opening = {"slot": "extras", "name": "opening", "registered": "opening", "options": options}
    settings["algorithm"].append(opening)
    # Among the settings a part follows those that hold it, but among the components it leads them.
    components[number - staged.get("place", "").count(".")] = {}
    components.append(options)
    if settings["options"]:
        tables = settings["options"]["value"]["list"]
        tables[number]["dict"] = []
        tables.append({"id": f"opening {number}", "dict": [*map(list, options.items())]})
