"""The contract, as rules: what each promises, how it is tested, and on which cases."""

import random
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from hypothesis import strategies as st

from diffolve import ConfigError, Optimizer
from diffolve.testing.cases import LANDSCAPES, ONE_VALUE, Case, Doubt, Refused
from diffolve.testing.partners import NEIGHBOURHOOD_PARTNERS, PARTNERS
from diffolve.testing.rehearsal import carried_fields
from diffolve.testing.shortcuts import keeps_its_promises
from diffolve.testing.watcher import Watcher

Draws = Mapping[str, st.SearchStrategy[Any]]
"""A strategy for some of the fields of `Case`."""

_HALF_FAIL = "NaN at half of the points"

# Hypothesis shrinks towards the first item of each list.
_PAIRS = st.sampled_from([(0.0, 1.0), (-5.0, 5.0), (10.0, 30.0), (-3.0, -1.0)])
_AWKWARD_PAIRS = st.sampled_from([(0.1, 0.7), (1e-20, 1.0), (1e9, 1e9 + 1), (-1e12, 1e-3)])
_FIXED_PAIRS = st.sampled_from([(2.0, 2.0), (0.1, 0.1), (0.0, 0.0)])


def _bounds(pairs: st.SearchStrategy[Any], least: int = 2, most: int = 5) -> st.SearchStrategy[Any]:
    return st.lists(pairs, min_size=least, max_size=most).map(tuple)


ORDINARY: Draws = {
    "bounds": _bounds(_PAIRS),
    "spare_members": st.integers(6, 12),
    "generations": st.integers(1, 10),
    "landscape": st.sampled_from(["a bowl", "a bowl below zero"]),
    "constrained": st.booleans(),
    "F": st.sampled_from([0.7, 0.3, 1.9]),
    "CR": st.sampled_from([0.9, 0.0, 1.0]),
    "seed": st.integers(0, 99),
}
_PARTNERS = st.lists(st.sampled_from(list(PARTNERS)), unique_by=lambda name: PARTNERS[name][0])


def _runs(case: Case) -> None:
    """Run the case to its end, while the engine checks every answer of every hook."""
    case.finish(case.start())


def _leaves_inputs(case: Case) -> None:
    case.finish(case.start(Watcher))


def _global_random_state() -> tuple[Any, ...]:
    return random.getstate(), repr(np.random.get_state())  # noqa: NPY002


def _repeats(case: Case) -> None:
    before = _global_random_state()
    first = case.finish(case.start())
    if _global_random_state() != before:
        raise AssertionError("it used the global generator of NumPy or Python; draw from rng")
    if case.finish(case.start()) != first:
        raise AssertionError(
            "two runs with one seed differ. Draw only from rng, and keep state in fields with "
            "attrs.field(init=False, factory=...), which no two runs share."
        )


def _resumes(case: Case) -> None:
    optimizer = case.start()
    assert case.saved_at is not None and optimizer.config.budget is not None
    while not optimizer.done and optimizer.nfev < case.saved_at * optimizer.config.budget:
        case.step(optimizer)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "checkpoint")
        optimizer.save(path)
        # Finishing first moves on any state that is kept outside the component.
        unbroken = case.finish(optimizer)
        resumed = case.finish(Optimizer.load(path, optimizer.config))
    if resumed != unbroken:
        raise AssertionError(
            "the resumed run differs from the unbroken one. Keep all state in fields with "
            "attrs.field(init=False), and let no two of them share an array."
        )


def _overlaps(case: Case) -> None:
    if case.saved_at is not None:
        _resumes(case)
        return
    optimizer = case.start()
    carried = [] if case.partners else carried_fields(optimizer._driver.search, case.seed)
    for field in carried:
        if not field.is_scalar:
            raise AssertionError(str(field))
    case.finish(optimizer)
    if carried:
        raise Doubt(f"{carried[0]} A running total is safe as it is.")


def _serves_a_front(case: Case) -> None:
    try:
        (_runs if case.saved_at is None else _resumes)(case)
    except ConfigError as error:  # it has read `run.best`
        if ONE_VALUE not in str(error) or getattr(case.part.build(), "several_objectives", False):
            raise
        raise Refused(
            f"{error}. Declare `several_objectives: ClassVar[bool] = False`, so that such a run is "
            "refused before its first evaluation."
        ) from None


def _with(*partners: str, **fields: Any) -> Draws:
    fixed = {"partners": partners, **fields}
    return {"generations": st.integers(4, 6), **{k: st.just(v) for k, v in fixed.items()}}


@attrs.frozen
class Rule:
    """One promise of the contract, with the cases to try and the test of each."""

    name: str
    promise: str
    variants: Sequence[Draws] = ({},)
    """Ways in which to change the ordinary cases. Each gets a share of the examples."""
    test: Callable[[Case], None] = _runs


DECLARATION = Rule(
    "declaration", "it loads, and its hooks and options are declared as they must be"
)
BOX = Rule(
    "box",
    "new, repaired and proposed points are inside the box",
    [
        {"bounds": _bounds(_AWKWARD_PAIRS), "F": st.just(1.9), "CR": st.just(1.0)},
        {"integer": st.just(True)},
        {"periodic": st.just(True), "F": st.just(1.9)},
    ],
)
INPUTS = Rule("inputs", "no hook changes its arguments", test=_leaves_inputs)
ASYNCHRONOUS = Rule(
    "asynchronous",
    "it works where values come back in any order, or is refused before the run",
    [
        _with(width=3),
        _with("a population that shrinks and grows", width=16, constrained=True),
        _with("a restart", "F and CR as columns", width=7, saved_at=0.5),
    ],
    _overlaps,
)
SEVERAL_OBJECTIVES = Rule(
    "several objectives",
    "it works in the search for a front, or is refused",
    [
        _with("a population that shrinks and grows", objectives=2, landscape=_HALF_FAIL),
        _with("targets that repeat or are left out", objectives=4, saved_at=0.5),
    ],
    _serves_a_front,
)

RULES = (
    Rule("shapes", "no hook raises, and each answers with the right type and shape, without NaN"),
    BOX,
    INPUTS,
    Rule("randomness", "the given generator is the only source of chance", test=_repeats),
    Rule("one variable", "it works with a single variable", [{"bounds": _bounds(_PAIRS, 1, 1)}]),
    Rule(
        "fixed variables",
        "it works where a lower bound equals the upper",
        [
            {"bounds": st.tuples(_FIXED_PAIRS, _PAIRS, _PAIRS).flatmap(st.permutations).map(tuple)},
            {"bounds": _bounds(_FIXED_PAIRS)},
        ],
    ),
    Rule(
        "smallest population",
        "it works with as few members as min_population allows",
        [{"spare_members": st.just(0)}],
    ),
    Rule(
        "NaN values",
        "it works where evaluations fail, and so have f = inf",
        [{"landscape": st.just(name)} for name in LANDSCAPES if name.startswith(("NaN", "inf"))],
    ),
    Rule(
        "ties",
        "it works with equal values, and with members that coincide",
        [{"landscape": st.just("one value everywhere")}, {"gathered": st.just(True)}],
    ),
    Rule(
        "other parts",
        "it works beside any other parts that keep the contract",
        [{"partners": st.just((name,)), "generations": st.integers(3, 5)} for name in PARTNERS],
    ),
    Rule(
        "resume",
        "a run that is saved and loaded ends like an unbroken one",
        [
            {
                "saved_at": st.sampled_from([0.5, 0.0, 0.3, 0.9]),
                "generations": st.integers(4, 8),
                "partners": _PARTNERS.map(tuple),
            }
        ],
        _resumes,
    ),
    Rule(
        "shortcuts",
        "reads_only_donors and rows_at_stake are true, if it has them",
        [_with("immediate update")],
        keeps_its_promises,
    ),
    Rule(
        "neighbourhoods",
        "it works where a population has a structure, or is refused before the run",
        [_with(name) for name in NEIGHBOURHOOD_PARTNERS],
    ),
    ASYNCHRONOUS,
    SEVERAL_OBJECTIVES,
)
