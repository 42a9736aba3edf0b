"""Every component that diffolve registers keeps the contract."""

import pytest

from diffolve.config import registry
from diffolve.hookspecs import SLOTS
from diffolve.testing import check_component

SHIPPED = [
    (slot, entry.name)
    for slot in SLOTS
    for entry in registry.entries(slot)
    if entry.package == "diffolve"
]


def test_every_slot_has_a_component_to_check():
    assert {slot for slot, _ in SHIPPED} == set(SLOTS)


@pytest.mark.parametrize(("slot", "name"), SHIPPED)
def test_contract(slot, name):
    check_component(name, slot, examples=5)
