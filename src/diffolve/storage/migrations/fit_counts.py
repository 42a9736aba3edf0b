"""Formats 1 and 2 may hold two fields of a fit's search that `consensus` no longer uses."""

from typing import Any


def document(old: dict[str, Any]) -> dict[str, Any]:
    return old | {"components": _without_retired_fields(old["components"])}


def _without_retired_fields(data: Any) -> Any:
    if isinstance(data, list):
        return [*map(_without_retired_fields, data)]
    if not isinstance(data, dict):
        return data
    data = {key: _without_retired_fields(item) for key, item in data.items()}
    if data.get("class") == "diffolve_fit.consensus:Ends":
        data["fields"].pop("count", None)
    if {"stranded_at", "independent"} <= data.keys():  # the fields of `levenberg-marquardt`
        data["origin"] = "random" if data.pop("independent") else "other"
    return data
