"""Formats 1 and 2 have no slot `neighbourhood`, and their runs drew donors from everyone."""

import copy
from typing import Any


def document(old: dict[str, Any]) -> dict[str, Any]:
    new = copy.deepcopy(old)
    settings = new["settings"]
    part = {"slot": "neighbourhood", "name": "everyone", "registered": "everyone", "options": {}}
    settings["algorithm"].append(part)
    new["components"].append({})
    if settings["options"]:
        settings["options"]["value"]["list"].append({"id": "neighbourhood", "dict": []})
    return new
