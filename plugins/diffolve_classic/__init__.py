"""Textbook alternatives to the default parts, with one module for each slot."""

from diffolve_classic.constraint_handling import penalized

__all__ = ["penalized"]
