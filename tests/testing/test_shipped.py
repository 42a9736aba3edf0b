"""Every component that diffolve registers keeps the contract."""

import pytest

from diffolve.config import registry
from diffolve.hookspecs import SLOTS
from diffolve.testing.check import rulings
from support.catalogue import for_any_run

SHIPPED = [
    (slot, entry.name)
    for slot in SLOTS
    for entry in for_any_run(slot)
    if entry.package == "diffolve"
]


def test_every_slot_has_a_component_to_check():
    assert {slot for slot, _ in SHIPPED} == set(SLOTS)


def with_speed(slot, name):
    """The default run checks the first component of each slot."""
    first = next(each for among, each in SHIPPED if among == slot)
    return pytest.param(slot, name, marks=() if name == first else pytest.mark.slow)


@pytest.mark.parametrize(("slot", "name"), [with_speed(*each) for each in SHIPPED])
def test_contract(slot, name):
    found = {each.rule.name: each for each in rulings(name, slot, 2)}
    assert found["asynchronous"].verdict == ("refused" if name == "hill-valley" else "ok")
    assert "run.best" not in found["several objectives"].reason
    if registry.find(slot, name).target.startswith("diffolve_pareto"):
        assert found["several objectives"].verdict == "ok"
