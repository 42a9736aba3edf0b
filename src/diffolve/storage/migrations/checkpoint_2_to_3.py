"""The migration from checkpoint format 2, which diffolve 0.2.0 wrote."""

from typing import Any

from diffolve.engine.search import Search

_OUR_PACKAGES = (
    "diffolve",
    "diffolve_adaptive",
    "diffolve_auto",
    "diffolve_discrete",
    "diffolve_fit",
)
_STILL_NAMED = {
    "diffolve_adaptive.memory:SuccessMemory": "diffolve_adaptive:SuccessMemory",
    "diffolve_auto.hessian:Hessian": "Hessian",
    "diffolve_auto.hessian:InverseHessian": "InverseHessian",
}


def document(old: dict[str, Any]) -> dict[str, Any]:
    return old | {"components": _without_private_names(old["components"])}


def _without_private_names(data: Any) -> Any:
    """Format 2 named every class by its module. Now the annotation of its field tells ours."""
    if isinstance(data, list):
        return [*map(_without_private_names, data)]
    if not isinstance(data, dict):
        return data
    data = {key: _without_private_names(item) for key, item in data.items()}
    if data.keys() == {"id", "class", "fields"}:
        package, dot, _ = data["class"].partition(":")[0].partition(".")
        if dot and package in _OUR_PACKAGES:
            data["class"] = _STILL_NAMED.get(data["class"])
    return data


def state(old: dict[str, Any], search: Search) -> dict[str, Any]:
    return old
