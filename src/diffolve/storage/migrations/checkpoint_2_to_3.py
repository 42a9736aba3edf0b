"""The migration from checkpoint format 2, which diffolve 0.2.0 wrote."""

from typing import Any

import numpy as np

from diffolve.authoring import Floats
from diffolve.engine.search import Search

_OUR_PACKAGES = (
    "diffolve",
    "diffolve_adaptive",
    "diffolve_auto",
    "diffolve_discrete",
    "diffolve_fit",
)
_DEFAULT_LIMITS = {"polish": 1000, "multistart": 1000, "coordinates": 1000, "cma": 200}
_STILL_NAMED = {
    "diffolve_adaptive.memory:SuccessMemory": "diffolve_adaptive:SuccessMemory",
    "diffolve_auto.hessian:Hessian": "Hessian",
    "diffolve_auto.hessian:InverseHessian": "InverseHessian",
}


def document(old: dict[str, Any]) -> dict[str, Any]:
    """The document without the digests of source code, which were worked out in another way."""
    algorithm = [*map(_without_default_limit, old["settings"]["algorithm"])]
    return old | {
        "settings": old["settings"] | {"part_sources": None, "algorithm": algorithm},
        "sigma": None,
        "task": old["task"] and old["task"] | {"sources": None},
        "components": _without_private_names(old["components"]),
    }


def _without_default_limit(part: dict[str, Any]) -> dict[str, Any]:
    """`max_variables` has lost its default, so a run that had it may go on with or without it."""
    options = dict(part["options"])
    if options.get("max_variables") == _DEFAULT_LIMITS.get(part["registered"], 0):
        del options["max_variables"]
    return part | {"options": options}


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
    """The engine's and the driver's state, with a front's objectives in fields of their own.

    In format 2, a front's m objectives were the first m of its constraints.
    """
    m, engine, driver = len(search.goal.objectives), old["engine"], old["driver"]
    inequalities, equalities = engine["constraint_counts"]
    engine["constraint_counts"] = inequalities - m, equalities
    engine["best_objectives"], engine["best_constraints"] = _split(engine["best_constraints"], m)
    if engine["sweep"]:
        engine["sweep"] |= {"reads": None, "best": None, "replaced": []}

    flow = driver["flow"]
    if told := flow.get("told"):
        told["f"] = search.goal.sign * told["f"]  # which was the value to minimize
        told["objectives"], told["constraints"] = _split(told["constraints"], m)
    if "newcomers" in flow:
        flow["newcomers"] = [(x, f, *_split(row, m)) for x, f, row in flow["newcomers"]]
        for proposal in flow["proposals"].values():
            arrivals = proposal["arrivals"].items()
            proposal["arrivals"] = {n: (x, f, *_split(row, m)) for n, (x, f, row) in arrivals}
    if archive := driver["archive"]:
        tables = archive.pop("tables")
        archive["objectives"] = [table[:, :m] for table in tables]
        archive["constraints"] = [table[:, m:] for table in tables]

    ledger = driver["ledger"]
    ledger["names"] = ledger["names"][0][m:], ledger["names"][1]
    ledger.pop("witness_due", None)
    count = ledger.pop("residual_count", 0)
    driver["residual_log"] = {"count": count} if search.goal.residuals else None
    first, violating = ledger.pop("first"), ledger.pop("violating")
    rows = [_signed_row(witness, search.goal.sign) for witness in first]
    driver["witnesses"] = {
        "table": np.array(rows),
        "due": 0.0,
        "violating": violating and _signed_row(violating, search.goal.sign),
    }
    driver["awaits_worker_check"] = True
    return old


def _split(numbers: Floats | None, m: int) -> tuple[Floats | None, Floats | None]:
    """The objectives and the constraints in a row or a table of both. None stands for none."""
    if numbers is None:
        return None, None
    return numbers[..., :m] if m else None, numbers[..., m:] if numbers.shape[-1] > m else None


def _signed_row(witness: tuple[Floats, Floats], sign: float) -> Floats:
    """A witness as one row, whose value has the user's sign in place of that of minimizing."""
    x, numbers = witness
    return np.concatenate([x, sign * numbers[:1], numbers[1:]])
