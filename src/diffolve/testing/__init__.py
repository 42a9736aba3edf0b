"""Checks a component against the contract of its slot. For the tests of a plugin."""

from diffolve.testing.check import check_component

__all__ = ["check_component"]
